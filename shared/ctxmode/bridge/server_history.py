"""Saying so when a model's setting leaves the history with the provider, beyond our reach."""

import logging
from collections.abc import Iterable, Mapping
from functools import cache

logger = logging.getLogger("ctxmode")

_SWITCHES = ("use_previous_response_id", "track_previous_responses")
_ARGUMENTS = ("previous_response_id", "conversation")
_HOLDERS = ("kwargs", "model_kwargs", "additional_kwargs")


def server_keeps_history(layers: Iterable[object]) -> bool:
    """`layers` are a model, and whatever wraps it or holds settings for its call.

    If so, its usage figures count more than the prompt, and nothing should be learned from them.
    """
    for layer in layers:
        holders = [layer, *(getattr(layer, name, None) for name in _HOLDERS)]
        settings = [name for name in _SWITCHES if getattr(layer, name, None) is True]
        settings += [n for h in holders if isinstance(h, Mapping) for n in _ARGUMENTS if h.get(n)]
        if settings:
            _say_once(settings[0])
            return True
    return False


@cache
def _say_once(setting: str) -> None:
    logger.warning(
        "The model has %s set, so the provider keeps the whole history and adds it to each "
        "request. ctxmode still logs the conversation, but cannot keep the prompt within its "
        "budget or remove anything from it. Turn %s off to let ctxmode build the prompt.",
        setting,
        setting,
    )

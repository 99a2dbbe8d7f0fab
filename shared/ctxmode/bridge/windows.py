"""Sizing a policy to the models that an adapter can see."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ctxmode.errors import PolicyError
from ctxmode.policy import Policy

_SMALLEST_SUMMARISER = 512


@dataclass(frozen=True)
class ModelSpec:
    """What a framework's model object says of itself. None is "it does not say"."""

    window: int | None = None
    reply: int | None = None
    """The most tokens that it is asked to write."""
    name: str | None = None
    """The provider's name for it, which tells the vocabulary of OpenAI's models."""
    tokenizer: Callable[[str], Any] | None = None
    """Its own. Counts are cached by this object, so give the same one every time."""
    assumed: bool = False
    """The window is only the framework's default, which it uses for any model it does not know."""


def policy_for(
    policy: Policy | None, model: ModelSpec | None, summariser: ModelSpec | None = None
) -> Policy:
    """The policy, with what it leaves open taken from the answering model and the summariser.

    A window that nothing states stays out of `model_fields_set`, which marks it as assumed.
    """
    if not isinstance(policy, Policy | None):
        raise PolicyError(f"policy must be a Policy; got {type(policy).__name__}.")
    policy = policy or Policy()
    seen = _answering(policy, model or ModelSpec()) | _summarising(policy, summariser)
    changes = {name: value for name, value in seen.items() if name not in policy.model_fields_set}
    if changes:
        policy = policy.replace(**changes)
    if model and model.assumed and "window" in changes:
        policy.model_fields_set.discard("window")
    return policy


def _answering(policy: Policy, model: ModelSpec) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    if tokenizer := model.tokenizer or (model.name and _vocabulary_of(model.name)):
        settings["tokenizer"] = tokenizer
    # A window that is given may be a limit on cost, of which the model's long reply is no part.
    if (window := _size(model.window)) and "window" not in policy.model_fields_set:
        settings["window"] = window
        if (reply := _size(model.reply)) > Policy(window=window).output_reserve:
            settings["output_reserve"] = min(reply, window // 2)
    return settings


def _summarising(policy: Policy, summariser: ModelSpec | None) -> dict[str, Any]:
    """Only ever smaller than the default: a longer request would outlast `model_timeout`."""
    if summariser is None or not (window := _size(summariser.window)):
        return {}
    # Some servers refuse a request whose allowed reply would not fit, however short the real one.
    room = window - min(_size(summariser.reply), window // 2)
    return {"model_window": max(room, _SMALLEST_SUMMARISER)} if room < policy.model_window else {}


def _size(tokens: object) -> int:
    """Clients write "no limit" and "unknown" as None, 0 or a negative number."""
    return max(tokens, 0) if isinstance(tokens, int) else 0


@lru_cache(maxsize=64)
def _vocabulary_of(model: str) -> str | None:
    """An OpenAI model's, if it is not the default one and needs no download."""
    import tiktoken

    from ctxmode.tokens.vocabularies import local_encoding

    try:
        name = tiktoken.encoding_name_for_model(model)
    except KeyError:
        return None
    return name if not name.startswith("o200k") and local_encoding(name) else None

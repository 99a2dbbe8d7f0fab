"""What a session tells the application's logging and tracing."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

logger = logging.getLogger("ctxmode")

Kind = Literal["prompt", "compaction", "drop", "fallback", "overflow", "learned", "forget request"]
_LEVELS = {"compaction": logging.INFO, "fallback": logging.WARNING, "overflow": logging.WARNING}
_WITH_TEXT = ("learned", "forget request")


@dataclass(frozen=True)
class Event:
    kind: Kind
    session: str
    data: dict[str, Any]
    user: str | None = None


OnEvent = Callable[[Event], object]


def emit(event: Event, on_event: OnEvent | None) -> None:
    """The user's words go to the callback alone, never to the log."""
    data = "..." if event.kind in _WITH_TEXT else event.data
    level = _LEVELS.get(event.kind, logging.DEBUG)
    logger.log(level, "%s in session %r: %r", event.kind, event.session, data)
    if on_event is not None:
        try:
            on_event(event)
        except Exception:
            logger.exception("on_event raised; the turn goes on")

"""What a session tells the application's logging and tracing."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

logger = logging.getLogger("ctxmode")

Kind = Literal["prompt", "compaction", "drop", "fallback", "overflow"]
_LEVELS = {"compaction": logging.INFO, "fallback": logging.WARNING, "overflow": logging.WARNING}


@dataclass(frozen=True)
class Event:
    kind: Kind
    session: str
    data: dict[str, Any]


OnEvent = Callable[[Event], object]


def emit(kind: Kind, session: str, data: dict[str, Any], on_event: OnEvent | None) -> None:
    logger.log(_LEVELS.get(kind, logging.DEBUG), "%s in session %r: %r", kind, session, data)
    if on_event is not None:
        try:
            on_event(Event(kind, session, data))
        except Exception:
            logger.exception("on_event raised; the turn goes on")

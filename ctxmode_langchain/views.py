"""The budgeted past that a chat history hands to a chain, marked so that it is never stored."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage

from ctxmode import Session
from ctxmode.bridge import current_limit

_MARK = "ctxmode-view-"


class Viewed:
    """A history that a trimmer can recognise without importing a deprecated base class."""

    session: Session


def unseen_room(session: Session) -> int:
    """What to leave for the part of a prompt that a template writes."""
    return current_limit(session) // 4


def marked(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return [m.model_copy(update={"id": f"{_MARK}{place}"}) for place, m in enumerate(messages)]


def unmarked(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return [message for message in messages if not (message.id or "").startswith(_MARK)]

"""The budgeted past that a chat history hands to a chain, marked so that it is never stored."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage

from ctxmode import Session

_MARK = "ctxmode-view-"


class Viewed:
    """A history that a trimmer can recognise without importing a deprecated base class."""

    session: Session


def marked(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return [m.model_copy(update={"id": f"{_MARK}{place}"}) for place, m in enumerate(messages)]


def unmarked(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return [message for message in messages if not (message.id or "").startswith(_MARK)]

"""Bringing a conversation that LangChain has kept into a session."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import messages_from_dict
from langgraph.types import StateSnapshot

from ctxmode import InputError, Session
from ctxmode_langchain.messages import to_dicts


def import_history(session: Session, history: Any) -> int:
    """Append a conversation to the session, all of it or none. Returns how many messages it had.

    `history` is a list of messages, the output of `messages_to_dict`, a chat message history, a
    classic memory, or an agent's state.
    """
    if isinstance(history, StateSnapshot):
        history = history.values or {"messages": []}
    history = getattr(history, "chat_memory", history)
    if isinstance(history, Mapping):
        history = history.get("messages", history)
    given = getattr(history, "messages", history)
    if isinstance(given, list) and all(isinstance(m, dict) and "data" in m for m in given):
        try:
            given = messages_from_dict(given)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"LangChain cannot read this dump: {error!s:.300}") from error
    messages = to_dicts(given)
    session.add(messages)
    return len(messages)

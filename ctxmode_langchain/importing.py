"""Bringing the conversations that LangChain has kept into a store."""

from collections.abc import Callable, Iterable, Mapping
from itertools import takewhile
from typing import Any, Unpack

from langchain_core.messages import messages_from_dict
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.types import StateSnapshot

from ctxmode import InputError, Session
from ctxmode.bridge import Host, twin
from ctxmode.runtime.events import logger
from ctxmode.stores import open_store
from ctxmode_langchain.callers import name_of
from ctxmode_langchain.checkpoints import checkpoints_of, dated, history_of
from ctxmode_langchain.conversations import logged
from ctxmode_langchain.messages import listed
from ctxmode_langchain.models import SharedOptions, core_options


def import_history(session: Session, history: Any) -> int:
    """Add a conversation to the session, less what it has already. Returns how many were new.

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
    return Host(session).merge(map(logged, listed(given)))


def import_threads(
    checkpointer: Any,
    *,
    user: str | Callable[[str], Any] | None = None,
    threads: Iterable[Any] | None = None,
    **options: Unpack[SharedOptions],
) -> dict[str, int]:
    """Import a checkpointer's threads, or those of an agent, with their times. It can be run again.

    Returns how many messages were new, by thread. `user` is a name or a function of the thread id;
    by default it is the `user_id` that each run's config had. The other keywords are those of
    `Session`, and `store` is required. A thread that cannot be imported is logged and left out.
    """
    saver = getattr(checkpointer, "checkpointer", checkpointer)
    if not isinstance(saver, BaseCheckpointSaver) or options.get("store") is None:
        raise InputError("import_threads takes a checkpointer or an agent with one, and store=.")
    plain = core_options(options) | {"store": open_store(options["store"])}
    if threads is None:
        threads = {saved.config["configurable"]["thread_id"]: None for saved in saver.list(None)}
    imported = {}
    for thread in threads:
        named = name_of(user(str(thread)) if callable(user) else user)
        try:
            imported[str(thread)] = _import_thread(checkpointer, thread, named, plain)
        except InputError as error:
            logger.warning("The thread %r was not imported: %s", thread, error)
    return imported


aimport_threads = twin(import_threads)


def _import_thread(source: Any, thread: Any, user: str | None, options: dict[str, Any]) -> int:
    messages, arrivals = history_of(checkpoints_of(source, thread))
    if not arrivals and isinstance(source, BaseCheckpointSaver):
        raise InputError("Its checkpoints hold no list of messages. Pass the agent to read them.")
    users = [user or name_of(arrivals[message.id].user) for message in messages]
    owners = set(users) - {None}
    if len(owners) > 1:
        raise InputError("More than one user has written in it. Say whose it is with user=.")
    stored = [*map(logged, dated(messages, arrivals))]
    # What was said before anybody was named teaches nobody.
    guest = len([*takewhile(lambda name: name is None, users)])
    new = Host(Session(str(thread), **options)).merge(stored[:guest]) if guest else 0
    for owner in owners:
        new += Host(Session(str(thread), user=owner, **options)).merge(stored)
    return new

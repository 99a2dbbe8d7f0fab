"""Bringing the conversations of a LlamaIndex chat store into ctxmode."""

from collections.abc import Callable, Iterable
from datetime import datetime

from llama_index.core.async_utils import asyncio_run
from llama_index.core.storage.chat_store import BaseChatStore
from llama_index.core.storage.chat_store.base_db import AsyncDBChatStore
from llama_index.core.storage.chat_store.sql import SQLAlchemyChatStore

from ctxmode import InputError, Session, Store
from ctxmode.bridge import Host, twin
from ctxmode.messages import Message
from ctxmode.store.database import Location
from ctxmode.stores import open_store
from ctxmode_llamaindex import internals
from ctxmode_llamaindex.views import to_dicts

ChatStore = BaseChatStore | AsyncDBChatStore


async def aimport_chat_store(
    chat_store: ChatStore,
    *,
    store: Store | Location,
    user: str | Callable[[str], str | None] | None = None,
    keys: Iterable[str] | None = None,
    time: Callable[[str], datetime] | None = None,
) -> dict[str, int]:
    """The async form of `import_chat_store`."""
    if not isinstance(chat_store, ChatStore):
        raise InputError(
            f"Expected a chat store, such as memory.sql_store; got {type(chat_store).__name__}."
        )
    if store is None or isinstance(keys, str):
        raise InputError("Give store= a path, a URL or a Store, and keys= a list of keys.")
    opened, added = await twin(open_store)(store), {}
    for key in await _keys(chat_store) if keys is None else keys:
        messages = await _messages(chat_store, key)
        if time:
            messages = [{"created_at": time(key).isoformat()} | message for message in messages]
        session = Session(key, store=opened, user=user(key) if callable(user) else user)
        added[key] = await twin(Host(session).merge)(messages)
    return added


def import_chat_store(
    chat_store: ChatStore,
    *,
    store: Store | Location,
    user: str | Callable[[str], str | None] | None = None,
    keys: Iterable[str] | None = None,
    time: Callable[[str], datetime] | None = None,
) -> dict[str, int]:
    """Store each key as the session of that name, and return how many of its messages were new.

    It can be run again at any time. `user` is a name, or a function of the key. Messages keep
    their times; where the chat store has none, `time` gives a key's.
    """
    importing = aimport_chat_store(chat_store, store=store, user=user, keys=keys, time=time)
    return dict(asyncio_run(importing))


async def _keys(chat_store: ChatStore) -> list[str]:
    if isinstance(chat_store, AsyncDBChatStore):
        return await chat_store.get_keys()
    return await chat_store.aget_keys()


async def _messages(chat_store: ChatStore, key: str) -> list[Message]:
    if isinstance(chat_store, BaseChatStore):
        return to_dicts(await chat_store.aget_messages(key))
    messages = await chat_store.get_messages(key, status=None)  # Also those that were archived.
    if not isinstance(chat_store, SQLAlchemyChatStore):
        return to_dicts(messages)
    times = await internals.times_of(chat_store, key)
    dated: list[Message] = []
    # One stored message may be several of ours: a ReAct agent keeps a whole run in one.
    each = (moment for m, moment in zip(messages, times, strict=False) for _ in to_dicts([m]))
    for message, moment in zip(to_dicts(messages), each, strict=False):
        dated.append({"created_at": moment.isoformat()} | message)
    return dated

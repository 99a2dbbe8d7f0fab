"""What a checkpointer says has become of the threads that an adapter object has served."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from cachetools import LRUCache
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from ctxmode.bridge import Host, ListSource, SessionPool
from ctxmode.runtime.events import logger
from ctxmode_langchain import private
from ctxmode_langchain.checkpoints import (
    Checkpoint,
    checkpoints_of,
    dated,
    history_of,
    is_summarised,
)
from ctxmode_langchain.private import Saver

_CHECKPOINTS_READ = 12
"""A removal since the last model call is among the newest checkpoints."""
_CHECKPOINTS_DATED = 200
"""Each holds the whole state. What is older than these gets the time of the oldest."""
_THREADS_KEPT = 10_000


@dataclass
class _Thread:
    saver: Saver
    id: str
    user: str | None
    verbatim: bool
    """The log was made from the state as it is, with no middleware's changes."""
    running: bool = True
    checked: str | None = None
    """The checkpoint that the log was last compared with."""


class Threads:
    """With `mirrors`, the application gave no store, and the graph's state is all there may be."""

    def __init__(self, pool: SessionPool[BaseMessage], mirrors: bool) -> None:
        self._pool, self._mirrors = pool, mirrors
        self._threads: dict[str, _Thread] | LRUCache[str, _Thread]
        self._threads = {} if mirrors else LRUCache(_THREADS_KEPT)
        self._of_user: dict[str, set[str]] = {}
        self._lock = threading.Lock()

    def source(
        self,
        session_id: str,
        messages: Sequence[BaseMessage],
        config: RunnableConfig,
        *,
        whole: bool,
        from_start: bool,
    ) -> ListSource:
        """`from_start` says that the list begins where the graph's state does."""
        summarised = is_summarised(messages)
        saver, thread = private.checkpointer_of(config), _thread_id(config)
        if saver is None or not from_start:
            return ListSource(summarised=summarised)
        with self._lock:
            known = self._threads.get(session_id)
        served = known is not None and known.saver is saver and known.id == thread
        return ListSource(
            whole=whole,
            summarised=summarised,
            removed=lambda: served or _has_lost_messages(saver, thread, messages),
            erase=self._mirrors,
        )

    def with_times(
        self, session_id: str, messages: list[BaseMessage], config: RunnableConfig
    ) -> list[BaseMessage]:
        """A thread that is new to the store was not all said now, nor are its rules the newest."""
        saver = private.checkpointer_of(config)
        with self._lock:
            if saver is None or session_id in self._threads:
                return messages
        if (
            all(m.type != "ai" for m in messages)
            or Host(self._pool.session(session_id)).last_said()
        ):
            return messages
        _, arrivals = history_of(_readable(saver, _thread_id(config), _CHECKPOINTS_DATED))
        return dated(messages, arrivals)

    def begin(
        self, session_id: str, user: str | None, config: RunnableConfig, *, verbatim: bool
    ) -> Callable[[], None]:
        """Note a run on a thread. Call the result when it has ended."""
        if (saver := private.checkpointer_of(config)) is None:
            return lambda: None
        thread = _Thread(saver, _thread_id(config), user, verbatim)
        with self._lock:
            self._threads[session_id] = thread
            if self._mirrors and user is not None:
                self._of_user.setdefault(user, set()).add(session_id)
        return lambda: setattr(thread, "running", False)

    def catch_up(
        self, session_id: str | None, user: str | None, config: RunnableConfig | None = None
    ) -> None:
        """Drop from this session, and from this user's, what their threads no longer hold.

        With the `config` of a run on it, the session itself is left to that run.
        """
        if not self._mirrors:
            return
        with self._lock:
            own = self._threads.get(session_id or "")
            user = user or (own.user if own and config is None else None)
            names = {session_id or "", *self._of_user.get(user or "", ())}
            threads = [(name, self._threads[name]) for name in names if name in self._threads]
        current = private.checkpointer_of(config or {})
        for name, thread in threads:
            if not thread.running and (config is None or name != session_id):
                self._catch_up(name, thread, current)

    def _catch_up(self, name: str, thread: _Thread, current: Saver | None) -> None:
        try:
            latest = private.latest_checkpoint(thread.saver, thread.id)
        except Exception as error:  # noqa: BLE001 - the checkpointer is the application's
            # It can only be awaited, or was opened for one request and has been closed since.
            if type(current) is type(thread.saver) and current and current is not thread.saver:
                thread.saver = current
                self._catch_up(name, thread, None)
            else:
                logger.info("The checkpointer of the thread %r cannot be read: %r", name, error)
            return
        if latest is not None and (latest == thread.checked or not thread.verbatim):
            return
        thread.checked = latest
        messages = next((one.messages for one in _readable(thread.saver, thread.id, 1)), None)
        if latest is None or messages == []:
            self._pool.session(name).clear()
            self.forget(name)
        elif messages:
            source = ListSource(True, is_summarised(messages), lambda: True, erase=True)
            self._pool.lease(messages, name, thread.user, source=source)

    def forget(self, session_id: str) -> None:
        with self._lock:
            if (thread := self._threads.pop(session_id, None)) and thread.user in self._of_user:
                self._of_user[thread.user].discard(session_id)


def _thread_id(config: RunnableConfig) -> str:
    return str((config.get("configurable") or {}).get("thread_id"))


def _has_lost_messages(saver: Saver, thread: str, messages: Sequence[BaseMessage]) -> bool:
    """False for a thread that is new to the checkpointer, as after a restart of one in memory."""
    present = {message.id for message in messages}
    for checkpoint in _readable(saver, thread, _CHECKPOINTS_READ):
        source, step = checkpoint.metadata.get("source"), checkpoint.metadata.get("step", -1)
        if source == "input" and step > -1:
            return True
        if any(message.id not in present for message in checkpoint.messages or ()):
            return True
    return False


def _readable(saver: Saver, thread: str, limit: int) -> Iterator[Checkpoint]:
    with suppress(NotImplementedError):  # It can only be awaited.
        yield from checkpoints_of(saver, thread, limit)

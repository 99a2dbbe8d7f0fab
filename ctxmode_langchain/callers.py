"""Whose conversation a call belongs to, for an object that serves many."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.runtime import get_runtime

from ctxmode import InputError, Policy, Prompt, Session, Store
from ctxmode.bridge import SessionPool
from ctxmode.messages import check_name
from ctxmode_langchain.messages import DIALECT
from ctxmode_langchain.models import Options, core_options

SessionId = str | Callable[[RunnableConfig], str | None] | None

_PROMPTS_KEPT = 64
_in_tools: ContextVar[tuple[tuple[Store, str | None, int], ...]] = ContextVar(
    "in_tools", default=()
)
_log = logging.getLogger("ctxmode")


class Caller(NamedTuple):
    session_id: str | None
    user: str | None


class Callers:
    def __init__(self, session_id: SessionId, options: Options) -> None:
        plain = core_options(options)
        self._user: str | None = plain.pop("user", None)
        if self._user is not None:
            check_name("user", self._user)
        if session_id is not None and not callable(session_id):
            check_name("session id", session_id)
        self._session_id = session_id
        self._warn = plain.get("store") is not None
        self._latest: OrderedDict[str | None, tuple[Policy, Prompt]] = OrderedDict()
        self._lock = threading.Lock()
        self.pool = SessionPool(DIALECT, **plain)

    def __deepcopy__(self, memo: object) -> "Callers":
        return self

    def of(self, config: RunnableConfig, *, nested: bool = False) -> Caller:
        """A nested run inherits its parent's thread id, but its messages are not that thread's."""
        given = config.get("configurable") or {}
        session_id = self._session_id(config) if callable(self._session_id) else self._session_id
        if self._session_id is None:
            session_id = _first(given.get("thread_id"), given.get("session_id"))
            if nested and session_id is not None:
                session_id = None
                self._say_not_stored()
        if nested and (self.pool.store, _first(session_id)) in _waiting(config):
            session_id = None
        context = _context()
        if isinstance(context, Mapping):
            in_context = context.get("user_id")
        else:
            in_context = getattr(context, "user_id", None)
        return Caller(_first(session_id), _first(in_context, given.get("user_id"), self._user))

    @contextmanager
    def in_a_tool(self, caller: Caller, config: RunnableConfig) -> Iterator[None]:
        """Meanwhile no agent that the tool runs is given this session, whatever id it has."""
        entry = (self.pool.store, caller.session_id, len(enclosing_nodes(config)))
        token = _in_tools.set((*_in_tools.get(), entry))
        try:
            yield
        finally:
            _in_tools.reset(token)

    def session(self, session_id: str | None, user: str | None) -> Session:
        fixed = None if callable(self._session_id) else self._session_id
        session_id = _first(session_id, fixed)
        if session_id is None:
            raise InputError("Say which session: pass the thread id, or set session_id.")
        policy, _ = self._latest.get(session_id, (None, None))
        return self.pool.session(session_id, _first(user, self._user), policy)

    def remember(self, session: Session, prompt: Prompt) -> None:
        with self._lock:
            for name in (session.id, None):
                self._latest[name] = session.policy, prompt
                self._latest.move_to_end(name)
            while len(self._latest) > _PROMPTS_KEPT + 1:
                self._latest.popitem(last=False)

    def last_prompt(self, session_id: str | None) -> Prompt | None:
        return self._latest.get(_first(session_id), (None, None))[1]

    def _say_not_stored(self) -> None:
        if self._warn:
            self._warn = False
            _log.warning(
                "A run inside a tool or another graph is budgeted but not stored, because its "
                "thread id is its parent's. Pass session_id= to store it."
            )


def _waiting(config: RunnableConfig) -> list[tuple[Store, str | None]]:
    """The sessions of the agents further out, each in the middle of a tool call."""
    depth = len(enclosing_nodes(config))
    return [(store, name) for store, name, outer in _in_tools.get() if outer < depth]


def _context() -> object:
    try:
        return getattr(get_runtime(), "context", None)
    except (RuntimeError, KeyError):  # Outside any graph.
        return None


def _first(*names: object) -> str | None:
    """Thread and user ids are often numbers or UUIDs."""
    return next((str(name) for name in names if name is not None and name != ""), None)


def enclosing_nodes(config: RunnableConfig) -> list[str]:
    """The graph nodes that a call runs in, outermost first."""
    namespace = (config.get("configurable") or {}).get("checkpoint_ns") or ""
    return [part.partition(":")[0] for part in namespace.split("|") if part]

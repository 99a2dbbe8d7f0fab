"""Whose conversation a call belongs to, for an object that serves many."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.runtime import get_runtime

from ctxmode import InputError, Store
from ctxmode.messages import check_name
from ctxmode_langchain import private
from ctxmode_langchain.authorship import holds_the_question, messages_in
from ctxmode_langchain.runs import Run, run_of

Named = str | Callable[[RunnableConfig], Any] | None
"""A name, or a function of the run's config that gives one."""

_OPEN = "open conversations"


class Caller(NamedTuple):
    session_id: str | None
    user: str | None
    subagent: bool = False
    """Its questions come from another agent or from code, and teach nothing of the user."""


class Callers:
    def __init__(self, session_id: Named, user: Named, store: Store) -> None:
        for what, name in (("session id", session_id), ("user", user)):
            if name is not None and not callable(name):
                check_name(what, name)
        self._session_id, self._user, self._store = session_id, user, store

    def named(self, config: RunnableConfig) -> Caller:
        """The session and user that the run names."""
        given = config.get("configurable") or {}
        session_id = self._session_id(config) if callable(self._session_id) else self._session_id
        if self._session_id is None:
            session_id = name_of(given.get("thread_id"), given.get("session_id"))
        if callable(self._user):
            return Caller(name_of(session_id), name_of(self._user(config)))
        user = name_of(_user_in_context(), given.get("user_id"), self._user)
        return Caller(name_of(session_id), user)

    def of(self, config: RunnableConfig, messages: Sequence[BaseMessage]) -> Caller:
        """Who sends these messages. A subagent inherits a thread id, but they are not its."""
        caller, run, nodes = self.named(config), run_of(config), private.enclosing_nodes(config)
        if not _is_subagent(run, nodes, messages):
            return caller
        graph = run and run.graph
        outer: list[tuple[Store, Caller]] = [
            entry
            for one in (run.outwards() if run else ())
            if one is not graph
            for entry in one.notes.get(_OPEN, ())
        ]
        inherited = self._session_id is None and (len(nodes) > 1 or "tools" in nodes)
        taken = any(s is self._store and c.session_id == caller.session_id for s, c in outer)
        user = caller.user
        if user is None and not callable(self._user):
            user = next((other.user for store, other in outer if store is self._store), None)
        return Caller(None if inherited or taken else caller.session_id, user, subagent=True)

    def enter(self, graph: Run, caller: Caller) -> None:
        """Meanwhile no agent that this one runs is given its session, whatever id it has."""
        graph.notes.setdefault(_OPEN, set()).add((self._store, caller))

    def of_agent(self, config: RunnableConfig) -> Caller:
        """In a tool: the caller of the agent that has called it."""
        graph = (run := run_of(config)) and run.graph
        entered = graph.notes.get(_OPEN, ()) if graph else ()
        found: Caller | None = next((c for store, c in entered if store is self._store), None)
        if found:
            return found
        # The run was resumed at this tool, so no model call has told whose it is.
        caller = self.named(config)
        inherited = self._session_id is None and len(private.enclosing_nodes(config)) > 1
        return caller._replace(session_id=None) if inherited else caller

    def session_of(self, thread_id: str) -> str:
        return self.named({"configurable": {"thread_id": thread_id}}).session_id or thread_id

    def chosen(self, session_id: object, user: object) -> tuple[str, str | None]:
        """Outside any run: those that are given, or else the fixed ones."""
        fixed = [None if callable(name) else name for name in (self._session_id, self._user)]
        if (name := name_of(session_id, fixed[0])) is None:
            raise InputError("Say which session: pass the thread id, or set session_id.")
        return name, name_of(user, fixed[1])


def _is_subagent(run: Run | None, nodes: list[str], messages: Sequence[BaseMessage]) -> bool:
    """An agent in a graph's node is none, if it is handed that graph's own conversation."""
    if run is None:
        return len(nodes) > 1 or "tools" in nodes
    runs = [*run.outwards()]
    if any(one.kind == "tool" for one in runs):
        return True
    inner, *outer = [one for one in runs if one.kind in ("node", "sent")] or [run]
    if not outer or inner.parent is None:
        return len(nodes) > 1
    given = messages_in(inner.parent.inputs)
    for node in outer:
        state = messages_in(node.inputs)
        if not state or state[-1:] != given[-1:] or len(given) < len(state):
            return True
    holds = holds_the_question(messages, run)
    return any(node.kind == "sent" for node in outer) if holds is None else not holds


def _user_in_context() -> object:
    try:
        context = getattr(get_runtime(), "context", None)
    except (RuntimeError, KeyError):  # Outside any graph.
        return None
    if isinstance(context, Mapping):
        return context.get("user_id")
    return getattr(context, "user_id", None)


def name_of(*names: object) -> str | None:
    """The first that is given. Thread and user ids are often numbers or UUIDs."""
    return next((str(name) for name in names if name is not None and name != ""), None)

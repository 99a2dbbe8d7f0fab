"""The runs that a call is part of: what each was given, and a way to act when one ends.

A middleware's own hooks see neither. They run after other middleware has added to the input and
before it has redacted the reply, each would add a node to the agent, and a trimmer has none. So
this listens to LangChain's callbacks. It keeps nothing of a run that has ended.
"""

import asyncio
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langchain_core.tracers.context import register_configure_hook

from ctxmode.bridge import twin
from ctxmode_langchain import private

Ending = Callable[[Any], None]
"""Given a run's output, or the exception that ended it."""


@dataclass(eq=False)
class Run:
    kind: Literal["chain", "node", "sent", "tool"]
    """`sent` is a node that was given an input of its own, with `Send`."""
    inputs: Any
    parent: "Run | None"
    notes: dict[Hashable, Any] = field(default_factory=dict)
    """What an adapter object keeps between the calls of this run."""
    endings: dict[Hashable, Ending] = field(default_factory=dict)
    tools: list[UUID] = field(default_factory=list)
    """Those that it has started. One that is cancelled reports no end."""

    def outwards(self) -> Iterator["Run"]:
        run: Run | None = self
        while run:
            yield run
            run = run.parent

    @property
    def graph(self) -> "Run | None":
        """The run of the nearest graph that this one is in a node of."""
        return next((run.parent for run in self.outwards() if run.kind in ("node", "sent")), None)


def run_of(config: RunnableConfig) -> Run | None:
    return _listener.runs.get(getattr(config.get("callbacks"), "parent_run_id", None))


def is_listener(handler: BaseCallbackHandler) -> bool:
    return handler is _listener


class _Listener(BaseCallbackHandler):
    run_inline = True
    raise_error = True
    """A reply that could not be stored is an error of the run."""
    ignore_llm = ignore_chat_model = ignore_retriever = True
    ignore_retry = ignore_custom_event = True

    def __init__(self) -> None:
        self.runs: dict[UUID | None, Run] = {}
        self.waiting: set[Run] = set()

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        kind = private.node_kind(run.get("tags") or (), run.get("metadata") or {}) or "chain"
        self.runs[run["run_id"]] = Run(kind, inputs, self.runs.get(run.get("parent_run_id")))

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        parent = self.runs.get(run.get("parent_run_id"))
        self.runs[run["run_id"]] = Run("tool", None, parent)
        if parent:
            parent.tools.append(run["run_id"])

    def _end(self, outcome: Any, *, run_id: UUID, **_: Any) -> None:
        if run := self.runs.pop(run_id, None):
            self.waiting.discard(run)
            for tool in run.tools:
                self.runs.pop(tool, None)
            for ending in run.endings.values():
                ending(outcome)

    async def _aend(self, outcome: Any, *, run_id: UUID, **_: Any) -> None:
        if self.runs.get(run_id) in self.waiting:
            await twin(self._end)(outcome, run_id=run_id)
        else:
            self._end(outcome, run_id=run_id)

    def __getattribute__(self, name: str) -> Any:
        # A handler's method is either called or awaited. An ending writes to the store, which must
        # not block a loop; and a coroutine for every run would slow each sync chain down.
        if name in _ENDS:
            name = "_aend" if self.waiting and _in_a_loop() else "_end"
        return super().__getattribute__(name)

    def __deepcopy__(self, memo: Mapping[int, Any]) -> "_Listener":
        return self


def at_end(run: Run, key: Hashable, ending: Ending) -> None:
    """In place of any earlier ending with this key."""
    run.endings[key] = ending
    _listener.waiting.add(run)


def _in_a_loop() -> bool:
    try:
        return asyncio.get_running_loop() is not None
    except RuntimeError:
        return False


_ENDS = frozenset({"on_chain_end", "on_chain_error", "on_tool_end", "on_tool_error"})
_listener = _Listener()
_listening: ContextVar[BaseCallbackHandler | None] = ContextVar("ctxmode", default=_listener)
register_configure_hook(_listening, inheritable=True)

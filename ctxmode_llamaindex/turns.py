"""Who is calling a memory or a `CtxModeLLM`, and for which question.

LlamaIndex tells neither. `watching` learns it from LlamaIndex's instrumentation and keeps it here,
per thread and task, so that requests which share one memory object do not share this state.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

from llama_index.core.llms import LLM
from llama_index.core.schema import NodeWithScore
from llama_index_instrumentation.dispatcher import active_instrument_tags

from ctxmode import Prompt
from ctxmode.messages import Message
from ctxmode_llamaindex import internals
from ctxmode_llamaindex.markers import Markers
from ctxmode_llamaindex.views import View

User = str | Callable[[Mapping[str, Any]], str | None] | None
"""A name, or a function that finds it in the run's tags and keywords."""


@dataclass
class Exchange:
    """One memory's part in a turn."""

    markers: Markers | None
    """None unless the policy asks the model for state updates."""
    asked: Message | None = None
    """The question, from when it is stored until it is answered."""
    answered: bool = False
    view: View | None = None
    """What the memory last handed out."""
    sent: Prompt | None = None
    """What the model was last given."""


@dataclass
class Turn:
    """One question, from when an engine or an agent is given it until it is answered."""

    kind: Literal["chat engine", "query engine", "agent", "application"]
    runner: Any = None
    """The engine, the agent or the `AgentWorkflow`."""
    parent: "Turn | None" = None
    question: str = ""
    span: str = ""
    """That of an agent's run, whose children are its steps."""
    keywords: Mapping[str, Any] = field(default_factory=dict)
    """Those of an agent's `run`."""
    agent: Any = None
    """The one that will take the next step."""
    language: str = ""
    """The conversation's, for the descriptions of an agent's tools."""
    nodes: Sequence[NodeWithScore] = ()
    failed_calls: set[str] = field(default_factory=set)
    exchanges: dict[str, Exchange] = field(default_factory=dict)
    """By session id."""
    keepers: dict[str, Callable[[str | None], None]] = field(default_factory=dict)
    """They store a query with its answer, since a query engine has no memory to do so."""

    @property
    def llm(self) -> LLM | None:
        """The model that answers, where it can be seen."""
        return self.agent.llm if self.agent is not None else internals.model_of(self.runner)

    def enclosing(self) -> Iterator["Turn"]:
        turn = self.parent
        while turn:
            yield turn
            turn = turn.parent


@dataclass(frozen=True)
class Call:
    """Where in a turn the running code is."""

    turn: Turn
    aside: bool = False
    """In a retriever, a tool or another helper, whose work is not the answer."""
    ctx: Any = None
    """An agent's context."""
    documents: str = ""
    """The retrieved text in the prompt that is being sent."""


current: ContextVar[Call | None] = ContextVar("ctxmode_call", default=None)


@contextmanager
def inside(call: Call) -> Iterator[None]:
    token = current.set(call)
    try:
        yield
    finally:
        current.reset(token)


def current_turn() -> Turn:
    """The turn whose own work is running. A helper uses a memory as the application would."""
    call = current.get()
    return call.turn if call and not call.aside else Turn("application")


def user_of(user: User, session_id: str | None) -> str | None:
    if not callable(user):
        return user
    run = {"session_id": session_id, **active_instrument_tags.get()}
    if call := current.get():
        for turn in reversed([call.turn, *call.turn.enclosing()]):
            run |= turn.keywords
    return user(run)

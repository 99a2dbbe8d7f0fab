"""What the layers hand one another: log entries, facts, summaries and recalled text."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ctxmode.messages import Message, role_of, text_of


@dataclass(frozen=True, slots=True)
class Entry:
    """A message at its place in the log. Positions count from 0 and may have gaps."""

    position: int
    message: Message
    time: str
    task: str = ""
    tokens: int = 0

    @property
    def role(self) -> str:
        return role_of(self.message)

    @property
    def text(self) -> str:
        return text_of(self.message)


FactKind = Literal[
    "pin",
    "rule",
    "preference",
    "attribute",
    "value",
    "decision",
    "commitment",
    "secret",
    "entity",
    "state",
    "retire",
    "forget",
]
Reach = Literal["lasting", "conversation", "once"]
FactOrigin = Literal["mined", "model", "received", "person"]
"""Only what was mined can be derived from the log again. `received` came with a handoff, a state
marker given to `recover`, or a compact snapshot."""


@dataclass(frozen=True, slots=True)
class Fact:
    """Something to remember, with the words it came from.

    Facts are stored as events and never rewritten. Reading them in order tells which are current,
    so taking back a message also brings back whatever that message had superseded.
    """

    key: str
    value: str
    kind: FactKind
    source: str = ""
    """Who or what stated it: pin, user, assistant, state, model or ner."""
    quote: str = ""
    position: int | None = None
    """Where the quote is in the log. A pin has no position."""
    time: str = ""
    task: str | None = None
    """The task scope it belongs to, or None where it holds in all of them."""
    expires: str | None = None
    session: str = ""
    superseded_by: "Fact | None" = field(default=None, repr=False, compare=False)
    """Set on facts read as history."""
    id: str = ""
    """From its message and span, so that it stays the same when the verdict changes."""
    span: tuple[int, int] = (0, 0)
    """Where its words are in the text of its message: for a value or entity, the value's."""
    origin: FactOrigin = "mined"
    reach: Reach = "lasting"
    """Only lasting facts are read in the user's other conversations."""
    strength: int = 0
    """Among rules and preferences, the stronger come first when room is short."""
    safety: bool = False
    """It concerns the user's health, safety or accessibility."""
    speaker: str | None = None
    """The name on its message, where there is one."""
    about: str = ""
    """The thing or other person that it is about. Empty for the speaker."""
    agent: str | None = None
    """The one agent that it holds for."""
    shared: str | None = None
    """The shared memory that it belongs to, if it is not the user's."""
    traits: tuple[str, ...] = field(default=(), repr=False)
    """The rest of the verdict: what comparing it with other facts needs to know of its words."""

    def __hash__(self) -> int:
        return hash((self.id, self.key, self.position))


SummaryOrigin = Literal["extractive", "pending", "model", "repaired", "fallback", "received"]


class Place(NamedTuple):
    """Where a line of a summary comes from. `topic` is the position at which its topic starts."""

    topic: int
    position: int
    offset: int
    worth: float
    day: str


@dataclass(frozen=True, slots=True)
class Summary:
    """A summary of one task's entries from `start` up to, and not including, `end`.

    Code writes every summary first. It is `pending` while a model has yet to improve it, and a
    `fallback` when the model failed to. One `received` with a compact snapshot has no messages
    behind it.
    """

    level: int
    start: int
    end: int
    fields: dict[str, list[str]]
    task: str = ""
    first_time: str = ""
    last_time: str = ""
    origin: SummaryOrigin = "extractive"
    note: str = ""
    """Why the model's version was repaired or refused."""
    places: dict[str, list[Place]] = field(default_factory=dict, repr=False)
    """For each line of `fields`, in the same order. A model's summary has none."""
    version: int = field(default=0, compare=False, repr=False)
    """Of the code that wrote it."""

    @property
    def text(self) -> str:
        return "\n".join(item for items in self.fields.values() for item in items)


@dataclass(frozen=True, slots=True)
class Hit:
    """A passage of an earlier message, word for word."""

    text: str
    score: float
    session: str
    position: int
    role: str
    time: str
    name: str | None = None
    offset: int = 0
    """Where the passage starts in the message."""
    outdated: bool = False
    """It states a value or rule that was changed later."""
    starts: bool = True
    ends: bool = True
    """Whether the passage opens its message, and whether it closes it."""


@dataclass(frozen=True, slots=True)
class Reference:
    """A document from the application's own retriever."""

    text: str
    source: str = ""
    score: float | None = None


@dataclass(frozen=True)
class Frame:
    """Where a task's window on the log stands. It moves only at a compaction."""

    policy: str = ""
    """The key of the policy it was placed under."""
    start: int = 0
    """The first position sent word for word."""
    folded: int = 0
    """Of the messages from `start` up to this position, only those in `kept` are sent."""
    language: str = ""
    compactions: int = 0
    size: int = 0
    """The tokens of the history that the last compaction kept."""
    turns: int = 0
    """How many user turns the log had then."""
    kept: tuple[int, ...] = ()
    cuts: tuple[tuple[int, int], ...] = ()
    """The position and token limit of each kept message that is sent shorter; 0 for a stub."""
    ledger: int = 0
    """The ledger in the prompt covers the log before this position."""

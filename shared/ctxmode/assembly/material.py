"""Everything that one prompt is built from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ctxmode.assembly.quotations import Quotation
from ctxmode.assembly.recalled import Recall
from ctxmode.assembly.turns import Turn
from ctxmode.ledger import Ledger
from ctxmode.records import Frame, Reference, Summary

Layout = Literal["system", "user", "history"]
"""Where memory goes, for hosts that write part of the prompt themselves.

system: in the system message. user: at the head of the first user turn. history: the same, and the
system message and the question are counted but not returned, because the host adds them.
"""


@dataclass(frozen=True)
class Request:
    """What the caller adds to the conversation."""

    system: str | None = None
    tools: Sequence[dict[str, Any]] = ()
    references: Sequence[Reference] = ()
    examples: Sequence[str] = ()
    reserve: int = 0
    layout: Layout = "system"


@dataclass(frozen=True)
class Conversation:
    """The session as it stands, after any compaction."""

    history: Sequence[Turn]
    current: Turn
    frame: Frame
    summaries: Sequence[Summary]
    recall: Recall | None
    tokens: int
    """Of the whole log."""
    sent: dict[str, str] = field(default_factory=dict)
    reminder: str = ""
    """A request to the model, to follow the question."""
    quotations: Sequence[Quotation] = ()
    """What the question points back to."""
    ledger: Ledger = field(default_factory=Ledger)
    expander: str = ""
    """The name of the agent's tool that reads a message in full, if it has one."""
    tail_share: float = 0
    """What a run's rounds leave free for excerpts, facts and references."""

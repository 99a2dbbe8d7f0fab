"""The record of an agent's run, which stands in a prompt for the rounds that were left out."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["task", "plan", "changed", "failed", "read", "finding", "obtained", "ran", "kept"]


@dataclass(frozen=True, slots=True)
class LedgerItem:
    """One thing that the agent was asked, planned, found or did."""

    kind: Kind
    text: str
    """The words that were said, the path of a file, or a call with its arguments."""
    position: int
    """The message that asked, said or called for it, the last time."""
    detail: str = ""
    """What came of a call: why it failed, the identifiers in its result, or the result itself."""
    result: int | None = None
    """The message that holds the call's result."""
    weight: int = 0
    """Among findings, the heavier stay longer. A failure that was later put right weighs -1."""
    writes: tuple[str, ...] = ()
    """For a script that the agent wrote, the files that running it changes."""


@dataclass(frozen=True, slots=True)
class Ledger:
    """What a run has done in the messages before position `end`, oldest first."""

    items: tuple[LedgerItem, ...] = ()
    end: int = 0

    def of(self, kind: Kind) -> list[LedgerItem]:
        """The items of one kind."""
        return [item for item in self.items if item.kind == kind]

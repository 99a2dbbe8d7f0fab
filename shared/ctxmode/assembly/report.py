"""A prompt, and its account of itself."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ctxmode.messages import Message

Action = Literal["left out", "folded", "clipped", "repaired", "summarised", "fallback"]


@dataclass(frozen=True)
class Note:
    """One thing that is not in the prompt as it was given, and why."""

    action: Action
    subject: str
    reason: str
    start: int | None = None
    end: int | None = None
    """The log positions concerned: from `start` up to, and not including, `end`."""
    setting: str = ""
    """The policy setting that would change it."""


def note_on(position: int, action: Action, reason: str, setting: str = "") -> Note:
    if position < 0:
        return Note(action, "the question", reason, setting=setting)
    return Note(action, f"message {position}", reason, position, position + 1, setting)


def note_on_range(start: int, end: int, action: Action, reason: str, setting: str) -> Note:
    subject = f"message {start}" if end - start == 1 else f"messages {start} to {end - 1}"
    return Note(action, subject, reason, start, end, setting)


@dataclass(frozen=True)
class Report:
    """What went into a prompt, what stayed out, and why."""

    mode: str
    tokens: int
    budget: int
    limit: int
    """The budget, less what the caller reserved and what the provider's answers call for."""
    sections: dict[str, int]
    """Tokens by section. They add up to `tokens`."""
    notes: list[Note]
    positions: list[int] = field(default_factory=list)
    """The log positions sent as messages."""
    facts: list[str] = field(default_factory=list)
    """The keys of the facts shown."""
    summaries: list[list[int]] = field(default_factory=list)
    """The start and end of each summary shown."""
    excerpts: list[list[Any]] = field(default_factory=list)
    """The session, position and score of each recalled passage."""
    history_tokens: int = 0
    """What the whole log would have cost."""
    reused_tokens: int = 0
    """At least this many tokens repeat the start of the previous prompt."""
    compacted: bool = False
    fingerprint: str = ""
    """Of the stable prefix: policy, tools, system prompt, standing rules and summaries."""

    reserved: int = 0
    """What the caller kept free for text of its own."""

    @property
    def corrected(self) -> int:
        """The tokens given up because the provider counts more, or has a smaller window."""
        return self.budget - self.reserved - self.limit

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"notes": [dict(vars(note)) for note in self.notes]}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Report":
        return replace(cls(**data), notes=[Note(**note) for note in data["notes"]])


@dataclass(frozen=True)
class Prompt:
    """Messages that are ready to send."""

    messages: list[Message]
    report: Report
    sources: list[Message | None] = field(repr=False)
    """For each message, the one in the log that it was made from. Read them; do not change them."""
    stable: int
    """How many leading messages the next turn is expected to repeat."""

    @property
    def tokens(self) -> int:
        return self.report.tokens

    @property
    def budget(self) -> int:
        return self.report.budget

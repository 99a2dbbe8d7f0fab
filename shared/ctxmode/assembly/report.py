"""A prompt, and its account of itself."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ctxmode.assembly.rendering import Rows, counted, html_table, one_line, text_table
from ctxmode.messages import Message

Action = Literal["left out", "folded", "clipped", "repaired", "summarised", "fallback"]

_ALIKE_SHOWN = 3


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


@dataclass(frozen=True, repr=False)
class Report:
    """What went into a prompt, what stayed out, and why. Print it to see it as a table."""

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

    def __repr__(self) -> str:
        notes = counted(len(self.notes), "note")
        return f"<Report: {self.tokens:,} of {self.budget:,} tokens, {notes}>"

    def __str__(self) -> str:
        notes = [text_table(self._note_rows())] if self.notes else []
        return "\n\n".join([self._headline(), text_table(self._section_rows(), (1, 2)), *notes])

    def _repr_html_(self) -> str:
        notes = html_table(self._note_rows()) if self.notes else ""
        return f"<p>{self._headline()}</p>{html_table(self._section_rows(), (1, 2))}{notes}"

    def _headline(self) -> str:
        said = [f"{self.tokens:,} of {self.budget:,} tokens in {self.mode} mode."]
        said.append(f"The whole log has {self.history_tokens:,}.")
        if self.reused_tokens:
            said.append(f"{self.reused_tokens:,} repeat the start of the last prompt.")
        if self.reserved:
            said.append(f"{self.reserved:,} are kept free for the caller.")
        if self.corrected:
            said.append(f"{self.corrected:,} are held back for the provider's count.")
        if self.compacted:
            said.append("The history was compacted.")
        return " ".join(said)

    def _section_rows(self) -> Rows:
        parts = [*self.sections.items(), ("total", self.tokens)]
        rows = [(name, f"{size:,}", f"{size / self.budget:.0%}") for name, size in parts]
        return [("section", "tokens", "of budget"), *rows]

    def _note_rows(self) -> Rows:
        alike: dict[tuple[str, str, str], list[str]] = {}
        for note in self.notes:
            alike.setdefault((note.action, note.reason, note.setting), []).append(note.subject)
        rows = [("action", "what", "setting", "why")]
        for (action, reason, setting), subjects in alike.items():
            if len(subjects) > _ALIKE_SHOWN + 1:
                subjects[_ALIKE_SHOWN:] = [f"{len(subjects) - _ALIKE_SHOWN} more notes like these"]
            rows += [(action, one_line(subject, 48), setting, reason) for subject in subjects]
        return rows


@dataclass(frozen=True, repr=False)
class Prompt:
    """Messages that are ready to send."""

    messages: list[Message]
    report: Report
    sources: list[Message | None]
    """For each message, the one in the log that it was made from. Read them; do not change them."""
    stable: int
    """How many leading messages the next turn is expected to repeat."""

    @property
    def tokens(self) -> int:
        return self.report.tokens

    @property
    def budget(self) -> int:
        return self.report.budget

    def __repr__(self) -> str:
        messages = counted(len(self.messages), "message")
        return f"<Prompt: {messages}, {self.tokens:,} of {self.budget:,} tokens>"

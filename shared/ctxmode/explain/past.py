"""A prompt that was built earlier, as its record gives it back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ctxmode.assembly.decisions import Fate, Recalling, WeighedPassage
from ctxmode.assembly.rendering import counted
from ctxmode.assembly.report import Report
from ctxmode.messages import Message, calls_of, text_of
from ctxmode.policy import Policy

DELETED = "[deleted]"
NOT_KEPT = "[not in the log, and no longer kept]"


class Piece(NamedTuple):
    """A stretch of a message. The texts of its pieces, joined, are its `words_of`."""

    section: str
    fragments: tuple[str, ...]
    """Lines and quotations, most of which other prompts have too."""

    @property
    def text(self) -> str:
        return "".join(self.fragments)


class Circumstances(NamedTuple):
    """The session as a prompt found it, and what assembly made of it."""

    settings: dict[str, Any]
    task: str
    length: int
    epoch: int
    asked_at: int
    asked_time: str
    recall: Recalling = "searched"
    recall_setting: str = "recall_share"
    passages: Sequence[WeighedPassage] = ()
    fact_fates: dict[str, tuple[Fate, float | None]] = {}  # noqa: RUF012


@dataclass(frozen=True, repr=False)
class PastPrompt:
    """The messages that were sent, and their report."""

    number: int
    time: str
    messages: list[Message]
    report: Report
    missing: list[str]
    """The sections in which a marker stands for text that was deleted or is no longer kept."""
    _pieces: list[list[Piece]] = field(compare=False)
    _positions: list[tuple[int, ...]] = field(compare=False)
    """Of each message, like the pieces: where in the log it comes from."""
    _found: Circumstances = field(compare=False)

    @property
    def tokens(self) -> int:
        return self.report.tokens

    @property
    def budget(self) -> int:
        return self.report.budget

    @cached_property
    def policy(self) -> Policy:
        """The one that it was built under, less any settings that are functions."""
        return Policy(**self._found.settings)

    def __repr__(self) -> str:
        messages = counted(len(self.messages), "message")
        return f"<PastPrompt {self.number}: {messages}, {self.tokens:,} of {self.budget:,} tokens>"


def words_of(message: Message) -> str:
    """What was said, then each tool call on a line of its own."""
    calls = (f"{c['function']['name']}({c['function']['arguments']})" for c in calls_of(message))
    return "\n".join(filter(None, [text_of(message), *calls]))


def own_sections(roles: Sequence[str]) -> list[str]:
    """The section that each message of a prompt belongs to, apart from what was put into it."""
    users = [number for number, role in enumerate(roles) if role == "user"]
    # Where the framework adds the question itself, the prompt ends on a reply.
    asked = users[-1] if users and roles[-1] != "assistant" else len(roles)
    sections = ["history"] * asked + ["question"] + ["tool loop"] * len(roles)
    return [
        "system" if role == "system" else own for role, own in zip(roles, sections, strict=False)
    ]

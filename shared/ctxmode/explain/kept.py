"""A prompt that the store has kept whole, read back into its sections."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

from sqlalchemy import Connection

from ctxmode.assembly.report import Report
from ctxmode.languages import LANGUAGES, load
from ctxmode.messages import Message, calls_of, text_of
from ctxmode.policy import Policy
from ctxmode.store import bounded_logs
from ctxmode.store.session_rows import SessionRow

_BRACKETED_LINE = re.compile(r"^\[[^\n]{1,200}\]$", re.MULTILINE)


class Piece(NamedTuple):
    """A stretch of a message. The labels and texts of its pieces, joined, are the message."""

    section: str
    label: str
    text: str


@cache
def _labels() -> dict[str, str]:
    tables = (load(language, "labels")["labels"] for language in LANGUAGES)
    return {f"[{label}]": name for table in tables for name, label in table.items()}


def words_of(message: Message) -> str:
    """What was said, then each tool call on a line of its own."""
    calls = (f"{c['function']['name']}({c['function']['arguments']})" for c in calls_of(message))
    return "\n".join(filter(None, [text_of(message), *calls]))


@dataclass(frozen=True)
class KeptPrompt:
    number: int
    time: str
    length: int
    """Of the log at the time, as are `epoch` and `facts`."""
    epoch: int
    facts: int
    task: str
    question: dict[str, Any]
    settings: dict[str, Any]
    report: Report
    messages: list[Message]

    @classmethod
    def read(cls, db: Connection, head: SessionRow, number: int | None = None) -> Self | None:
        """By default the last. None if it is not kept."""
        body = bounded_logs.reports.get(db, head.id, number or head.state.prompts)
        if body is None:
            return None
        plain = ("number", "time", "length", "epoch", "facts", "task", "question", "messages")
        report = Report.from_dict(body["report"])
        return cls(**{name: body[name] for name in plain}, settings=body["policy"], report=report)

    @cached_property
    def policy(self) -> Policy:
        """The one that it was built under, less any settings that are functions."""
        return Policy(**self.settings)

    def pieces(self) -> list[list[Piece]]:
        """Of each message."""
        roles = [message["role"] for message in self.messages]
        users = [number for number, role in enumerate(roles) if role == "user"] or [len(roles)]
        # Where the host adds the question itself, the prompt ends on a reply.
        asked = len(roles) if roles[-1:] == ["assistant"] else users[-1]
        found = []
        for number, message in enumerate(self.messages):
            own = "history" if number < asked else "question" if number == asked else "tool loop"
            own = "system" if message["role"] == "system" else own
            ours = number in (0, users[0], users[-1])
            text = words_of(message)
            found.append([*self._split(text, own)] if ours else [Piece(own, "", text)])
        return found

    def _split(self, text: str, own: str) -> Iterator[Piece]:
        section, label, start = own, "", 0
        for line in _BRACKETED_LINE.finditer(text):
            name = _labels().get(line[0])
            closing = bool(label) and name in ("conversation", "question")
            if closing or name == "rounds" or (name != "question" and name in self.report.sections):
                if label or line.start():
                    yield Piece(section, label, text[start : line.start()])
                section, label, start = own if closing else str(name), line[0], line.end()
                if closing:
                    break
        yield Piece(section, label, text[start:])

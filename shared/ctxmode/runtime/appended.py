"""The last lines that this process added to a log. They hold for as long as its epoch does."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ctxmode.records import Entry
from ctxmode.store.log import Line, Pricing
from ctxmode.store.session_rows import Marks, SessionRow

_MOST_LINES = 4
_MOST_CHARS = 4000


class Appended(NamedTuple):
    place: tuple[int, int, str] = (0, 0, "")
    """The session's id and epoch, and their task."""
    stop: int = 0
    lines: Sequence[Line] = ()

    def followed_by(self, head: SessionRow, new: Sequence[Line]) -> "Appended":
        """`head` is as their write left it."""
        place, kept = (head.id, head.epoch, head.state.task), new[-_MOST_LINES:]
        if not all(map(_is_plain, kept)):
            return Appended()
        before = self.lines if (self.place, self.stop) == (place, head.length - len(new)) else ()
        copies = (line._replace(body=dict(line.body or {})) for line in kept)
        return Appended(place, head.length, [*before, *copies][-_MOST_LINES:])

    def _from(self, start: int, marks: Marks) -> list[tuple[int, Line]] | None:
        first = self.stop - len(self.lines)
        if (*self.place[:2], self.stop) != (marks.id, marks.epoch, marks.length) or start < first:
            return None
        return list(enumerate(self.lines[start - first :], start))

    def entries(self, start: int, marks: Marks, task: str, pricing: Pricing) -> list[Entry] | None:
        """As `log.forward` reads them, or None if they are not all here."""
        found = self._from(start, marks) if task == self.place[2] else None
        if found is None or any(
            not pricing.name or one.counter != pricing.name for _, one in found
        ):
            return None
        return [Entry(at, dict(one.body or {}), one.time, task, one.tokens) for at, one in found]

    def terms(self, start: int, marks: Marks) -> list[tuple[Any, ...]] | None:
        """The same for `log.terms`."""
        if (found := self._from(start, marks)) is None:
            return None
        task = self.place[2]
        return [
            (at, one.role, one.speaker, one.time, task, one.terms, one.intent, one.audience)
            for at, one in found
        ]


def _is_plain(line: Line) -> bool:
    """Whether it is small, and a shallow copy of it is what the store would give back."""
    values = line.body.values() if line.body and line.terms else [None]
    return all(type(value) is str and len(value) <= _MOST_CHARS for value in values)

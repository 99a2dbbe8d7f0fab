"""One session's searchable state in memory, built from the blobs stored with its log."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import timedelta
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from ctxmode.messages import moment
from ctxmode.recall.arrays import Array, Table, runs
from ctxmode.recall.passages import FIELDS, KEYWORDS, TOKENS, TRAITS
from ctxmode.recall.postings import Postings
from ctxmode.recall.vectors import Vectors

POSITION, ROLE, NAME, TASK, INTENT, DAY, SECOND = range(7)
FIRST, COUNT, WORD, LENGTH, NOVEL, SIZE, KIND, SITTING, EMBEDDED = range(7, 16)
"""The columns of a message.

It has COUNT passages from FIRST on, and LENGTH keywords from WORD on, of which NOVEL are new to the
log. SIZE and KIND are the tokens and the traits of all its passages. DAY is the user's, and
SECOND counts from that date's midnight in UTC. SITTING is the first row since the last long pause.
"""
MESSAGE = FIELDS
"""The column that follows a passage's stored fields: its row among the messages."""

USER, ASSISTANT, TOOL = range(3)
ROLES = {"user": USER, "assistant": ASSISTANT, "tool": TOOL}
DAY_SECONDS = 86_400
PAUSE_SECONDS = 3600
_BATCH = 10_000


class IndexRow(NamedTuple):
    position: int
    role: str
    name: str | None
    time: str
    task: str
    blob: bytes
    intent: str | None = None


class Index:
    """Holds no text. The caller keeps writers and readers of one index apart."""

    def __init__(self, session: str) -> None:
        self.session = session
        self.messages = Table(EMBEDDED + 1)
        self.passages = Table(MESSAGE + 1)
        self.words = Table(1, np.uint32)
        self.postings = Postings()
        self.vectors: Vectors | None = None
        # A label's number is the first row that had it, so it is known where each one began.
        self.names: dict[str, int] = {}
        self.tasks: dict[str, int] = {}
        self.intents: dict[str, int] = {}

    @property
    def weight(self) -> int:
        """About how many bytes it takes."""
        parts = (self.messages, self.passages, self.words, self.postings, self.vectors)
        return 2000 + sum(part.weight for part in parts if part is not None)

    def extend(self, rows: Iterable[IndexRow]) -> None:
        """Add messages that come after all those already here."""
        # A blob of eight bytes has no passages: such a message is nobody's neighbour.
        remaining = (row for row in rows if len(row[5]) > 8)
        while batch := list(islice(remaining, _BATCH)):
            self._append(batch)

    def _append(self, rows: Sequence[IndexRow]) -> None:
        row, passage, word = len(self.messages), len(self.passages), len(self.words)
        details = [
            (
                position,
                ROLES.get(role, TOOL),
                self.names.setdefault(name, number) if name and role != "tool" else -1,
                self.tasks.setdefault(task, number),
                self.intents.setdefault(intent, number) if intent else -1,
                *clock(time),
            )
            for number, (position, role, name, time, task, _, intent) in enumerate(rows, row)
        ]
        stored = np.frombuffer(b"".join([row[5] for row in rows]), "<u4")
        sizes = np.array([len(row[5]) // 4 for row in rows])
        starts = sizes.cumsum() - sizes
        counts = stored[starts + 1].astype(np.int64)
        header = 2 + counts * FIELDS
        fields = stored[runs(starts + 2, header - 2)].reshape(-1, FIELDS)
        lengths = sizes - header
        words = stored[runs(starts + header, lengths)]

        messages = self.messages.resize(row + len(rows))
        messages[:, :FIRST] = details
        messages[:, FIRST] = passage + counts.cumsum() - counts
        messages[:, COUNT] = counts
        messages[:, WORD] = word + lengths.cumsum() - lengths
        messages[:, LENGTH] = lengths
        messages[:, SIZE] = np.add.reduceat(fields[:, TOKENS], counts.cumsum() - counts)
        messages[:, KIND] = np.bitwise_or.reduceat(fields[:, TRAITS], counts.cumsum() - counts)
        self._mark_sittings(row)
        passages = self.passages.resize(passage + len(fields))
        passages[:, :FIELDS] = fields
        passages[:, MESSAGE] = np.arange(row, row + len(rows)).repeat(counts)
        self.words.resize(word + len(words))[:, 0] = words
        end = len(self.passages)
        novel = self.postings.add(words, np.arange(passage, end).repeat(passages[:, KEYWORDS]), end)
        owners = self.passages.rows[novel, MESSAGE] - row
        messages[:, NOVEL] = np.bincount(owners, minlength=len(rows))

    def _mark_sittings(self, row: int) -> None:
        rows = self.messages.rows[max(row - 1, 0) :]
        moments = seconds(rows)
        opens = np.abs(moments[1:] - moments[:-1]) > PAUSE_SECONDS
        rows[1:, SITTING] = opens * np.arange(max(row, 1), len(self.messages))
        rows[:, SITTING] = np.maximum.accumulate(rows[:, SITTING])

    def truncate(self, position: int) -> None:
        """Drop the message at this position and all later ones."""
        row, passage = self.before(position)
        if row == len(self.messages):
            return
        self.words.resize(int(self.messages.rows[row, WORD]))
        self.messages.resize(row)
        self.passages.resize(passage)
        self.postings.truncate(passage)
        for labels in (self.names, self.tasks, self.intents):
            while labels and next(reversed(labels.values())) >= row:
                labels.popitem()
        if self.vectors:
            self.vectors.truncate(passage)

    def before(self, position: int | None) -> tuple[int, int]:
        """How many messages and passages come before a position; None is the end."""
        messages = self.messages.rows
        row = len(messages) if position is None else bisect_left(messages[:, POSITION], position)
        return row, int(messages[row, FIRST]) if row < len(messages) else len(self.passages)

    def set_vectors(self, model: str, rows: Iterable[tuple[int, bytes]]) -> None:
        """Take packed vectors by position. Another model's name drops those held so far."""
        messages = self.messages.rows
        if self.vectors is None or self.vectors.model != model:
            self.vectors = Vectors(model)
            messages[:, EMBEDDED] = 0
        for position, blob in rows:
            row, first = self.before(position)
            if row == len(messages) or messages[row, POSITION] != position:
                continue
            if not messages[row, EMBEDDED]:
                messages[row, EMBEDDED] = self.vectors.add(first, int(messages[row, COUNT]), blob)
        self.vectors.sort()

    def unembedded(self, model: str) -> list[int]:
        """The positions of the messages that have yet to be embedded with this model."""
        positions: Array = self.messages.rows[:, POSITION]
        if self.vectors and self.vectors.model == model:
            positions = positions[self.messages.rows[:, EMBEDDED] == 0]
        return list(positions.tolist())


@lru_cache(maxsize=256)
def clock(time: str) -> tuple[int, int]:
    """A time as DAY and SECOND."""
    at = moment(time)
    offset = at.utcoffset() or timedelta()
    return at.toordinal(), at.hour * 3600 + at.minute * 60 + at.second - int(offset.total_seconds())


def seconds(rows: Array) -> Array:
    """When each message was written, on one scale for all zones."""
    moments: Array = rows[:, DAY].astype(np.int64) * DAY_SECONDS + rows[:, SECOND]
    return moments

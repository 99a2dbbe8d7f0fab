"""Choosing which of a user's many conversations to read, from a small sketch of each.

A sketch is three 32-bit words (the version, the first day and the last) and two Bloom filters of
keywords: one for the user's messages and the speakers' names, one for everything else.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from ctxmode.recall.arrays import Array, Table, top
from ctxmode.recall.index import clock
from ctxmode.recall.keywords import code, keywords
from ctxmode.recall.matching import Sought
from ctxmode.recall.passages import FIELDS, VERSION
from ctxmode.recall.query import Query
from ctxmode.recall.question import read
from ctxmode.recall.signals import SIGNALS

CONVERSATIONS_READ = 48
_LATEST = 3
_HEADER, _FILTER = 12, 1024
_BITS = 8 * _FILTER
_SIZE = _HEADER + 2 * _FILTER
_CLOSE = 0.4
_OTHERS = 0.5
"""What a keyword is worth that only replies and tool results have."""


def is_current_sketch(data: bytes | None) -> bool:
    return data is not None and len(data) == _SIZE and data[0] == VERSION


def sketch(
    before: bytes | None, messages: Iterable[tuple[str, str | None, str, bytes | None]]
) -> bytes:
    """A sketch with more messages in it: the role, name, time and encoded passages of each."""
    header = [VERSION, 2**31, 0]
    bits = np.zeros(2 * _BITS, np.uint8)
    if before is not None and is_current_sketch(before):
        header = np.frombuffer(before, "<u4", 3).tolist()
        bits = np.unpackbits(np.frombuffer(before, np.uint8, offset=_HEADER), bitorder="little")
    parts: tuple[list[bytes | memoryview], ...] = ([], [])
    names, times = set(), set()
    for role, name, time, blob in messages:
        if blob:
            passages = int.from_bytes(blob[4:8], "little")
            parts[role != "user"].append(memoryview(blob)[4 * (2 + FIELDS * passages) :])
            names.add(name or "")
            times.add(time)
    parts[0].extend(code(word).to_bytes(4, "little") for name in names for word in keywords(name))
    for half, some in zip(bits.reshape(2, -1), parts, strict=True):
        for places in _places(np.frombuffer(b"".join(some), "<u4")) if some else ():
            half[places] = 1
    days = [clock(time)[0] for time in times]
    header[1:] = min([header[1], *days]), max([header[2], *days])
    return np.array(header, "<u4").tobytes() + np.packbits(bits, bitorder="little").tobytes()


def _places(codes: Array) -> tuple[Array, Array]:
    return (codes >> 6) % _BITS, codes >> 19


class Sketches:
    """The sketches of one user's conversations, kept between turns."""

    def __init__(self) -> None:
        self._rows: dict[Hashable, int] = {}
        self._table = Table(_SIZE, np.uint8)

    @property
    def weight(self) -> int:
        return self._table.weight

    def choose(
        self,
        query: Query,
        keys: Sequence[Hashable],
        load: Callable[[list[int]], Iterable[bytes | None]],
        most: int = CONVERSATIONS_READ,
    ) -> list[int]:
        """The places in `keys` of the conversations that promise most, in order.

        A key changes whenever its conversation does, and `load` gives the sketches at some places.
        A conversation without a sketch is always chosen.
        """
        if len(keys) <= most:
            return list(range(len(keys)))
        rows = self._current(keys, load)
        version, first, last = self._table.rows[rows, :_HEADER].view("<u4").T
        question = read(query, (), int(last.max()) or 1, SIGNALS)
        if not (question.weights or question.days or question.of_talk):
            return []
        promise = self._promise(rows, Sought.of(question.weights, question.related))
        for start, end in question.days:
            promise += (first <= end) & (last >= start)
        promise[top(last, _LATEST)] = np.inf
        chosen = version != VERSION
        chosen[top(np.where(chosen, -1, promise), most)] = True
        return list(chosen.nonzero()[0].tolist())

    def _current(
        self, keys: Sequence[Hashable], load: Callable[[list[int]], Iterable[bytes | None]]
    ) -> Array:
        if len(self._rows) > 2 * len(keys):
            self._rows, self._table = {}, Table(_SIZE, np.uint8)
        rows = list(map(self._rows.get, keys))
        if None in rows:
            missing = [place for place, row in enumerate(rows) if row is None]
            found = [
                data if data and is_current_sketch(data) else bytes(_SIZE) for data in load(missing)
            ]
            start = len(self._table)
            added = self._table.resize(start + len(missing))
            added[:] = np.frombuffer(b"".join(found), np.uint8).reshape(-1, _SIZE)
            for row, place in enumerate(missing, start):
                rows[place] = self._rows[keys[place]] = row
        return np.array(rows)

    def _promise(self, rows: Array, sought: Sought) -> Array:
        close = (sought.shares >= _CLOSE).nonzero()[0]
        close = close[sought.keywords[close].argsort(kind="stable")]
        if not len(close):
            return np.zeros(len(rows))
        starts = sought.keywords[close].searchsorted(np.arange(len(sought.weights)))
        places = np.array(_places(sought.codes[close]))
        places = np.array([places, places + _BITS])
        held = self._table.rows[:, _HEADER + (places >> 3)][rows] & (1 << (places & 7)).astype(
            np.uint8
        )
        held = (held[:, :, 0] > 0) & (held[:, :, 1] > 0)
        rarity = np.log((len(rows) + 1) / (held.sum(axis=0) + 1))
        worth = (rarity * sought.shares[close] * [[1], [_OTHERS]]).astype(np.float32)
        best = np.maximum.reduceat((held * worth).max(axis=1), starts, axis=1)
        promise: Array = best @ sought.weights
        return promise

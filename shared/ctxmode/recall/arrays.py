"""The array tools that the index and the ranking are made of."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]


def runs(starts: Array, lengths: Array) -> Array:
    """`range(start, start + length)` for each pair, end to end."""
    ends = lengths.cumsum()
    total = int(ends[-1]) if len(ends) else 0
    joined: Array = (starts - ends + lengths).repeat(lengths) + np.arange(total)
    return joined


def top(scores: Array, most: int) -> Array:
    """The places of the highest scores, in rising order of place. Among equals the later wins."""
    if len(scores) <= most:
        return np.arange(len(scores))
    bar = np.partition(scores, -most)[-most]
    above, level = np.flatnonzero(scores > bar), np.flatnonzero(scores == bar)
    return np.sort(np.concatenate([above, level[len(level) - most + len(above) :]]))


def firsts(numbers: Array) -> Array:
    """Where each run of equal numbers starts."""
    changed = np.ones(len(numbers), bool)
    changed[1:] = numbers[1:] != numbers[:-1]
    return changed.nonzero()[0]


def distinct(numbers: Array) -> Array:
    numbers = np.sort(numbers)
    found: Array = numbers[firsts(numbers)]
    return found


def look_up(numbers: Array, values: Array, wanted: Array) -> Array:
    """The value that goes with each wanted one among the sorted numbers, or 0."""
    if not len(numbers):
        return np.zeros(len(wanted))
    places = np.minimum(numbers.searchsorted(wanted), len(numbers) - 1)
    found: Array = values[places] * (numbers[places] == wanted)
    return found


class Table:
    """Rows that can be appended in constant time."""

    def __init__(self, width: int, dtype: DTypeLike = np.int32) -> None:
        self._room: Array = np.zeros((0, width), dtype)
        self.rows: Array = self._room

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def weight(self) -> int:
        return self._room.nbytes

    def resize(self, size: int) -> Array:
        """Drop rows from the end, or add rows of zeros. Returns the added rows."""
        before = len(self.rows)
        if size > len(self._room):
            self._room = np.zeros((size + size // 8 + 16, self._room.shape[1]), self._room.dtype)
            self._room[:before] = self.rows
        else:
            self._room[before:size] = 0
        self.rows = self._room[:size]
        return self.rows[before:]

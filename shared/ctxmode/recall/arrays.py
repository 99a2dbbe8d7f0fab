"""The two array tools that the index is made of."""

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

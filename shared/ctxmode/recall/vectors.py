"""Passage vectors: their stored form, and the ones an index holds."""

import numpy as np
from numpy.typing import ArrayLike

from ctxmode.recall.arrays import Array, Table

STORED = np.dtype("<f2")


def pack_vectors(vectors: ArrayLike) -> bytes:
    """One message's vectors, a row for each passage, as they are stored."""
    return np.asarray(vectors, STORED).tobytes()


class Vectors:
    """One model's vectors. Only passages that have one take room."""

    def __init__(self, model: str) -> None:
        self.model = model
        self._passages = Table(1)
        self._values = Table(0, np.float32)
        self._in_order = True

    @property
    def weight(self) -> int:
        return self._passages.weight + self._values.weight

    def add(self, first: int, count: int, blob: bytes) -> bool:
        """Take the vectors of `count` passages. False if they cannot be this model's."""
        if not blob or len(blob) % (count * STORED.itemsize):
            return not blob
        values = np.frombuffer(blob, STORED).reshape(count, -1)
        given = np.flatnonzero(values.any(axis=1) & np.isfinite(values).all(axis=1))
        if not len(given):
            return True
        if not len(self._values):
            self._values = Table(values.shape[1], np.float32)
        if values.shape[1] != self._values.rows.shape[1]:
            return False
        if len(self._passages) and self._passages.rows[-1, 0] > first:
            self._in_order = False
        size = len(self._values) + len(given)
        self._values.resize(size)[:] = values[given]
        self._passages.resize(size)[:, 0] = first + given
        return True

    def sort(self) -> None:
        """Restore log order after `add`, so that no result depends on the order they came in."""
        if not self._in_order:
            order = self._passages.rows[:, 0].argsort()
            for table in (self._passages, self._values):
                table.rows[:] = table.rows[order]
            self._in_order = True

    def truncate(self, passage: int) -> None:
        size = self._below(passage)
        self._passages.resize(size)
        self._values.resize(size)

    def _below(self, passage: int) -> int:
        return int(self._passages.rows[:, 0].searchsorted(np.int32(passage)))

    def similarities(self, vector: Array, limit: int) -> tuple[Array, Array]:
        """The passages below `limit` that have a vector, and how like `vector` each is."""
        if self._values.rows.shape[1:] != vector.shape:
            return np.zeros(0, np.int32), np.zeros(0, np.float32)
        size = self._below(limit)
        # Not `@`, whose threads would spin on busy cores.
        cosines = np.einsum("ij,j->i", self._values.rows[:size], vector.astype(np.float32))
        return self._passages.rows[:size, 0], cosines

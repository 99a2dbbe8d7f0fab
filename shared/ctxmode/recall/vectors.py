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
        size = len(self._values) + len(given)
        self._values.resize(size)[:] = values[given]
        self._passages.resize(size)[:, 0] = first + given
        return True

    def truncate(self, passage: int) -> None:
        kept = self._passages.rows[:, 0] < passage
        size = int(kept.sum())
        for table in (self._passages, self._values):
            if not kept[:size].all():
                table.rows[:size] = table.rows[kept]
            table.resize(size)

    def similarities(self, vector: Array, limit: int) -> tuple[Array, Array]:
        """The passages below `limit` that have a vector, and how like `vector` each is."""
        if self._values.rows.shape[1:] != vector.shape:
            return np.zeros(0, np.int32), np.zeros(0, np.float32)
        passages = self._passages.rows[:, 0]
        below = passages < limit
        return passages[below], (self._values.rows @ vector.astype(np.float32))[below]

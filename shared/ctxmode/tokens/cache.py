"""Remembered counts, bounded in bytes."""

import sys
import threading
from collections.abc import Callable

_ENTRY_BYTES = 80  # a dict slot and an int


class CountCache(dict[str, int]):
    """`cache[text]` is `count(text)`. A hit is a plain dict lookup and takes no lock.

    Texts are kept in two generations of half the size each. One that is asked for again moves to
    the newer, so what is in use outlives the rest without any bookkeeping on a hit.
    """

    def __init__(self, count: Callable[[str], int], max_bytes: int = 32_000_000) -> None:
        self._count = count
        self._room = max_bytes // 2
        self._used = 0
        self._older: dict[str, int] = {}
        self._lock = threading.Lock()

    def __missing__(self, text: str) -> int:
        tokens = self._older.get(text)
        if tokens is None:
            tokens = self._count(text)
        size = sys.getsizeof(text) + _ENTRY_BYTES
        # Not waiting costs one recount, and a lock held across a fork can never stop a child.
        if size <= self._room and self._lock.acquire(blocking=False):
            try:
                if self._used + size > self._room:
                    self._older, self._used = self.copy(), 0
                    self.clear()
                self[text] = tokens
                self._used += size
            finally:
                self._lock.release()
        return tokens

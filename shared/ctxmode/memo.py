"""Remembering what was worked out from a text, within a bound in bytes."""

import os
import sys
import threading
from collections.abc import Callable
from functools import lru_cache
from operator import itemgetter
from typing import TypeVar

from cachetools import LRUCache

T = TypeVar("T")

_SHORT_CHARS = 400
_ENTRY_BYTES = 500

_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    # A child must not inherit the lock from a thread that it does not have.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def remembering(work: Callable[[str], T], max_bytes: int) -> Callable[[str], T]:
    """Short texts are most of the lookups, and `lru_cache` finds one several times faster.

    They have a third as much room again.
    """
    short = lru_cache(max_bytes // 3 // (_SHORT_CHARS + _ENTRY_BYTES))(work)
    long: LRUCache[str, tuple[T, int]] = LRUCache(max_bytes, getsizeof=itemgetter(1))

    def remembered(text: str) -> T:
        if len(text) <= _SHORT_CHARS:
            return short(text)
        with _lock:
            known = long.get(text)
        if known is None:
            known = work(text), sys.getsizeof(text) + _ENTRY_BYTES
            if known[1] <= max_bytes:
                with _lock:
                    long[text] = known
        return known[0]

    return remembered

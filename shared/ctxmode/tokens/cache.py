"""Remembered counts, bounded in bytes."""

import os
import sys
import threading
from collections.abc import Callable
from functools import lru_cache
from operator import itemgetter

from cachetools import LRUCache

_SHORT_CHARS = 200
_SHORT_TEXTS = 8192
"""At most 8 MB of them."""
_ENTRY_BYTES = 250

_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    # A child must not inherit the lock from a thread that it does not have.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def remembering(count: Callable[[str], int], max_bytes: int = 24_000_000) -> Callable[[str], int]:
    """Short texts are most of the lookups, and `lru_cache` finds one several times faster."""
    short = lru_cache(_SHORT_TEXTS)(count)
    long: LRUCache[str, tuple[int, int]] = LRUCache(max_bytes, getsizeof=itemgetter(1))

    def remembered(text: str) -> int:
        if len(text) <= _SHORT_CHARS:
            return short(text)
        with _lock:
            known = long.get(text)
        if known is None:
            known = count(text), sys.getsizeof(text) + _ENTRY_BYTES
            if known[1] <= max_bytes:
                with _lock:
                    long[text] = known
        return known[0]

    return remembered

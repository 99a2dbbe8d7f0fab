"""Which passages hold which keywords.

A posting is one 64-bit number: keyword code, passage, count. Sorted, a keyword's postings stand
together in log order, so one binary search finds them and a second stops at any point of the log.
New postings start a small segment, and segments of like size are merged.
"""

import numpy as np

from ctxmode.recall.arrays import Array, firsts
from ctxmode.recall.keywords import COUNT_BITS, MOST_REPEATS

_LOW = np.uint64(0xFFFFFFFF)


def keys_of(codes: Array) -> Array:
    """Each keyword's lowest possible posting."""
    return codes.astype(np.uint64) << np.uint64(32)


def unpack(postings: Array) -> tuple[Array, Array]:
    """The passage and the count of each posting."""
    low = (postings & _LOW).view(np.int64)
    return low >> COUNT_BITS, low & MOST_REPEATS


class Postings:
    def __init__(self) -> None:
        self.segments: list[Array] = []
        self._ends: list[int] = []

    @property
    def weight(self) -> int:
        return sum(segment.nbytes for segment in self.segments)

    def add(self, words: Array, passages: Array, end: int) -> Array:
        """Take stored keyword words and the passage of each. All passages are below `end`.

        Returns, for each keyword not seen before, the first passage that has it.
        """
        counts = words & MOST_REPEATS
        segment = keys_of(words - counts)
        segment |= passages.astype(np.uint32) << COUNT_BITS | counts
        segment.sort()
        novel = segment[firsts(segment & ~_LOW)]
        for older in self.segments:
            novel = novel[older.searchsorted(novel & ~_LOW) == older.searchsorted(novel | _LOW)]
        while self.segments and len(self.segments[-1]) < 16 * len(segment) + 2048:
            self._ends.pop()
            segment = np.concatenate([self.segments.pop(), segment])
            segment.sort(kind="stable")  # Linear on two sorted runs.
        self.segments.append(segment)
        self._ends.append(end)
        return unpack(novel)[0]

    def truncate(self, passage: int) -> None:
        """Drop this passage and all later ones."""
        for number, end in enumerate(self._ends):
            if end > passage:
                segment = self.segments[number]
                self.segments[number:] = [segment[(segment & _LOW) < passage << COUNT_BITS]]
                self._ends[number:] = [passage]
                return

    def find(self, keys: Array, limit: int) -> list[tuple[Array, Array, Array]]:
        """For each segment: it, and where each keyword's postings below `limit` start and stop."""
        stops = keys + np.uint64(limit << COUNT_BITS)
        return [(part, part.searchsorted(keys), part.searchsorted(stops)) for part in self.segments]

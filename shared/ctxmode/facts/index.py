"""Finding facts by their words, in bounded time and little memory."""

import math
from array import array
from bisect import bisect_left, insort
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice


class Shelves:
    """Numbers filed under labels. Each is filed once.

    Most labels belong to one fact, so only a label's hash is kept, and a lone number has no array.
    """

    def __init__(self) -> None:
        self._shelves: dict[int, int | array[int]] = {}
        self._lent: dict[int, int | array[int]] = {}
        """As they were at the last copy. Such an array is shared, and is never changed."""

    def copy(self) -> "Shelves":
        other = Shelves()
        other._lent = self._lent = self._shelves
        other._shelves, self._shelves = self._lent.copy(), self._lent.copy()
        return other

    def _own(self, key: int, shelf: "array[int]") -> "array[int]":
        if shelf is self._lent.get(key):
            shelf = self._shelves[key] = shelf[:]
        return shelf

    def add(self, number: int, labels: Iterable[Hashable]) -> None:
        shelves = self._shelves
        for key in set(map(hash, labels)):
            shelf = shelves.get(key)
            if shelf is None:
                shelves[key] = number
            elif isinstance(shelf, int):
                shelves[key] = array("I", sorted((shelf, number)))
            else:
                insort(self._own(key, shelf), number)

    def remove(self, number: int, labels: Iterable[Hashable]) -> None:
        for key in set(map(hash, labels)):
            shelf = self._shelves[key]
            if isinstance(shelf, int) or len(shelf) == 1:
                del self._shelves[key]
            else:
                del self._own(key, shelf)[bisect_left(shelf, number)]

    def under(self, label: Hashable) -> Sequence[int]:
        shelf = self._shelves.get(hash(label), ())
        return (shelf,) if isinstance(shelf, int) else shelf

    def newest(self, label: Hashable, limit: int | None = None) -> Iterator[int]:
        return islice(reversed(self.under(label)), limit)

    def matches(
        self, labels: Iterable[Hashable], total: int, visits: int
    ) -> dict[int, tuple[float, int]]:
        """Each fact's summed rarity of labels and their count, from about `visits` entries.

        Rare labels are read first, and of a crowded shelf only the newest part.
        """
        shelves = sorted(filter(None, map(self.under, labels)), key=len)
        found: dict[int, tuple[float, int]] = {}
        for left, shelf in zip(range(len(shelves), 0, -1), shelves, strict=True):
            weight = math.log(1 + total / len(shelf))
            unread = max(0, len(shelf) - visits // left)
            visits -= len(shelf) - unread
            numbers = list(shelf[unread:])
            if unread:
                newest_unread = shelf[unread - 1]
                numbers += [
                    n for n in found if n <= newest_unread and shelf[bisect_left(shelf, n)] == n
                ]
            for number in numbers:
                score, count = found.get(number, (0.0, 0))
                found[number] = score + weight, count + 1
        return found

"""Finding facts by their words, in bounded time."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import islice


class Shelves:
    """Numbered facts filed under labels, each shelf in the order of filing."""

    def __init__(self) -> None:
        self._shelves: dict[Hashable, dict[int, None]] = {}

    def add(self, number: int, labels: Iterable[Hashable]) -> None:
        for label in labels:
            self._shelves.setdefault(label, {})[number] = None

    def remove(self, number: int, labels: Iterable[Hashable]) -> None:
        for label in labels:
            shelf = self._shelves[label]
            del shelf[number]
            if not shelf:
                del self._shelves[label]

    def size(self, label: Hashable) -> int:
        return len(self._shelves.get(label, ()))

    def newest(self, label: Hashable, limit: int | None = None) -> Iterator[int]:
        return islice(reversed(self._shelves.get(label, {})), limit)

    def matches(
        self, labels: Iterable[Hashable], total: int, visits: int
    ) -> dict[int, tuple[float, int]]:
        """Each fact's summed rarity of labels and their count, from about `visits` entries.

        Rare labels are read first, and of a crowded shelf only the newest part.
        """
        shelves = sorted(filter(None, map(self._shelves.get, labels)), key=len)
        found: defaultdict[int, tuple[float, int]] = defaultdict(lambda: (0.0, 0))
        for left, shelf in zip(range(len(shelves), 0, -1), shelves, strict=True):
            weight = math.log(1 + total / len(shelf))
            share = max(0, visits // left)
            visits -= min(share, len(shelf))
            numbers: Iterable[int] = shelf
            if len(shelf) > share:
                numbers = {*islice(reversed(shelf), share), *(found.keys() & shelf.keys())}
            for number in numbers:
                score, count = found[number]
                found[number] = score + weight, count + 1
        return found

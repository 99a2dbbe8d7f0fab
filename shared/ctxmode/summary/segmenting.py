"""Cutting evicted entries into segments at changes of topic and pauses in time."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate, pairwise
from math import sqrt
from typing import TYPE_CHECKING

from ctxmode.messages import moment
from ctxmode.policy import Policy
from ctxmode.records import Entry
from ctxmode.text.terms import terms

if TYPE_CHECKING:
    import numpy as np

_SMALLEST, _LARGEST = 500, 1500
_PAUSE_SECONDS = 1800
_NEIGHBOURS = 3
_TOPIC_CHARS = 240


def segments(
    entries: Sequence[Entry], policy: Policy, vectors: Mapping[int, np.ndarray] | None = None
) -> list[Sequence[Entry]]:
    """Consecutive runs that cover all the entries. `vectors` are by position."""
    if not entries:
        return []
    scale = min(max(policy.budget / 16_000, 1), 2)
    smallest, largest = _SMALLEST * scale, _LARGEST * scale
    tiny = smallest / 3
    sizes = (0 if entry.role == "system" else entry.tokens for entry in entries)
    before = list(accumulate(sizes, initial=0))
    places = [i for i in _places(entries, before, largest) if before[-1] - before[i] >= tiny]
    offsets = [before[i] for i in places]
    cuts = [0]
    while True:
        start = before[cuts[-1]]
        first, last = bisect_left(offsets, start + tiny), bisect_right(offsets, start + largest)
        cut = next((i for i in places[first:last] if paused(entries[i - 1], entries[i])), None)
        if cut is None:
            if before[-1] - start <= largest or first == len(places):
                break
            near = places[first:last]
            choices = [
                i for i in near if min(before[i] - start, before[-1] - before[i]) >= smallest
            ]
            cut = _weakest(entries, choices or near[-1:] or [places[first]], vectors or {})
        cuts.append(cut)
    return [entries[start:end] for start, end in pairwise([*cuts, len(entries)])]


def _places(entries: Sequence[Entry], before: list[int], largest: float) -> list[int]:
    """Where a segment may start: at a turn, or between the rounds of a very long tool loop."""
    roles = [entry.role for entry in entries]
    turns, result_ahead = [], False
    for index in range(len(roles) - 1, 0, -1):
        if roles[index] in ("tool", "assistant"):
            result_ahead = roles[index] == "tool"
        elif roles[index] == "user" and not result_ahead:
            turns.append(index)
    places = list(turns)
    for start, end in pairwise([0, *reversed(turns), len(roles)]):
        if before[end] - before[start] > 2 * largest:
            rounds = [i for i in range(start + 1, end) if roles[i] == "assistant"]
            # The first round stays with its question, and the answer with the last round.
            places += rounds[1:-1]
    return sorted(places)


def paused(earlier: Entry, later: Entry) -> bool:
    if earlier.time == later.time or not (earlier.time and later.time):
        return False
    return abs((moment(later.time) - moment(earlier.time)).total_seconds()) >= _PAUSE_SECONDS


def _weakest(
    entries: Sequence[Entry], choices: list[int], vectors: Mapping[int, np.ndarray]
) -> int:
    """The place whose two sides have least in common; of equals, the last."""
    if len(choices) == 1:
        return choices[0]

    def sides(place: int) -> tuple[range, range]:
        return (
            range(max(0, place - _NEIGHBOURS), place),
            range(place, min(len(entries), place + _NEIGHBOURS)),
        )

    @cache
    def topic(index: int) -> frozenset[str]:
        return frozenset(terms(entries[index].text[:_TOPIC_CHARS]))

    def by_terms(place: int) -> float:
        left, right = (frozenset().union(*map(topic, side)) for side in sides(place))
        # The half term makes a side with little to say weak evidence of a new topic.
        return (len(left & right) + 0.5) / sqrt((len(left) + 1) * (len(right) + 1))

    def embedded(side: range) -> list[np.ndarray]:
        return [vectors[entries[i].position] for i in side if entries[i].position in vectors]

    def by_vectors(place: int) -> float:
        left, right = map(embedded, sides(place))
        return sum(float(a @ b) for a in left for b in right) / (len(left) * len(right))

    # The two measures have different scales, so one of them judges all the choices.
    covered = all(embedded(side) for place in choices for side in sides(place))
    return min(reversed(choices), key=by_vectors if covered else by_terms)

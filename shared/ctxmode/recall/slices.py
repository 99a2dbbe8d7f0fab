"""Several indexes read as one, each as far as the query may see.

A message or passage is known by one number: its index's place here, shifted, plus its row.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ctxmode.recall.arrays import Array
from ctxmode.recall.index import DAY, NAME, POSITION, TASK, Index
from ctxmode.recall.query import Query

SHIFT = 32
ROW = (1 << SHIFT) - 1


class IndexSlice(NamedTuple):
    source: Index
    messages: int
    passages: int
    """How many lie before the horizon."""
    hidden: int
    """How many messages lie before the part that is already in the prompt."""
    movable: int
    """How many lie before the part that stays in the prompt whatever recall needs."""
    task: int | None
    """The number of the only task to read, where the index has others too."""

    @property
    def last_day(self) -> int:
        return int(self.source.messages.rows[self.messages - 1, DAY])


def slices_for(query: Query, indexes: Sequence[Index]) -> list[IndexSlice]:
    """Those with something to read, in an order that does not depend on the caller's."""
    slices = []
    for index in sorted(indexes, key=lambda one: (one.session == query.session, one.session)):
        own = index.session == query.session
        messages, passages = index.before(query.horizon if own else None)
        task = None if query.task is None else index.tasks.get(query.task, messages)
        if messages == 0 or (task is not None and task >= messages):
            continue
        mixed = sum(first < messages for first in index.tasks.values()) > 1
        hidden = min(index.before(query.visible_from)[0], messages) if own else messages
        movable = hidden
        if own and query.kept_from is not None:
            movable = index.before(query.kept_from)[0]
        only = task if mixed else None
        slices.append(IndexSlice(index, messages, passages, hidden, movable, only))
    return slices


def by_slice(slices: Sequence[IndexSlice], numbers: Array) -> list[tuple[int, slice]]:
    """Split sorted numbers: each slice that has some, and where they stand."""
    if len(slices) == 1:
        return [(0, slice(None))]
    edges = numbers.searchsorted(np.arange(len(slices) + 1) << SHIFT).tolist()
    return [(n, slice(a, b)) for n, (a, b) in enumerate(pairwise(edges)) if b > a]


def passage_rows(slices: Sequence[IndexSlice], numbers: Array) -> Array:
    return _rows(slices, numbers, lambda index: index.passages.rows)


def message_rows(slices: Sequence[IndexSlice], numbers: Array) -> Array:
    return _rows(slices, numbers, lambda index: index.messages.rows)


def _rows(slices: Sequence[IndexSlice], numbers: Array, table: Callable[[Index], Array]) -> Array:
    if len(slices) == 1 or not len(numbers):
        return table(slices[0].source).take(numbers, 0)
    rows = numbers & ROW
    parts = by_slice(slices, numbers)
    return np.concatenate([table(slices[n].source).take(rows[at], 0) for n, at in parts])


def in_task(slices: Sequence[IndexSlice], messages: Array) -> Array:
    """Which of these messages belong to the task asked for."""
    kept = np.ones(len(messages), bool)
    if all(index_slice.task is None for index_slice in slices):
        return kept
    for number, at in by_slice(slices, messages):
        source, task = slices[number].source, slices[number].task
        if task is not None:
            kept[at] = source.messages.rows[messages[at] & ROW, TASK] == task
    return kept


def not_in_prompt(slices: Sequence[IndexSlice], messages: Array) -> Array:
    """Only the last slice can be the current session."""
    hidden: Array = messages < ((len(slices) - 1) << SHIFT) + slices[-1].hidden
    return hidden


def may_return(slices: Sequence[IndexSlice], messages: Array) -> Array:
    """Those not in the prompt, and those that recall may push out of it."""
    movable: Array = messages < ((len(slices) - 1) << SHIFT) + slices[-1].movable
    return movable


def elsewhere(slices: Sequence[IndexSlice], query: Query, messages: Array) -> Array:
    """Which of these are from other conversations than the one that asks."""
    others: Array = messages >> SHIFT < len(slices) - (slices[-1].source.session == query.session)
    return others


def latest(slices: Sequence[IndexSlice], messages: Array, count: int) -> Array:
    """Which of these are among the last `count` messages of the last slice."""
    found: Array = messages >= ((len(slices) - 1) << SHIFT) + slices[-1].messages - count
    return found


def labelled(
    slices: Sequence[IndexSlice], messages: Array, rows: Array, column: int, labels: Sequence[str]
) -> Array:
    """1 for each message whose NAME or INTENT is one of these labels."""
    found = np.zeros(len(messages))
    for number, at in by_slice(slices, messages):
        source = slices[number].source
        known = source.names if column == NAME else source.intents
        for label in known.keys() & labels:
            found[at] += rows[at, column] == known[label]
    return found


def speakers(slices: Sequence[IndexSlice]) -> list[str]:
    """A name's number is the first row that had it, which tells if it is before the horizon."""
    return sorted({n for s in slices for n, row in s.source.names.items() if row < s.messages})


def outdated(slices: Sequence[IndexSlice], query: Query, messages: Array) -> Array:
    """Which of these messages state a value that was superseded."""
    found = np.zeros(len(messages), bool)
    for number, at in by_slice(slices, messages):
        source = slices[number].source
        if positions := query.outdated(source.session):
            asked = source.messages.rows[messages[at] & ROW, POSITION].tolist()
            found[at] = [position in positions for position in asked]
    return found

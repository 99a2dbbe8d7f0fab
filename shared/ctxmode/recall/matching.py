"""The passages that share keywords with a question, weighed by BM25, or are close in meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ctxmode.recall.arrays import Array, runs
from ctxmode.recall.index import MESSAGE, TASK
from ctxmode.recall.passages import KEYWORDS
from ctxmode.recall.postings import keys_of, unpack
from ctxmode.recall.shelves import ROW, SHIFT, Shelf, passage_rows
from ctxmode.recall.signals import Signals

_KEYWORDS = 32
_POSTINGS = 8000
_SESSIONS = 32
_USUAL_LENGTH = 20
_UNSEEN_PASSAGES = 20
"""Added to a log's size: in a log of three messages no word is common yet."""


@dataclass(frozen=True, slots=True)
class Matches:
    """A row for each keyword found in a passage, in log order."""

    keywords: Array
    passages: Array
    messages: Array
    scores: Array
    """A keyword that occurs once in the whole log scores about 1."""
    asked: float
    """What a passage with every keyword would score."""


def rarity(spread: Array, size: int) -> Array:
    """Inverse document frequency, scaled so that the rarest keyword has 1."""
    size += _UNSEEN_PASSAGES
    scaled: Array = np.log((size + 1) / (np.maximum(spread, 1) + 0.5)) / np.log((size + 1) / 1.5)
    return scaled


def match(shelves: Sequence[Shelf], weights: Mapping[int, float], signals: Signals) -> Matches:
    keys = keys_of(np.array(list(weights), np.uint32))
    found = [
        (number, *segment)
        for number, shelf in enumerate(shelves)
        for segment in shelf.source.postings.find(keys, shelf.passages)
    ]
    owners = np.array([part[0] for part in found])
    stops = np.array([part[3] for part in found])
    counts = stops - np.array([part[2] for part in found])
    spread = counts.sum(axis=0)
    worth = rarity(spread, sum(shelf.passages for shelf in shelves)) * list(weights.values())
    asked = float(worth.sum())
    used = np.argsort(-worth * (spread > 0), kind="stable")[:_KEYWORDS]
    stops, counts, worth = stops[:, used], counts[:, used], worth[used]
    if len(shelves) > _SESSIONS:
        counts = counts * _best_sessions(owners, counts, worth)[owners, None]
    if counts.sum() > _POSTINGS and all(shelf.task is None for shelf in shelves):
        counts = _latest(counts)

    places = runs((stops - counts).ravel(), counts.ravel())
    sizes = counts.sum(axis=1)
    ends = sizes.cumsum().tolist()
    postings = [part[1][places[a:b]] for part, a, b in zip(found, [0, *ends], ends, strict=False)]
    passages, repeats = unpack(np.concatenate(postings))
    passages += (owners << SHIFT).repeat(sizes)
    keywords = (np.arange(counts.size) % max(len(used), 1)).repeat(counts.ravel())
    order = passages.argsort(kind="stable")
    if any(shelf.task is not None for shelf in shelves):
        order = order[in_task(shelves, passages[order])]
    keywords, passages, repeats = keywords[order], passages[order], repeats[order]
    rows = passage_rows(shelves, passages)
    damping = signals.k1 * (1 - signals.b + signals.b / _USUAL_LENGTH * rows[:, KEYWORDS])
    scores = worth[keywords] * repeats * (signals.k1 + 1) / (repeats + damping)
    return Matches(keywords, passages, (passages & ~ROW) + rows[:, MESSAGE], scores, asked)


def _best_sessions(owners: Array, counts: Array, worth: Array) -> Array:
    """Which sessions to read, when there are many: those that hold most of the keywords."""
    held = np.zeros((owners[-1] + 1, len(worth)), np.int64)
    np.add.at(held, owners, counts)
    promise = (held / (held + 0.5)) @ worth
    promise[-1] = np.inf  # The current session.
    chosen = np.zeros(len(held), bool)
    chosen[np.argsort(promise, kind="stable")[-_SESSIONS:]] = True
    return chosen


def _latest(counts: Array) -> Array:
    """Read rare keywords in full, and only the latest postings of the common ones."""
    spread = np.sort(counts.sum(axis=0))
    fair = (_POSTINGS - spread.cumsum() + spread) // np.arange(len(spread), 0, -1)
    most = fair[(spread > fair).argmax()]
    later = counts[::-1].cumsum(axis=0)[::-1] - counts
    capped: Array = np.minimum(counts, np.maximum(most - later, 0))
    return capped


def in_task(shelves: Sequence[Shelf], passages: Array) -> Array:
    kept = np.ones(len(passages), bool)
    for number, shelf in enumerate(shelves):
        if shelf.task is not None:
            here = passages >> SHIFT == number
            rows = shelf.source.passages.rows[passages[here] & ROW, MESSAGE]
            kept[here] = shelf.source.messages.rows[rows, TASK] == shelf.task
    return kept


@dataclass(frozen=True, slots=True)
class Likeness:
    """The passages closest in meaning, in log order."""

    passages: Array
    messages: Array
    scores: Array
    """Standard deviations above the mean, which is comparable between models."""
    contrast: float
    """How far the best one stands from the mean towards a perfect match, from 0 to 1."""


def liken(shelves: Sequence[Shelf], vector: Array | None, most: int) -> Likeness | None:
    if vector is None:
        return None
    numbers, cosines = [], []
    for number, shelf in enumerate(shelves):
        if shelf.source.vectors:
            rows, values = shelf.source.vectors.similarities(vector, shelf.passages)
            numbers.append(rows.astype(np.int64) + (number << SHIFT))
            cosines.append(values)
    if not numbers:
        return None
    passages = np.concatenate(numbers)
    kept = in_task(shelves, passages)
    passages, values = passages[kept], np.concatenate(cosines)[kept]
    if not len(values) or not values.max() > 0:
        return None
    # With a handful of vectors the mean says little, so it is drawn towards zero.
    mean = float(values.mean()) * (1 - 1 / len(values) ** 2)
    deviation = float(np.sqrt(np.square(values - mean).mean())) + 1e-4
    best = top(values, most)
    best = best[values[best] > mean]
    passages = passages[best]
    messages = (passages & ~ROW) + passage_rows(shelves, passages)[:, MESSAGE]
    contrast = (float(values.max()) - mean) / max(1 - mean, 1e-3)
    return Likeness(passages, messages, (values[best] - mean) / deviation, contrast)


def top(scores: Array, most: int) -> Array:
    """The places of the highest scores, in rising order of place. Among equals the later wins."""
    if len(scores) <= most:
        return np.arange(len(scores))
    bar = np.partition(scores, -most)[-most]
    above, level = np.flatnonzero(scores > bar), np.flatnonzero(scores == bar)
    return np.sort(np.concatenate([above, level[len(level) - most + len(above) :]]))


def totals(numbers: Array, scores: Array) -> tuple[Array, Array]:
    """Each distinct one of the sorted numbers, and the sum of its scores."""
    starts = firsts(numbers)
    return numbers[starts], np.add.reduceat(scores, starts)


def firsts(numbers: Array) -> Array:
    """Where each run of equal numbers starts."""
    changed = np.ones(len(numbers), bool)
    changed[1:] = numbers[1:] != numbers[:-1]
    return changed.nonzero()[0]

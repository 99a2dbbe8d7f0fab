"""The passages that share keywords with a question, weighed by BM25, or are close in meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ctxmode.recall.arrays import Array, firsts, look_up, runs, top
from ctxmode.recall.index import MESSAGE
from ctxmode.recall.passages import KEYWORDS
from ctxmode.recall.postings import keys_of, unpack
from ctxmode.recall.slices import ROW, SHIFT, IndexSlice, in_task, passage_rows

_K1, _B = 1.2, 0.3
_USUAL_LENGTH = 20
_KEYWORDS = 32
_TELLING_KEYWORDS = 8
_SESSIONS = 32
_AMONG_TASKS = 8
"""So many times more is read where other tasks' postings lie in between."""
_UNSEEN_PASSAGES = 20
"""Added to a log's size: in a log of three messages no word is common yet."""
_CLOSEST = 1024


@dataclass(frozen=True, slots=True)
class Scores:
    """Some passages in log order, and their messages. A message scores as its best passage."""

    passages: Array
    passage_scores: Array
    owners: Array
    """The message of each passage."""
    messages: Array
    message_scores: Array

    @classmethod
    def of(cls, passages: Array, owners: Array, scores: Array) -> "Scores":
        starts = firsts(owners)
        return cls(passages, scores, owners, owners[starts], np.maximum.reduceat(scores, starts))

    def of_messages(self, numbers: Array) -> Array:
        return look_up(self.messages, self.message_scores, numbers)

    def of_passages(self, numbers: Array) -> Array:
        return look_up(self.passages, self.passage_scores, numbers)

    def best_messages(self, most: int) -> Array:
        best: Array = self.messages[top(self.message_scores, most)]
        return best


_NONE = np.zeros(0, np.int64)
NO_SCORES = Scores.of(_NONE, _NONE, np.zeros(0))


@dataclass(frozen=True, slots=True)
class Matches:
    scores: Scores
    """A keyword that occurs once in the whole log scores about 1."""
    asked: float
    """What a passage with all the telling keywords would score."""
    keywords: Array
    messages: Array
    parts: Array
    """For each keyword found in a passage: its number, the message, and what it scored there."""


def rarity(spread: Array, size: int) -> Array:
    """Inverse document frequency, scaled so that the rarest keyword has 1."""
    size += _UNSEEN_PASSAGES
    scaled: Array = np.log((size + 1) / (np.maximum(spread, 1) + 0.5)) / np.log((size + 1) / 1.5)
    return scaled


def match(
    slices: Sequence[IndexSlice], weights: Mapping[int, float], postings: int, most: int = _KEYWORDS
) -> Matches:
    """Match the `most` weightiest keywords. At most about `postings` are read."""
    keys = keys_of(np.array(list(weights), np.uint32))
    found = [
        (number, *segment)
        for number, index_slice in enumerate(slices)
        for segment in index_slice.source.postings.find(keys, index_slice.passages)
    ]
    owners = np.array([part[0] for part in found])
    stops = np.array([part[3] for part in found])
    counts = stops - np.array([part[2] for part in found])
    spread = counts.sum(axis=0)
    worth = rarity(spread, sum(index_slice.passages for index_slice in slices)) * list(
        weights.values()
    )
    asked = float(np.sort(worth)[-_TELLING_KEYWORDS:].sum())
    used = np.argsort(-worth * (spread > 0), kind="stable")[:most]
    stops, counts, worth = stops[:, used], counts[:, used], worth[used]
    if len(slices) > _SESSIONS:
        counts = counts * _best_sessions(owners, counts, worth)[owners, None]
    one_task = any(index_slice.task is not None for index_slice in slices)
    postings *= _AMONG_TASKS if one_task else 1
    if counts.sum() > postings:
        counts = _latest(counts, postings)

    places = runs((stops - counts).ravel(), counts.ravel())
    sizes = counts.sum(axis=1)
    ends = sizes.cumsum().tolist()
    read = [part[1][places[a:b]] for part, a, b in zip(found, [0, *ends], ends, strict=False)]
    passages, repeats = unpack(np.concatenate(read))
    passages += (owners << SHIFT).repeat(sizes)
    keywords = (np.arange(counts.size) % max(len(used), 1)).repeat(counts.ravel())
    order = passages.argsort(kind="stable")
    if one_task:
        order = order[in_task(slices, _messages_of(slices, passages[order]))]
    keywords, passages, repeats = keywords[order], passages[order], repeats[order]
    rows = passage_rows(slices, passages)
    damping = _K1 * (1 - _B) + _K1 * _B / _USUAL_LENGTH * rows[:, KEYWORDS]
    parts = (worth * (_K1 + 1))[keywords] * repeats / (repeats + damping)
    messages, starts = (passages & ~ROW) + rows[:, MESSAGE], firsts(passages)
    scores = Scores.of(passages[starts], messages[starts], np.add.reduceat(parts, starts))
    return Matches(scores, asked, keywords, messages, parts)


def _messages_of(slices: Sequence[IndexSlice], passages: Array) -> Array:
    messages: Array = (passages & ~ROW) + passage_rows(slices, passages)[:, MESSAGE]
    return messages


def _best_sessions(owners: Array, counts: Array, worth: Array) -> Array:
    """Which sessions to read, when there are many: those that hold most of the keywords."""
    held = np.add.reduceat(counts, firsts(owners))
    promise = (held / (held + 0.5) * worth).sum(axis=1)
    promise[-1] = np.inf  # The current session.
    chosen = np.zeros(len(held), bool)
    chosen[top(promise, _SESSIONS)] = True
    return chosen


def _latest(counts: Array, postings: int) -> Array:
    """Read rare keywords in full, and only the latest postings of the common ones."""
    spread = np.sort(counts.sum(axis=0))
    fair = (postings - spread.cumsum() + spread) // np.arange(len(spread), 0, -1)
    most = fair[(spread > fair).argmax()]
    later = counts[::-1].cumsum(axis=0)[::-1] - counts
    capped: Array = np.minimum(counts, np.maximum(most - later, 0))
    return capped


def liken(slices: Sequence[IndexSlice], vector: Array | None) -> tuple[Scores, float]:
    """The passages closest in meaning, and how far the closest stands out, from 0 to 1.

    Models differ in how far their cosines spread, so the mean scores 0 and the closest 1.
    """
    numbers, cosines = [_NONE], [np.zeros(0)]
    for number, index_slice in enumerate(slices):
        if index_slice.source.vectors and vector is not None:
            rows, values = index_slice.source.vectors.similarities(vector, index_slice.passages)
            numbers.append(rows.astype(np.int64) + (number << SHIFT))
            cosines.append(values)
    if len(numbers) == 1:
        return NO_SCORES, 0.0
    passages, values = np.concatenate(numbers), np.concatenate(cosines)
    if any(index_slice.task is not None for index_slice in slices):
        kept = in_task(slices, _messages_of(slices, passages))
        passages, values = passages[kept], values[kept]
    if not len(values) or not values.max() > 0:
        return NO_SCORES, 0.0
    # With a handful of vectors the mean says little, so it is drawn towards zero.
    mean = max(float(values.mean()), 0) * (1 - 1 / len(values) ** 2)
    lead = float(values.max()) - mean
    best = top(values, _CLOSEST)
    best = best[values[best] > mean]
    passages = passages[best]
    scores = Scores.of(passages, _messages_of(slices, passages), (values[best] - mean) / lead)
    return scores, lead / max(1 - mean, 1e-3)

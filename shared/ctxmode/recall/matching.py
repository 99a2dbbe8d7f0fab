"""The passages that share keywords with a question, weighed by BM25, or are close in meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctxmode.recall.arrays import Array, firsts, look_up, runs, top
from ctxmode.recall.index import MESSAGE
from ctxmode.recall.passages import KEYWORDS
from ctxmode.recall.postings import keys_of, unpack
from ctxmode.recall.related import Word
from ctxmode.recall.slices import ROW, SHIFT, IndexSlice, in_task, passage_rows

_K1, _B = 1.2, 0.3
_USUAL_LENGTH = 20
_KEYWORDS = 32
_TELLING_KEYWORDS = 8
_FOR_RELATED = 0.6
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


class Sought(NamedTuple):
    """Keywords to look for. A related word stands in for a keyword of the question."""

    codes: Array
    keywords: Array
    """For each code, the number of the keyword that it counts for. A keyword's own come first."""
    shares: Array
    weights: Array
    """By keyword."""

    @classmethod
    def of(cls, weights: Mapping[int, float], related: Mapping[int, Word] = {}) -> "Sought":
        own = np.arange(len(weights))
        words = [(number, related[key]) for number, key in enumerate(weights) if key in related]
        return cls(
            np.concatenate([np.array(list(weights), np.uint32), *(w.related for _, w in words)]),
            np.concatenate([own, *(np.full(len(w.related), number) for number, w in words)]),
            np.concatenate([np.ones(len(own)), *(word.closeness for _, word in words)]),
            np.array(list(weights.values())),
        )


@dataclass(frozen=True, slots=True)
class Matches:
    scores: Scores
    """A rare word that occurs once in the whole log scores about 1."""
    words: Scores
    """The weights of the question's own words that each passage has, however often."""
    asked: float
    """What a passage with all the telling keywords would score."""
    keywords: Array
    messages: Array
    parts: Array
    literal: Array
    """For each keyword found in a passage: its number, the message, what it scored there, and
    whether the word itself is there, not only a related one."""


def rarity(spread: Array, size: int) -> Array:
    """Inverse document frequency, scaled so that the rarest keyword has 1."""
    size += _UNSEEN_PASSAGES
    scaled: Array = np.log((size + 1) / (np.maximum(spread, 1) + 0.5)) / np.log((size + 1) / 1.5)
    return scaled


def match(
    slices: Sequence[IndexSlice], sought: Sought, postings: int, most: int = _KEYWORDS
) -> Matches:
    """Match the `most` weightiest keywords. About `postings` are read for them at most."""
    keys, size = keys_of(sought.codes), len(sought.weights)
    found = [
        (number, *segment)
        for number, index_slice in enumerate(slices)
        for segment in index_slice.source.postings.find(keys, index_slice.passages)
    ]
    stops = np.array([part[3] for part in found])
    counts = stops - np.array([part[2] for part in found])
    spread = counts.sum(axis=0)
    rare = rarity(spread, sum(index_slice.passages for index_slice in slices))
    stands_for = rare[sought.keywords]
    # A related word is worth less if it is commoner here than the keyword, and never more.
    worth = np.sqrt(np.minimum(rare, stands_for) * stands_for) * sought.shares
    worth *= sought.weights[sought.keywords]
    asked = float(np.sort(worth[:size])[-_TELLING_KEYWORDS:].sum())

    one_task = any(index_slice.task is not None for index_slice in slices)
    postings *= _AMONG_TASKS if one_task else 1
    used = np.argsort(-worth[:size], kind="stable")
    used = used[spread[used] > 0][:most]
    related = size + np.argsort(-worth[size:], kind="stable")
    related = related[(spread[related] > 0) & (worth[related] > 0)]
    related = related[spread[related].cumsum() <= postings * _FOR_RELATED]
    own = counts[:, used]
    if own.sum() > postings:
        own = _latest(own, postings)
    used, counts = np.concatenate([used, related]), np.hstack([own, counts[:, related]])

    places = runs((stops[:, used] - counts).ravel(), counts.ravel())
    sizes = counts.sum(axis=1)
    ends = sizes.cumsum().tolist()
    read = [part[1][places[a:b]] for part, a, b in zip(found, [0, *ends], ends, strict=False)]
    passages, repeats = unpack(np.concatenate(read))
    passages += (np.array([part[0] for part in found]) << SHIFT).repeat(sizes)
    codes = np.tile(used, len(found)).repeat(counts.ravel())
    return _scored(slices, sought, asked, worth[codes], codes, passages, repeats)


def _scored(
    slices: Sequence[IndexSlice], sought: Sought, asked: float, *postings: Array
) -> Matches:
    """In each passage a keyword counts once, by the best of the words that stand for it."""
    worth, codes, passages, repeats = postings
    size = len(sought.weights)
    cells = passages * size + sought.keywords[codes]
    order = cells.argsort()
    worth, codes, passages, repeats = (column[order] for column in postings)
    rows = passage_rows(slices, passages)
    damping = _K1 * (1 - _B) + _K1 * _B / _USUAL_LENGTH * rows[:, KEYWORDS]
    starts = firsts(cells[order])
    parts = np.maximum.reduceat(worth * (_K1 + 1) * repeats / (repeats + damping), starts)
    codes, passages = np.minimum.reduceat(codes, starts), passages[starts]
    messages = (passages & ~ROW) + rows[starts, MESSAGE]
    if not (kept := in_task(slices, messages)).all():
        parts, codes, passages, messages = parts[kept], codes[kept], passages[kept], messages[kept]
    starts = firsts(passages)
    scores = Scores.of(passages[starts], messages[starts], np.add.reduceat(parts, starts))
    keywords, literal = sought.keywords[codes], codes < size
    held = np.add.reduceat(sought.weights[keywords] * literal, starts)
    words = Scores.of(scores.passages, scores.owners, held)
    return Matches(scores, words, asked, keywords, messages, parts, literal)


def _messages_of(slices: Sequence[IndexSlice], passages: Array) -> Array:
    messages: Array = (passages & ~ROW) + passage_rows(slices, passages)[:, MESSAGE]
    return messages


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

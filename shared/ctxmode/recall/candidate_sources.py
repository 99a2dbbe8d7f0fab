"""Messages worth a look that need share no word with the question."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from ctxmode.recall.arrays import Array
from ctxmode.recall.index import DAY, LENGTH, NAME, WORD
from ctxmode.recall.keywords import MOST_REPEATS
from ctxmode.recall.matching import NO_SCORES, Scores, Sought, match
from ctxmode.recall.related import rarities
from ctxmode.recall.slices import ROW, SHIFT, IndexSlice

Days = Sequence[tuple[int, int]]

_NONE = np.zeros(0, np.int64)
_TOLD_WITHIN = 7
"""Days. What happened on a day is often told some days later."""
_LATEST = 2000
_SOURCES = 5
_SOURCE_WORDS = 60
_LINK_WORDS = 48
_RARE_WORD, _RARE_LINK = 0.58, 0.7
_LINK_POSTINGS = 1500


def on_days(days: Days, said: Array) -> Array:
    """1 for each day that lies in one of the periods, and less for one soon after."""
    fit = np.zeros(len(said))
    for first, last in days:
        within = np.where(said <= last, 1.0, 0.25 * (said <= last + _TOLD_WITHIN))
        fit = np.maximum(fit, within * (said >= first))
    return fit


def dated(slices: Sequence[IndexSlice], days: Days, most: int) -> Array:
    """The messages written on these days; where there are too many, some from all over them."""
    found = [_NONE]
    for number, index_slice in enumerate(slices if days else ()):
        said = index_slice.source.messages.rows[: index_slice.messages, DAY].copy()
        within = np.any([(said >= first) & (said <= last) for first, last in days], axis=0)
        found.append(within.nonzero()[0] + (number << SHIFT))
    messages = np.concatenate(found)
    return messages[:: len(messages) // most + 1]


def spoken_by(slices: Sequence[IndexSlice], names: Sequence[str], most: int) -> Array:
    """The latest messages of these speakers."""
    found = [_NONE]
    for number, index_slice in enumerate(slices):
        start = max(index_slice.messages - _LATEST, 0)
        speakers = index_slice.source.messages.rows[start : index_slice.messages, NAME]
        for label in (
            index_slice.source.names[name] for name in names if name in index_slice.source.names
        ):
            found.append((speakers == label).nonzero()[0] + start + (number << SHIFT))
    return np.sort(np.concatenate(found))[-most:]


def linked(slices: Sequence[IndexSlice], matched: Scores, asked: Mapping[int, float]) -> Scores:
    """The passages that share rare words with the best matches.

    Asked about "my sister", these lead from "my sister is Mia" to what was said of Mia.
    """
    sources = matched.best_messages(_SOURCES)
    weights: dict[int, float] = defaultdict(float)
    for number, score in zip(sources.tolist(), matched.of_messages(sources).tolist(), strict=True):
        index = slices[number >> SHIFT].source
        start, length = index.messages.rows[number & ROW, [WORD, LENGTH]].tolist()
        for word in index.words.rows[start : start + min(length, _SOURCE_WORDS), 0].tolist():
            if (key := word & ~MOST_REPEATS) not in asked:
                weights[key] += score / length**0.5
    rare = rarities(np.array(list(weights), np.uint32)) >= _RARE_WORD
    if not (weights := dict(compress(weights.items(), rare.tolist()))):
        return NO_SCORES
    found = match(slices, Sought.of(weights), _LINK_POSTINGS, _LINK_WORDS).scores
    others = (found.owners[:, None] != sources).all(axis=1)
    scores = found.passage_scores[others]
    if not len(scores):
        return NO_SCORES
    # Against one rare word of the best match at least, so that common words make no link.
    scale = max(scores.max(), _RARE_LINK * max(weights.values()))
    return Scores.of(found.passages[others], found.owners[others], scores / scale)

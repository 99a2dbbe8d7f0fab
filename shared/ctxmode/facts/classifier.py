"""The trained model that says what each sentence of a user's message is.

It blends two small models. One is linear in runs of words. The other is a convolution over
word vectors, which knows words that the training data lacks and sees the sentences around.
`training/` has the data, the script and the scores.
"""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from ctxmode.facts.lexicon import Array, Words, arrays, lexicon, text_in

HEAD_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
"""The embedder whose sentence vectors bring other languages."""
SLOTS = (
    "name", "age", "home", "origin", "work", "study", "family", "pet", "own", "hobby", "language",
)  # fmt: skip
WIDTH = 3
"""How many words the convolution sees at once."""
_HEAD_SHARE = 0.75


class Odds(NamedTuple):
    """How likely a sentence is to be each kind of statement. They add up to one."""

    lasting: float
    limit: float
    taste: float
    safety: float
    conversation: float
    once: float
    nothing: float
    attribute: float
    others: float
    fiction: float
    forget: float
    lift: float
    who_am_i: float


_KINDS = len(Odds._fields)


class Classified(NamedTuple):
    odds: Odds
    slot: str
    """Which attribute it gives, if it gives one."""
    slot_odds: float
    foreign: bool
    """It is in neither English nor Chinese, so the grammar says nothing of it."""
    embedded: bool


class Batch(NamedTuple):
    """Sentences laid end to end, with gaps between them that no window can span."""

    rows: Array
    common: Array
    flags: Array
    starts: Array


def batch_of(sentences: Sequence[Words], common: Mapping[str, int]) -> Batch:
    """`common` numbers, from 2, the words with a trained vector. 0 is a gap and 1 any other."""
    table = lexicon()
    gap = (len(table.rows), 0, False, False)
    cells, starts = [gap, gap], []
    for words, named in sentences:
        starts.append(len(cells) - 2)
        for word, capital in zip(words, named, strict=True):
            cells.append((table.row(word), common.get(word, 1), capital, word not in table.rows))
        cells += [gap, gap]
    grid = np.array(cells)
    return Batch(grid[:, 0], grid[:, 1], grid[:, 2:], np.array(starts))


def inputs_of(batch: Batch, trained: Array) -> Array:
    parts = lexicon().vectors[batch.rows] * np.float32(1 / 16), trained[batch.common], batch.flags
    return np.concatenate(parts, axis=1, dtype=np.float32)


def windows_of(inputs: Array) -> Array:
    count = len(inputs) - WIDTH + 1
    return np.concatenate([inputs[at : at + count] for at in range(WIDTH)], axis=1)


def softmax(logits: Array) -> Array:
    raised: Array = np.exp(logits - logits.max(axis=1, keepdims=True))
    return raised / raised.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


class Model:
    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._common = {w: n for n, w in enumerate(text_in(weights["common"]).split("\n"), 2)}
        self._weights = {
            name: array.astype(np.float32) if array.dtype == np.float16 else array
            for name, array in weights.items()
        }

    def logits(self, sentences: Sequence[Words]) -> Array:
        """A row for each sentence of one message: the kinds of `Odds`, and then `SLOTS`."""
        return 0.65 * self.convolved(sentences) + 0.35 * self.linear(sentences)

    def linear(self, sentences: Sequence[Words]) -> Array:
        weights = self._weights
        runs = [lexicon().runs(sentence.words) for sentence in sentences]
        sums = np.array([weights["runs"][found].sum(axis=0) / len(found) ** 0.5 for found in runs])
        return sums * weights["runs_scale"] + weights["runs_bias"]  # type: ignore[no-any-return]

    def convolved(self, sentences: Sequence[Words]) -> Array:
        """The mean of several convolutions, which make different mistakes."""
        weights, batch = self._weights, batch_of(sentences, self._common)
        windows = np.array([windows_of(inputs_of(batch, table)) for table in weights["trained"]])
        peaks = np.maximum.reduceat(windows @ weights["filters"], batch.starts, axis=1)
        pooled = np.maximum(peaks + weights["filters_bias"][:, None], 0)
        logits = pooled @ weights["own"] + weights["bias"][:, None]
        logits[:, 1:] += pooled[:, :-1] @ weights["before"]
        logits[:, :-1] += pooled[:, 1:] @ weights["after"]
        return np.asarray(logits.mean(axis=0))


@cache
def _model() -> Model:
    return Model(arrays("sentences"))


@cache
def _head() -> dict[str, Array]:
    return arrays("head")


def classify(
    sentences: Sequence[str], vectors: Mapping[str, Array] | None = None
) -> list[Classified]:
    """The sentences of one message. `vectors` are from `HEAD_MODEL`, for those that have one."""
    if not sentences:
        return []
    return _classified(sentences, vectors) if vectors else _remembered(tuple(sentences))


@lru_cache(maxsize=64)
def _remembered(sentences: tuple[str, ...]) -> list[Classified]:
    """A question is classified when its prompt is made, and again when it is stored."""
    return _classified(sentences, {})


def _classified(sentences: Sequence[str], vectors: Mapping[str, Array]) -> list[Classified]:
    words = [lexicon().split(sentence) for sentence in sentences]
    logits = _model().logits(words)
    for number, sentence in enumerate(sentences):
        if sentence in vectors:
            headed = vectors[sentence] @ _head()["weights"] + _head()["bias"]
            logits[number] += _HEAD_SHARE * (headed - logits[number])
    kinds, slots = softmax(logits[:, :_KINDS]).tolist(), softmax(logits[:, _KINDS:]).tolist()
    return [
        Classified(
            Odds(*odds),
            SLOTS[slot.index(max(slot))],
            max(slot),
            lexicon().foreign(split.words),
            sentence in vectors,
        )
        for odds, slot, split, sentence in zip(kinds, slots, words, sentences, strict=True)
    ]

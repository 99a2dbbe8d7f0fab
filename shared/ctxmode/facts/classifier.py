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
REMARK_CHARS = 240
"""A longer message is judged by weights that were also fitted to long accounts of how things stand.
They take far fewer of its sentences for instructions, but are less sure of a short instruction."""
_HEAD_SHARE = 0.75
_KNOWN_CELLS = 2048
"""Each takes 7 KB."""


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


Cell = tuple[int, int, bool, bool]
"""A word's row in the lexicon, its trained vector, and whether it has a capital or is unknown."""


def cells_of(sentence: Words, common: Mapping[str, int]) -> list[Cell]:
    """With gaps at both ends. `common` numbers the words with a trained vector, from 2."""
    table = lexicon()
    gaps = [(len(table.rows), 0, False, False)] * (WIDTH - 1)
    cells = [
        (table.row(word), common.get(word, 1), capital, word not in table.rows)
        for word, capital in zip(*sentence, strict=True)
    ]
    return [*gaps, *cells, *gaps]


def inputs_of(cells: Array, trained: Array) -> Array:
    vectors = lexicon().vectors[cells[:, 0]] * np.float32(1 / 16)
    return np.concatenate([vectors, trained[cells[:, 1]], cells[:, 2:]], axis=1, dtype=np.float32)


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
        members, _, count = (filters := self._weights.pop("filters")).shape
        by_input = filters.reshape(members, WIDTH, -1, count).swapaxes(1, 2)
        self._filters = by_input.reshape(members, -1, WIDTH * count)
        sides = [self._weights.pop(name) for name in ("own", "before", "after")]
        self._outputs = np.concatenate(sides, axis=2).reshape(members * count, -1) / members
        self._bias = self._weights.pop("bias").mean(axis=0)
        self._response = lru_cache(_KNOWN_CELLS)(self._filtered)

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
        peaks = np.array([self._peaks(sentence) for sentence in sentences])
        pooled = np.maximum(peaks + self._weights["filters_bias"].ravel(), 0)
        # Not `@`, whose threads would spin on busy cores.
        logits = np.einsum("sf,fk->sk", pooled, self._outputs).reshape(len(pooled), 3, -1)
        own: Array = logits[:, 0] + self._bias
        own[1:] += logits[:-1, 1]
        own[:-1] += logits[1:, 2]
        return own

    def _peaks(self, sentence: Words) -> Array:
        """A window's response is the sum of its words', and most words have been met before."""
        first, second, third = np.array(
            list(map(self._response, cells_of(sentence, self._common)))
        ).swapaxes(0, 1)
        peaks: Array = (first[:-2] + second[1:-1] + third[2:]).max(axis=0)
        return peaks

    def _filtered(self, cell: Cell) -> Array:
        """For each place in a window, what a word there gives to every member's filters."""
        inputs = np.array([inputs_of(np.array([cell]), one) for one in self._weights["trained"]])
        given: Array = (inputs @ self._filters).reshape(len(inputs), WIDTH, -1)
        return given.swapaxes(0, 1).reshape(WIDTH, -1)


@cache
def _model(name: str) -> Model:
    return Model(arrays(name))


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
    long = sum(map(len, sentences)) > REMARK_CHARS
    logits = _model("accounts" if long else "sentences").logits(words)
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

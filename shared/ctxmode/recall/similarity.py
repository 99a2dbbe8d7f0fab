"""Comparing a text with a few others that are in no index: intents, examples and references."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from ctxmode.policy import Policy
from ctxmode.recall.keywords import is_character, keywords

_INTENT_LIKENESS = 0.2
_READ_CHARS = 20_000


class _Texts:
    """TF-IDF vectors of unit length."""

    def __init__(self, texts: Sequence[str]) -> None:
        counts = [Counter(keywords(text[:_READ_CHARS])) for text in texts]
        self._size = len(texts)
        self._spread = Counter(word for count in counts for word in count)
        self._vectors = [self._vector(count) for count in counts]

    def _vector(self, counts: Counter[str]) -> dict[str, float]:
        weights = {
            word: (1 + math.log(count))
            * math.log(1 + (self._size + 1) / max(1, self._spread[word]))
            * (0.5 if is_character(word) else 1)
            for word, count in counts.items()
        }
        length = math.hypot(*weights.values())
        return {word: weight / length for word, weight in weights.items()}

    def likeness(self, text: str) -> list[float]:
        asked = self._vector(Counter(keywords(text[:_READ_CHARS])))
        shared = [(word, weight) for word, weight in asked.items() if word in self._spread]
        return [
            math.fsum(weight * vector.get(word, 0.0) for word, weight in shared)
            for vector in self._vectors
        ]


_phrases = lru_cache(maxsize=32)(_Texts)


def relevance(question: str, texts: Sequence[str]) -> list[float]:
    """How like the question each text is, from 0 to 1."""
    return _Texts(texts).likeness(question)


def intent_of(text: str, policy: Policy) -> str | None:
    """The intent with the example phrase most like the text, or what the policy's callable says."""
    if callable(policy.intents):
        return policy.intents(text) or None
    examples = [(name, one) for name, phrases in (policy.intents or {}).items() for one in phrases]
    if not examples:
        return None
    scores = _phrases(tuple(phrase for _, phrase in examples)).likeness(text)
    best = max(scores)
    return examples[scores.index(best)][0] if best >= _INTENT_LIKENESS else None


def select_examples(
    question: str,
    examples: Sequence[str],
    k: int,
    vectors: ArrayLike | None = None,
    query_vector: ArrayLike | None = None,
) -> list[int]:
    """The `k` examples most like the question: the best first and the second best last."""
    if not examples:
        return []
    scores = np.array(relevance(question, examples))
    if vectors is not None and query_vector is not None:
        rows = np.asarray(vectors, float)
        cosines = rows @ np.asarray(query_vector, float) / np.linalg.norm(rows, axis=1).clip(1e-9)
        # Models differ in how far their cosines spread, so only the spread's shape is used.
        scores = scores / 2 + (cosines - cosines.min()) / (np.ptp(cosines) or 1)
    best = [int(number) for number in np.argsort(-scores, kind="stable")[: max(k, 0)]]
    return best[::2] + best[1::2][::-1]

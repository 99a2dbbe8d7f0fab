"""Build the table of related words that ships with recall.

    pip install wordfreq "ctxmode[embeddings]"
    python scripts/related_words.py

The commonest English and Chinese words are embedded one by one, and each keeps its nearest
neighbours. No conversation is read. It takes about two CPU-minutes.

Sources: all-MiniLM-L6-v2 and paraphrase-multilingual-MiniLM-L12-v2 (Sentence Transformers,
Apache-2.0) for the vectors; wordfreq (Robyn Speer, data CC BY-SA 4.0) for the choice and order of
the words. The table holds hashes of stems, and none of their words or frequencies.
"""

import re

import numpy as np
import wordfreq

from ctxmode import LocalEmbedder
from ctxmode.recall.keywords import code
from ctxmode.recall.related import MARKS, NEIGHBOURS, ROW, TABLE
from ctxmode.text.terms import terms

LANGUAGES = {
    # The words read, what one looks like, its model, and the cosines worth nothing and everything.
    "en": (45_000, "[a-z]{2,}", "Xenova/all-MiniLM-L6-v2", (0.25, 0.85)),
    "zh": (
        22_000,
        "[\u4e00-\u9fff]{1,3}",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        (0.45, 1.15),
    ),
}
COMMON_FIRST = 0.035
"""A rare neighbour is seldom met, so it has to be this much closer for each factor of e in rank."""
LONE_CHARACTER = 0.12
"""One character is part of many unrelated words, so it counts as this much further off."""


def vocabulary(language):
    """By keyword, the commonest word that has it, in falling order of frequency."""
    count, shape, _, _ = LANGUAGES[language]
    words = [word for word in wordfreq.top_n_list(language, count) if re.fullmatch(shape, word)]
    short = {word for word in words if len(word) <= 2}
    found = {}
    for word in words:
        # A word of three characters is known by a pair that is no word of its own.
        free = (key for key in terms(word) if key == word or language == "en" or key not in short)
        if key := next(free, None):
            found.setdefault(key, word)
    return found


def rows_for(language, keys, vectors):
    """A row for each keyword. Its neighbours are numbered by their place in `keys`."""
    nothing, everything = LANGUAGES[language][3]
    vectors = vectors - vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    rank = np.log(np.arange(len(keys), dtype=np.float32) + 30)
    lone = LONE_CHARACTER * np.array([len(key) == 1 for key in keys], np.float32)
    rows = np.zeros(len(keys), ROW)
    rows["code"] = [code(key) for key in keys]
    rows["rarity"] = 255 * (rank / rank[-1] - 0.25) / 0.75
    for first in range(0, len(keys), 1000):
        cosines = vectors[first : first + 1000] @ vectors.T - lone
        np.fill_diagonal(cosines[:, first:], -1)
        worth = cosines - COMMON_FIRST * np.maximum(rank, 7)
        near = np.argpartition(worth, -NEIGHBOURS)[:, -NEIGHBOURS:]
        cosines = np.take_along_axis(cosines, near, 1)
        order = np.argsort(-cosines)
        closeness = (np.take_along_axis(cosines, order, 1) - nothing) / (everything - nothing)
        rows["near"][first : first + 1000] = np.take_along_axis(near, order, 1)
        rows["closeness"][first : first + 1000] = 255 * closeness[:, MARKS].clip(0, 0.9)
    return rows


def main():
    parts = []
    for language, (_, _, model, _) in LANGUAGES.items():
        words = vocabulary(language)
        rows = rows_for(language, list(words), LocalEmbedder(model)(list(words.values())))
        rows["near"] += sum(map(len, parts))
        parts.append(rows)
    table = np.concatenate(parts)
    order = table["code"].argsort(kind="stable")
    table["near"] = order.argsort()[table["near"]]
    np.save(TABLE, table[order])
    print(f"{len(table):,} words, {TABLE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()

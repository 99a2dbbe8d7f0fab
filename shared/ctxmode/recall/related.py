"""Which words are close in meaning, and how rare each is in the language at large.

The table is made by scripts/related_words.py. It is mapped, not loaded, so only the rows that
questions ask for are ever read.
"""

from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctxmode.recall.arrays import Array
from ctxmode.recall.keywords import code

TABLE = Path(__file__).with_name("related_words.npy")
NEIGHBOURS = 48
MARKS = np.array([0, 1, 3, 7, 15, 27, NEIGHBOURS - 1])
"""The places among a word's neighbours whose closeness is stored. The rest lie in between."""
ROW = np.dtype(
    [
        ("code", "<u4"),
        ("rarity", "u1"),
        ("closeness", "u1", len(MARKS)),
        ("near", "<u2", NEIGHBOURS),
    ]
)

_UNKNOWN_PAIR = 0.55
"""Most pairs of characters that the table lacks lie across two words. Some are names."""
_NONE = np.zeros(0, np.uint32)


class Word(NamedTuple):
    rarity: float
    """From about 0.1, for the commonest words, to 1."""
    related: Array = _NONE
    """Keyword codes, the closest first."""
    closeness: Array = _NONE
    """The share of a match that each of them is worth."""


@cache
def _table() -> tuple[Array, Array]:
    rows = np.asarray(np.load(TABLE, mmap_mode="r"))
    return rows["code"].copy(), rows


@lru_cache(maxsize=4096)
def entry_of(keyword: str) -> Word:
    if keyword.isdecimal():
        return Word(min(0.2 * len(keyword), 1))
    codes, rows = _table()
    key = np.uint32(code(keyword))
    row = rows[min(int(codes.searchsorted(key)), len(codes) - 1)]
    if row["code"] != key:
        return Word(_UNKNOWN_PAIR if len(keyword) <= 2 else 1)
    closeness = np.interp(np.arange(NEIGHBOURS), MARKS, row["closeness"] / 255)
    return Word(float(row["rarity"]) / 255, codes[row["near"]], closeness)


def rarities(codes: Array) -> Array:
    """By keyword code. What the table lacks, such as a name, is as rare as can be."""
    known, rows = _table()
    places = np.minimum(known.searchsorted(codes), len(known) - 1)
    found: Array = np.where(known[places] == codes, rows["rarity"][places] / 255, 1)
    return found

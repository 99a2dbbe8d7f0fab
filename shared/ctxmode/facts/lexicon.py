"""A sentence as the model sees it: words, their vectors, and hashed runs of words."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

BUCKETS = 2**16
"""How many weights the hashed runs of words share."""
_MOST_WORDS = 80
_LONGEST_HAN_WORD = 4
_SHORTEST_STEM = 4
_HAN = "\u4e00-\u9fff"
_TOKEN = re.compile(
    rf"([{_HAN}]+)|([\u3040-\u30ff\uac00-\ud7af])|(\d[\d.,:]*\d|\d)|(_+)"
    rf"|([^\W\d_{_HAN}\u3040-\u30ff]+(?:'[A-Za-z]+)?)|([?!,;:$%(/—。、])"
)
_CONTRACTION = re.compile(r"(.+?)(n't|'[a-z]+)")
_ENDINGS = {"n't": "not", "'m": "am", "'re": "are", "'ve": "have", "'ll": "will", "'d": "would"}
_SPELLINGS = {
    "can't": "can not", "cant": "can not", "cannot": "can not", "won't": "will not",
    "wont": "will not", "dont": "do not", "doesnt": "does not", "didnt": "did not",
    "isnt": "is not", "arent": "are not", "im": "i am", "ive": "i have", "youre": "you are",
    "let's": "let us", "lets": "let us", "it's": "it is", "that's": "that is", "thats": "that is",
    "what's": "what is", "whats": "what is", "u": "you", "ur": "your", "r": "are",
    "pls": "please", "plz": "please", "anymore": "any more",
}  # fmt: skip
_ENGLISH = re.compile(
    "the|and|your?|i|my|we|our|is|are|not|to|of|for|with|that|this|it|please|have|be|at|but|from"
    f"|can|if|only|when|never|always|what|how|[{_HAN}]+"
)
_MARKS = {"。": "", "、": ",", ";": ",", "—": ","}


class Words(NamedTuple):
    words: list[str]
    """In lower case and simplified characters, with contractions spelt out and 0 for a number."""
    named: list[bool]
    """Whether each had a capital in mid-sentence."""


def arrays(name: str) -> dict[str, Array]:
    with (files(__package__) / "model" / f"{name}.npz").open("rb") as file:
        return dict(np.load(file))


def text_in(array: Array) -> str:
    return array.tobytes().decode()


class Lexicon:
    def __init__(self) -> None:
        table = arrays("words")
        self.rows = {word: row for row, word in enumerate(text_in(table["words"]).split("\n"))}
        self.vectors = np.pad(table["vectors"], ((0, 1), (0, 0)))
        """The last row, of zeros, is for unknown words."""
        self._simplified = str.maketrans(
            text_in(table["traditional"]), text_in(table["simplified"])
        )

    def plain(self, text: str) -> str:
        """One form for full-width marks, apostrophes and Traditional characters."""
        if text.isascii():
            return text
        return unicodedata.normalize("NFKC", text).replace("’", "'").translate(self._simplified)

    def split(self, sentence: str) -> Words:
        words: list[str] = []
        named: list[bool] = []
        for han, kana, number, quotation, word, mark in _TOKEN.findall(self.plain(sentence)):
            if word in self.rows and word not in _SPELLINGS:
                words.append(word)
                named.append(False)
                continue
            if han:
                # Between two runs of Chinese, a space is how many people write a comma.
                spaced = bool(words) and "\u4e00" <= words[-1][-1] <= "\u9fff"
                found = [*([","] * spaced), *self._segmented(han)]
            elif word:
                found = spelt_out(word.lower())
            else:
                found = (
                    kana or (number and "0") or quotation[:1] or _MARKS.get(mark, mark)
                ).split()
            named += [bool(words) and word[:1].isupper() and found[0] != "i"] * len(found)
            words += found
        del words[_MOST_WORDS // 2 : -_MOST_WORDS // 2], named[_MOST_WORDS // 2 : -_MOST_WORDS // 2]
        return Words(words, named)

    def _segmented(self, run: str) -> Iterator[str]:
        at = 0
        while at < len(run):
            sizes = range(min(_LONGEST_HAN_WORD, len(run) - at), 1, -1)
            size = next((size for size in sizes if run[at : at + size] in self.rows), 1)
            yield run[at : at + size]
            at += size

    def row(self, word: str) -> int:
        """A word's row, or that of the longest word it starts with."""
        if word in self.rows:
            return self.rows[word]
        stems = (word[:size] for size in range(min(len(word), 16) - 1, _SHORTEST_STEM - 1, -1))
        return next((self.rows[stem] for stem in stems if stem in self.rows), len(self.rows))

    def runs(self, words: list[str]) -> Array:
        """The buckets of a sentence's runs of one to three words, or characters in Chinese."""
        units = ["^"]
        for word in words:
            units += word if "\u4e00" <= word[0] <= "\u9fff" else [word]
        units.append("$$")
        found = {*units, *words, f"length {len(units).bit_length()}"}
        found.update(map(" ".join, pairwise(units)))
        found.update(map(" ".join, zip(units, units[1:], units[2:], strict=False)))
        found.update(map(" _ ".join, zip(units, units[2:], strict=False)))
        for word in words:
            if len(word) > _SHORTEST_STEM:
                found.update((f"{word[:4]}-", f"-{word[-3:]}"))
        return np.fromiter(map(crc32, map(str.encode, found)), np.intp, len(found)) % BUCKETS

    def meaning(self, words: Iterable[str]) -> Array:
        """A unit vector for what some words are about, or zeros if none is known."""
        rows = self.vectors[[self.rows[word] for word in words if word in self.rows]]
        total = rows.sum(axis=0, dtype=np.float32)
        return total / (np.linalg.norm(total) or 1)  # type: ignore[no-any-return]

    def foreign(self, words: list[str]) -> bool:
        """Whether a sentence seems to be in neither English nor Chinese."""
        lettered = [word for word in words if word[0].isalpha()]
        unknown = sum(word not in self.rows for word in lettered)
        if not unknown:
            return False
        english = sum(_ENGLISH.fullmatch(word) is not None for word in lettered)
        kana = any("\u3040" <= word[0] <= "\u30ff" for word in lettered)
        return kana or (unknown > 2 * english and 4 * unknown >= len(lettered))


def spelt_out(word: str) -> list[str]:
    if word in _SPELLINGS:
        return _SPELLINGS[word].split()
    if short := "'" in word and _CONTRACTION.fullmatch(word):
        return [short[1], _ENDINGS.get(short[2], short[2])]
    return [word]


@cache
def lexicon() -> Lexicon:
    return Lexicon()

"""What a text is indexed and searched by: terms, whole identifiers and single Han characters."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from typing import TypeVar
from zlib import crc32

import numpy as np

from ctxmode.languages import HAN
from ctxmode.recall.arrays import Array
from ctxmode.text.terms import STOP_WORDS, UNSPACED, ascii_words, runs, term, terms

COUNT_BITS = 3
"""The low bits of a keyword's code are free to hold how often it occurs."""
MOST_REPEATS = (1 << COUNT_BITS) - 1

_CODE_BITS = 0xFFFFFFFF - MOST_REPEATS
_GOLDEN = 0x9E3779B1
_FIRST_HAN, _LAST_HAN = 0x3400, 0x9FFF
_KNOWN_WORDS = 50_000
_DIGIT = re.compile("[0-9０-９]")
_JOINT = re.compile(r"[-_./:@#][a-zA-Z0-9]")
_JOINED = re.compile(r"(?<![a-z0-9])[a-z0-9]++(?:[-_./:@#][a-z0-9]++)++")
_UNSPACED = re.compile(f"[{UNSPACED}]{{1,2}}")

Points = TypeVar("Points", int, Array)


def keywords(text: str) -> list[str]:
    """The keywords of a text, repeats included."""
    found = terms(text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        # Many Chinese words are one character, and pairs never match those in a new context.
        found += [letter for letter in HAN.findall(text) if letter not in STOP_WORDS]
    return found + _identifiers(text)


def has_digit(text: str) -> bool:
    return _DIGIT.search(text) is not None


def _identifiers(text: str) -> list[str]:
    if not (_JOINT.search(text) and ("_" in text or "@" in text or has_digit(text))):
        return []
    return [word for word in _JOINED.findall(text.lower()) if len(word) <= 128]


def is_character(keyword: str) -> bool:
    return len(keyword) == 1 and not keyword.isascii()


def code(keyword: str) -> int:
    """A 32-bit hash that is the same in every process."""
    if not keyword.isascii() and _UNSPACED.fullmatch(keyword):
        return _pair_code(ord(keyword[0]) if len(keyword) == 2 else 0, ord(keyword[-1]))
    return crc32(keyword.encode("utf-8", "surrogatepass")) & _CODE_BITS


def _pair_code(first: Points, second: Points) -> Points:
    """Plain arithmetic, so that a whole text's pairs can be coded at once."""
    mixed: Points = (first << 16 | second) * _GOLDEN & _CODE_BITS
    return mixed


_STOP_CODES = {code(word) for word in STOP_WORDS if not word.isascii()}


@lru_cache(maxsize=_KNOWN_WORDS)
def _word_code(word: str) -> int:
    return code(term(word))


def counted_codes(text: str) -> dict[int, int]:
    """How often the code of each of `keywords(text)` occurs. Every stored message passes here."""
    unspaced = ""
    if text.isascii():
        words = ascii_words(text)
    else:
        text = unicodedata.normalize("NFKC", text)
        pieces = runs(text)
        words = [word for _, word in pieces if word]
        unspaced = "\0".join([run for run, _ in pieces if run])
    counts = Counter(map(_word_code, words))
    if identifiers := _identifiers(text):
        counts.update(map(code, identifiers))
    counts.pop(0, None)  # Stop words.
    return {**counts, **_counted_pairs(unspaced)} if unspaced else counts


def _counted_pairs(spaced: str) -> dict[int, int]:
    points = np.frombuffer(f"\0{spaced}\0".encode("utf-16-le"), "<u2").astype(np.uint64)
    before, own, after = points[:-2], points[1:-1], points[2:]
    single = (own >= _FIRST_HAN) & (own <= _LAST_HAN) | ((before | after) == 0)
    paired = _pair_code(own, after)[(own > 0) & (after > 0)]
    codes = np.concatenate([paired, _pair_code(0 * own, own)[single]])
    counts = Counter(codes.tolist())
    for stop in _STOP_CODES & counts.keys():
        del counts[stop]
    return counts

"""What a text is indexed and searched by: terms, whole identifiers and single Han characters."""

import re
import unicodedata
from functools import lru_cache
from zlib import crc32

from ctxmode.text.terms import is_stop_word, terms

COUNT_BITS = 3
"""The low bits of a keyword's code are free to hold how often it occurs."""
MOST_REPEATS = (1 << COUNT_BITS) - 1

_DIGIT = re.compile(r"\d")
_JOINED = re.compile(r"(?<![a-z0-9])[a-z0-9]++(?:[-_./:@#][a-z0-9]++)++")
_HAN = re.compile(r"[\u3400-\u9fff]")


def keywords(text: str) -> list[str]:
    """The keywords of a text, repeats included."""
    found = terms(text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        # Many Chinese words are one character, and pairs never match those in a new context.
        found += [letter for letter in _HAN.findall(text) if not is_stop_word(letter)]
    if "_" in text or "@" in text or _DIGIT.search(text):
        found += [word for word in _JOINED.findall(text.lower()) if len(word) <= 128]
    return found


def is_character(keyword: str) -> bool:
    return len(keyword) == 1 and not keyword.isascii()


@lru_cache(maxsize=50_000)
def code(keyword: str) -> int:
    """A 32-bit hash that is the same in every process."""
    return crc32(keyword.encode("utf-8", "surrogatepass")) & ~MOST_REPEATS

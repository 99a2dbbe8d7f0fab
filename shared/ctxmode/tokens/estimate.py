"""Counting without a vocabulary: an over-estimate of o200k_base, from the shape of the text.

A tokenizer spends one token on a familiar word and several on a strange one, so ASCII is priced by
its words, numbers and marks, plus the signs of strangeness. Other characters are priced by script.
Prices are in hundredths of a token. `benchmarks/token_estimate.py` measures them.
"""

import re
import tomllib
from bisect import bisect
from collections import Counter
from pathlib import Path

ESTIMATE_NAME = "estimate-1"
"""Stored beside counts. Change it with any price."""

_LISTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_SINGLE_TOKENS = frozenset(_LISTS["single_tokens"].replace("\n", ""))
_UNCOMMON_PAIR = "|".join(
    rf"{letter}(?=[^\W\d_{followers}])" for letter, followers in _LISTS["followers"].items()
)
_MARK = r"[!-/:-@\[-`{-~]"

_SHAPE_PRICES = [
    (re.compile(pattern, re.ASCII), price)
    for pattern, price in (
        (r"[A-Z]+[a-z]*|[a-z]+", 100),
        (r"[a-z](?<=[a-z]{9})", 40),  # each letter past the eighth
        (r"[a-z](?<=[a-z]{15})", 20),
        (r"[A-Z](?=[A-Z])", 35),
        (rf"(?i:{_UNCOMMON_PAIR})", 80),
        (r"[aiou](?<=[a-z]{3})(?![a-z])", 100),  # an ending that is rare in English
        (r"[jk]", 30),  # letters that are rarer in English than in its neighbours
        (r"[0-9]{1,3}", 102),
        (rf"{_MARK}+", 102),
        (rf"{_MARK}(?<={_MARK}{{4}})", 75),  # each mark past the third
        (r"\n{1,8}|\t{1,8}| {2,32}| (?=[\t\n]|\Z)", 100),
        (r"[ \t](?=[0-9\u2000-\uabff\ud7b0-\U0010ffff])", 100),  # a space that joins no word
        (r"[\x00-\x08\x0b-\x1f\x7f]", 100),
    )
]

# From each code point up to the next. Where the vocabulary knows little, a byte is a token.
_SCRIPT_PRICES = (
    (0x0000, 0),  # ASCII, priced above
    (0x0080, 160),  # accented Latin, which also splits its word
    (0x0180, 200),
    (0x0370, 55),  # Greek and Cyrillic
    (0x0460, 200),
    (0x0530, 65),  # Armenian, Hebrew and Arabic
    (0x0700, 200),
    (0x0800, 300),
    (0x0900, 75),  # the scripts of India, Sinhala and Thai
    (0x0B00, 135),  # Odia
    (0x0B80, 75),
    (0x0E80, 220),  # Lao and Tibetan
    (0x1000, 75),  # Burmese and Georgian
    (0x1100, 300),
    (0x1780, 80),  # Khmer
    (0x1800, 300),
    (0x1EA0, 50),  # Vietnamese
    (0x1F00, 300),
    (0x2013, 100),  # dashes, quotes, bullets
    (0x2027, 200),  # symbols
    (0x2300, 300),
    (0x2500, 200),  # box drawing
    (0x2600, 300),
    (0x3000, 100),  # CJK punctuation
    (0x3018, 200),
    (0x3040, 85),  # kana
    (0x3100, 300),
    (0x4E00, 220),  # Chinese characters, except those that are one token
    (0xA000, 300),
    (0xAC00, 100),  # Hangul
    (0xD7B0, 300),
    (0xFF00, 100),  # full-width punctuation and digits
    (0xFF20, 200),
    (0x10000, 400),
    (0x1F000, 300),  # emoji
    (0x1FB00, 400),
)
_SCRIPT_STARTS = [start for start, _ in _SCRIPT_PRICES]


def estimate(text: str) -> int:
    hundredths = sum(price * len(shape.findall(text)) for shape, price in _SHAPE_PRICES)
    if not text.isascii():
        hundredths += sum(_price(character) * times for character, times in Counter(text).items())
    return (hundredths + 99) // 100


def _price(character: str) -> int:
    if character in _SINGLE_TOKENS:
        return 100
    return _SCRIPT_PRICES[bisect(_SCRIPT_STARTS, ord(character)) - 1][1]

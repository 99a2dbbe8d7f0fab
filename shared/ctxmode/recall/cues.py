"""The turns of phrase that recall listens for, from the language files."""

import re
from functools import cache

from ctxmode.languages import LANGUAGES, load

ASKS, FIRST_PERSON, TIME = 1, 2, 4
"""A passage's traits, as bits."""

_WORD = re.compile(r"[a-z]+")


@cache
def _pattern(name: str, ascii_only: bool) -> re.Pattern[str]:
    languages = LANGUAGES[:1] if ascii_only else LANGUAGES
    return re.compile("|".join(load(one, "recall")["patterns"][name] for one in languages))


def has_cue(name: str, text: str) -> bool:
    """Whether lower-case text matches the pattern of that name in any language."""
    return _pattern(name, text.isascii()).search(text) is not None


@cache
def spaced_words(name: str) -> frozenset[str]:
    return frozenset(load("en", "recall")["words"][name].split())


@cache
def unspaced_words(name: str) -> re.Pattern[str]:
    return re.compile("|".join(load("zh", "recall")["words"][name].split()))


def traits(passage: str) -> int:
    words = _WORD.findall(passage.lower())
    found = ASKS if "?" in passage or "？" in passage else 0
    for trait, name in ((FIRST_PERSON, "first_person"), (TIME, "time")):
        if not spaced_words(name).isdisjoint(words) or (
            not passage.isascii() and unspaced_words(name).search(passage)
        ):
            found |= trait
    return found

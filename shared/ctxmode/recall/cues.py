"""The turns of phrase that recall listens for, from the language files."""

import re
from functools import cache

from ctxmode.languages import LANGUAGES, load

TIME, FIGURE, NAMING = 1, 2, 4
"""A passage's traits, as bits."""

_WORD = re.compile(r"[a-z]+")
_DIGIT = re.compile(r"\d")


@cache
def _pattern(name: str, ascii_only: bool) -> re.Pattern[str]:
    languages = LANGUAGES[:1] if ascii_only else LANGUAGES
    return re.compile("|".join(load(one, "recall")["patterns"][name] for one in languages))


def cue(name: str, text: str) -> re.Match[str] | None:
    """The first match of the pattern of that name, in any language."""
    return _pattern(name, text.isascii()).search(text)


def has_cue(name: str, text: str) -> bool:
    return cue(name, text) is not None


@cache
def spaced_words(name: str) -> frozenset[str]:
    return frozenset(load("en", "recall")["words"][name].split())


@cache
def unspaced_words(name: str) -> re.Pattern[str]:
    return re.compile("|".join(load("zh", "recall")["words"][name].split()))


def traits(passage: str) -> int:
    timed = not spaced_words("time").isdisjoint(_WORD.findall(passage.lower())) or (
        not passage.isascii() and unspaced_words("time").search(passage) is not None
    )
    return (
        TIME * timed
        | FIGURE * (_DIGIT.search(passage) is not None)
        | NAMING * has_cue("naming", passage)
    )

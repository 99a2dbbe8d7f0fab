"""The turns of phrase that recall listens for, from the language files."""

import re
from collections.abc import Collection
from functools import cache

from ctxmode.languages import LANGUAGES, load, possible_in
from ctxmode.recall.keywords import code, has_digit
from ctxmode.text.terms import terms

TIME, FIGURE, NAMING, PERSONAL = 1, 2, 4, 8
"""A passage's traits, as bits. PERSONAL: a user speaks of themself."""


@cache
def _pattern(name: str, languages: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(load(one, "recall")["patterns"][name] for one in languages))


def cue(name: str, text: str) -> re.Match[str] | None:
    """The first match of the pattern of that name, in any language."""
    return _pattern(name, possible_in(text)).search(text)


def without(name: str, text: str) -> str:
    return _pattern(name, possible_in(text)).sub(" ", text)


def has_cue(name: str, text: str) -> bool:
    return cue(name, text) is not None


@cache
def spaced_words(name: str) -> frozenset[str]:
    return frozenset(load("en", "recall")["words"][name].split())


@cache
def unspaced_words(name: str) -> re.Pattern[str]:
    return re.compile("|".join(load("zh", "recall")["words"][name].split()))


@cache
def _codes(name: str) -> frozenset[int]:
    words = " ".join(load(one, "recall")["words"][name] for one in LANGUAGES)
    return frozenset(map(code, terms(words)))


def traits(passage: str, codes: Collection[int]) -> int:
    """`codes` are those of its keywords."""
    figure = has_digit(passage) or not _codes("number").isdisjoint(codes)
    timed = not _codes("time").isdisjoint(codes)
    return TIME * timed | FIGURE * figure | NAMING * has_cue("naming", passage)

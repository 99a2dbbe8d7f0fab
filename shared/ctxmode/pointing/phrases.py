"""The patterns of `pointing.toml`, in every language."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from ctxmode.languages import LANGUAGES, load, possible_in
from ctxmode.text.caseless import finder
from ctxmode.text.numbers import chinese_number
from ctxmode.text.terms import terms


@cache
def pattern(language: str, name: str) -> re.Pattern[str]:
    data = load(language, "pointing")
    source = data[name].replace("GENRE", f"(?:{'|'.join(data['genres'].values())})")
    return re.compile(source.replace("\n", ""), re.IGNORECASE)


def matches(name: str, text: str) -> Iterator[re.Match[str]]:
    for language in possible_in(text):
        yield from pattern(language, name).finditer(text)


def finds(name: str, text: str) -> bool:
    return any(_finder(one, name)(text) for one in possible_in(text))


@cache
def _finder(language: str, name: str) -> Callable[[str], bool]:
    return finder(pattern(language, name))


@cache
def _genres() -> re.Pattern[str]:
    english, chinese = (load(language, "pointing")["genres"] for language in LANGUAGES)
    forms = (
        f"(?P<{name}>(?<![a-z])(?:{english[name]})(?![a-z])|{chinese[name]})" for name in english
    )
    return re.compile("|".join(forms), re.IGNORECASE)


def genres_in(text: str) -> set[str]:
    return {match.lastgroup or "" for match in _genres().finditer(text)}


@cache
def _plain() -> tuple[frozenset[str], re.Pattern[str]]:
    english, chinese = (load(language, "pointing")["plain"] for language in LANGUAGES)
    return frozenset(terms(english)), re.compile("|".join(chinese.split()))


def named_terms(text: str) -> set[str]:
    """The terms that say which thing is meant."""
    spaced, unspaced = _plain()
    return set(terms(unspaced.sub(" ", text))) - spaced


def number_of(word: str) -> str:
    """In digits. What is no number, such as the B of an appendix, stays as it is."""
    spelt = load("en", "pointing")["numbers"]
    known = (number for number, words in spelt.items() if word.lower() in words.split())
    if word.isascii() or word.isdigit():
        return next(known, word.removesuffix("th"))
    return str(chinese_number(word))

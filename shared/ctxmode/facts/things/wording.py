"""The patterns of one language, and what they tell about a sentence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

from ctxmode.languages import LANGUAGES, load
from ctxmode.text.terms import terms

Extent = tuple[int, int]


class Wording:
    def __init__(self, language: str) -> None:
        self.data = load(language, "things")
        self._patterns: dict[str, Any] = {}

    def __getitem__(self, name: str) -> re.Pattern[str]:
        """The pattern called `table.key`."""
        if name not in self._patterns:
            self._patterns[name] = self._compiled(self._source(name))
        pattern: re.Pattern[str] = self._patterns[name]
        return pattern

    def each(self, name: str) -> dict[Any, re.Pattern[str]]:
        """A table of patterns by their keys, or a list by their places."""
        if name not in self._patterns:
            source = self._source(name)
            pairs = source.items() if isinstance(source, dict) else enumerate(source)
            self._patterns[name] = {key: self._compiled(pattern) for key, pattern in pairs}
        patterns: dict[Any, re.Pattern[str]] = self._patterns[name]
        return patterns

    def finds(self, name: str, text: str) -> bool:
        return self[name].search(text) is not None

    def _source(self, name: str) -> Any:
        table, key = name.split(".")
        return self.data[table][key]

    def _compiled(self, pattern: str) -> re.Pattern[str]:
        parts = self.data["parts"]
        whole = re.sub(r"[A-Z]{2,}", lambda name: f"(?:{parts[name[0]]})", pattern)
        return re.compile(whole.replace("\n", ""), re.IGNORECASE)

    @cached_property
    def ordinals(self) -> dict[str, int]:
        table = self.data["decisions"]["ordinals"]
        return {word: int(number) for number, words in table.items() for word in words.split()}

    def clauses(self, sentence: str, start: int = 0) -> Iterator[Extent]:
        for cut in self["sentence.clause"].finditer(sentence, start):
            end, following = cut.span(cut.lastindex or 0)
            yield start, end
            start = following
        yield start, len(sentence)

    def rejections(self, sentence: str) -> list[re.Match[str]]:
        """Where a sentence turns away from something, which is each match's group."""
        found: list[re.Match[str]] = []
        for pattern in self.each("sentence.rejected").values():
            for match in pattern.finditer(sentence):
                if not any(match.start() < m.end() and m.start() < match.end() for m in found):
                    found.append(match)
        return found


@cache
def wording_of(language: str) -> Wording:
    return Wording(language)


class Sentence(NamedTuple):
    start: int
    own: str
    """With its quotations hidden. It is as long as `text`."""
    text: str


@dataclass(frozen=True)
class Setting:
    """What was said around a sentence."""

    before: str = ""
    """The sentence before it in the same message."""
    said: Sequence[str] = ()
    """The speaker's last messages, newest first."""
    asked: str = ""
    """The reply that it answers."""


@cache
def _plain() -> tuple[frozenset[str], re.Pattern[str]]:
    words = [word for name in LANGUAGES for word in load(name, "things")["plain"].split()]
    unspaced = sorted((word for word in words if not word.isascii()), key=len, reverse=True)
    return frozenset(terms(" ".join(filter(str.isascii, words)))), re.compile("|".join(unspaced))


def topic(text: str) -> set[str]:
    """The terms of a text that can name a thing."""
    spaced, unspaced = _plain()
    # Chinese is cut at its plain words, or the pairs that straddle them would count.
    return set(terms(text if text.isascii() else unspaced.sub(" ", text))) - spaced


def without(text: str, matches: list[re.Match[str]]) -> str:
    for match in sorted(matches, key=lambda match: -match.start()):
        text = f"{text[: match.start()].rstrip()} {text[match.end() :].lstrip()}"
    return text.strip(" ,，")

"""The patterns of one language, and what they tell about a sentence."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

from ctxmode.languages import LANGUAGES, load
from ctxmode.records import Entry
from ctxmode.text.caseless import finder
from ctxmode.text.ends import ends
from ctxmode.text.markers import strip_state
from ctxmode.text.reasoning import without_reasoning
from ctxmode.text.terms import terms
from ctxmode.text.utterance import utterance_of

Extent = tuple[int, int]

_ASKED_CHARS = 3000
_EXACT = (".sign", ".offers")
_LETTERS = bytes(
    ord(chr(code).lower()) if chr(code).isalpha() else 32 for code in range(128)
).ljust(256)


def _words(text: str) -> list[str]:
    return text.encode("ascii", "replace").translate(_LETTERS).decode().split()


class Wording:
    def __init__(self, language: str) -> None:
        self.data = load(language, "things")
        self._patterns: dict[str, Any] = {}
        self._finders: dict[str, Callable[[str], bool]] = {}
        self._clues = {kind: frozenset(words.split()) for kind, words in self.data["clues"].items()}

    def __getitem__(self, name: str) -> re.Pattern[str]:
        """The pattern called `table.key`."""
        if name not in self._patterns:
            self._patterns[name] = self._compiled(self._source(name), name.endswith(_EXACT))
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
        if (found := self._finders.get(name)) is None:
            found = self._finders[name] = finder(self[name])
        return found(text)

    def hints(self, kind: str, text: str) -> bool:
        """Whether a text may hold facts of a kind. Most hold none, so this has to be quick."""
        if self._clues and not self._clues[kind].isdisjoint(_words(text)):
            return True
        return self.finds(f"{kind}.sign", text) if kind in self.data else not self._clues

    def _source(self, name: str) -> Any:
        table, key = name.split(".")
        return self.data[table][key]

    def _compiled(self, pattern: str, exact: bool = False) -> re.Pattern[str]:
        parts = self.data["parts"]
        whole = re.sub(r"[A-Z]{2,}", lambda name: f"(?:{parts[name[0]]})", pattern)
        # Ignoring case makes a search several times slower, and most of these have no letters.
        cased = re.search(r"(?<!\\)[a-z]", whole) and not exact
        return re.compile(whole.replace("\n", ""), re.IGNORECASE if cased else 0)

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
    before: str = ""
    """The own words of the sentence before it in the same message."""


class Setting:
    """What was said before a message. It is read only when that is needed."""

    def __init__(self, entry: Entry | None = None, earlier: Sequence[Entry] = ()) -> None:
        self._entry = entry
        self._earlier = [other for other in earlier[::-1] if entry and other.task == entry.task]

    @cached_property
    def said(self) -> list[str]:
        """The user's last messages, newest first. Of named users, only the speaker's."""
        speaker = self._entry.message if self._entry and self._entry.role == "user" else None
        return [
            utterance_of(other).spoken
            for other in self._earlier
            if other.role == "user"
            and (speaker is None or other.message.get("name") == speaker.get("name"))
        ]

    @cached_property
    def asked(self) -> str:
        """The reply that the message answers."""
        if not self._earlier or self._earlier[0].role != "assistant":
            return ""
        return strip_state(ends(without_reasoning(self._earlier[0].text), _ASKED_CHARS))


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

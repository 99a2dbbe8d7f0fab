"""Where an assistant or a tool has said back what is being forgotten."""

import re
from collections.abc import Iterable, Sequence

from ctxmode.history.erasing import Eraser
from ctxmode.records import Fact
from ctxmode.text.identifiers import identifiers
from ctxmode.text.sentences import sentences
from ctxmode.text.terms import terms

_NUMBERED = re.compile(r"[A-Za-z0-9]{3,200}")
_COMMON_KINDS = ("date", "time", "amount")
_SHORTEST_VALUE = 4
_UNTELLING = frozenset({"true", "false", "null", "none"})
_READ_CHARS = 100_000


def is_telling(value: str) -> bool:
    """A value such as "3" or "Will" stands in many places that have nothing to do with the fact."""
    size = len(value.encode(errors="replace"))
    common = value.isalpha() and not terms(value)
    return size >= _SHORTEST_VALUE and not common and value.casefold() not in _UNTELLING


class Echoes:
    """Of some words, and of the facts in them.

    An identifier means the same in any reply. A short number, or the gist of a sentence, is an echo
    only in the replies to the message that held it.
    """

    def __init__(self, words: Iterable[str], found: Sequence[Fact]) -> None:
        said = "\n".join(words)[:_READ_CHARS]
        codes = [item.value for item in identifiers(said, {}) if item.kind not in _COMMON_KINDS]
        self._anywhere = list(filter(is_telling, codes))
        numbers = (word for word in _NUMBERED.findall(said) if not word.isalpha())
        self._nearby = [*numbers, *filter(is_telling, (fact.value for fact in found))]
        quotes = (fact.quote for fact in found if fact.kind != "entity")
        self._gists = [gist for quote in quotes if (gist := set(terms(quote)))]
        self.anywhere = Eraser(self._anywhere)

    def in_reply(self, reply: str) -> Eraser:
        """A sentence that only repeats a value keeps its other words."""
        plain = Eraser([*self._anywhere, *self._nearby])
        repeating = [
            sentence
            for sentence in sentences(reply[:_READ_CHARS])
            if any(2 * len(gist & set(terms(sentence))) >= len(gist) for gist in self._gists)
            and not plain.finds(sentence)
        ]
        return Eraser([*self._anywhere, *self._nearby, *repeating])

"""Reading a framework's list of messages, which can be long and is mostly what it was last time."""

import threading
from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress, count, repeat
from operator import is_, ne
from typing import Generic, NamedTuple, TypeVar

from cachetools import LRUCache

from ctxmode.history.syncing import signature
from ctxmode.messages import Message, checked

M = TypeVar("M")

_SIGNATURES_KEPT = 200_000
_MESSAGES_KEPT = 100_000
_LONG = 200
_UNSEEN = "?"


@dataclass(frozen=True)
class Dialect(Generic[M]):
    """How to read one framework's messages."""

    convert: Callable[[M], Message]
    key: Callable[[M], Hashable]
    """Cheap, and different whenever the converted message would be. Never an id alone."""
    content: Callable[[M], object] | None = None
    """With `is_plain`, lets a long list be compared with the last one at C's speed."""
    is_plain: Callable[[M], bool] = lambda message: False
    """Whether the message's class and its content, a string, tell all that it says."""


class ReadList(NamedTuple):
    signatures: list[str]
    message_at: Callable[[int], Message]

    def last_turn(self, summarised: bool) -> list[Message]:
        """From the last question on. Empty if there is none, or only a summary."""
        marks = self.signatures
        first = next(compress(count(), marks), 0) + summarised
        asked = (place for place in reversed(range(first, len(marks))) if marks[place][:1] == "u")
        turn = range(next(asked, len(marks)), len(marks))
        return [self.message_at(place) for place in turn if marks[place]]


class _LastList(NamedTuple):
    kinds: list[type]
    contents: list[object]
    signatures: list[str]
    others: list[int]
    """The places of the messages that are not plain."""


class ListReader(Generic[M]):
    """Converts only the messages that it has not seen, and notices one that was edited in place."""

    def __init__(self, dialect: Dialect[M]) -> None:
        self._dialect = dialect
        self._signatures: dict[int, str] = {}
        self._last: LRUCache[str | None, _LastList]
        self._last = LRUCache(_MESSAGES_KEPT, lambda last: min(len(last.kinds), _MESSAGES_KEPT))
        self._lock = threading.Lock()

    def read(self, given: Sequence[M], name: str | None) -> ReadList:
        """`name` says which earlier list this one is likely to go on from."""
        messages = list(given)

        @cache
        def message_at(place: int) -> Message:
            return checked(self._dialect.convert(messages[place]), f"Message {place + 1}")

        if self._dialect.content is None or len(messages) < _LONG:
            return ReadList(self._signed(messages, range(len(messages)), message_at), message_at)
        kinds: list[type] = list(map(type, messages))
        contents = list(map(self._dialect.content, messages))
        with self._lock:
            last = self._last.get(name) or _LastList([], [], [], [])
        # The last one alike is read again: it may have gained the tool call that the next answers.
        alike = max(min(_alike(kinds, last.kinds), _alike(contents, last.contents)) - 1, 0)
        unsure = [*last.others[: bisect_left(last.others, alike)], *range(alike, len(messages))]
        signatures = last.signatures[:alike] + [_UNSEEN] * (len(messages) - alike)
        for place, mark in zip(unsure, self._signed(messages, unsure, message_at), strict=True):
            signatures[place] = mark
        others = [place for place in unsure if not self._dialect.is_plain(messages[place])]
        with self._lock:
            self._last[name] = _LastList(kinds, contents, signatures, others)
        return ReadList(signatures, message_at)

    def _signed(
        self, messages: list[M], places: Sequence[int], message_at: Callable[[int], Message]
    ) -> list[str]:
        keys = list(map(hash, map(self._dialect.key, map(messages.__getitem__, places))))
        if len(self._signatures) > _SIGNATURES_KEPT + len(keys):
            self._signatures = {}
        known = self._signatures
        signatures = list(map(known.get, keys, repeat(_UNSEEN)))
        for index in list(compress(count(), map(is_, signatures, repeat(_UNSEEN)))):
            signatures[index] = known[keys[index]] = signature(message_at(places[index]))
        return signatures


def _alike(new: Sequence[object], old: Sequence[object]) -> int:
    """How many items two lists begin with in common."""
    if new[: len(old)] == old:
        return len(old)
    return next(compress(count(), map(ne, new, old)), min(len(new), len(old)))

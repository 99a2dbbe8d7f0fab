"""Reading a framework's list of messages, which can be long and is mostly what it was last time."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress, count, repeat
from operator import is_
from typing import Generic, NamedTuple, TypeVar

from ctxmode.history.syncing import signature
from ctxmode.messages import Message, checked

M = TypeVar("M")

_SIGNATURES_KEPT = 200_000
_UNSEEN = "?"


@dataclass(frozen=True)
class Dialect(Generic[M]):
    """How to read one framework's messages."""

    convert: Callable[[M], Message]
    key: Callable[[M], Hashable]
    """Cheap, and different whenever the converted message would be. Never an id alone."""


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


class ListReader(Generic[M]):
    """Converts only the messages that it has not seen."""

    def __init__(self, dialect: Dialect[M]) -> None:
        self._dialect = dialect
        self._signatures: dict[int, str] = {}

    def read(self, messages: Sequence[M], name: str | None) -> ReadList:
        messages = list(messages)

        @cache
        def message_at(place: int) -> Message:
            return checked(self._dialect.convert(messages[place]), f"Message {place + 1}")

        keys = list(map(hash, map(self._dialect.key, messages)))
        if len(self._signatures) > _SIGNATURES_KEPT + len(keys):
            self._signatures = {}
        known = self._signatures
        signatures = list(map(known.get, keys, repeat(_UNSEEN)))
        for place in list(compress(count(), map(is_, signatures, repeat(_UNSEEN)))):
            signatures[place] = known[keys[place]] = signature(message_at(place))
        return ReadList(signatures, message_at)

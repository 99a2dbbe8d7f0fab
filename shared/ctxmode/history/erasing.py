"""Taking a text out of a message, and leaving a message that a provider still accepts."""

import json
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

from ctxmode.assembly.replies import finished
from ctxmode.blocks import (
    ADDRESS_KEYS,
    MIME_KEYS,
    PAYLOAD_KEYS,
    SEALED_KEYS,
    Block,
    fields_of,
    kind_of,
    media_type,
)
from ctxmode.messages import REASONING_KEYS, Message, blocks_of, check_json, role_of

GONE = "[forgotten]"

_ENVELOPE = frozenset({"role", "id", "tool_call_id", "created_at", "status"})
_FRAMING = frozenset(
    {"type", "id", "tool_use_id", "tool_call_id", "call_id", "name", "index", "cache_control"}
    | {"source_type", "format", "detail", *MIME_KEYS, *SEALED_KEYS}
)
_ARGUMENTS = frozenset({"arguments", "input", "args"})
_PARTS = frozenset({"content", "tool_calls", "function_call", "audio", *REASONING_KEYS})
_INLINE = re.compile(r"data:[^,]{0,200};base64,")
_WORD = re.compile(r"\S+")
_ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-f]{4})\Z")
# Scripts in which a name stands against its neighbours: no spaces, or particles joined to it.
_UNSPACED = (
    "CJK",
    "HIRAGANA",
    "KATAKANA",
    "HALFWIDTH",
    "IDEOGRAPHIC",
    "HANGUL",
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
    "TIBETAN",
)


def _lower(text: str) -> str:
    """Lower case, with every character still in its place."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


def _flat(text: str) -> str:
    return " ".join(_lower(text).split())


def _is_in_a_word(character: str) -> bool:
    is_letter = character.isalpha() or unicodedata.category(character).startswith("M")
    return character.isdigit() or (
        is_letter and not unicodedata.name(character, "").startswith((*_UNSPACED, "VARIATION"))
    )


def _goes_on(text: str, edge: str, neighbour: str) -> bool:
    """Whether the text, which begins or ends with `edge`, is only part of a word or number."""
    if not neighbour or not (_is_in_a_word(edge) and _is_in_a_word(neighbour)):
        return False
    return neighbour.isdigit() or any(map(str.isalpha, text))


class Eraser:
    """Finds any of some texts as whole words, in any case and spacing, also as JSON spells them."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._needles = {
            _flat(spelling): text
            for text in {text.strip() for text in texts} - {""}
            for spelling in (
                text,
                json.dumps(text)[1:-1],
                json.dumps(text, ensure_ascii=False)[1:-1],
            )
        }

    def _occurrences(self, flat: str) -> Iterator[tuple[int, int]]:
        # Not a regular expression, whose time is the product of the two lengths at worst.
        for needle, text in self._needles.items():
            end = 0
            while (start := flat.find(needle, end)) >= 0:
                end, before = start + len(needle), flat[max(start - 6, 0) : start]
                previous = "" if _ESCAPE.search(before) else before[-1:]
                if not (
                    _goes_on(text, text[0], previous)
                    or _goes_on(text, text[-1], flat[end : end + 1])
                ):
                    yield start, end

    def finds(self, text: str) -> bool:
        return any(any(self._occurrences(_flat(piece))) for piece in text.split(GONE))

    def text(self, text: str) -> str:
        return GONE.join(map(self._piece, text.split(GONE)))

    def _piece(self, text: str) -> str:
        if not (found := sorted(self._occurrences(_flat(text)))):
            return text
        words = [word.span() for word in _WORD.finditer(text)]
        flat_starts = list(accumulate((end - start + 1 for start, end in words), initial=0))

        def place(at: int) -> int:
            word = bisect_right(flat_starts, at) - 1
            return words[word][0] + at - flat_starts[word]

        kept, reached = [], 0
        for start, end in found:
            if place(start) >= reached:
                kept.append(text[reached : place(start)])
            reached = max(reached, place(end))
        return GONE.join([*kept, text[reached:]])

    def message(self, message: Message) -> Message:
        erased: Message = {}
        for key, value in message.items():
            if key in _ENVELOPE or (key == "name" and role_of(message) == "tool"):
                erased[key] = value
            elif key in _PARTS:
                erased[key] = self._part(value)
            elif key != "name" or not self.finds(value or ""):
                # Providers restrict the letters of a name, so that one goes whole.
                erased[key] = self._data(value)
        before = _sealed(message)
        if _sealed(erased) == before:
            return erased
        if any(kind_of(block) == "hosted" or "id" in block for block in before):
            # Hosted calls, and OpenAI's items, are refused without the reasoning that led to them.
            erased = finished(erased, signatures=True)
        return _without_layout(erased)

    def _part(self, part: Any) -> Any:
        """Content, a block or a call: the keys, and some of the values, are the provider's."""
        if isinstance(part, list):
            return [new for item in part for new in self._block(item)]
        if not isinstance(part, dict):
            return self._data(part) if isinstance(part, str) else part
        is_text = "text" in (part.get("type"), part.get("source_type"))
        # Only a generated image's `result` is base64. Another tool's is text.
        payloads = PAYLOAD_KEYS if media_type(part) else PAYLOAD_KEYS - {"result"}
        erased = dict(part)
        for key, value in part.items():
            if key in _ARGUMENTS:
                erased[key] = self._arguments(value)
            elif key in payloads and not isinstance(value, str):
                erased[key] = self._data(value)
            elif key not in _FRAMING and (is_text or key not in payloads):
                erased[key] = self._part(value)
        return erased

    def _block(self, block: Any) -> list[Any]:
        erased = self._part(block)
        if erased == block or not isinstance(block, dict):
            return [erased]
        if kind_of(block) == "reasoning" or "signature" in block:
            return []  # Its signature would no longer hold.
        if kind_of(block) == "media" and _addresses(erased) != _addresses(block):
            return [{"type": "text", "text": GONE}]
        return [erased]

    def _arguments(self, arguments: Any) -> Any:
        if not isinstance(arguments, str):
            return self._data(arguments)
        erased = self._data(arguments)
        return "{}" if _parsed(erased) is None and _parsed(arguments) is not None else erased

    def _data(self, value: Any) -> Any:
        """The application's own values, where a key or a number can be the text too."""
        if isinstance(value, dict):
            return {self.text(key): self._data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._data(item) for item in value]
        if not isinstance(value, str):
            is_number = type(value) in (int, float)
            return self.text(str(value)) if is_number and self.finds(str(value)) else value
        if _INLINE.match(value):
            return value
        if (parsed := _parsed(value)) is not None and (erased := self._data(parsed)) != parsed:
            value = json.dumps(erased, ensure_ascii=False)
        return self.text(value)


def _sealed(message: Message) -> list[Block]:
    return [block for block in blocks_of(message) if kind_of(block) in ("reasoning", "hosted")]


def _without_layout(message: Message) -> Message:
    """A framework's record of the places of blocks is wrong once some are gone."""
    plain = dict(message)
    for key in ("langchain", "llamaindex"):
        if isinstance(details := plain.get(key), dict):
            plain[key] = {name: value for name, value in details.items() if name != "blocks"}
    return plain


def _parsed(text: str) -> Any:
    """The object or list that a text spells, unless it is too deep to walk."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        check_json(parsed := json.loads(text), "The text")
    except (ValueError, RecursionError):
        return None
    return parsed


def _addresses(block: dict[str, Any]) -> list[Any]:
    """Where a provider would fetch a block's media from."""
    return [value for key, value in fields_of(block) if key in ADDRESS_KEYS]

"""One message made ready to send, and the ways to make it smaller."""

import json
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from ctxmode import folding
from ctxmode.assembly.report import Note, note_on
from ctxmode.languages import load
from ctxmode.messages import (
    REASONING_BLOCKS,
    REASONING_KEYS,
    Block,
    Message,
    blocks_of,
    calls_of,
    fingerprint,
    is_text,
    sendable,
    text_of,
)
from ctxmode.policy import Policy
from ctxmode.records import Entry
from ctxmode.tokens import Counter

T = TypeVar("T")

_PASSED_BACK = (*REASONING_KEYS, "extra_content")
_NOT_IN_A_NAME = re.compile(r"[\s<|\\/>\0]+")
_SMALLEST_TEXT = 12
_MEMO_SIZE = 8192


@dataclass(frozen=True)
class Part:
    message: Message
    tokens: int
    entries: tuple[Entry, ...] = ()
    """What it was made from. A filler has none."""
    notes: tuple[Note, ...] = ()
    """How it differs from them."""

    @property
    def role(self) -> str:
        return str(self.message["role"])

    @cached_property
    def digest(self) -> str:
        return fingerprint(json.dumps(self.message, sort_keys=True))


@dataclass
class PartBuilder:
    """Makes and measures parts under one policy, in one language, and remembers its work."""

    policy: Policy
    counter: Counter
    language: str
    _memo: dict[Hashable, Any] = field(default_factory=dict)

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._memo:
            if len(self._memo) >= _MEMO_SIZE:
                self._memo.clear()
            self._memo[key] = make()
        made: T = self._memo[key]
        return made

    def words(self, table: str, name: str) -> str:
        return str(load(self.language, "labels")[table].get(name, name))

    def part(self, message: Message, entries: tuple[Entry, ...] = (), *notes: Note) -> Part:
        return Part(message, self.counter.message(message), entries, notes)

    def filler(self, role: str, name: str, **more: str) -> Part:
        return self.part({"role": role, "content": self.words("fillers", name), **more})

    def changed(self, part: Part, message: Message, note: Note | None = None) -> Part:
        return self.part(message, part.entries, *part.notes, *([note] if note else []))

    def shrunk(self, part: Part, tokens: int, reason: str) -> Part:
        """The part cut down to `tokens`, or as near as its role and calls allow."""
        if part.tokens <= tokens or not part.entries:
            return part
        message = without_reasoning(part.message)
        if "tool_calls" in message:
            message = self._with_short_calls(message, tokens)
        if self.counter.message(message) > tokens and message["content"]:
            message = self._with_short_content(message, tokens)
        if message == part.message:
            return part
        reason = f"{part.tokens} tokens, and {reason}"
        return self.changed(
            part, message, note_on(part.entries[0].position, "clipped", reason, "window")
        )

    def _with_short_calls(self, message: Message, tokens: int) -> Message:
        bare = [_with_arguments(call, "{}") for call in message["tool_calls"]]
        frame = self.counter.message(message | {"content": None, "tool_calls": bare})
        spoken = min(self.counter.text(text_of(message)), tokens // 4)
        each = (tokens - frame - spoken) // len(bare)
        calls = []
        for call in message["tool_calls"]:
            arguments = call["function"]["arguments"]
            if self._as_argument(arguments) > each:
                short = folding.reduce(arguments, max(each, 1), self._as_argument, self.language)
                arguments = short if _is_object(short) else "{}"
            calls.append(_with_arguments(call, arguments))
        return message | {"tool_calls": calls}

    def _as_argument(self, text: str) -> int:
        return self.counter.text(json.dumps(text, ensure_ascii=False))

    def _with_short_content(self, message: Message, tokens: int) -> Message:
        text = text_of(message)
        room = tokens - self.counter.message(message | {"content": None})
        for_text = min(self.counter.text(text), room // 2)
        others = [block for block in blocks_of(message) if not is_text(block)]
        kept: list[Block] = []
        for block in others:
            cost = self.counter.message({"role": "user", "content": [block]})
            if cost <= room - for_text:
                kept.append(block)
                room -= cost
        if len(kept) < len(others):
            text = f"{text}\n{self.words('fillers', 'attachment')}".lstrip()
        cut = folding.reduce if message["role"] == "tool" else folding.clip
        text = text and cut(text, max(room, _SMALLEST_TEXT), self.counter.text, self.language)
        said = [{"type": "text", "text": text}] if text else []
        return message | {"content": [*said, *kept] if kept else text}


def outgoing(entry: Entry) -> Message:
    """A stored message in the form that providers take. Its content is None if it says nothing."""
    given = entry.message
    content = given.get("content")
    if isinstance(content, str):
        content = content if content.strip() else None
    else:
        content = [b for b in blocks_of(given) if not is_text(b) or b["text"].strip()] or None
    message: Message = {"role": entry.role, "content": content}
    if given.get("name"):
        message["name"] = _NOT_IN_A_NAME.sub("_", given["name"])[:64]
    if entry.role == "assistant":
        if content is None and isinstance(given.get("refusal"), str):
            message["content"] = given["refusal"].strip() or None
        message |= {key: given[key] for key in _PASSED_BACK if given.get(key)}
        if calls := calls_of(given):
            message["tool_calls"] = [_outgoing_call(call) for call in calls]
    sent: Message = _encodable(message)
    return sent


def _outgoing_call(call: dict[str, Any]) -> dict[str, Any]:
    arguments = call["function"]["arguments"]
    if not _is_object(arguments):
        # Servers parse the arguments of past calls, and refuse the prompt if they cannot.
        arguments = json.dumps({"input": arguments}, ensure_ascii=False)
    function = {"name": call["function"]["name"] or "unknown", "arguments": arguments}
    signed = {"extra_content": call["extra_content"]} if "extra_content" in call else {}
    return {"id": call["id"], "type": "function", "function": function, **signed}


def _with_arguments(call: dict[str, Any], arguments: str) -> dict[str, Any]:
    return call | {"function": call["function"] | {"arguments": arguments}}


def _is_object(arguments: str) -> bool:
    try:
        return isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        return False


def _encodable(value: Any) -> Any:
    if isinstance(value, str):
        return sendable(value)
    if isinstance(value, dict):
        return {sendable(key): _encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(item) for item in value]
    return value


def without_reasoning(message: Message) -> Message:
    plain = {key: value for key, value in message.items() if key not in REASONING_KEYS}
    if message["role"] == "assistant" and isinstance(plain["content"], list):
        blocks = [b for b in plain["content"] if b.get("type") not in REASONING_BLOCKS]
        plain["content"] = blocks or None
    return plain


def says_nothing(message: Message) -> bool:
    return "tool_calls" not in message and without_reasoning(message)["content"] is None


def with_text_before(message: Message, text: str) -> Message:
    content = message["content"]
    if isinstance(content, str):
        return message | {"content": f"{text}\n{content}"}
    return message | {"content": [{"type": "text", "text": text}, *(content or [])]}

"""One message made ready to send, and the ways to make it smaller."""

import json
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from ctxmode import folding
from ctxmode.assembly import replies
from ctxmode.assembly.report import Note, note_on
from ctxmode.blocks import Block, call_id, hosted_link, is_text, kind_of, media_type
from ctxmode.languages import load
from ctxmode.messages import (
    REASONING_KEYS,
    Call,
    Message,
    blocks_of,
    calls_of,
    fingerprint,
    is_screenshot,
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
_MEMO_SIZE = 32_768
"""Several entries for each of the most calls that one round may have."""
_ABSENT: Any = object()


@dataclass(frozen=True)
class Part:
    message: Message
    tokens: int
    entries: tuple[Entry, ...] = ()
    """What it was made from. A filler has none."""
    notes: tuple[Note, ...] = ()
    """How it differs from them."""

    @cached_property
    def role(self) -> str:
        return str(self.message["role"])

    @cached_property
    def text(self) -> str:
        return text_of(self.message)

    @cached_property
    def digest(self) -> str:
        if len(self.message) == 2 and isinstance(text := self.message["content"], str):
            return fingerprint(f"{self.role}\0{text}")
        return fingerprint(json.dumps(self.message, sort_keys=True))

    @cached_property
    def atomic(self) -> bool:
        """Whether it is a reply that a provider takes back only as it came."""
        return replies.is_atomic(self.message)

    @cached_property
    def hosted(self) -> list[tuple[str, bool]]:
        """The `hosted_link` of each block that has one."""
        links = map(hosted_link, blocks_of(self.message)) if self.atomic else ()
        return [link for link in links if link]

    @cached_property
    def signed(self) -> bool:
        """Whether it holds Claude's signed thinking."""
        return self.atomic and replies.is_claudes(self.message, self.entries)


@dataclass
class PartBuilder:
    """Makes and measures parts under one policy, in one language, and remembers its work."""

    policy: Policy
    counter: Counter
    language: str
    _memo: dict[Hashable, Any] = field(default_factory=dict)

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """`key` is a value that holds everything on which the result depends."""
        made: T = self._memo.get(key, _ABSENT)
        if made is _ABSENT:
            made = make()
            if len(self._memo) >= _MEMO_SIZE:
                self._memo.clear()
            self._memo[key] = made
        return made

    def words(self, table: str, name: str) -> str:
        return str(load(self.language, "labels")[table].get(name, name))

    def part(self, message: Message, entries: tuple[Entry, ...] = (), *notes: Note) -> Part:
        return Part(message, self.counter.message(message), entries, notes)

    def filler(self, role: str, name: str, **more: str) -> Part:
        return self.part({"role": role, "content": self.words("fillers", name), **more})

    def changed(self, part: Part, message: Message, note: Note | None = None) -> Part:
        return self.part(message, part.entries, *part.notes, *([note] if note else []))

    def finished(self, part: Part) -> Part:
        """A reply of a turn that is over, without its reasoning and its hosted calls."""
        if not part.atomic or (message := replies.finished(part.message)) == part.message:
            return part
        if says_nothing(message) and any(map(media_type, blocks_of(part.message))):
            message["content"] = self.words("fillers", "attachment")
        reason = "its reasoning and hosted tool calls are old"
        note = note_on(part.entries[0].position, "folded", reason, "tool_turns")
        return self.changed(part, self.speaking(message), note)

    def without_thoughts(self, part: Part) -> Part:
        """A reply of a turn that is over, without the reasoning that is written into its text."""
        if not part.entries or not replies.thinks_aloud(part.message):
            return part
        position = part.entries[0].position

        def make() -> Part:
            note = note_on(position, "folded", "the reasoning in its text is old")
            return self.changed(part, self.speaking(replies.without_thoughts(part.message)), note)

        return self.remember(("without thoughts", position, part.digest, part.notes), make)

    def speaking(self, reply: Message) -> Message:
        """The reply, with a filler if nothing is left of it."""
        return (
            reply | {"content": self.words("fillers", "no_reply")} if says_nothing(reply) else reply
        )

    def shrunk(self, part: Part, tokens: int, reason: str) -> Part:
        """The part cut down to `tokens`, or as near as it can be. An atomic one is not cut."""
        if part.tokens <= tokens or not part.entries or part.atomic:
            return part
        return self._clipped(part, self._short(part.message, tokens), reason)

    def forced(self, part: Part, tokens: int, reason: str) -> Part:
        """As `shrunk`, for a reply that has to be sent although it is atomic and too large.

        Its arguments give way first, unless it is the reasoning that takes the room.
        """
        if part.tokens <= tokens or not part.atomic:
            return self.shrunk(part, tokens, reason)
        message = part.message
        frame = self.counter.message(_with_bare_calls(message))
        if "tool_calls" in message and frame <= tokens * 3 // 4:
            return self._clipped(part, self._with_short_calls(message, tokens - frame), reason)
        plain = self.speaking(replies.finished(message, signatures=True))
        return self._clipped(part, self._short(plain, tokens), reason)

    def _clipped(self, part: Part, message: Message, reason: str) -> Part:
        if message == part.message:
            return part
        reason = f"{part.tokens} tokens, and {reason}"
        note = note_on(part.entries[0].position, "clipped", reason, "window")
        return self.changed(part, message, note)

    def _short(self, message: Message, tokens: int) -> Message:
        if "tool_calls" in message:
            frame = self.counter.message(_with_bare_calls(message) | {"content": None})
            spoken = min(self.counter.text(text_of(message)), tokens // 4)
            message = self._with_short_calls(message, tokens - frame - spoken)
        if self.counter.message(message) > tokens and message["content"]:
            message = self._with_short_content(message, tokens)
        return message

    def _with_short_calls(self, message: Message, room: int) -> Message:
        each = room // len(message["tool_calls"])
        return message | {"tool_calls": [self._short_call(c, each) for c in message["tool_calls"]]}

    def _short_call(self, call: Call, tokens: int) -> Call:
        given = call["custom"]["input"] if "custom" in call else call["function"]["arguments"]
        if self._as_argument(given) <= tokens:
            return call
        if tokens < _SMALLEST_TEXT:
            return _with_input(call, "")
        if "custom" in call:
            return _with_input(call, folding.clip(given, tokens, self._as_argument, self.language))
        short = folding.reduce(given, tokens, self._as_argument, self.language)
        return _with_input(call, short if _is_object(short) else "")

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
    calls = calls_of(given)
    if isinstance(content, str) and not is_screenshot(given):
        content = content if content.strip() else None
    else:
        ids = {call["id"] for call in calls}
        content = [block for block in blocks_of(given) if _is_sent(block, ids)] or None
    message: Message = {"role": entry.role, "content": content}
    if given.get("name"):
        message["name"] = _NOT_IN_A_NAME.sub("_", given["name"])[:64]
    if entry.role == "assistant":
        if content is None and isinstance(given.get("refusal"), str):
            message["content"] = given["refusal"].strip() or None
        message |= {key: given[key] for key in _PASSED_BACK if given.get(key)}
        if calls:
            # DeepSeek asks for the key back even when the model left it empty.
            if given.get("reasoning_content") == "":
                message["reasoning_content"] = ""
            message["tool_calls"] = [_outgoing_call(call) for call in calls]
    sent: Message = _encodable(message)
    return sent


def _is_sent(block: Block, call_ids: set[str]) -> bool:
    if is_text(block):
        return bool(block["text"].strip())
    return kind_of(block) != "call" or str(call_id(block)) not in call_ids


def _outgoing_call(call: Call) -> Call:
    name, arguments = call["function"]["name"] or "unknown", call["function"]["arguments"]
    if isinstance(custom := call.get("custom"), dict):
        tool = {"type": "custom", "custom": {"name": name, "input": str(custom.get("input") or "")}}
    else:
        if not _is_object(arguments):
            # Servers parse the arguments of past calls, and refuse the prompt if they cannot.
            arguments = json.dumps({"input": arguments}, ensure_ascii=False)
        tool = {"type": "function", "function": {"name": name, "arguments": arguments}}
    signed = {"extra_content": call["extra_content"]} if "extra_content" in call else {}
    return {"id": call["id"], **tool, **signed}


def _with_input(call: Call, text: str) -> Call:
    if "custom" in call:
        return call | {"custom": call["custom"] | {"input": text}}
    return call | {"function": call["function"] | {"arguments": text or "{}"}}


def _with_bare_calls(message: Message) -> Message:
    return message | {"tool_calls": [_with_input(c, "") for c in message.get("tool_calls", ())]}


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


def says_nothing(message: Message) -> bool:
    if "tool_calls" in message:
        return False
    content = message["content"]
    return not content or (
        isinstance(content, list) and all(kind_of(block) == "reasoning" for block in content)
    )


def with_text_before(message: Message, text: str) -> Message:
    content = message["content"]
    if isinstance(content, str):
        return message | {"content": f"{text}\n{content}"}
    return message | {"content": [{"type": "text", "text": text}, *(content or [])]}

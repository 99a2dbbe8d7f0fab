"""The message model: OpenAI chat dicts, checked on the way in and otherwise kept as given."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from ctxmode import limits
from ctxmode.errors import InputError, LimitError

Message = dict[str, Any]
Block = dict[str, Any]

ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
TEXT_BLOCKS = frozenset({"text", "input_text", "output_text"})
REASONING_BLOCKS = frozenset({"thinking", "redacted_thinking", "reasoning"})
REASONING_KEYS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")


def role_of(message: Message) -> str:
    """One of system, user, assistant and tool."""
    return ROLES[message["role"]]


def blocks_of(message: Message) -> list[Block]:
    """The content as a list of blocks, however it was given."""
    content = message.get("content")
    parts = [content] if isinstance(content, str) else content or []
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]


def is_text(block: Block) -> bool:
    return block.get("type") in TEXT_BLOCKS


def text_of(message: Message) -> str:
    """What was said: no reasoning, media or tool calls."""
    content = message.get("content")
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in blocks_of(message) if is_text(block))


def calls_of(message: Message) -> list[dict[str, Any]]:
    """An assistant's tool calls as `{id, type, function: {name, arguments}}`, arguments as text."""
    if message["role"] != "assistant":
        return []
    calls = []
    for call in _given_calls(message):
        arguments = call["function"].get("arguments") or "{}"
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        function = {"name": call["function"]["name"], "arguments": arguments}
        calls.append({**call, "id": call.get("id") or "", "type": "function", "function": function})
    return calls


def _given_calls(message: Message) -> Any:
    legacy = message.get("function_call")
    return message.get("tool_calls") or ([{"function": legacy}] if legacy else [])


def digest(message: Message) -> str:
    """A fingerprint of what a message says.

    Ids, times, reasoning and the spelling of arguments are left out: they change when a message
    passes through a framework, and that is no edit.
    """
    media = [
        block
        for block in blocks_of(message)
        if not is_text(block) and block.get("type") not in REASONING_BLOCKS
    ]
    calls = [
        [call["function"]["name"], _parsed(call["function"]["arguments"])]
        for call in calls_of(message)
    ]
    said = f"{role_of(message)}\0{text_of(message).strip()}"
    if media or calls:
        said += json.dumps([media, calls], sort_keys=True)
    return fingerprint(said)


def _parsed(arguments: str) -> Any:
    try:
        return json.loads(arguments)
    except (ValueError, RecursionError):
        return arguments


def fingerprint(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=12).hexdigest()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def moment(time: str) -> datetime:
    """Parse an ISO 8601 time. One without a zone is taken as UTC."""
    parsed = datetime.fromisoformat(time)
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def checked(message: object, label: str = "The message") -> Message:
    """Return the message as a dict, or raise `InputError` saying what is wrong with it."""
    if not isinstance(message, Mapping):
        raise InputError(
            f"{label} has type {type(message).__name__}; expected a dict such as "
            '{"role": "user", "content": "Hello"}.'
        )
    result = dict(message)
    check_json(result, label)
    problem = _field_problem(result) or _content_problem(result) or _call_problem(result)
    if problem:
        raise InputError(f"{label} {problem}.")
    limits.check_size(f"{label}'s text", len(text_of(result)), limits.TEXT_CHARS)
    return result


def check_json(value: object, label: str) -> None:
    """Refuse what JSON cannot hold, and what is too deep or too large."""
    level, size = [value], 0
    for _ in range(limits.NESTING + 1):
        below: list[object] = []
        for item in level:
            if isinstance(item, str):
                size += len(item)
            elif isinstance(item, dict):
                if not all(isinstance(key, str) for key in item):
                    raise InputError(f"{label} has a key that is not text.")
                size += sum(map(len, item))
                below.extend(item.values())
            elif isinstance(item, list | tuple):
                size += len(item)
                below.extend(item)
            elif not (item is None or isinstance(item, int | float)):
                raise InputError(
                    f"{label} holds a value of type {type(item).__name__}, which JSON cannot store."
                )
            limits.check_size(label, size, limits.MESSAGE_CHARS)
        if not below:
            return
        level = below
    raise LimitError(f"{label} is nested more than {limits.NESTING} levels deep.")


def _field_problem(message: Message) -> str | None:
    role = message.get("role")
    if not isinstance(role, str) or role not in ROLES:
        found = "no role" if role is None else f"the unknown role {role!r:.40}"
        return f"has {found}; use system, user, assistant or tool"
    for key in ("name", "tool_call_id", "created_at"):
        if not isinstance(message.get(key), str | None):
            return f"has a {key} that is not text"
    if message.get("created_at") is not None:
        try:
            moment(message["created_at"])
        except ValueError:
            return f"has created_at {message['created_at']!r:.40}, which is not an ISO 8601 time"
    return None


def _content_problem(message: Message) -> str | None:
    content = message.get("content")
    if not isinstance(content, str | list | tuple | None):
        return f"has content of type {type(content).__name__}; use text or a list of blocks"
    for block in blocks_of(message):
        if not isinstance(block, dict) or not isinstance(block.get("type", ""), str):
            return 'has a content block that is not like {"type": "text", "text": "Hello"}'
        if is_text(block) and not isinstance(block.get("text"), str):
            return "has a text block without text"
    return None


def _call_problem(message: Message) -> str | None:
    calls = _given_calls(message)
    if not isinstance(calls, list | tuple):
        return "has tool_calls that are not a list"
    for call in calls:
        function = call.get("function") if isinstance(call, dict) else None
        if not isinstance(function, dict) or not isinstance(function.get("name"), str):
            return 'has a tool call that is not like {"id": ..., "function": {"name": ...}}'
        if not isinstance(call.get("id"), str | None):
            return "has a tool call whose id is not text"
    return None


def check_name(what: str, name: object) -> str:
    """A session id, user, task or fact key."""
    if not isinstance(name, str) or not name:
        raise InputError(f"The {what} must be text that is not empty; got {name!r:.40}.")
    limits.check_size(f"The {what}", len(name), limits.NAME_CHARS)
    if "\0" in name or sendable(name) != name:
        raise InputError(f"The {what} {name!r} holds a NUL or a lone surrogate.")
    return name


def sendable(text: str) -> str:
    """The text with lone surrogates, which UTF-8 cannot encode, replaced."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

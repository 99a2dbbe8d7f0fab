"""The message model: OpenAI chat dicts, checked on the way in and otherwise kept as given."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from ctxmode import limits
from ctxmode.blocks import Block as Block
from ctxmode.blocks import call_id, kind_of, type_of, unwrapped
from ctxmode.blocks import is_text as is_text
from ctxmode.errors import InputError, LimitError

Message = dict[str, Any]
Call = dict[str, Any]

ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
REASONING_KEYS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
"""Where providers put a reply's reasoning, other than in its content."""
TIME_KEYS = ("created_at", "timestamp", "create_time", "createdAt", "created_time", "sent_at")
MOST_CALLS = 2048
"""The tool calls of one message."""

# Digests are stored, so what they cover can never change, whatever `blocks` comes to recognise.
_DIGEST_TEXT = ("text", "input_text", "output_text")
_DIGEST_SKIPS = (*_DIGEST_TEXT, "thinking", "redacted_thinking", "reasoning")
_LATEST_SECONDS = 1e11  # as seconds this is the year 5138; as milliseconds, 1973


def role_of(message: Message) -> str:
    """One of system, user, assistant and tool."""
    return ROLES[message["role"]]


def blocks_of(message: Message) -> list[Block]:
    """The content as a list of blocks, however it was given."""
    content = message.get("content")
    if not isinstance(content, str):
        return [_block(part) for part in content or ()]
    if is_screenshot(message):
        return [{"type": "image_url", "image_url": {"url": content}}]
    return [{"type": "text", "text": content}]


def _block(part: str | Block) -> Block:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if type_of(part) == "custom_tool_call_output":
        output = unwrapped(part).get("output") or ""
        return {"type": "text", "text": output} if isinstance(output, str) else part
    return part


def is_screenshot(message: Message) -> bool:
    """Whether it answers a computer-use call. LangChain gives the picture's URL as its content."""
    return "langchain" in message and (
        detail(message, "langchain", "additional_kwargs", "type") == "computer_call_output"
    )


def detail(value: Any, *keys: str) -> Any:
    """What stands under these nested keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_of(message: Message) -> str:
    """What was said: no reasoning, media or tool calls."""
    content = message.get("content")
    if isinstance(content, str) and not is_screenshot(message):
        return content
    return "\n".join(block["text"] for block in blocks_of(message) if is_text(block))


def media_of(message: Message) -> list[Block]:
    """Its images, recordings, films and files."""
    return [block for block in blocks_of(message) if kind_of(block) == "media"]


def marked_failed(message: Message) -> bool:
    """Whether a tool result is marked as a failure, which `"status": "error"` does."""
    status = message.get("status") or detail(message, "langchain", "status")
    return status == "error" or bool(message.get("is_error"))


def is_own_words(message: Message) -> bool:
    """False for what an application wrote in the user's role, which teaches nothing."""
    return message.get("own_words") is not False


def new_call(id_: object, name: object, arguments: object) -> Call:
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments or {}, ensure_ascii=False)
    return {"id": id_ or "", "type": "function", "function": {"name": name, "arguments": arguments}}


def calls_of(message: Message) -> list[Call]:
    """An assistant's tool calls as `{id, type, function: {name, arguments}}`, arguments as text.

    A custom tool takes free text. Its call has that under `custom`, and as the argument `input`.
    """
    if message["role"] != "assistant":
        return []
    calls = [_as_function(call) for call in _given_calls(message)]
    if isinstance(message.get("content"), list):
        found = (_call_in(unwrapped(block)) for block in blocks_of(message))
        special = {call["id"]: call for call in found if call}
        calls = [special.pop(call["id"], call) for call in calls] + [*special.values()]
    return calls


def _given_calls(message: Message) -> Any:
    legacy = message.get("function_call")
    return message.get("tool_calls") or ([{"function": legacy}] if legacy else [])


def _as_function(call: Call) -> Call:
    if "function" in call:
        name, arguments = call["function"]["name"], call["function"].get("arguments")
    else:
        name, arguments = call["custom"]["name"], {"input": call["custom"].get("input") or ""}
    return call | new_call(call.get("id"), name, arguments or "{}")


def _call_in(block: Block) -> Call | None:
    """The calls of OpenAI's Responses API that a function call cannot stand for."""
    if block.get("type") == "custom_tool_call":
        custom = {"name": str(block.get("name")), "input": str(block.get("input") or "")}
        return _as_function({"id": str(call_id(block)), "custom": custom})
    if block.get("type") == "computer_call":
        actions = {key: block[key] for key in ("action", "actions") if key in block}
        return new_call(str(call_id(block)), "computer", actions)
    return None


def digest(message: Message) -> str:
    """A fingerprint of what a message says.

    Ids, times, reasoning and the spelling of arguments are left out: they change when a message
    passes through a framework, and that is no edit. A reply that the application was given in
    other words than the log has, such as without its state marker, has those under `shown_as`.
    """
    text, others = message.get("content") or "", []
    if not isinstance(text, str):
        blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in text]
        others = [block for block in blocks if block.get("type") not in _DIGEST_SKIPS]
        text = "\n".join(block["text"] for block in blocks if block.get("type") in _DIGEST_TEXT)
    if isinstance(shown := message.get("shown_as"), str):
        text = shown
    given = _given_calls(message) if message["role"] == "assistant" else ()
    functions = (_as_function(call)["function"] for call in given)
    calls = [[function["name"], _parsed(function["arguments"])] for function in functions]
    said = f"{role_of(message)}\0{text.strip()}"
    if others or calls:
        said += json.dumps([others, calls], sort_keys=True)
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


def time_in(record: Mapping[str, Any]) -> str | None:
    """When a record says that it was written, in ISO 8601. It may give that or a Unix time."""
    for key in TIME_KEYS:
        if key in record and (time := _iso_time(record[key])):
            return time
    return None


def _iso_time(value: object) -> str | None:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    try:
        # Eight digits are a date, and more are a Unix time.
        if isinstance(value, str) and not (len(value) > 8 and value[:9].isdigit()):
            return value if moment(value) else None
        seconds = float(value)
        for _ in ("milliseconds", "microseconds", "nanoseconds"):
            seconds = seconds / 1000 if seconds >= _LATEST_SECONDS else seconds
        return datetime.fromtimestamp(seconds, UTC).isoformat()
    except (OverflowError, OSError, ValueError):
        return None


def checked(message: object, label: str = "The message") -> Message:
    """Return the message as a dict, or raise `InputError` saying what is wrong with it."""
    if not isinstance(message, Mapping):
        raise InputError(
            f"{label} has type {type(message).__name__}; expected a dict such as "
            '{"role": "user", "content": "Hello"}.'
        )
    result = dict(message)
    if _is_plain(result):
        return result
    check_json(result, label)
    problem = _field_problem(result) or _content_problem(result) or _call_problem(result)
    if problem:
        raise InputError(f"{label} {problem}.")
    limits.check_size(f"{label}'s text", len(text_of(result)), limits.TEXT_CHARS)
    limits.check_size(label, len(_given_calls(result)), MOST_CALLS, "tool calls")
    return result


def _is_plain(message: Message) -> bool:
    """A role and a text of ordinary size, as most messages are."""
    role, content = message.get("role"), message.get("content")
    return (
        len(message) == 2
        and type(role) is type(content) is str
        and role in ROLES
        and len(message["content"]) <= min(limits.TEXT_CHARS, limits.MESSAGE_CHARS // 2)
    )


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
            if size > limits.MESSAGE_CHARS:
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
    if not _is_ownership(own := message.get("own_words")):
        return f"has own_words {own!r:.40}; use True, False or the [start, end] of the user's words"
    if message.get("created_at") is not None:
        try:
            moment(message["created_at"])
        except ValueError:
            return f"has created_at {message['created_at']!r:.40}, which is not an ISO 8601 time"
    return None


def _is_ownership(value: object) -> bool:
    if isinstance(value, list | tuple):
        return [*map(type, value)] == [int, int] and 0 <= value[0] <= value[1]
    return isinstance(value, bool | None)


def _content_problem(message: Message) -> str | None:
    content = message.get("content")
    if not isinstance(content, str | list | tuple | None):
        return f"has content of type {type(content).__name__}; use text or a list of blocks"
    for block in () if isinstance(content, str) else content or ():
        if isinstance(block, str):
            continue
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
        function = call.get("function", call.get("custom")) if isinstance(call, dict) else None
        if not isinstance(function, dict) or not isinstance(function.get("name"), str):
            return 'has a tool call that is not like {"id": ..., "function": {"name": ...}}'
        if "function" not in call and not isinstance(function.get("input"), str | None):
            return "has a call to a custom tool whose input is not text"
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
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text

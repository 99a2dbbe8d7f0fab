"""Refusing what is no message, with the reason."""

from collections.abc import Mapping

from ctxmode import limits
from ctxmode.blocks import is_text
from ctxmode.errors import InputError, LimitError
from ctxmode.messages.calls import given_calls
from ctxmode.messages.content import ROLES, Message, sendable, text_of
from ctxmode.messages.times import moment

MOST_CALLS = 2048
"""The tool calls of one message."""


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
    limits.check_size(label, len(given_calls(result)), MOST_CALLS, "tool calls")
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
    calls = given_calls(message)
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

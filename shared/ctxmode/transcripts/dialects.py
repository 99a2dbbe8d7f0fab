"""One saved message, in any of the formats, as an OpenAI chat dict."""

import json
from collections.abc import Iterator
from typing import Any

from ctxmode.blocks import call_id, type_of
from ctxmode.dialects import langchain, llamaindex
from ctxmode.errors import InputError
from ctxmode.messages import (
    REASONING_KEYS,
    ROLES,
    TIME_KEYS,
    Message,
    blocks_of,
    check_json,
    checked,
    new_call,
    time_in,
)

Record = dict[str, Any]

_ROLE_NAMES = {
    **{role: role for role in ROLES},
    **dict.fromkeys(("ai", "gpt", "chatgpt", "bot", "chatbot", "model"), "assistant"),
    **dict.fromkeys(("observation", "function_response"), "tool"),
    "human": "user",
}
_LANGCHAIN_TYPES = frozenset({"human", "ai", "system", "tool", "function", "chat"})
_CALL_BLOCKS = ("tool_use", "tool_call")
_SAID_KEYS = ("content", "tool_calls", "function_call", "refusal", "audio", *REASONING_KEYS)


def is_message(record: object) -> bool:
    return isinstance(record, dict) and (
        "role" in record or "from" in record or _langchain_fields(record) is not None
    )


def to_messages(record: object, label: str) -> list[Message]:
    """Convert and check a message, or raise `InputError` saying what is wrong with it.

    The result is one message, except where a saved one holds the results of tools.
    """
    if not isinstance(record, dict):
        return [checked(record, label)]
    check_json(record, label)
    if (fields := _langchain_fields(record)) is not None:
        message = _from_langchain(fields, label)
    elif "role" in record and ("blocks" in record or "additional_kwargs" in record):
        message = _from_llamaindex(record, label)
    elif "from" in record and "role" not in record:
        message = _from_sharegpt(record, label)
    else:
        message = dict(record)
    if isinstance(role := message.get("role"), str):
        message["role"] = _ROLE_NAMES.get(role.strip().lower(), role)
    if time := time_in(message) or _time(record, label):
        message["created_at"] = time
    message = checked(message, label)
    if not any(key in message for key in _SAID_KEYS):
        raise InputError(f'{label} has no "content"; its keys are {list(record)!r:.80}.')
    if not isinstance(message.get("content"), list):
        return [message]
    return [checked(part, label) for part in _without_tool_blocks(message)]


def embedded_json(value: object) -> object:
    """What a string of JSON holds. Anything else is returned as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _time(record: Record, label: str) -> str | None:
    """A time that cannot be read is an error: the time of import would pass for it."""
    given = [key for key in TIME_KEYS if record.get(key)]
    if (time := time_in(record)) is None and given:
        raise InputError(
            f"{label} has {given[0]} {record[given[0]]!r:.40}, which is not an ISO 8601 time "
            "or a Unix time."
        )
    return time


def _from_sharegpt(record: Record, label: str) -> Message:
    renamed = {"from": "role", "value": "content"}
    message = {renamed.get(key, key): value for key, value in record.items()}
    if str(record["from"]).strip().lower() != "function_call":
        return message
    given = embedded_json(record.get("value"))
    calls = _objects(given if isinstance(given, list) else [given], f"{label}'s function call")
    made = [new_call(*map(call.get, ("id", "name", "arguments"))) for call in calls]
    return {**message, "role": "assistant", "content": None, "tool_calls": made}


def _langchain_fields(record: Record) -> Record | None:
    """The fields of a message from `dumpd`, `messages_to_dict` or `model_dump`, with its type."""
    kind, fields = record.get("type"), record
    if kind == "constructor" and isinstance(record.get("id"), list) and record["id"]:
        kind, fields = record["id"][-1], record.get("kwargs", {})
    elif "data" in record:
        fields = record["data"]
    elif "role" in record and "response_metadata" not in record:
        return None
    kind = str(kind).lower().removesuffix("chunk").removesuffix("message")
    if kind in _LANGCHAIN_TYPES and isinstance(fields, dict):
        return {**fields, "type": kind}
    return None


def _from_langchain(fields: Record, label: str) -> Message:
    for holder in (fields, _kwargs(fields, label)):
        for key in ("tool_calls", "invalid_tool_calls"):
            _objects(holder.get(key), f"{label}'s {key}")
    # LangChain makes up an id for a message that was given none.
    made_up = str(fields.get("id")).startswith("lc_")
    return langchain.neutral(fields | {"id": None} if made_up else fields)


def _without_tool_blocks(message: Message) -> Iterator[Message]:
    """Move calls and results out of the content, where Anthropic's format has them."""
    blocks = blocks_of(message)
    uses = [block for block in blocks if type_of(block) in _CALL_BLOCKS]
    results = [block for block in blocks if type_of(block) == "tool_result"]
    rest = [block for block in blocks if type_of(block) not in (*_CALL_BLOCKS, "tool_result")]
    for result in results:
        answer = {"tool_call_id": result.get("tool_use_id"), "content": result.get("content")}
        failure = {"status": "error"} if result.get("is_error") else {}
        yield {**message, "role": "tool", **answer, **failure}
    if uses:
        calls = message.get("tool_calls") or [
            new_call(call_id(use), use.get("name"), use.get("input", use.get("args")))
            for use in uses
        ]
        yield {**message, "content": rest or None, "tool_calls": calls}
    elif not results:
        yield message
    elif rest:
        yield {**message, "content": rest}


def _from_llamaindex(record: Record, label: str) -> Message:
    blocks = _objects(record.get("blocks"), f"{label}'s blocks")
    message = llamaindex.neutral(record["role"], blocks, _kwargs(record, label)).message
    if "blocks" in record:
        return message
    del message["content"]
    return {key: record[key] for key in record if key != "additional_kwargs"} | message


def _kwargs(fields: Record, label: str) -> Record:
    kwargs = fields.get("additional_kwargs") or {}
    if not isinstance(kwargs, dict):
        raise InputError(f"{label} has additional_kwargs that are not an object.")
    return kwargs


def _objects(value: object, what: str) -> list[Record]:
    value = value or []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise InputError(f"{what} must be JSON objects; found {value!r:.40}.")
    return value

"""One saved message, in any of the formats, as an OpenAI chat dict."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from ctxmode.errors import InputError
from ctxmode.messages import REASONING_KEYS, ROLES, Block, Message, blocks_of, check_json, checked

Record = dict[str, Any]

_ROLE_NAMES = {
    **{role: role for role in ROLES},
    **dict.fromkeys(("ai", "gpt", "chatgpt", "bot", "chatbot", "model"), "assistant"),
    **dict.fromkeys(("observation", "function_response"), "tool"),
    "human": "user",
}
_LANGCHAIN_TYPES = frozenset({"human", "ai", "system", "tool", "function", "chat"})
# What both frameworks keep in `additional_kwargs` that is part of the message itself.
_CARRIED_KEYS = (
    *("name", "created_at", "tool_call_id", "tool_calls", "function_call", "refusal"),
    *REASONING_KEYS,
)
_CALL_BLOCKS = ("tool_use", "tool_call")
_SAID_KEYS = ("content", "tool_calls", "function_call", "refusal", "audio", *REASONING_KEYS)
_MILLISECONDS_FROM = 1e11  # as seconds this is the year 5138; as milliseconds, 1973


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
    if "created_at" in message:
        message["created_at"] = _time(message["created_at"])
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


def _time(value: object) -> object:
    """OpenAI's APIs give Unix times. Anything that is not one is left for the message check."""
    if not isinstance(value, int | float) or isinstance(value, bool):
        return value
    try:
        seconds = value / 1000 if value >= _MILLISECONDS_FROM else value
        return datetime.fromtimestamp(seconds, UTC).isoformat()
    except (OverflowError, OSError, ValueError):
        return value


def _from_sharegpt(record: Record, label: str) -> Message:
    renamed = {"from": "role", "value": "content"}
    message = {renamed.get(key, key): value for key, value in record.items()}
    if str(record["from"]).strip().lower() != "function_call":
        return message
    given = embedded_json(record.get("value"))
    calls = _objects(given if isinstance(given, list) else [given], f"{label}'s function call")
    made = [_call(call.get("id"), call.get("name"), call.get("arguments")) for call in calls]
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
    role = fields.get("role") if fields["type"] == "chat" else fields["type"]
    message = {"role": role, **_carried(fields, label)}
    if "content" in fields:
        message["content"] = fields["content"]
    message |= {key: fields[key] for key in ("name", "tool_call_id") if fields.get(key)}
    if fields.get("status") == "error":
        message["status"] = "error"
    calls = [
        call if "function" in call else _call(call.get("id"), call.get("name"), call.get("args"))
        for key in ("tool_calls", "invalid_tool_calls")
        for call in _objects(fields.get(key), f"{label}'s {key}")
    ]
    return {**message, "tool_calls": calls} if calls else message


def _without_tool_blocks(message: Message) -> Iterator[Message]:
    """Move calls and results out of the content, where Anthropic's format has them."""
    blocks = blocks_of(message)
    uses = [block for block in blocks if block.get("type") in _CALL_BLOCKS]
    results = [block for block in blocks if block.get("type") == "tool_result"]
    rest = [block for block in blocks if block.get("type") not in (*_CALL_BLOCKS, "tool_result")]
    for result in results:
        answer = {"tool_call_id": result.get("tool_use_id"), "content": result.get("content")}
        yield {**message, "role": "tool", **answer}
    if uses:
        calls = message.get("tool_calls") or [
            _call(use.get("id"), use.get("name"), use.get("input", use.get("args"))) for use in uses
        ]
        yield {**message, "content": rest or None, "tool_calls": calls}
    elif not results:
        yield message
    elif rest:
        yield {**message, "content": rest}


def _from_llamaindex(record: Record, label: str) -> Message:
    message = {"role": record["role"], **_carried(record, label)}
    if "blocks" not in record:
        return {key: record[key] for key in record if key != "additional_kwargs"} | message
    content, calls = [], []
    for block in _objects(record["blocks"], f"{label}'s blocks"):
        if block.get("block_type") == "tool_call":
            name, arguments = block.get("tool_name"), block.get("tool_kwargs")
            calls.append(_call(block.get("tool_call_id"), name, arguments))
        elif block.get("block_type") != "cache":
            content.append(_llamaindex_block(block))
    plain = len(content) == 1 and content[0]["type"] == "text"
    message["content"] = content[0]["text"] if plain else content or None
    return {**message, "tool_calls": calls} if calls else message


def _llamaindex_block(block: Record) -> Block:
    kind = block.get("block_type")
    if kind == "text":
        return {"type": "text", "text": block.get("text")}
    if kind == "thinking":
        more = block.get("additional_information")
        signature = more.get("signature") if isinstance(more, dict) else None
        thinking = {"type": "thinking", "thinking": block.get("content") or ""}
        return thinking | ({"signature": signature} if signature else {})
    if kind == "image" and (url := _data_url(block, "image", "image_mimetype") or block.get("url")):
        detail = {"detail": block["detail"]} if block.get("detail") else {}
        return {"type": "image_url", "image_url": {"url": url, **detail}}
    if kind == "audio" and block.get("audio"):
        audio = {"data": block["audio"], "format": block.get("format")}
        return {"type": "input_audio", "input_audio": audio}
    if kind == "document" and (data := _data_url(block, "data", "document_mimetype")):
        return {"type": "file", "file": {"filename": block.get("title"), "file_data": data}}
    rest = {key: value for key, value in block.items() if key != "block_type" and value is not None}
    return {"type": kind, **rest}


def _data_url(block: Record, data_key: str, mime_key: str) -> str | None:
    mime = block.get(mime_key) or "application/octet-stream"
    return f"data:{mime};base64,{block[data_key]}" if block.get(data_key) else None


def _carried(fields: Record, label: str) -> Record:
    extras = fields.get("additional_kwargs") or {}
    if not isinstance(extras, dict):
        raise InputError(f"{label} has additional_kwargs that are not an object.")
    return {key: extras[key] for key in _CARRIED_KEYS if extras.get(key)}


def _objects(value: object, what: str) -> list[Record]:
    value = value or []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise InputError(f"{what} must be JSON objects; found {value!r:.40}.")
    return value


def _call(call_id: object, name: object, arguments: object) -> Record:
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments or {}, ensure_ascii=False)
    function = {"name": name, "arguments": arguments}
    return {"id": call_id or "", "type": "function", "function": function}

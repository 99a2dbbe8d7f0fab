"""LangChain's messages. What only LangChain understands is stored under the key `langchain`."""

import json
from collections.abc import Mapping
from typing import Any

from ctxmode.blocks import Block, call_id
from ctxmode.dialects.gemini import signed_call
from ctxmode.messages import REASONING_KEYS, Call, Message, new_call, time_in

DETAILS = "langchain"
CARRIED = "ctxmode"
"""In `additional_kwargs`: the keys of a stored message that LangChain has no place for."""
DEVELOPER = "__openai_role__"
SIGNATURES = "__gemini_function_call_thought_signatures__"
LIFTED = (*REASONING_KEYS, "refusal", "audio", "extra_content", "function_call", "own_words")
"""The keys of `additional_kwargs` that are keys of the stored message itself."""
REPEATED_CALLS = ("tool_use", "tool_call", "invalid_tool_call", "function_call")
"""The blocks that say again what `tool_calls` says."""

_ROLES = {"human": "user", "ai": "assistant"}
_PLACED = {"type", "role", "content", "name", "id", "tool_call_id", "additional_kwargs"}
_DEFAULTS: dict[str, object] = {
    **dict.fromkeys(("usage_metadata", "artifact", "chunk_position")),
    **{name: [] for name in ("tool_calls", "invalid_tool_calls", "tool_call_chunks")},
    "response_metadata": {},
    "status": "success",
}
_AUDIO_FORMATS = {"mpeg": "mp3", "x-wav": "wav"}


def neutral(fields: Mapping[str, Any]) -> Message:
    """`fields` are a message's, as JSON, with its `type`."""
    kind, kwargs = fields["type"], dict(fields.get("additional_kwargs") or {})
    details = {
        name: value
        for name, value in fields.items()
        if name not in _PLACED and (name not in _DEFAULTS or value != _DEFAULTS[name])
    }
    message: Message = {"role": _ROLES.get(kind, kind)}
    if kind == "chat":
        message["role"], details["type"] = fields.get("role"), "chat"
    elif kind == "system" and kwargs.get(DEVELOPER) == "developer":
        message["role"] = kwargs.pop(DEVELOPER)
    for name in ("content", "name", "id", "tool_call_id"):
        if fields.get(name) is not None:
            message[name] = fields[name]
    if kind == "tool" and details.get("status") == "error":
        message["status"] = details.pop("status")
    message |= {name: kwargs.pop(name) for name in LIFTED if name in kwargs}
    if time := time_in(kwargs):
        message["created_at"] = (
            kwargs.pop("created_at") if kwargs.get("created_at") == time else time
        )
    if isinstance(kwargs.get(CARRIED), dict):
        message = kwargs.pop(CARRIED) | message

    # Dumps from before messages had `tool_calls` keep them where OpenAI's client put them.
    old = kwargs.get("tool_calls") if kind == "ai" and "tool_calls" not in fields else None
    if calls := _calls(details, kwargs) or old:
        message["tool_calls"] = calls
    if isinstance(message.get("content"), list):
        ids = {call["id"] for call in calls or () if isinstance(call.get("id"), str | None)}
        message["content"], originals = _content(message["content"], ids)
        if originals:
            details["blocks"] = originals
    if kwargs:
        details["additional_kwargs"] = kwargs
    return message | {DETAILS: details} if details else message


def _calls(details: dict[str, Any], kwargs: dict[str, Any]) -> list[Call]:
    """Takes the valid calls out of `details`, and their signatures out of `kwargs`."""
    valid = [
        call
        if "function" in call
        else _call(call, json.dumps(call.get("args"), ensure_ascii=False))
        for call in details.pop("tool_calls", None) or ()
    ]
    if valid and isinstance(kwargs.get(SIGNATURES), dict):
        signatures = kwargs.pop(SIGNATURES)
        valid = [signed_call(call, signatures.get(str(call.get("id")))) for call in valid]
    invalid = details.get("invalid_tool_calls") or ()
    return [*valid, *(_call(call, call.get("args") or "") for call in invalid)]


def _call(call: Mapping[str, Any], arguments: object) -> Call:
    return new_call(None, call.get("name") or "", arguments) | {"id": call.get("id")}


def _content(content: list[Any], ids: set[str | None]) -> tuple[list[Any], dict[str, Block]]:
    """The neutral blocks, and by their place the originals of those that were changed.

    A block that repeats a tool call is taken out, or the call would be counted twice and could not
    be shortened. The original of a media block is kept without its payload.
    """
    blocks, originals = [], {}
    for place, block in enumerate(content):
        if not isinstance(block, dict):
            blocks.append(block)
        elif block.get("type") in REPEATED_CALLS and _is_among(call_id(block), ids):
            originals[str(place)] = block
        elif media := _media(block):
            blocks.append(media)
            originals[str(place)] = block | {payload_key(block): ""}
        else:
            blocks.append(block)
    return blocks, originals


def _is_among(id_: object, ids: set[str | None]) -> bool:
    return isinstance(id_, str | None) and id_ in ids


def payload_key(block: Block) -> str:
    return "base64" if "base64" in block else "url"


def _media(block: Block) -> Block | None:
    """None unless it is one of LangChain's standard blocks, and OpenAI has a form for it."""
    kind, mime, key = block.get("type"), block.get("mime_type"), payload_key(block)
    payload, extras = block.get(key), block.get("extras")
    if not (payload and isinstance(payload, str)) or (key == "base64" and not mime):
        return None
    url = payload if key == "url" else f"data:{mime};base64,{payload}"
    given = extras | block if isinstance(extras, dict) else block
    if kind == "image":
        detail = {"detail": given["detail"]} if "detail" in given else {}
        return {"type": "image_url", "image_url": {"url": url, **detail}}
    if kind == "file" and key == "base64":
        name = {"filename": given["filename"]} if "filename" in given else {}
        return {"type": "file", "file": {"file_data": url, **name}}
    if kind == "audio" and key == "base64":
        subtype = str(mime).rpartition("/")[2]
        audio = {"data": payload, "format": _AUDIO_FORMATS.get(subtype, subtype)}
        return {"type": "input_audio", "input_audio": audio}
    return None

"""LlamaIndex's chat messages."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ctxmode.blocks import Block
from ctxmode.dialects.gemini import signed_call
from ctxmode.messages import ROLES, Call, Message, detail, new_call, time_in

Fields = Mapping[str, Any]
Place = Literal["content", "call", "reasoning", "own"]

BYTES = "__bytes__"
"""The only key of an object that stands for bytes. Its value is base64."""
SIGNATURES = "thought_signatures"
"""In `additional_kwargs`: Gemini's signature for each block, in their order."""

_REPLYING = ("model", "chatbot")


class Converted(NamedTuple):
    message: Message
    places: list[Place]
    """Where each block went. One of LlamaIndex's own, such as a cache point, went nowhere."""
    kwargs: dict[str, Any]
    """What is left of `additional_kwargs`."""


def neutral(role: Any, blocks: Sequence[Fields], given: Fields) -> Converted:
    """The blocks and `additional_kwargs` are JSON, with the contents of files in base64."""
    kwargs = dict(given)
    message: Message = {"role": "assistant" if role in _REPLYING else role}
    for key in ("name", "tool_call_id"):
        if isinstance(kwargs.get(key), str):
            message[key] = kwargs.pop(key)
    if time := time_in(kwargs):
        message["created_at"] = (
            kwargs.pop("created_at") if kwargs.get("created_at") == time else time
        )
    if "own_words" in kwargs:
        message["own_words"] = kwargs.pop("own_words")
    if ROLES.get(str(role)) == "tool" and kwargs.get("status") == "error":
        message["status"] = kwargs.pop("status")
    return Converted(message, _gather(blocks, kwargs, message), kwargs)


def _gather(blocks: Sequence[Fields], kwargs: Fields, message: Message) -> list[Place]:
    """Fill in content, reasoning and calls."""
    content: list[Block] = []
    places: list[Place] = []
    calls, thoughts = [], []
    replying = message["role"] == "assistant"
    signatures = dict(enumerate(given)) if isinstance(given := kwargs.get(SIGNATURES), list) else {}
    for number, block in enumerate(blocks):
        kind = block.get("block_type")
        if found := _content_block(block):
            content.append(found)
            places.append("content")
        elif replying and kind == "tool_call":
            call = new_call(*map(block.get, ("tool_call_id", "tool_name", "tool_kwargs")))
            calls.append(signed_call(call, detail(signatures.get(number), BYTES)))
            places.append("call")
        elif replying and kind == "thinking" and block.get("content"):
            thoughts.append(str(block["content"]))
            places.append("reasoning")
        else:
            places.append("own")
    only_text = len(content) == 1 and content[0]["type"] == "text"
    message["content"] = content[0]["text"] if only_text else content or None
    if thoughts:
        message["reasoning_content"] = "\n".join(thoughts)
    if replying and (calls := calls or list(_calls_in(kwargs))):
        message["tool_calls"] = calls
    return places


def _content_block(block: Fields) -> Block | None:
    """None for what is no part of the content: calls, cache points and unsigned thinking."""
    match kind := block.get("block_type"):
        case "text":
            return {"type": "text", "text": block.get("text")}
        case "image" | "audio" | "video" | "document":
            return _media(kind, block)
        case "thinking":
            return _signed(block)
        case "citable" | "citation":
            inner = block.get("content") or block.get("cited_content")
            said = [detail(b, "text") for b in (inner if isinstance(inner, list) else [inner])]
            lines = [f"{block.get('title')} ({block.get('source')})", *said]
            return {"type": "text", "text": "\n".join(s for s in lines if isinstance(s, str))}
        case "tool_call" | "cache":
            return None
    rest = {key: value for key, value in block.items() if key != "block_type" and value is not None}
    return {"type": kind, **rest}


def _media(kind: str, block: Fields) -> Block:
    data = block.get("data" if kind == "document" else kind)
    if not data and block.get("path"):
        # A saved message only names the file, and must not be able to have one read and sent.
        return {"type": "text", "text": f"({kind}: {block['path']})"}
    mime = block.get(f"{kind}_mimetype") or "application/octet-stream"
    url = f"data:{mime};base64,{data}" if data else str(block.get("url") or "")
    if kind == "document":
        key = "file_data" if url.startswith("data:") else "url"
        return {"type": "file", "file": {"filename": block.get("title"), key: url}}
    if kind == "audio" and data:
        return {"type": "input_audio", "input_audio": {"data": data, "format": block.get("format")}}
    level = {"detail": block["detail"]} if kind == "image" and block.get("detail") else {}
    return {"type": f"{kind}_url", f"{kind}_url": {"url": url, **level}}


def _signed(block: Fields) -> Block | None:
    kind, data, signature = (
        detail(block.get("additional_information"), key) for key in ("type", "data", "signature")
    )
    if kind == "redacted_thinking" and isinstance(data, str):
        return {"type": kind, "data": data}
    if signature and isinstance(signature, str):
        return {"type": "thinking", "thinking": block.get("content") or "", "signature": signature}
    return None


def _calls_in(kwargs: Fields) -> Iterator[Call]:
    """Integrations that predate `ToolCallBlock` keep calls in their provider's own shape."""
    given = kwargs.get("tool_calls") or [kwargs.get("function_call")]
    for call in given if isinstance(given, list) else ():
        function = call.get("function") or call if isinstance(call, dict) else None
        if isinstance(detail(call, "custom", "name"), str):
            yield {"id": str(call.get("id") or ""), "type": "custom", "custom": call["custom"]}
        elif isinstance(function, dict) and isinstance(function.get("name"), str):
            found = (function[key] for key in ("arguments", "input", "args") if function.get(key))
            yield new_call(str(call.get("id") or ""), function["name"], next(found, {}))

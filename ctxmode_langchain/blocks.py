"""Stored content blocks as LangChain's clients take them."""

from base64 import b64decode
from contextlib import suppress
from typing import Any

from ctxmode.blocks import Block, call_id, kind_of
from ctxmode.dialects.langchain import payload_key
from ctxmode.messages import Call, blocks_of

_BINARY_KEYS = ("bytes", "redacted_content", "redactedContent")


def restored(blocks: list[Any], originals: dict[str, Block]) -> list[Any]:
    """The blocks as they were given. `originals` has, by place, those that were changed."""
    content = list(blocks)
    for place in sorted(map(int, originals)):
        original = originals[str(place)]
        if kind_of(original) == "call":
            content.insert(place, original)
        elif place < len(content) and (payload := _payload(content[place], original)):
            content[place] = original | {payload_key(original): payload}
    return [_with_bytes(b) if _may_hold_bytes(b) else b for b in content]


def with_custom_calls(content: Any, calls: list[Call]) -> Any:
    """LangChain tells a custom tool's call from a function's by a block in the content."""
    if not (custom := [call for call in calls if "custom" in call]):
        return content
    blocks = blocks_of({"content": content or None})
    present = {call_id(block) for block in blocks if kind_of(block) == "call"}
    return blocks + [
        {"type": "custom_tool_call", "call_id": call["id"], **call["custom"]}
        for call in custom
        if call["id"] not in present
    ]


def _may_hold_bytes(block: object) -> bool:
    return isinstance(block, dict) and kind_of(block) in ("media", "reasoning")


def _with_bytes(block: Block) -> Block:
    """Bedrock's client takes bytes and encodes them itself. JSON could hold them only as base64."""
    decoded = {k: _with_bytes(v) if isinstance(v, dict) else v for k, v in block.items()}
    for key in _BINARY_KEYS:
        if isinstance(block.get(key), str):
            with suppress(ValueError):
                decoded[key] = b64decode(block[key], validate=True)
    return decoded


def _payload(block: Any, original: Block) -> str | None:
    match block:
        case {"input_audio": {"data": str(data)}}:
            return data
        case {"image_url": {"url": str(url)}} | {"file": {"file_data": str(url)}}:
            inline = payload_key(original) == "base64"
            return url.removeprefix(f"data:{original['mime_type']};base64,") if inline else url
    return None

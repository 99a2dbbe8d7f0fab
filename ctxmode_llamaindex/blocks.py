"""LlamaIndex's content blocks as plain fields, and stored blocks as LlamaIndex's."""

import json
from base64 import b64decode, b64encode
from io import IOBase
from pathlib import Path
from typing import Any

from llama_index.core.base.llms.types import (
    AudioBlock,
    ContentBlock,
    DocumentBlock,
    ImageBlock,
    TextBlock,
    ThinkingBlock,
    VideoBlock,
)
from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

from ctxmode.blocks import Block, fields_of, kind_of, media_type, type_of, unwrapped
from ctxmode.dialects.llamaindex import BYTES

_PAYLOADS = ("image", "audio", "video", "data")
_LINKS = ("url", "file_data", "image_url", "audio_url", "video_url", "file_url")
_INLINE = ("data", "base64", "bytes", "result")
_ANY_BLOCK: TypeAdapter[ContentBlock] = TypeAdapter(ContentBlock)


def packed(value: Any) -> Any:
    """A value as JSON. Bytes can be had back; an SDK's object becomes its dict."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, bytes):
        return {BYTES: b64encode(value).decode()}
    if isinstance(value, BaseModel):
        return packed(value.model_dump())
    if isinstance(value, dict):
        return {str(key): packed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [packed(item) for item in value]
    return to_jsonable_python(value, fallback=str)


def unpacked(value: Any) -> Any:
    if isinstance(value, dict):
        if value.keys() == {BYTES}:
            return b64decode(value[BYTES])
        return {key: unpacked(item) for key, item in value.items()}
    return [unpacked(item) for item in value] if isinstance(value, list) else value


def plain_fields(block: ContentBlock) -> dict[str, Any]:
    """A block as JSON, with the contents of its file in base64."""
    fields = dict(vars(block))
    if key := next((key for key in _PAYLOADS if key in fields), None):
        payload, path = fields.pop(key), fields.pop("path")
        fields["url"] = fields["url"] and str(fields["url"])
        fields[key] = _base64(payload, path) if payload or path else None
    return {name: packed(value) for name, value in fields.items()}


def _base64(payload: bytes | IOBase | None, path: str | Path | None) -> str:
    """A file is kept by its contents: uploads are deleted, and other machines lack them."""
    if isinstance(payload, IOBase):
        payload.seek(0)
        contents = payload.read()
        payload.seek(0)
        return b64encode(contents).decode()
    # A block encodes the bytes that it is given.
    return (payload or b64encode(Path(path or "").read_bytes())).decode()


def native_block(block: Block) -> ContentBlock:
    """What LlamaIndex has no block for becomes text."""
    kind = kind_of(block)
    if kind == "text":
        return TextBlock(text=block["text"])
    if kind == "reasoning":
        return _thinking(block)
    if medium := media_type(block):
        return _media(medium, unwrapped(block)) or TextBlock(text=f"({type_of(block)})")
    if kind in ("hosted", "call"):
        # No client here could send it back, and what is sealed in it would be counted as text.
        return TextBlock(text=f"({type_of(block)})")
    return TextBlock(text=json.dumps(block, ensure_ascii=False))


def _thinking(block: Block) -> ThinkingBlock:
    name = type_of(block)
    seal = {key: value for key, value in block.items() if key not in ("type", name)}
    text = block.get(name)
    if isinstance(text, dict):  # Bedrock's
        seal = dict(text.get("reasoningText", text))
        text = seal.pop("text", None)
    elif name == "redacted_thinking":
        seal["type"] = name
    return ThinkingBlock(
        content=text if isinstance(text, str) else None, additional_information=seal
    )


def _media(kind: str, block: Block) -> ContentBlock | None:
    """Providers nest the same few fields under the block's type, under `source`, or not at all."""
    fields = dict(fields_of(block))
    if fields.get("type") == "text" and isinstance(fields.get("data"), str):
        return TextBlock(text=fields["data"])
    url = str(next(filter(None, map(fields.get, _LINKS)), ""))
    data = str(next(filter(None, map(fields.get, _INLINE)), ""))
    mime = fields.get("mime_type") or fields.get("media_type")
    if url.startswith("data:") and ";base64," in url:
        mime, _, data = url.removeprefix("data:").partition(";base64,")
    if not data and not url:
        return None
    payload, link = (data.encode(), None) if data else (None, url)
    try:
        if kind == "image":
            return ImageBlock(
                image=payload, url=link, image_mimetype=mime, detail=fields.get("detail")
            )
        if kind == "audio":
            form = fields.get("format")
            return (
                AudioBlock(audio=payload, format=form) if data else AudioBlock(url=url, format=form)
            )
        if kind == "video":
            return VideoBlock(video=payload, url=link, video_mimetype=mime)
        return DocumentBlock(
            data=payload, url=link, title=fields.get("filename"), document_mimetype=mime
        )
    except ValueError:
        return None


def details_of(block: ContentBlock, rebuilt: ContentBlock | None) -> dict[str, Any]:
    """The fields in which a block differs from the one that its neutral form gives back."""
    if rebuilt is None or rebuilt.block_type != block.block_type:
        return dict(packed(block))
    fields = {name: value for name, value in block if value != getattr(rebuilt, name)}
    if "path" in fields or any(isinstance(value, IOBase) for value in fields.values()):
        fields = {key: value for key, value in fields.items() if key not in ("path", *_PAYLOADS)}
    return dict(packed(fields))


def with_details(rebuilt: ContentBlock | None, details: dict[str, Any]) -> ContentBlock:
    if rebuilt is not None and not details:
        return rebuilt
    base = {} if rebuilt is None or "block_type" in details else dict(rebuilt)
    # A stored message may come from a snapshot, and must not be able to name a file to be sent.
    fields = base | _without_paths(unpacked(details))
    if fields.get("url") is None:
        fields.pop("url", None)  # Older releases' AudioBlock refuses None.
    return _ANY_BLOCK.validate_python(fields)


def _without_paths(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_paths(item) for item in value]
    if not isinstance(value, dict) or "additional_information" in value:
        return value
    return {key: _without_paths(item) for key, item in value.items() if key != "path"}

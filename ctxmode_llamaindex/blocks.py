"""LlamaIndex's content blocks as OpenAI-style ones, and back."""

import json
from base64 import b64decode, b64encode
from io import IOBase
from pathlib import Path
from typing import Any

from llama_index.core.base.llms.types import (
    AudioBlock,
    CitableBlock,
    CitationBlock,
    ContentBlock,
    DocumentBlock,
    ImageBlock,
    TextBlock,
    ThinkingBlock,
    VideoBlock,
)
from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

from ctxmode.messages import REASONING_BLOCKS, Block, is_text
from ctxmode.tokens import is_media

_BYTES = "__bytes__"
_PAYLOADS = ("image", "audio", "video", "data")
_ANY_BLOCK: TypeAdapter[ContentBlock] = TypeAdapter(ContentBlock)


def packed(value: Any) -> Any:
    """A value as JSON. Bytes can be had back; an SDK's object becomes its dict."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, bytes):
        return {_BYTES: b64encode(value).decode()}
    if isinstance(value, BaseModel):
        return packed(value.model_dump())
    if isinstance(value, dict):
        return {str(key): packed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [packed(item) for item in value]
    return to_jsonable_python(value, fallback=str)


def unpacked(value: Any) -> Any:
    if isinstance(value, dict):
        if value.keys() == {_BYTES}:
            return b64decode(value[_BYTES])
        return {key: unpacked(item) for key, item in value.items()}
    return [unpacked(item) for item in value] if isinstance(value, list) else value


def neutral_block(block: ContentBlock) -> Block | None:
    """None for what is no part of the content: calls, cache points and unsigned thinking."""
    match block:
        case TextBlock():
            return {"type": "text", "text": block.text}
        case ImageBlock():
            detail = {"detail": block.detail} if block.detail else {}
            url = _url(block, block.image, block.image_mimetype)
            return {"type": "image_url", "image_url": {"url": url, **detail}}
        case AudioBlock() if block.audio or block.path:
            audio = {"data": _base64(block.audio, block.path), "format": block.format}
            return {"type": "input_audio", "input_audio": audio}
        case AudioBlock():
            return {"type": "audio_url", "audio_url": {"url": str(block.url or "")}}
        case VideoBlock():
            url = _url(block, block.video, block.video_mimetype)
            return {"type": "video_url", "video_url": {"url": url}}
        case DocumentBlock():
            url = _url(block, block.data, block.document_mimetype)
            key = "file_data" if url.startswith("data:") else "url"
            return {"type": "file", "file": {"filename": block.title, key: url}}
        case ThinkingBlock():
            return _signed(block)
        case CitableBlock() | CitationBlock():
            said = [part.text for part in block.nested_blocks if isinstance(part, TextBlock)]
            return {"type": "text", "text": "\n".join([f"{block.title} ({block.source})", *said])}
    return None


def _signed(block: ThinkingBlock) -> Block | None:
    seal = block.additional_information
    if seal.get("type") == "redacted_thinking" and isinstance(seal.get("data"), str):
        return {"type": "redacted_thinking", "data": seal["data"]}
    if seal.get("signature") and isinstance(seal["signature"], str):
        return {"type": "thinking", "thinking": block.content or "", "signature": seal["signature"]}
    return None


def _url(
    block: ImageBlock | VideoBlock | DocumentBlock, payload: bytes | IOBase | None, mime: str | None
) -> str:
    if not payload and not block.path:
        return str(block.url or "")
    return f"data:{mime or 'application/octet-stream'};base64,{_base64(payload, block.path)}"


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
    kind = block.get("type", "")
    if is_text(block):
        return TextBlock(text=block["text"])
    if kind in REASONING_BLOCKS:
        seal = {key: value for key, value in block.items() if key not in ("type", kind)}
        if kind == "redacted_thinking":
            seal["type"] = kind
        text = block.get(kind)
        return ThinkingBlock(
            content=text if isinstance(text, str) else None, additional_information=seal
        )
    if is_media(block):
        return _media(kind, block) or TextBlock(text=f"({kind})")
    return TextBlock(text=json.dumps(block, ensure_ascii=False))


def _media(kind: str, block: Block) -> ContentBlock | None:
    """Providers nest the same few fields under the block's type, under `source`, or not at all."""
    inner = block.get(kind) or block.get("source") or {}
    fields = block | (inner if isinstance(inner, dict) else {"url": inner})
    if fields.get("type") == "text" and isinstance(fields.get("data"), str):
        return TextBlock(text=fields["data"])
    url = str(fields.get("url") or fields.get("file_data") or "")
    data = str(fields.get("data") or fields.get("base64") or "")
    mime = fields.get("mime_type") or fields.get("media_type")
    if url.startswith("data:") and ";base64," in url:
        mime, _, data = url.removeprefix("data:").partition(";base64,")
    if not data and not url:
        return None
    payload, link = (data.encode(), None) if data else (None, url)
    try:
        if "image" in kind:
            return ImageBlock(
                image=payload, url=link, image_mimetype=mime, detail=fields.get("detail")
            )
        if "audio" in kind:
            return AudioBlock(audio=payload, url=link, format=fields.get("format"))
        if "video" in kind:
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
    return _ANY_BLOCK.validate_python(base | _without_paths(unpacked(details)))


def _without_paths(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_paths(item) for item in value]
    if not isinstance(value, dict) or "additional_information" in value:
        return value
    return {key: _without_paths(item) for key, item in value.items() if key != "path"}

"""Recognising images, audio, video and files, and pricing them without decoding them."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from ctxmode.messages import Block

LOW_DETAIL_TOKENS = 85

_IMAGES = frozenset({"image", "image_url", "input_image"})
_OTHERS = frozenset(
    {"audio", "audio_url", "input_audio", "video", "video_url", "input_video"}
    | {"file", "file_url", "input_file", "document", "media"}
)
_MIME_KEYS = ("mime_type", "media_type", "mimeType")
_CAPTION_KEYS = ("title", "context", "filename", "transcript")
_PAYLOAD_KEYS = frozenset({"data", "base64", "file_data", "url"})

# Compressed speech runs at about 8 KB a second and is billed at up to 32 tokens a second. Most
# documents are less dense than that.
_BYTES_A_TOKEN = 250
_PAGE_KEYS = ("page_count", "num_pages", "pages")


def is_media(block: Block) -> bool:
    """Whether a content block is an image, audio, video or a file, in any provider's shape."""
    kind = block.get("type")
    return isinstance(kind, str) and (kind in _IMAGES or kind in _OTHERS)


def media_tokens(
    block: Block, image_price: int, media_price: int, count: Callable[[str], int]
) -> int:
    """The price of a media block, with any title or text that travels in it."""
    fields = dict(_fields(block))
    captions = sum(count(fields[key]) for key in _CAPTION_KEYS if isinstance(fields.get(key), str))
    if (text := _inline_text(block)) is not None:
        return captions + count(text) + 10
    payload = max(
        (fields[key] for key in _PAYLOAD_KEYS if isinstance(fields.get(key), str)),
        key=len,
        default="",
    )
    mime = str(next((fields[key] for key in _MIME_KEYS if fields.get(key)), ""))
    if block["type"] in _IMAGES or mime.startswith("image/") or payload.startswith("data:image/"):
        return captions + (LOW_DETAIL_TOKENS if fields.get("detail") == "low" else image_price)
    pages = next((fields[key] for key in _PAGE_KEYS if isinstance(fields.get(key), int)), 1)
    by_size = len(payload) * 3 // 4 // _BYTES_A_TOKEN
    return captions + max(media_price * max(pages, 1), by_size)


def _fields(block: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Every key and value, however deep: providers nest the same few fields differently."""
    for key, value in block.items():
        if isinstance(value, dict):
            yield from _fields(value)
        else:
            yield key, value


def _inline_text(block: Block) -> str | None:
    """The text of a document that is given as text, which a model reads as such."""
    source = block.get("source")
    if isinstance(source, dict) and source.get("type") in ("text", "content"):
        text = source.get("data", source.get("content"))
    elif block.get("source_type") == "text":
        text = block.get("text", block.get("url"))
    else:
        return None
    return text if isinstance(text, str) else json.dumps(text, ensure_ascii=False)

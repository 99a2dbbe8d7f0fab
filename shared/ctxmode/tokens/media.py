"""Pricing images, audio, video and files without decoding them."""

import json
from collections.abc import Callable

from ctxmode.blocks import PAYLOAD_KEYS, Block, fields_of, media_type, unwrapped

LOW_DETAIL_TOKENS = 85

_CAPTION_KEYS = ("title", "context", "filename", "transcript", "revised_prompt")

# Compressed speech runs at about 8 KB a second and is billed at up to 32 tokens a second. Most
# documents are less dense than that.
_BYTES_A_TOKEN = 250
_PAGE_KEYS = ("page_count", "num_pages", "pages")


def media_tokens(
    block: Block, image_price: int, media_price: int, count: Callable[[str], int]
) -> int:
    """The price of a media block, with any title or text that travels in it."""
    fields = dict(fields_of(block))
    captions = sum(count(fields[key]) for key in _CAPTION_KEYS if isinstance(fields.get(key), str))
    if (text := _inline_text(unwrapped(block))) is not None:
        return captions + count(text) + 10
    if media_type(block) == "image":
        return captions + (LOW_DETAIL_TOKENS if fields.get("detail") == "low" else image_price)
    payloads = (fields.get(key) for key in (*PAYLOAD_KEYS, "url"))
    size = max((len(payload) for payload in payloads if isinstance(payload, str)), default=0)
    pages = next((fields[key] for key in _PAGE_KEYS if isinstance(fields.get(key), int)), 1)
    by_size = size * 3 // 4 // _BYTES_A_TOKEN
    return captions + max(media_price * max(pages, 1), by_size)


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

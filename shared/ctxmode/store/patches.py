"""Referring to a message of the log, and to a changed copy of it, without repeating its text."""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Any

import zstandard
from sqlalchemy import Connection, select

from ctxmode.messages import Message
from ctxmode.store.schema import messages

# Part of the stored format: a checksum or a patch is only good for the same choice of keys.
_SENT_KEYS = (
    *("role", "content", "name", "tool_calls", "tool_call_id"),
    *("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks"),
)


def moved_from(db: Connection, session: int, position: int) -> Sequence[Message]:
    """The messages that stood at a position until an edit took them to a branch."""
    place = messages.c.session == session, messages.c.branch > 0, messages.c.position == position
    return db.scalars(select(messages.c.body).where(*place, messages.c.body.is_not(None))).all()


def sendable_part(message: Message) -> Message:
    """A message without its id, time and the like, which a question lacks until it is logged."""
    return {key: message[key] for key in _SENT_KEYS if key in message}


def as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def checksum(text: str) -> int:
    """Enough to tell apart what has stood at one position, and too little to hold any of it."""
    return zlib.crc32(_encoded(text)) & 0xFFFFFF


def patch(original: str, changed: str) -> str:
    data = _encoded(changed)
    settings = zstandard.ZstdCompressionParameters.from_level(
        3,
        source_size=len(data),
        dict_size=len(original),
        # Far enough back to reach the start of the original, which may hold a large picture.
        window_log=min(max((4 * len(original) + len(data)).bit_length(), 10), 27),
    )
    packer = zstandard.ZstdCompressor(dict_data=_dictionary(original), compression_params=settings)
    return base64.b64encode(packer.compress(data)).decode()


def patched(original: str, difference: str) -> str:
    unpacker = zstandard.ZstdDecompressor(dict_data=_dictionary(original))
    return unpacker.decompress(base64.b64decode(difference)).decode("utf-8", "surrogatepass")


def _dictionary(text: str) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(_encoded(text), zstandard.DICT_TYPE_RAWCONTENT)


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")

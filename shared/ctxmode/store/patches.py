"""Referring to a message of the log, and to a changed copy of it, without repeating its text."""

import base64
import json
import re
import zlib
from collections.abc import Sequence
from itertools import islice

import zstandard
from sqlalchemy import Connection, select

from ctxmode.messages import Message
from ctxmode.store.schema import messages

# Part of the stored format: a checksum or a patch is only good for the same choice of keys.
_SENT_KEYS = (
    *("role", "content", "name", "tool_calls", "tool_call_id"),
    *("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks"),
)
_BASE64 = re.compile(r'(?<=[",])[A-Za-z0-9+/]{10000,}')
_MOST_PICTURES = 100
as_text = json.JSONEncoder(ensure_ascii=False, sort_keys=True).encode


def moved_from(db: Connection, session: int, position: int) -> Sequence[Message]:
    """The messages that stood at a position until an edit took them to a branch."""
    place = messages.c.session == session, messages.c.branch > 0, messages.c.position == position
    return db.scalars(select(messages.c.body).where(*place, messages.c.body.is_not(None))).all()


def sendable_part(message: Message) -> Message:
    """A message without its id, time and the like, which a question lacks until it is logged."""
    return {key: message[key] for key in _SENT_KEYS if key in message}


def checksum(text: str) -> int:
    """Enough to tell apart what has stood at one position, and too little to hold any of it."""
    return zlib.crc32(_encoded(text)) & 0xFFFFFF


def patch(original: str, changed: str) -> str:
    for data, mark in _inline_data(original):
        original, changed = original.replace(data, mark), changed.replace(data, mark)
    packer = zstandard.ZstdCompressor(dict_data=_dictionary(original))
    return base64.b64encode(packer.compress(_encoded(changed))).decode()


def patched(original: str, difference: str) -> str:
    marks = _inline_data(original)
    for data, mark in marks:
        original = original.replace(data, mark)
    unpacker = zstandard.ZstdDecompressor(dict_data=_dictionary(original))
    text = unpacker.decompress(base64.b64decode(difference)).decode("utf-8", "surrogatepass")
    for data, mark in marks:
        text = text.replace(mark, data)
    return text


def _inline_data(text: str) -> list[tuple[str, str]]:
    """A picture is longer than the compressor looks back, so a mark that no JSON has stands in."""
    found = dict.fromkeys(_BASE64.findall(text))
    return [(data, f"\0{number}\1") for number, data in enumerate(islice(found, _MOST_PICTURES))]


def _dictionary(text: str) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(_encoded(text), zstandard.DICT_TYPE_RAWCONTENT)


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")

"""The items of a JSON list one at a time, so that a file of any size takes little memory."""

import codecs
import re
from collections.abc import Callable, Iterator
from typing import Any

import ijson  # type: ignore[import-untyped]

from ctxmode import limits
from ctxmode.errors import InputError, LimitError
from ctxmode.transcripts.files import Source

_ESCAPE = re.compile(
    rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(?P<lone>\\ud[89a-f]..)", re.IGNORECASE | re.DOTALL
)
_LONGEST_ESCAPE = 12
_PARSED_AT_ONCE = 1 << 16
_DEPTH = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


def items_of(source: Source, advance: Callable[[int], None] = lambda size: None) -> Iterator[Any]:
    """Nothing if the file is not a list. `advance` is told of the bytes that were read."""
    # Not ijson.items: it takes memory with the square of the depth, and has no limit for that.
    depth, builder = 0, ijson.ObjectBuilder()
    for event, value in _events(source, advance):
        if not depth and event != "start_array":
            return
        outer, depth = depth, depth + _DEPTH.get(event, 0)
        if depth > limits.NESTING:
            raise LimitError(f"{source.name} is nested more than {limits.NESTING} levels deep.")
        if outer and depth:
            builder.event(event, value)
            if depth == 1:
                yield builder.value
                builder = ijson.ObjectBuilder()


def _events(source: Source, advance: Callable[[int], None]) -> Iterator[tuple[str, Any]]:
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events)
    try:
        for chunk in _mended(source, advance):
            for start in range(0, len(chunk), _PARSED_AT_ONCE):
                parser.send(chunk[start : start + _PARSED_AT_ONCE])
                yield from events
                events.clear()
        parser.close()
    except (ijson.JSONError, UnicodeDecodeError) as error:
        yield from events
        said = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        reason = str(said).partition("\n")[0].rstrip(".")
        raise InputError(f"{source.name} is cut off or damaged ({reason}).") from None
    yield from events


def _mended(source: Source, advance: Callable[[int], None]) -> Iterator[bytes]:
    """Browsers write half an emoji where they cut a text, and the parser would misread that."""
    held = b""
    for number, chunk in enumerate(source.chunks()):
        advance(len(chunk))
        held += chunk if number else chunk.removeprefix(codecs.BOM_UTF8)
        # Only what ends well clear of an escape can be judged.
        end = len(held)
        while end and (slash := held.find(b"\\", max(end - _LONGEST_ESCAPE, 0), end)) >= 0:
            end = slash
        yield _ESCAPE.sub(_replaced, held[:end])
        held = held[end:]
    yield _ESCAPE.sub(_replaced, held)


def _replaced(found: re.Match[bytes]) -> bytes:
    return rb"\ufffd" if found["lone"] else found[0]

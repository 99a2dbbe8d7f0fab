"""A file as JSON values, each able to say which line a part of it is on."""

import gzip
import json
import lzma
import re
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from ctxmode import limits
from ctxmode.errors import InputError, LimitError

Route = tuple[str | int, ...]
"""The keys and indexes that lead to a part of a JSON value."""

_CHUNK_BYTES = 1 << 20
_BLANK = re.compile(r"[ \t\r\n\ufeff]*")  # files joined with `cat` keep their byte-order marks
_BETWEEN = re.compile(r"[ \t\r\n,:]*")


class Document(NamedTuple):
    """One top-level JSON value: a whole file, or a line of JSON Lines."""

    value: Any
    path: Path
    text: str
    start: int

    def place(self, route: Route = ()) -> str:
        """The file and line of a part. This parses again, so it is for errors only."""
        at, skip = self.start, json.JSONDecoder().raw_decode
        for step in route:
            at, index = _past(self.text, at + 1), 0
            while isinstance(step, str) or index < step:
                item, end = skip(self.text, at)
                at, index = _past(self.text, end), index + 1
                if isinstance(step, str):
                    if item == step:
                        break
                    at = _past(self.text, skip(self.text, at)[1])
        return _place(self.path, self.text, at)


def read_documents(path: Path) -> list[Document]:
    text = _read_text(path)
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    documents: list[Document] = []
    at = _past(text, 0, _BLANK)
    while at < len(text):
        try:
            value, end = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise InputError(_syntax_problem(path, at, error)) from None
        except ValueError as error:
            raise InputError(f"{_place(path, text, at)}: {error}.") from None
        except RecursionError:
            problem = f"nested more than {limits.NESTING} levels deep"
            raise LimitError(f"{_place(path, text, at)}: {problem}.") from None
        documents.append(Document(value, path, text, at))
        at = _past(text, end, _BLANK)
    return documents


def _syntax_problem(path: Path, start: int, error: json.JSONDecodeError) -> str:
    text = error.doc
    if _past(text, error.pos, _BLANK) == len(text):
        return f"{_place(path, text, start)}: the JSON that starts here is cut off."
    found = text[error.pos : error.pos + 20].partition("\n")[0]
    first_line = text.count("\n", 0, start) + 1
    # A line of JSON Lines that lacks its end is only noticed on the next.
    within = f", in the value that starts on line {first_line}" if first_line < error.lineno else ""
    return (
        f"{path}, line {error.lineno}: not valid JSON at column {error.colno}, {found!r}{within} "
        f"({error.msg.removesuffix(' at')}). The file must be JSON or JSON Lines, without "
        "comments, trailing commas or Markdown fences."
    )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        for key, value in pairs:
            if result[key] is not value and result[key] != value:
                raise ValueError(f"an object in this JSON gives {key!r:.40} two different values")
    return result


def _read_text(path: Path) -> str:
    try:
        data = _read_bytes(path)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {reason}.") from None
    try:
        # As `json.loads` decodes bytes: UTF-8, or the UTF-16 that PowerShell writes.
        return data.decode(json.detect_encoding(data), "surrogatepass")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None


def _read_bytes(path: Path) -> bytearray:
    limits.check_size(str(path), path.stat().st_size, limits.SNAPSHOT_BYTES, "bytes")
    openers: dict[str, Any] = {".xz": lzma.open, ".gz": gzip.open}
    data = bytearray()
    with openers.get(path.suffix.lower(), open)(path, "rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            data += chunk
            if len(data) > limits.SNAPSHOT_BYTES:
                raise LimitError(
                    f"{path} unpacks to more than the limit of {limits.SNAPSHOT_BYTES:,} bytes."
                )
    return data


def _past(text: str, at: int, filler: re.Pattern[str] = _BETWEEN) -> int:
    match = filler.match(text, at)
    return match.end() if match else at


def _place(path: Path, text: str, at: int) -> str:
    line = text.count("\n", 0, at) + 1
    return f"{path}, line {line}"

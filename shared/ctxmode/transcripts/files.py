"""A file of JSON values: plain, compressed, or inside an export's zip file or folder."""

import gzip
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

from ctxmode import limits
from ctxmode.errors import InputError, LimitError

Route = tuple[str | int, ...]
"""The keys and indexes that lead to a part of a JSON value."""

WHAT_IS_READ = (
    "ctxmode reads exports from ChatGPT, Claude and Open WebUI, and JSON or JSON Lines with OpenAI "
    "or Anthropic messages, ShareGPT conversations, or LangChain or LlamaIndex dumps."
)
_CHUNK_BYTES = 1 << 20
_BLANK = re.compile(r"[ \t\r\n\ufeff]*")  # files joined with `cat` keep their byte-order marks
_CONVERSATIONS = re.compile(r"(conversations|(all-)?chats?-export)([-_ ].*)?\.json", re.IGNORECASE)
_UNPACKERS: dict[str, Any] = {".xz": lzma.open, ".gz": gzip.open}
# Zipfile raises the last two for an encrypted member, and for a method that it lacks.
_UNREADABLE = (
    *(OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile),
    *(RuntimeError, NotImplementedError),
)


class Source(NamedTuple):
    name: str
    size: int | None
    """Unpacked, where that is known."""
    open: Callable[[], IO[bytes]]

    def chunks(self) -> Iterator[bytes]:
        limits.check_size(self.name, self.size or 0, limits.SNAPSHOT_BYTES, "bytes")
        read = 0
        with _reading(self.name), self.open() as file:
            while chunk := file.read(_CHUNK_BYTES):
                if (read := read + len(chunk)) > limits.SNAPSHOT_BYTES:
                    limit = f"the limit of {limits.SNAPSHOT_BYTES:,} bytes"
                    raise LimitError(f"{self.name} unpacks to more than {limit}.")
                yield chunk


class Document(NamedTuple):
    """One top-level JSON value: a whole file, or a line of JSON Lines."""

    value: Any
    file: str
    line: int

    def place(self, route: Route = ()) -> str:
        """The file, the line on which the value starts, and the way to a part as jq writes it."""
        way = "".join(f"[{step}]" if isinstance(step, int) else f".{step:.40}" for step in route)
        return f"{self.file}, line {self.line}{way and ': at '}{way}"


@contextmanager
def _reading(name: object) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{name} cannot be read: {reason}.") from None


def sources_of(path: Path) -> list[Source]:
    """Of a zip file or a folder, the files with the conversations. Large exports have several."""
    with _reading(path):
        if path.is_dir():
            names = [str(file) for file in path.iterdir()]
            return [_plain(Path(name)) for name in _with_conversations(path, names)]
        if path.suffix.lower() != ".zip":
            return [_plain(path)]
        with zipfile.ZipFile(path) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
    names = _with_conversations(path, [name for name in sizes if "__MACOSX" not in name])
    return [Source(f"{path}/{name}", sizes[name], partial(_member, path, name)) for name in names]


def _plain(path: Path) -> Source:
    size = path.stat().st_size
    if unpack := _UNPACKERS.get(path.suffix.lower()):
        return Source(str(path), None, partial(unpack, path))
    return Source(str(path), size, lambda: path.open("rb"))


def _member(path: Path, name: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        return archive.open(name)


def _with_conversations(path: Path, names: list[str]) -> list[str]:
    found = [name for name in names if _CONVERSATIONS.fullmatch(PurePath(name).name)]
    others = [name for name in names if name.lower().endswith((".json", ".jsonl"))]
    if not found and len(others) != 1:
        raise InputError(f"{path} has no conversations.json. {WHAT_IS_READ}")
    return sorted(found or others)


def read_documents(path: Path) -> list[Document]:
    return [document for source in sources_of(path) for document in _documents(source)]


def _documents(source: Source) -> Iterator[Document]:
    try:
        text = b"".join(source.chunks()).decode("utf-8", "surrogatepass")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source.name}, line {line}: not UTF-8 text. Save it as UTF-8.") from None
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    line, start, end = 1, 0, 0
    while (following := _past_blanks(text, end)) < len(text):
        line, start = line + text.count("\n", start, following), following
        place = f"{source.name}, line {line}"
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(_syntax_problem(source.name, line, error)) from None
        except ValueError as error:
            raise InputError(f"{place}: {error}.") from None
        except RecursionError:
            raise LimitError(f"{place}: nested more than {limits.NESTING} levels deep.") from None
        yield Document(value, source.name, line)


def _syntax_problem(file: str, line: int, error: json.JSONDecodeError) -> str:
    text = error.doc
    if _past_blanks(text, error.pos) == len(text):
        return f"{file}, line {line}: the JSON that starts here is cut off."
    if not text[: error.pos].strip():
        return f"{file}, line {line}: not JSON, but {text[error.pos :][:20]!r}. {WHAT_IS_READ}"
    found = text[error.pos : error.pos + 20].partition("\n")[0]
    # A line of JSON Lines that lacks its end is only noticed on the next.
    within = f", in the value that starts on line {line}" if line < error.lineno else ""
    return (
        f"{file}, line {error.lineno}: not valid JSON at column {error.colno}, {found!r}{within} "
        f"({error.msg.removesuffix(' at')}). The file must be JSON or JSON Lines in UTF-8, without "
        "comments, trailing commas or Markdown fences."
    )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        for key, value in pairs:
            if result[key] is not value and result[key] != value:
                raise ValueError(f"an object in this JSON gives {key!r:.40} two different values")
    return result


def _past_blanks(text: str, at: int) -> int:
    match = _BLANK.match(text, at)
    return match.end() if match else at

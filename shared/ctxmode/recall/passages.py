"""Cutting a message into passages, and the stored form of their keywords.

A blob is a run of little-endian 32-bit words: the version, the number of passages, `FIELDS` words
for each passage, then each passage's keyword codes. Any change to what `encode` returns, word
lists included, needs a new `VERSION`, so that stored blobs are made again.
"""

import re
import struct
from collections import Counter
from collections.abc import Iterator

from ctxmode.messages import Message, calls_of, role_of, text_of
from ctxmode.recall.cues import traits
from ctxmode.recall.keywords import MOST_REPEATS, code, keywords
from ctxmode.text.sentences import sentence_spans

VERSION = 1
FIELDS = 6
START, END, TOKENS, KEYWORDS, HEADING, TRAITS = range(FIELDS)
"""HEADING is how many passages back the enclosing heading is, or 0."""

PASSAGE_BYTES = 700
"""Sizes are in UTF-8 bytes, which follow tokens across scripts better than characters do."""

_EMBEDDED_PASSAGES = 16
_SHORT_REPLY = 1

Span = tuple[int, int]

_PARAGRAPH_BREAK = re.compile(r"\n[ \t\r]*+\n")
_HEADING = re.compile(r"#{1,6} [^\n]{1,120}|\*\*[^\n]{1,120}\*\*:?|[^\n]{1,200}[:：]")


def searchable(message: Message) -> str:
    """The text that passages point into: what was said, then each tool call on its own line."""
    if role_of(message) == "system":
        return ""
    text = text_of(message)
    for call in calls_of(message):
        text += f"\n{call['function']['name']}({call['function']['arguments']})"
    return text


def encode(message: Message) -> bytes:
    """The message's passages and their keywords, to be stored beside it."""
    text = searchable(message)
    fields: list[int] = []
    codes: list[int] = []
    heading = None
    spans = cut(text)
    for number, (start, end) in enumerate(spans):
        passage = text[start:end]
        counts = Counter(map(code, keywords(passage)))
        codes += [key | min(count, MOST_REPEATS) for key, count in counts.items()]
        if len(spans) > 1 and _HEADING.fullmatch(passage):
            heading = number
        back = 0 if heading is None else number - heading
        fields += (start, end, _tokens(passage), len(counts), back, traits(passage))
    return struct.pack(f"<{2 + len(fields) + len(codes)}I", VERSION, len(spans), *fields, *codes)


def is_current(blob: bytes) -> bool:
    return len(blob) >= 8 and blob[0] == VERSION


def passage_texts(message: Message) -> list[str]:
    """What to embed for each passage; "" for one that is not worth a vector.

    Long replies and tool results are most of a log's text. They are found by their keywords, and
    through the vector of the question that they answer.
    """
    text = searchable(message)
    spans = cut(text)
    if role_of(message) == "user":
        worth = _EMBEDDED_PASSAGES
    else:
        worth = len(spans) if len(spans) <= _SHORT_REPLY else 0
    return [text[start:end] for start, end in spans[:worth]] + [""] * (len(spans) - worth)


def cut(text: str) -> list[Span]:
    """A short text is one passage. A long one is cut at paragraphs, and those at sentences."""
    if len(text) <= PASSAGE_BYTES and _size(text) <= PASSAGE_BYTES:
        return list(_trimmed(text, 0, len(text)))
    spans: list[Span] = []
    start = 0
    for end in [*(match.end() for match in _PARAGRAPH_BREAK.finditer(text)), len(text)]:
        for paragraph in _trimmed(text, start, end):
            spans += _cut_paragraph(text, *paragraph)
        start = end
    return spans


def _cut_paragraph(text: str, start: int, end: int) -> list[Span]:
    if _size(text[start:end]) <= PASSAGE_BYTES:
        return [(start, end)]
    spans: list[Span] = []
    for first, last in sentence_spans(text[start:end]):
        first, last = start + first, start + last
        if spans and _size(text[spans[-1][0] : last]) <= PASSAGE_BYTES // 2:
            spans[-1] = (spans[-1][0], last)
        else:
            spans += _cut_run(text, first, last)
    return spans


def _cut_run(text: str, start: int, end: int) -> Iterator[Span]:
    """Cut a sentence that never ends, such as JSON, at the best mark that is left."""
    width = max(1, PASSAGE_BYTES * (end - start) // _size(text[start:end]))
    while end - start > width * 3 // 2:
        stop = start + width
        for mark in ("},", ", ", "，", " ", ","):
            if (found := text.rfind(mark, start + width // 3, stop)) >= 0:
                stop = found + len(mark)
                break
        yield from _trimmed(text, start, stop)
        start = stop
    yield from _trimmed(text, start, end)


def _trimmed(text: str, start: int, end: int) -> Iterator[Span]:
    piece = text[start:end].lstrip()
    if piece:
        yield end - len(piece), end - len(piece) + len(piece.rstrip())


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-8", "surrogatepass"))


def _tokens(text: str) -> int:
    """A guess that needs no tokenizer. It only orders passages; the assembler counts exactly."""
    return 1 + len(text) * 2 // 9 + (_size(text) - len(text)) * 2 // 5

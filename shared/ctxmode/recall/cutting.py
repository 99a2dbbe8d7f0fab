"""Cutting a text into passages that can be read alone."""

import re
from collections.abc import Iterator

from ctxmode.text.sentences import sentence_spans

PASSAGE_BYTES = 700
"""Sizes are in UTF-8 bytes, which follow tokens across scripts better than characters do."""

Span = tuple[int, int]

HEADING = re.compile(
    r"(?:#{1,6} [^\n]{1,120}|\*\*[^\n]{1,120}\*\*:?|[^\n]{1,200}[:：])(?=[ \r]*(?:\n|$))"
)
_PARAGRAPH_BREAK = re.compile(r"\n[ \t\r]*+\n")
_LINE_BREAK = re.compile(r"\n")


def cut(text: str, start: int, end: int) -> list[Span]:
    """A short text is one passage. A long one is cut at paragraphs, lines, then sentences.

    A heading stays with the text after it, and a block of code stays together while it is short.
    """
    if end - start <= PASSAGE_BYTES and size(text[start:end]) <= PASSAGE_BYTES:
        return list(_trimmed(text, start, end))
    spans: list[Span] = []
    in_code = after_heading = False
    for first, last in _split(text, start, end, _PARAGRAPH_BREAK):
        pieces = _cut_paragraph(text, first, last)
        if in_code or after_heading:
            most = PASSAGE_BYTES * 3 // 2 if after_heading else PASSAGE_BYTES
            if size(text[spans[-1][0] : pieces[0][1]]) <= most:
                pieces[0] = spans.pop()[0], pieces[0][1]
        spans += pieces
        in_code ^= text.count("```", first, last) % 2 == 1
        after_heading = HEADING.fullmatch(text, first, last) is not None
    return spans


def _split(text: str, start: int, end: int, mark: re.Pattern[str]) -> Iterator[Span]:
    for stop in [*(match.end() for match in mark.finditer(text, start, end)), end]:
        yield from _trimmed(text, start, stop)
        start = stop


def _cut_paragraph(text: str, start: int, end: int) -> list[Span]:
    if size(text[start:end]) <= PASSAGE_BYTES:
        return [(start, end)]
    spans: list[Span] = []
    for line in _split(text, start, end, _LINE_BREAK):
        for first, last in _cut_line(text, *line):
            if spans and (
                size(text[spans[-1][0] : last]) <= PASSAGE_BYTES // 2
                or HEADING.fullmatch(text, *spans[-1])
            ):
                first = spans.pop()[0]
            spans.append((first, last))
    return spans


def _cut_line(text: str, start: int, end: int) -> Iterator[Span]:
    if size(text[start:end]) <= PASSAGE_BYTES:
        yield start, end
        return
    for first, last in sentence_spans(text[start:end]):
        yield from _cut_run(text, start + first, start + last)


def _cut_run(text: str, start: int, end: int) -> Iterator[Span]:
    """Cut a sentence that never ends, such as JSON, at the best mark that is left."""
    width = max(1, PASSAGE_BYTES * (end - start) // size(text[start:end]))
    while end - start > width * 3 // 2:
        stop = start + width
        for mark in ("},", ", ", "，", " ", ",", "、"):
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


def size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-8", "surrogatepass"))

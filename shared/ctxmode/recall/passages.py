"""A message's passages, and the stored form of their keywords.

A blob is a run of little-endian 32-bit words: the version, the number of passages, `FIELDS` words
for each passage, then each passage's keyword codes. Any change to what `encode` returns, word
lists included, needs a new `VERSION`, so that stored blobs are made again.
"""

import struct
from bisect import bisect_left

from ctxmode.blocks import media_type
from ctxmode.messages import Message, blocks_of, calls_of, role_of, text_of
from ctxmode.recall.cues import PERSONAL, has_cue, traits
from ctxmode.recall.cutting import HEADING, PASSAGE_BYTES, Span, cut, size
from ctxmode.recall.keywords import MOST_REPEATS, counted_codes
from ctxmode.records import Entry
from ctxmode.text.reasoning import answer_span
from ctxmode.text.utterance import utterance_of

VERSION = 2
FIELDS = 6
START, END, TOKENS, KEYWORDS, UNDER, TRAITS = range(FIELDS)
"""UNDER is how many characters back the heading above the passage starts, or 0."""

_EMBEDDED_PASSAGES = 16
_SHORT_REPLY = 1


def searchable(message: Message) -> str:
    """The text that passages point into: what was said, then a line for each image and call."""
    if role_of(message) == "system":
        return ""
    text = text_of(message)
    if isinstance(message.get("content"), list):
        text += "\n[image]" * any(media_type(block) == "image" for block in blocks_of(message))
    for call in calls_of(message):
        text += f"\n{call['function']['name']}({call['function']['arguments']})"
    return text


def encode(message: Message) -> bytes:
    """The message's passages and their keywords, to be stored beside it."""
    text = searchable(message)
    spans, personal = _spans(message, text), _personal(message)
    fields: list[int] = []
    codes: list[bytes] = []
    heading = None
    for start, end in spans:
        passage = text[start:end]
        counts = counted_codes(passage)
        stored = [key | (n if n < MOST_REPEATS else MOST_REPEATS) for key, n in counts.items()]
        codes.append(struct.pack(f"<{len(stored)}I", *stored))
        if len(spans) > 1 and HEADING.match(passage):
            heading = start
        kind = traits(passage, counts.keys())
        if personal and bisect_left(personal, start) < bisect_left(personal, end):
            kind |= PERSONAL
        under = 0 if heading is None else start - heading
        fields += (start, end, tokens_of(passage), len(stored), under, kind)
    return b"".join([struct.pack(f"<{2 + len(fields)}I", VERSION, len(spans), *fields), *codes])


def is_current(blob: bytes) -> bool:
    return len(blob) >= 8 and blob[0] == VERSION


def _spans(message: Message, text: str) -> list[Span]:
    """All but a model's reasoning, and the notes that an application put in a user's message."""
    skipped: list[Span] = []
    if role_of(message) == "assistant":
        said = text_of(message)
        first, last = answer_span(said)
        skipped = [span for span in ((0, first), (last, len(said))) if span[0] < span[1]]
    elif role_of(message) == "user" and message.get("own_words") is not False:
        others = utterance_of(Entry(0, message, "")).others
        skipped = [(start, end) for start, end, voice in others if voice == "host"]
    spans, at = [], 0
    for start, end in skipped:
        spans += cut(text, at, max(at, start))
        at = max(at, end)
    return spans + cut(text, at, len(text))


def _personal(message: Message) -> list[int]:
    """Where the sentences start in which a user speaks of themself, in their own voice."""
    if role_of(message) != "user":
        return []
    said = utterance_of(Entry(0, message, ""))
    if not has_cue("personal", said.own):
        return []
    own = [span for span in said.sentences if span.voice == "own"]
    if len(own) == len(said.sentences) and len(said.text) <= PASSAGE_BYTES // 4:
        return [own[0].start] if own else []  # It is one passage, so any place in it will do.
    return [start for start, end, _ in own if has_cue("personal", said.own[start:end])]


def passage_texts(message: Message) -> list[str]:
    """What to embed for each passage; "" for one that is not worth a vector.

    Long replies and tool results are most of a log's text. They are found by their keywords, and
    through the vector of the question that they answer.
    """
    text = searchable(message)
    spans = _spans(message, text)
    if role_of(message) == "user":
        worth = _EMBEDDED_PASSAGES
    else:
        worth = len(spans) if len(spans) <= _SHORT_REPLY else 0
    return [text[start:end] for start, end in spans[:worth]] + [""] * (len(spans) - worth)


def tokens_of(text: str) -> int:
    """A guess that needs no tokenizer. It only orders passages; the assembler counts exactly."""
    return 1 + len(text) * 2 // 9 + (size(text) - len(text)) * 2 // 5

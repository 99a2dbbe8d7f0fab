"""The sentences of a message that a summary could quote."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxmode.records import Entry
from ctxmode.text.ends import cut_points
from ctxmode.text.markers import strip_state
from ctxmode.text.utterance import utterance_of

_USER_CHARS, _ASSISTANT_CHARS = 6000, 600
_LONGEST_SENTENCE = 420
_BULLET = re.compile(r"(?:[-*•+](?= )|\d{1,2}[.)、](?!\d)|#{1,6})\s*(?P<box>\[ \]\s*)?")
_NOT_NAME = re.compile(r"[^\w .'-]+")


class Statement(NamedTuple):
    text: str
    offset: int
    heading: str
    """The line that introduces its list."""
    listed: bool


def statements(entry: Entry) -> Iterator[Statement]:
    """The speaker's own sentences, each on one line. Of a long message, those at its ends."""
    said = utterance_of(entry)
    text, heading, listed = said.text, "", False
    stop, resume = cut_points(text, _USER_CHARS if entry.role == "user" else _ASSISTANT_CHARS)
    shown = strip_state(text)
    for start, end, voice in said.sentences:
        sentence = text[start:end]
        if (
            voice != "own"
            or (end > stop and start < resume)
            or (shown != text and sentence not in shown)
        ):
            continue
        if not start or "\n" in text[max(0, start - 8) : start]:
            bullet = _BULLET.match(sentence)
            listed = bullet is not None
            heading = "todo:" if bullet and bullet["box"] else heading if bullet else ""
            start += bullet.end() if bullet else 0
        if "__" in said.own[start:end] and text[start:end] not in said.spoken:
            continue
        line = " ".join(text[start:end].split()).replace("**", "")
        if not listed and line.endswith((":", "：")):
            heading = line[-120:]
        longest = _LONGEST_SENTENCE if line.isascii() else _LONGEST_SENTENCE // 2
        if line:
            yield Statement(
                line[: cut_points(line, longest, 1.0)[0]].strip(), start, heading, listed
            )


def plain_name(name: str | None) -> str:
    return _NOT_NAME.sub(" ", name[:40]).strip() if name else ""

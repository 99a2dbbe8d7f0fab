"""A summary as a prompt shows it: one dated entry a topic, its lines in the order said."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from ctxmode.languages import LANGUAGES, load
from ctxmode.policy import Policy
from ctxmode.records import Place, Summary
from ctxmode.summary.cues import read
from ctxmode.summary.items import placed_lines, stands_alone
from ctxmode.summary.tongues import tongue_of, word_in
from ctxmode.text.dates import with_days

_SPEAKER = re.compile(r"^([\w .'-]{1,40}?)(?:: |：)")
_CLOSED = tuple(".!?。！？…)]\"'”")

Line = tuple[str, str, Place]


def heading_of(summaries: Sequence[Summary], language: str, policy: Policy) -> tuple[str, str]:
    """The language that the summaries are in, and their section's label in it."""
    tongue = tongue_of("\n".join(summary.text for summary in summaries[::-1]))
    tongue = language if tongue in ("", *LANGUAGES) or policy.language != "auto" else tongue
    return tongue, word_in(tongue, "summaries")


def entries_of(summary: Summary, tongue: str) -> Iterator[str]:
    form = load(tongue if tongue in LANGUAGES else "en", "summary")["said"]
    first, last = summary.first_time[:10], summary.last_time[:10]
    lines = sorted(placed_lines(summary), key=lambda line: line[2][:3])
    for topic, group in groupby(lines, key=lambda line: line[2].topic):
        own = list(group)
        if topic < 0:
            days = first if first == last else f"{first} ~ {last}"
            yield f"({days}) {_by_field(own, form, tongue, first if first == last else '')}"
        elif stands_alone(own[0][0], read(_SPEAKER.sub("", own[0][1], 1)), followed=len(own) > 1):
            yield f"({own[0][2].day}) {_by_speaker(own, form, tongue)}"


def _by_field(lines: Sequence[Line], form: str, tongue: str, day: str) -> str:
    """A model's lines, which say for themselves who did what."""
    parts = []
    for name, group in groupby(lines, key=lambda line: line[0]):
        text = _joined([with_days(text, day) for _, text, _ in group])
        parts.append(form.format(speaker=word_in(tongue, name), text=text))
    return _joined(parts)


def _by_speaker(lines: Sequence[Line], form: str, tongue: str) -> str:
    parts, before = [], ""
    for name, text, place in lines:
        named = _SPEAKER.match(text)
        speaker = named[1] if named else word_in(tongue, "user")
        text = with_days(text[named.end() :] if named else text, place.day)
        # The mark goes in front, since what looks like a speaker may be the user's own "TODO:".
        is_open = name == "open"
        said = (
            text if speaker == before and not is_open else form.format(speaker=speaker, text=text)
        )
        parts.append(f"({word_in(tongue, name)}) {said}" if is_open else said)
        before = "" if is_open else speaker
    return _joined(parts)


def _joined(parts: Sequence[str]) -> str:
    ended = (part if part.endswith(_CLOSED) else f"{part};" for part in parts[:-1])
    return " ".join([*ended, *parts[-1:]])

"""Checking a model's summary against its source. The model proposes and this code decides."""

from collections.abc import Sequence
from dataclasses import dataclass

from ctxmode.policy import Policy
from ctxmode.records import Summary
from ctxmode.summary.cues import read
from ctxmode.summary.grounding import Source, content_of
from ctxmode.summary.items import BINDING, Fields, placed_lines, subject
from ctxmode.summary.known import Change, is_stale
from ctxmode.summary.replies import Problem
from ctxmode.summary.sources import Line
from ctxmode.summary.tongues import tongue_of
from ctxmode.text.identifiers import identifiers
from ctxmode.text.numbers import meant_numbers, parts, written_numbers
from ctxmode.text.sentences import sentences
from ctxmode.text.terms import squash, terms

_WORDS_PER_VALUE = 8
_LONGEST_SCAN = 50_000
_MEASURES = ("date", "time", "amount")
_GIST = 0.3
"""How much of a decision or goal a paraphrase has to repeat."""


@dataclass(frozen=True, slots=True)
class Duty:
    """A line that a summary has to keep in some form. If the model's does not, it is added."""

    field: str
    text: str
    value: str = ""
    """The identifier, date or amount for the sake of which it is wanted."""


def duties_of(
    summary: Summary,
    lines: Sequence[Line],
    anchored: str,
    changes: Sequence[Change],
    policy: Policy,
) -> list[Duty]:
    """Code's constraints, open items, decisions, first goal and values, less the facts'."""
    chosen = [(name, text) for name, text, _ in placed_lines(summary)]
    duties = [Duty(name, text) for name, text in chosen if name in (*BINDING, "decisions")]
    duties += [Duty(name, text) for name, text in chosen if name == "goals"][:1]
    spoken = [
        ("state", sentence if line.voice == "user" else f"{line.label}: {sentence}")
        for line in (lines if not summary.level and "state" in policy.summary_fields else ())
        if line.voice != "tool"
        for sentence in sentences(line.own[:_LONGEST_SCAN])
    ]
    for candidates in ([*chosen, *spoken], chosen):
        values: dict[str, Duty] = {}
        for name, text in candidates:
            if not is_stale(text, summary.start - 1, changes):
                for item in identifiers(text, policy.patterns):
                    values.setdefault(item.value, Duty(name, text, item.value))
        if len(values) <= policy.summary_words // _WORDS_PER_VALUE:
            break
    return missed([*duties, *values.values()], anchored.splitlines())


def within(duties: Sequence[Duty], piece: Sequence[Line]) -> list[Duty]:
    text = squash("\n".join(line.text for line in piece))
    return [duty for duty in duties if squash(duty.value or _unattributed(duty.text)) in text]


def missed(duties: Sequence[Duty], lines: Sequence[str]) -> list[Duty]:
    return [duty for duty in duties if not _is_kept(duty, lines)]


def completed(fields: Fields, missing: Sequence[Duty]) -> Fields:
    """With code's own lines for what is missing."""
    fields = {name: list(texts) for name, texts in fields.items()}
    for duty in missing:
        if not any(duty.text in texts for texts in fields.values()):
            fields.setdefault(duty.field, []).append(duty.text)
    return fields


def problems(said: Sequence[str], source: Source, tongue: str, policy: Policy) -> list[Problem]:
    """What is so wrong with a summary that the model has to try again."""
    found, text = [], "\n".join(said)
    if invented := _invented(text, source.text, policy):
        note = "it had numbers or identifiers that the source does not"
        found.append(Problem(note, "invented", tuple(invented)))
    written = tongue_of(text)
    if not written and tongue in ("zh", "ja", "ko") and len(terms(text)) > 8:
        written = "en"
    if written and written not in (tongue, source.tongue) and (tongue or written == "en"):
        found.append(Problem("it was in the wrong language", "language"))
    return found


def agrees(answer: str, expected: str) -> bool:
    """Whether an answer holds most of the expected one."""
    wanted = set(terms(expected))
    return bool(wanted) and len(wanted & set(terms(answer))) > len(wanted) / 2


def _is_kept(duty: Duty, lines: Sequence[str]) -> bool:
    if duty.value:
        return any(_has_value(line, duty.value) for line in lines)
    item = _unattributed(duty.text)
    if duty.field in BINDING:
        return any(_has_item(line, item, duty.field == "constraints") for line in lines)
    wanted = content_of(item)
    return len(wanted & content_of("\n".join(lines))) >= _GIST * len(wanted)


def _spaced(text: str) -> str:
    return f" {' '.join(parts(text))} "


def _has_value(line: str, value: str) -> bool:
    if _spaced(value) in _spaced(line):
        return True
    # "3 March" for "March 3" is no loss; the parts of a code must stay in order.
    if all(item.kind not in _MEASURES for item in identifiers(value)):
        return False
    wanted = written_numbers(value)
    return (
        wanted <= meant_numbers(line)
        if wanted
        else bool(meant_numbers(value) & meant_numbers(line))
    )


def _unattributed(item: str) -> str:
    speaker, colon, said = item.replace("：", ": ").partition(": ")
    return said if colon and len(speaker) <= 40 and not read(speaker).cues else item


def _has_item(line: str, item: str, is_rule: bool) -> bool:
    """Whether a line says the same: half its words, all its numbers, and a rule's "not"."""
    about = subject(item)
    if not len(about & subject(line)) >= 0.5 * len(about) > 0:
        return squash(item) in squash(line)
    negative = ("negative" in read(text).cues for text in (item, line))
    return written_numbers(item) <= meant_numbers(line) and not (is_rule and len({*negative}) > 1)


def _invented(text: str, source: str, policy: Policy) -> list[str]:
    stems, spaced = {part[:3] for part in parts(source)}, _spaced(source)
    invented = sorted(written_numbers(text) - meant_numbers(source))
    for kind, value, _, _ in identifiers(text, policy.patterns):
        if kind == "date":
            months = (part for part in parts(value) if part.isascii() and part.isalpha())
            real = all(month[:3] in stems or month == "of" for month in months)
        else:
            real = kind in _MEASURES or _spaced(value) in spaced
        if not real:
            invented.append(value)
    return invented

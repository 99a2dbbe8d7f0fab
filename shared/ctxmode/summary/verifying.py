"""Checking a model's summary against its source. The model proposes and this code decides."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from ctxmode.languages import LANGUAGES, detect, load
from ctxmode.policy import Policy
from ctxmode.records import Summary
from ctxmode.summary.cues import HAN, read
from ctxmode.summary.items import BINDING, subject
from ctxmode.summary.replies import Problem
from ctxmode.summary.sources import Line
from ctxmode.text.identifiers import identifiers
from ctxmode.text.terms import squash, terms

_WORDS_PER_VALUE = 8
_TELLING_WORDS = 3
_LONGEST_SCAN = 50_000
_SPELLING = re.compile(r"(?<=\d)(?:,(?=\d{3})|(?:st|nd|rd|th)\b|\.00?(?!\d))")
_PART = re.compile(r"\d+(?:\.\d+)?|[a-z]+|[^\W_]")


@dataclass(frozen=True, slots=True)
class Duties:
    """What a summary has to keep."""

    values: list[str]
    items: list[str]
    """Constraints and open items."""

    def within(self, piece: Sequence[Line]) -> "Duties":
        text = "\n".join(line.text for line in piece)
        parts, squashed = _spaced(text), squash(text)
        return Duties(
            [value for value in self.values if _spaced(value) in parts],
            [item for item in self.items if squash(_unattributed(item)) in squashed],
        )

    def missed_by(self, lines: Sequence[str]) -> "Duties":
        spaced = [_spaced(line) for line in lines]
        return Duties(
            [value for value in self.values if not _has_value(spaced, value)],
            [item for item in self.items if not _has_item(lines, item)],
        )


def duties_of(summary: Summary, lines: Sequence[Line], anchored: str, policy: Policy) -> Duties:
    """The source's identifiers, constraints and open items, less those that the facts hold."""
    source = "\n".join(line.text for line in lines)
    values = _values(source[:_LONGEST_SCAN], policy)
    if len(source) > _LONGEST_SCAN or len(values) > policy.summary_words // _WORDS_PER_VALUE:
        values = _values(summary.text, policy)
    items = [item for field in BINDING for item in summary.fields.get(field, ())]
    return Duties(values, items).missed_by(anchored.splitlines())


def problems(
    said: Sequence[str], piece: Sequence[Line], duties: Duties, policy: Policy, language: str
) -> list[Problem]:
    """What is wrong with the content of a piece's summary."""
    found = []
    source, text = "\n".join(map(str, piece)), "\n".join(said)
    missed = duties.missed_by(said)
    if missed.items:
        note = f"it left out {len(missed.items)} of the constraints and open items"
        found.append(Problem(note, "keep", tuple(missed.items)))
    if missed.values:
        note = f"it left out {len(missed.values)} of the identifiers, dates and amounts"
        found.append(Problem(note, "keep", tuple(missed.values)))
    if invented := _invented(text, source, policy):
        note = "it had numbers or identifiers that the source does not"
        found.append(Problem(note, "invented", tuple(invented)))
    written = detect(text)
    # Names and codes can outweigh the Chinese of a good summary, so there a little is enough.
    enough = language == "zh" and len("".join(HAN.findall(text))) > len(text) / 5
    if not enough and written not in (language, detect("\n".join(line.text for line in piece))):
        found.append(Problem("it was in the wrong language", "language"))
    return found


def grounded(fields: dict[str, list[str]], piece: Sequence[Line]) -> dict[str, list[str]]:
    """The fields without the lines that are made up, misattributed or taken from foreign text."""
    users = _plain_terms(" ".join(line.own for line in piece if line.voice == "user"))
    own = _plain_terms(" ".join(f"{line.label} {line.own}" for line in piece))
    assistants = _plain_terms(" ".join(line.text for line in piece if line.voice == "assistant"))
    foreign = _plain_terms(" ".join(line.text for line in piece)) - own - assistants
    neutral = _plain_terms(" ".join(line.label for line in piece))
    language = detect(" ".join(line.text for line in piece))

    def stands(field: str, text: str) -> bool:
        used = _plain_terms(text) - neutral
        if len(used & foreign) > max(1, 0.4 * len(used)):
            return False
        if used & foreign and "rule" in read(text).cues:
            return False
        # Feelings are put in the model's own words, and another language is a problem to repair.
        unfounded = len(used) >= _TELLING_WORDS and used.isdisjoint(own | assistants | foreign)
        if unfounded and field != "feelings" and detect(text) == language:
            return False
        mine, others = len(used & users), len(used & (own | assistants | foreign) - users)
        if field == "constraints":
            return mine > others and mine >= 0.4 * len(used)
        return field != "goals" or mine >= others

    kept = {
        field: [text for text in texts if stands(field, text)] for field, texts in fields.items()
    }
    return {field: texts for field, texts in kept.items() if texts}


def agrees(answer: str, expected: str) -> bool:
    """Whether an answer holds most of the expected one."""
    wanted = set(terms(expected))
    return bool(wanted) and len(wanted & set(terms(answer))) > len(wanted) / 2


def _plain_terms(text: str) -> set[str]:
    return {term for term in terms(text) if term.isalpha()}


def _values(text: str, policy: Policy) -> list[str]:
    return list(dict.fromkeys(found.value for found in identifiers(text, policy.patterns)))


def _parts(text: str) -> list[str]:
    """Numbers and words, so that $1,200.00 is found in "1200 dollars" and 50 is not in 500."""
    plain = _SPELLING.sub("", unicodedata.normalize("NFKC", text).casefold())
    return [part.lstrip("0") or "0" for part in _PART.findall(plain)]


def _spaced(text: str) -> str:
    return f" {' '.join(_parts(text))} "


def _has_value(spaced: Sequence[str], value: str) -> bool:
    # "3 March" for "March 3" is no loss; the parts of a code must stay in order.
    wanted = [f" {part} " for part in _parts(value)] if " " in value else [_spaced(value)]
    return any(all(part in line for part in wanted) for line in spaced)


def _numbers(text: str) -> set[str]:
    return {part for part in _parts(text) if part[0].isdigit() or part[0] == "."}


def _unattributed(item: str) -> str:
    speaker, colon, said = item.replace("：", ": ").partition(": ")
    return said if colon and len(speaker) <= 40 and not read(speaker).cues else item


def _has_item(lines: Sequence[str], item: str) -> bool:
    """Whether a line says the same: most of its words, all its numbers, and its "not"."""
    item = _unattributed(item)
    exact, numbers, about = squash(item), _numbers(item), subject(item)
    cues = read(item).cues
    forbids = "negative" in cues and "open" not in cues
    for line in lines:
        negative = "negative" in read(line).cues
        if exact in squash(line) and (forbids or not negative or line.endswith(item)):
            return True
        same = len(about & subject(line)) >= 0.6 * len(about) > 0 and numbers <= _numbers(line)
        if same and (negative == forbids or "rule" not in cues or (numbers and not forbids)):
            return True
    return False


def _invented(text: str, source: str, policy: Policy) -> list[str]:
    known = set(_parts(source))
    for language in LANGUAGES:
        for number, spellings in enumerate(load(language, "summary")["numbers"]):
            if any(known.issuperset(_parts(word)) for word in spellings.split()):
                known.add(str(number))
    stems, spaced = {part[:3] for part in known}, _spaced(source)
    invented = sorted(_numbers(text) - known)
    for kind, value, _, _ in identifiers(text, policy.patterns):
        if kind == "date":
            months = (part for part in _parts(value) if part.isascii() and part.isalpha())
            real = all(month[:3] in stems or month == "of" for month in months)
        else:
            real = kind in ("time", "amount") or _spaced(value) in spaced
        if not real:
            invented.append(value)
    return invented

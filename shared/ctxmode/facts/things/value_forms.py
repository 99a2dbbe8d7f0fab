"""Finding a value in a sentence: after its key, after a label, or with no subject at all."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ctxmode.facts.things.traits import is_alike
from ctxmode.facts.things.wording import (
    Extent,
    Sentence,
    Setting,
    Wording,
    topic,
    without,
    wording_of,
)
from ctxmode.languages import detect
from ctxmode.text.identifiers import identifiers

_LOOK_BACK = 120
_LABEL_CHARS = 40
_SHORT = 100
_CORRECTION_TERMS = 5
CODES = ("id", "phone", "email")


@dataclass(frozen=True)
class Found:
    key: str
    start: int
    end: int
    clause: Extent
    flag: str = ""
    """How it was found, if not after its key: mention, implied, status or correction."""


def plain_key(words: str) -> str:
    """One spelling for "The new deadline" and "our deadline"."""
    key = words.lower().replace("’", "'")
    return " ".join(wording_of(detect(key))["values.key_noise"].sub("", key).split())


def measure_of(value: str, wording: Wording) -> str:
    """The kind of identifier that a value is or reads like. A day of the week is a date."""
    kinds = [item.kind for item in identifiers(value)]
    if "time" in kinds and ("date" in kinds or wording.finds("values.day", value)):
        return "moment"
    if kinds:
        return kinds[0]
    if wording.finds("values.day", value):
        return "date"
    return "number" if wording["values.measurable"].match(value) else ""


def in_clause(wording: Wording, sentence: Sentence, clause: Extent) -> Iterator[Found]:
    own, (start, end) = sentence.own, clause
    words = own[start:end]
    if wording.finds("sentence.supposed", words):
        return
    asks = wording.finds("sentence.question", words)
    if not asks and (found := _by_form(wording, sentence, clause)):
        # "Find one where the rating is 4" describes what is looked for.
        ours = found.flag or wording.finds("values.personal", found.key)
        if (
            ours
            or wording.finds("values.record", found.key)
            or not wording.finds("sentence.search", own)
        ):
            yield found
        return
    words = sentence.text[start:end]
    for kind, _, first, last in identifiers(words):
        if kind not in CODES or wording.finds("values.denied", words[:first]):
            continue
        # Only the code itself may stand in quotation marks.
        if "_" in own[max(start, start + first - 2) : max(start, start + first - 1)]:
            continue
        label = wording["values.label"].search(words, max(0, first - _LABEL_CHARS), first)
        if label or (kind != "id" and wording.finds("values.contact", words[:first])):
            key = plain_key(label["key"]) if label else kind
            yield Found(key, start + first, start + last, clause, "mention")
    for key, form in wording.each("values.implied").items():
        if match := form.search(own, start, end):
            yield Found(key, *_value_in(wording, sentence, match), clause, "implied")


def _value_in(wording: Wording, sentence: Sentence, match: re.Match[str]) -> Extent:
    start, end = match.span("value")
    if cut := wording["values.value_end"].search(sentence.own, start, end):
        end = cut.start()
    value = sentence.text[start:end]
    start += len(value) - len(value.lstrip())
    return start, start + len(value.strip())


def _by_form(wording: Wording, sentence: Sentence, clause: Extent) -> Found | None:
    own, (start, end) = sentence.own, clause
    colon = max(own.find(": ", start, end), own.find("：", start, end))
    for first in (start, *([colon + 1 + (own[colon] == ":")] if colon >= 0 else [])):
        filler = wording["values.filler"].match(own, first, end)
        first = filler.end() if filler else first
        for form in wording.each("values.forms").values():
            if match := form.match(own, first, end):
                key, extent = plain_key(match["key"]), _value_in(wording, sentence, match)
                if size := _size_as_value(wording, key, sentence.text[slice(*extent)], own):
                    return Found(key, extent[0], extent[0] + size, clause)
        if match := wording["values.status"].match(own, first, end):
            thing = plain_key(match["key"])
            if thing and not wording.finds("values.not_key", thing):
                key = wording.data["status_key"].format(thing=thing)
                return Found(key, *match.span("value"), clause, "status")
    return None


def _size_as_value(wording: Wording, key: str, value: str, sentence: str) -> int:
    """How much of the words after a key is its value. None of a remark is."""
    if not key or not value or "__" in key or wording.finds("values.not_key", key):
        return 0
    first = next((item for item in identifiers(value) if item.start == 0), None)
    if first and first.kind in CODES:
        return first.end
    if wording.finds("values.coded", key):
        return len(value) if value.isalnum() and not value.islower() and value.isascii() else 0
    if first or wording["values.measurable"].match(value):
        return 0 if wording.finds("values.remark", value) else len(value)
    if wording["values.not_value"].match(value) and not value[0].isupper():
        return 0
    if wording.finds("values.measured", key):
        return len(value) if wording.finds("sentence.change", sentence) else 0
    brief = len(value.split()) <= 3 and (value.isascii() or len(value) <= 6)
    owned = brief and wording.finds("values.owner", key)
    return len(value) if owned or wording.finds("values.named", key) else 0


def unnamed(wording: Wording, sentence: Sentence, setting: Setting) -> Iterator[Found]:
    """A value whose subject is left to the context: a correction, or an answer."""
    own = sentence.own
    if len(own) > _SHORT or wording.finds("sentence.supposed", own):
        return
    said = f"{sentence.before[-_SHORT:]} {own}".strip()
    cued = wording.finds("sentence.mistake", said) or wording.finds("sentence.change", said)
    if not cued and len(own) > _SHORT // 2:
        return
    rejections = wording.rejections(own)
    kept = [
        extent
        for extent in _measures(wording, own)
        if not any(match.start(1) <= extent[0] < match.end(1) for match in rejections)
    ]
    coded = [(item.start, item.end) for item in identifiers(own) if item.kind in CODES]
    if not (kept := [extent for extent in kept if extent in coded] or kept):
        return
    turned = any(_measures(wording, match[1]) for match in rejections)
    rest = without(own, rejections)
    for start, end in kept:
        rest = rest.replace(own[start:end], " ")
    firm = turned or any(wording.finds(f"sentence.{name}", said) for name in ("mistake", "firm"))
    most = _CORRECTION_TERMS if firm else _CORRECTION_TERMS // 2
    if (cued or turned or _retyped(own, setting)) and len(topic(rest)) <= most:
        for start, end in kept:
            key = measure_of(own[start:end], wording) or "number"
            yield Found(key, start, end, (0, len(own)), "correction")
        return
    codes = [item for item in identifiers(own) if item.kind in CODES]
    labels = [match["key"] for match in wording["values.asked"].finditer(setting.asked[-400:])]
    if len(codes) == 1 and labels and len(topic(rest)) <= 1:
        kind, _, start, end = codes[0]
        fitting = [key for key in labels if wording.finds("values.record", key) == (kind == "id")]
        yield Found(plain_key((fitting or labels)[0]), start, end, (0, len(own)))


def _retyped(sentence: str, setting: Setting) -> bool:
    """Whether a phone number or address is nearly the last message's. Two orders' can be."""
    new = [item for item in identifiers(sentence) if item.kind in ("phone", "email")]
    old = identifiers(setting.said[0][-_LOOK_BACK:]) if new and setting.said else []
    return any(a.value != b.value and is_alike(a.value, b.value) for a in old for b in new)


def _measures(wording: Wording, text: str) -> list[Extent]:
    found = [(item.start, item.end) for item in identifiers(text)]
    for name in ("values.day", "values.number"):
        for match in wording[name].finditer(text):
            if not any(match.start() < end and start < match.end() for start, end in found):
                found.append(match.span())
    return sorted(found)

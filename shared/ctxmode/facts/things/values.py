"""Statements that give a thing a value, "the deadline is March 3", and corrections of them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ctxmode.facts.things.traits import flags, is_alike, marks
from ctxmode.facts.things.wording import Extent, Sentence, Wording, topic, without, wording_of
from ctxmode.languages import detect
from ctxmode.records import Fact
from ctxmode.text.identifiers import identifiers
from ctxmode.text.terms import squash, terms

_LOOK_BACK = 120
_LABEL_CHARS = 40
_SHORT = 100
_CORRECTION_TERMS = 5
CODES = ("id", "phone", "email")


@dataclass(frozen=True)
class Setting:
    """What was said around a sentence."""

    before: str = ""
    """The sentence before it in the same message."""
    said: Sequence[str] = ()
    """The speaker's last messages, newest first."""
    asked: str = ""
    """The reply that it answers."""


@dataclass(frozen=True)
class _Found:
    key: str
    start: int
    end: int
    clause: Extent
    flag: str = ""


def stated_values(
    blank: Fact, sentence: Sentence, setting: Setting, wording: Wording
) -> Iterator[Fact]:
    """The values of a sentence, each a copy of `blank`."""
    own, text = sentence.own, sentence.text
    about = wording["values.about"].match(own)
    clauses = list(wording.clauses(own, about.end() if about else 0))
    found = [item for clause in clauses for item in _in_clause(wording, sentence, clause)]
    found = found or list(_unnamed(wording, sentence, setting))
    rest = own
    for item in reversed(found):
        rest = rest[: item.clause[0]] + " " + rest[item.clause[1] :]
    for item, (first, last) in zip(found, _shares(found, clauses, len(own)), strict=True):
        value, quote = text[item.start : item.end], text[first:last]
        key, value, work = _qualified(wording, item.key, value, about, setting)
        lead = f"{setting.before[-_LOOK_BACK:]} {rest}"
        beside = own[item.clause[0] : item.clause[1]] if item.flag else ""
        thing = work or _thing(wording, key, setting.before, rest)
        others = without(beside, wording.rejections(beside)).replace(value, " ")
        if item.flag == "correction":
            lead, others = (_uncued(wording, words) for words in (lead, others))
        fact = replace(
            blank,
            key=key,
            value=value,
            quote=quote,
            about=thing,
            span=(sentence.start + item.start, sentence.start + item.start + len(value)),
            traits=(
                *marks("topic", topic(f"{thing} {lead} {others}")),
                *marks("code", _codes(f"{thing} {key} {rest} {value}")),
                *flags(
                    plain=item.flag or key != item.key,
                    correction=item.flag == "correction",
                    status=item.flag == "status",
                    fulfilled=item.flag == "status" and wording.finds("values.fulfilled", value),
                ),
            ),
        )
        yield keyed(fact, f"{setting.before[-_SHORT:]} {rest} {own[first:last]}".strip(), wording)


def keyed(fact: Fact, said: str = "", wording: Wording | None = None) -> Fact:
    """A value with its reach, and the traits that its key, its value and the words `said` give."""
    said = said or fact.quote
    wording = wording or wording_of(detect(said))
    key = fact.key
    # "12 Elm Street" is no number.
    worded = wording.finds("values.named", key) and not fact.value.isdigit()
    measure = "" if worded else measure_of(fact.value, wording)
    record = wording.finds("values.record", key) and measure in (*CODES, "number")
    owned = wording.finds("values.owner", key)
    bare = wording["values.first_person"].sub("", key)
    mistake = wording.finds("sentence.mistake", said)
    rejected = {squash(match[1]) for match in wording.rejections(fact.quote)}
    change = mistake or rejected or wording.finds("sentence.change", said)
    another = record and not mistake and wording.finds("sentence.another", said)
    # "The phone number is now ..." may change the user's own, which other conversations read.
    synonyms = wording.each("values.synonyms").values()
    contact = measure in ("phone", "email") and any(form.fullmatch(key) for form in synonyms)
    mine = bare != key or (contact and (change or wording.finds("values.contact", fact.quote)))
    lasting = mine and "correction" not in fact.traits and wording.finds("values.personal", key)
    traits = (
        *fact.traits,
        *marks("part", () if "correction" in fact.traits else _parts(wording, bare)),
        *marks("measure", [measure] if measure else []),
        *marks("rejects", rejected),
        *marks("hour", wording["values.hour"].findall(fact.value)[: measure == "moment"]),
        *marks("day", _days(wording, fact.value)[: measure == "moment"]),
        *flags(record=record, owned=owned, dependent=wording["values.dependent"].match(key)),
        *flags(mistake=mistake, change=change and not another),
    )
    known = any(wording.finds(f"values.{name}", key) for name in ("measured", "named"))
    strength = 5 if record or lasting else 4 if known or owned or change else 3
    if "correction" in fact.traits and not (
        mistake or rejected or wording.finds("sentence.firm", said)
    ):
        traits, strength = (*traits, "faint"), 2
    return replace(
        fact, traits=traits, reach="lasting" if lasting else "conversation", strength=strength
    )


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


def _days(wording: Wording, value: str) -> list[str]:
    dates = [item.value for item in identifiers(value) if item.kind == "date"]
    return dates or wording["values.day"].findall(value)


def _uncued(wording: Wording, text: str) -> str:
    return wording["sentence.change"].sub(" ", wording["sentence.mistake"].sub(" ", text))


def _codes(text: str) -> set[str]:
    return {squash(item.value) for item in identifiers(text) if item.kind == "id"}


def _parts(wording: Wording, key: str) -> set[str]:
    for usual, pattern in wording.each("values.synonyms").items():
        key = pattern.sub(f" {usual}", key, count=1)
    return set(terms(key.replace("的", " "))) or {key}


def _shares(found: Sequence[_Found], clauses: Sequence[Extent], size: int) -> Iterator[Extent]:
    """Each value's part of the sentence, so that replacing one leaves the others' words true."""
    start = 0
    for item, following in zip(found, [*found[1:], None], strict=False):
        if following is None or following.clause == item.clause:
            yield start, size if following is None else item.clause[1]
        else:
            yield start, item.clause[1]
            start = next(first for first, _ in clauses if first > item.clause[0])


def _qualified(
    wording: Wording, key: str, value: str, about: re.Match[str] | None, setting: Setting
) -> tuple[str, str, str]:
    """The key of "for my thesis, the deadline is May 2" is "thesis deadline"."""
    if wording["values.dependent"].match(key):
        if not about and (about := wording["values.about_after"].search(value)):
            value = value[: about.start()]
        earlier = wording["values.about_earlier"]
        about = about or earlier.search(setting.before[-_LOOK_BACK:])
        if not about:
            named = (earlier.search(said[-_LOOK_BACK:]) for said in setting.said)
            return key, value, next((match["work"] for match in named if match), "")
    if not about or "__" in about["work"]:
        return key, value, ""
    bare = wording["values.first_person"].sub("", key)
    return plain_key(about["work"]) + wording.data["joiner"] + bare, value, about["work"]


def _thing(wording: Wording, key: str, before: str, rest: str) -> str:
    """What an order is for: the kettle, in "The kettle broke. The order number is A-1"."""
    if not wording.finds("values.record", key):
        return ""
    named = (wording["values.thing"].search(text.strip()) for text in (rest, before))
    return next((match["work"] for match in named if match and topic(match["work"])), "")


def _in_clause(wording: Wording, sentence: Sentence, clause: Extent) -> Iterator[_Found]:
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
    rejected = [match.span(1) for match in wording.rejections(words) if match[0][0] in "nN不而"]
    for kind, _, first, last in identifiers(words):
        if kind not in CODES or any(a <= first < b for a, b in rejected):
            continue
        label = wording["values.label"].search(words, max(0, first - _LABEL_CHARS), first)
        if label or (kind != "id" and wording.finds("values.contact", words[:first])):
            key = plain_key(label["key"]) if label else kind
            yield _Found(key, start + first, start + last, clause, "mention")
    for key, form in wording.each("values.implied").items():
        if match := form.search(own, start, end):
            yield _Found(key, *_value_in(wording, sentence, match), clause, "implied")


def _value_in(wording: Wording, sentence: Sentence, match: re.Match[str]) -> Extent:
    start, end = match.span("value")
    if cut := wording["values.value_end"].search(sentence.own, start, end):
        end = cut.start()
    value = sentence.text[start:end]
    start += len(value) - len(value.lstrip())
    return start, start + len(value.strip())


def _by_form(wording: Wording, sentence: Sentence, clause: Extent) -> _Found | None:
    own, (start, end) = sentence.own, clause
    colon = max(own.find(": ", start, end), own.find("：", start, end))
    for first in (start, *([colon + 1 + (own[colon] == ":")] if colon >= 0 else [])):
        filler = wording["values.filler"].match(own, first, end)
        first = filler.end() if filler else first
        for form in wording.each("values.forms").values():
            if match := form.match(own, first, end):
                key, extent = plain_key(match["key"]), _value_in(wording, sentence, match)
                if size := _size_as_value(wording, key, sentence.text[slice(*extent)], own):
                    return _Found(key, extent[0], extent[0] + size, clause)
        if match := wording["values.status"].match(own, first, end):
            thing = plain_key(match["key"])
            if thing and not wording.finds("values.not_key", thing):
                key = wording.data["status_key"].format(thing=thing)
                return _Found(key, *match.span("value"), clause, "status")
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


def _unnamed(wording: Wording, sentence: Sentence, setting: Setting) -> Iterator[_Found]:
    """A value whose subject is left to the context: a correction, or an answer."""
    own = sentence.own
    if len(own) > _SHORT or wording.finds("sentence.supposed", own):
        return
    rejections = wording.rejections(own)
    kept = [
        extent
        for extent in _measures(wording, own)
        if not any(match.start(1) <= extent[0] < match.end(1) for match in rejections)
    ]
    if not kept:
        return
    said = f"{setting.before[-_SHORT:]} {own}".strip()
    cued = wording.finds("sentence.mistake", said) or wording.finds("sentence.change", said)
    turned = any(_measures(wording, match[1]) for match in rejections)
    rest = without(own, rejections)
    for start, end in kept:
        rest = rest.replace(own[start:end], " ")
    if (cued or turned or _retyped(own, setting)) and len(topic(rest)) <= _CORRECTION_TERMS:
        for start, end in kept:
            key = measure_of(own[start:end], wording) or "number"
            yield _Found(key, start, end, (0, len(own)), "correction")
        return
    codes = [item for item in identifiers(own) if item.kind in CODES]
    labels = [match["key"] for match in wording["values.asked"].finditer(setting.asked[-400:])]
    if len(codes) == 1 and labels and len(topic(rest)) <= 1:
        kind, _, start, end = codes[0]
        fitting = [key for key in labels if wording.finds("values.record", key) == (kind == "id")]
        yield _Found(plain_key((fitting or labels)[0]), start, end, (0, len(own)))


def _retyped(sentence: str, setting: Setting) -> bool:
    """Whether a phone number or address is nearly the last message's. Two orders' numbers may be."""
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

"""Values as facts: what each belongs to, how far it reaches, and its traits."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ctxmode.facts.things.traits import flags, marks
from ctxmode.facts.things.value_forms import CODES, Found, in_clause, measure_of, plain_key, unnamed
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
from ctxmode.records import Fact
from ctxmode.text.identifiers import identifiers
from ctxmode.text.terms import squash, terms

__all__ = ["keyed", "plain_key", "stated_values"]

_LOOK_BACK = 120
_SHORT = 100


def stated_values(
    blank: Fact, sentence: Sentence, setting: Setting, wording: Wording
) -> Iterator[Fact]:
    """The values of a sentence, each a copy of `blank`."""
    own, text = sentence.own, sentence.text
    about = wording["values.about"].match(own)
    clauses = list(wording.clauses(own, about.end() if about else 0))
    found = [item for clause in clauses for item in in_clause(wording, sentence, clause)]
    found = found or list(unnamed(wording, sentence, setting))
    rest = own
    for item in reversed(found):
        rest = rest[: item.clause[0]] + " " + rest[item.clause[1] :]
    for item, (first, last) in zip(found, _shares(found, clauses, len(own)), strict=True):
        value, quote = text[item.start : item.end], text[first:last]
        key, value, work = _qualified(wording, item.key, value, about, sentence, setting)
        lead = f"{sentence.before[-_LOOK_BACK:]} {rest}"
        beside = own[item.clause[0] : item.clause[1]] if item.flag else ""
        thing = work or _thing(wording, key, sentence.before, rest)
        others = without(beside, wording.rejections(beside)).replace(value, " ")
        if item.flag == "correction" or wording.finds("values.record", key):
            lead, others = (_uncued(wording, words) for words in (lead, others))
        fact = replace(
            blank,
            key=key,
            value=value,
            quote=quote,
            about=thing,
            span=(sentence.start + item.start, sentence.start + item.start + len(value)),
            traits=(
                *marks("topic", topic(f"{thing} {lead} {others}") - topic(item.key)),
                *marks("code", _codes(f"{thing} {key} {rest} {value}")),
                *flags(
                    plain=item.flag or key != item.key,
                    correction=item.flag == "correction",
                    implied=item.flag == "implied",
                    status=item.flag == "status",
                    fulfilled=item.flag == "status" and wording.finds("values.fulfilled", value),
                ),
            ),
        )
        yield keyed(fact, f"{sentence.before[-_SHORT:]} {rest} {own[first:last]}".strip(), wording)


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
    rejected = {
        squash(match[1])
        for match in wording.rejections(fact.quote)
        if not measure or measure_of(match[1], wording)
    }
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
    strength = (
        5 if record or lasting else 4 if known or owned or change else 3 - (measure == "number")
    )
    if "correction" in fact.traits and not (
        mistake or rejected or wording.finds("sentence.firm", said)
    ):
        traits, strength = (*traits, "faint"), 2
    return replace(
        fact, traits=traits, reach="lasting" if lasting else "conversation", strength=strength
    )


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
    key = wording["values.measured"].sub(r" \g<0>", key.replace("的", " "))
    return set(terms(key)) or {key}


def _shares(found: Sequence[Found], clauses: Sequence[Extent], size: int) -> Iterator[Extent]:
    """Each value's part of the sentence, so that replacing one leaves the others' words true."""
    start = 0
    for item, following in zip(found, [*found[1:], None], strict=False):
        if following is None or following.clause == item.clause:
            yield start, size if following is None else item.clause[1]
        else:
            yield start, item.clause[1]
            start = next(first for first, _ in clauses if first > item.clause[0])


def _qualified(
    wording: Wording,
    key: str,
    value: str,
    about: re.Match[str] | None,
    sentence: Sentence,
    setting: Setting,
) -> tuple[str, str, str]:
    """The key of "for my thesis, the deadline is May 2" is "thesis deadline"."""
    if wording["values.dependent"].match(key):
        if not about and (about := wording["values.about_after"].search(value)):
            value = value[: about.start()]
        earlier = wording["values.about_earlier"]
        about = about or earlier.search(sentence.before[-_LOOK_BACK:])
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

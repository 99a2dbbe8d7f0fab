"""Statements that give a named thing a value: "the deadline is March 3"."""

import re
from collections.abc import Iterator
from functools import cache

from ctxmode.languages import detect, load
from ctxmode.records import Fact
from ctxmode.text.identifiers import identifiers

_EARLIER_CHARS = 120


class Phrasing:
    """The compiled `values` table of one language."""

    def __init__(self, language: str) -> None:
        data = load(language, "facts")["values"]

        def compiled(pattern: str) -> re.Pattern[str]:
            for name, part in data["parts"].items():
                pattern = pattern.replace(name, part)
            return re.compile(pattern, re.IGNORECASE)

        self.forms = [compiled(f"{data['filler']}+{form}") for form in data["forms"]]
        self.implied = {
            key: compiled(f"{data['filler']}+(?:{form})") for key, form in data["implied"].items()
        }
        self.clue = compiled(data["clue"])
        self.clause = compiled(data["clause"])
        self.key_noise = compiled(data["key_noise"])
        self.not_key = compiled(data["not_key"])
        self.value_end = compiled(data["value_end"])
        self.not_value = compiled(data["not_value"])
        self.measurable = compiled(data["measurable"])
        self.attribute = compiled(data["attribute"])
        self.owner = compiled(data["owner"])
        self.first_person = compiled(data["first_person"])
        self.dependent = compiled(data["dependent"])
        self.about = compiled(data["about"])
        self.about_after = compiled(data["about_after"])
        self.about_earlier = compiled(data["about_earlier"])
        self.joiner: str = data["joiner"]
        self.correction = compiled(data["correction"])
        self.mistake = compiled(data["mistake"])


@cache
def phrasing_of(language: str) -> Phrasing:
    return Phrasing(language)


def stated_values(own: str, written: str, earlier: str = "") -> Iterator[tuple[str, str]]:
    """Keys and values of a sentence, given with its quotations hidden and as written.

    `earlier` is the sentence before, which may say whose deadline "the deadline" is.
    """
    phrasing = phrasing_of(detect(own))
    if own.endswith(("?", "？")):
        return
    if corrected := _correction(phrasing, own):
        yield corrected
        return
    if not phrasing.clue.search(own):
        return
    about = phrasing.about.match(own)
    start = about.end() if about else 0
    cuts = [cut.span() for cut in phrasing.clause.finditer(own, start)]
    for end, following in [*cuts, (len(own), 0)]:
        if found := _clause_value(phrasing, own[start:end], written[start:end]):
            yield _qualified(phrasing, *found, about, earlier)
        start = following


def _qualified(
    phrasing: Phrasing, key: str, value: str, about: re.Match[str] | None, earlier: str
) -> tuple[str, str]:
    """The key of "for my thesis, the deadline is May 2" is "thesis deadline"."""
    if phrasing.dependent.match(key):
        if not about and (about := phrasing.about_after.search(value)):
            value = value[: about.start()]
        about = about or phrasing.about_earlier.search(earlier[-_EARLIER_CHARS:])
    if not about or "__" in about["work"]:
        return key, value
    return plain_key(about["work"]) + phrasing.joiner + phrasing.first_person.sub("", key), value


def _correction(phrasing: Phrasing, sentence: str) -> tuple[str, str] | None:
    """With no subject to name, the key is the words that lead up to the value."""
    if not (lead := phrasing.correction.match(sentence)):
        return None
    rest = phrasing.clause.split(sentence[lead.end() :], maxsplit=1)[0]
    value = phrasing.value_end.split(rest, maxsplit=1)[0].strip()
    if phrasing.measurable.match(value) or any(item.start == 0 for item in identifiers(value)):
        return lead[0].casefold().strip(), value
    return None


def is_correction(fact: Fact) -> bool:
    if fact.kind != "value" or not fact.quote.casefold().startswith(fact.key):
        return False
    return _correction(phrasing_of(detect(fact.quote)), fact.quote) == (fact.key, fact.value)


def admits_mistake(fact: Fact) -> bool:
    return bool(phrasing_of(detect(fact.quote)).mistake.search(fact.quote))


def measure_of(value: str) -> str | None:
    """The kind of identifier that a value is or reads like. A day of the week is a date."""
    if found := identifiers(value):
        return found[0].kind
    if any(map(str.isdigit, value)):
        return "number"
    return "date" if phrasing_of(detect(value)).measurable.match(value) else None


def needs_context(fact: Fact) -> bool:
    """Whether a value is about "the budget" of whatever its session is about."""
    if fact.kind != "value" or fact.task:
        return False
    phrasing = phrasing_of(detect(fact.key))
    if phrasing.dependent.match(fact.key):
        return True
    personal = phrasing.first_person.match(fact.key) or phrasing.owner.search(fact.key)
    return not personal and fact.source != "model"


def _clause_value(phrasing: Phrasing, own: str, written: str) -> tuple[str, str] | None:
    def value_of(match: re.Match[str], group: str) -> str:
        start, end = match.span(group)
        cut = phrasing.value_end.search(own, start, end)
        return written[start : cut.start() if cut else end].strip()

    for key, form in phrasing.implied.items():
        if match := form.match(own):
            return key, value_of(match, match.lastgroup or "value")
    for form in phrasing.forms:
        if not (match := form.match(own)):
            continue
        key, value = plain_key(match["key"]), value_of(match, "value")
        if not key or not value or "__" in key or phrasing.not_key.search(key):
            continue
        if phrasing.not_value.match(value) and not value[0].isupper():
            continue
        if phrasing.attribute.search(key) or phrasing.measurable.match(value):
            return key, value
        if any(item.start == 0 for item in identifiers(value)):
            return key, value
    return None


def plain_key(words: str) -> str:
    """One spelling for "The new deadline" and "our deadline"."""
    key = words.lower().replace("’", "'")
    return " ".join(phrasing_of(detect(key)).key_noise.sub("", key).split())

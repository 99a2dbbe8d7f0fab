"""Statements that give a named thing a value: "the deadline is March 3"."""

import re
from collections.abc import Iterator
from functools import cache

from ctxmode.languages import detect, load
from ctxmode.text.identifiers import identifiers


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


@cache
def phrasing_of(language: str) -> Phrasing:
    return Phrasing(language)


def stated_values(own: str, written: str) -> Iterator[tuple[str, str]]:
    """Keys and values of a sentence, given with its quotations hidden and as written."""
    phrasing = phrasing_of(detect(own))
    if own.endswith(("?", "？")) or not phrasing.clue.search(own):
        return
    start = 0
    for end, following in [*(cut.span() for cut in phrasing.clause.finditer(own)), (len(own), 0)]:
        if found := _clause_value(phrasing, own[start:end], written[start:end]):
            yield found
        start = following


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

"""Facts from the output of a named-entity model."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ctxmode.errors import InputError
from ctxmode.facts.things.mining import fact_of, sentence_around
from ctxmode.records import Entry, Fact

_LEAST_SCORE = 0.6
_MOST_NAMES = 20
_NAME_CHARS = 100
_KINDS = {"per": "person", "org": "organization", "loc": "place", "gpe": "place", "misc": "name"}


def named_entities(entry: Entry, found: Iterable[Mapping[str, Any]]) -> list[Fact]:
    """One entity for each name that a model found in `entry.text`.

    Items have `entity_group`, `word`, `start`, `end` and `score`, as transformers' token
    classification pipeline returns them. Names are taken from the text, never from the model.
    """
    if entry.role not in ("user", "assistant"):
        return []
    text = entry.text
    facts: dict[str, Fact] = {}
    for group, start, end in _spans(text, found):
        name = text[start:end].strip()
        if not 1 < len(name) <= _NAME_CHARS:
            continue
        key = f"{_KINDS.get(group, group)}:{name}"
        quote = sentence_around(text, start, end)
        fact = fact_of(entry, key, name, "entity", "ner", quote)
        facts.setdefault(
            key, replace(fact, span=(start, end), origin="model", reach="conversation")
        )
        if len(facts) == _MOST_NAMES:
            break
    return list(facts.values())


def _spans(text: str, found: Iterable[Mapping[str, Any]]) -> list[tuple[str, int, int]]:
    spans: list[tuple[str, int, int]] = []
    try:
        for item in found:
            group, start, end = (
                str(item["entity_group"]).lower(),
                item.get("start"),
                item.get("end"),
            )
            if start is None or end is None:
                start = text.find(item["word"])
                end = start + len(item["word"])
            if float(item.get("score", 1)) < _LEAST_SCORE or not 0 <= start < end <= len(text):
                continue
            start, end = _whole_words(text, int(start), int(end))
            # Word pieces of one name widen to the same word.
            if spans and spans[-1][1] <= start < spans[-1][2]:
                group, start, before = spans.pop()
                end = max(end, before)
            spans.append((group, start, end))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            "ner must return a list of dicts with entity_group, word, start and end, as "
            f'pipeline("ner", aggregation_strategy="simple") does ({error!r}).'
        ) from None
    return spans


def _whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    def joined(at: int) -> bool:
        pair = text[at - 1 : at + 1]
        return 0 < at < len(text) and all(c.isupper() or c.islower() for c in pair)

    while joined(start) and end - start <= _NAME_CHARS:
        start -= 1
    while joined(end) and end - start <= _NAME_CHARS:
        end += 1
    return start, end

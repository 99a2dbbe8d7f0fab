"""Finds rules, preferences and lifts in a user's message, each with the sentences it needs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxmode.facts.grammar import EXPLICIT, Parse, Verdict, read
from ctxmode.messages import fingerprint
from ctxmode.records import Fact
from ctxmode.text.terms import squash

PASSAGE_CHARS = 1500
"""A longer sentence or list is a document, not an instruction."""
_DOCUMENT_CHARS = 2000
"""In a longer message, only explicit wording counts away from its two ends."""
_END_SENTENCES = 3
_REMARK_CHARS = 200
"""In a message this short, the sentence after an instruction is often its reason."""
LISTED = Verdict("rule", 8)
"""For the items under a heading such as "Ground rules:"."""
_KEY = re.compile(r"[a-z]+:([1-9]):")
_BULLET = re.compile(r"[-*•·] |\(?\d{1,2}(?:[.)] |[、）]|\.(?!\d))|[一二三四五六七八九十]、")


class Passage(NamedTuple):
    start: int
    end: int
    verdict: Verdict


def standing_key(kind: str, strength: int, text: str) -> str:
    """The same for a repeat of the same words. The strength saves judging them at every load."""
    return f"{kind}:{strength}:{fingerprint(squash(text))[:8]}"


def strength_of(fact: Fact) -> int:
    keyed = _KEY.match(fact.key)
    return int(keyed[1]) if keyed else usual_strength(fact.kind)


def usual_strength(kind: str) -> int:
    """For a rule or preference that the grammar did not find."""
    return 4 if kind == "preference" else EXPLICIT


def standing_passages(own: str, spans: list[tuple[int, int]]) -> Iterator[Passage]:
    bullets = [_BULLET.match(own, start, end) for start, end in spans]
    starts = [
        bullet.end() if bullet else span[0] for bullet, span in zip(bullets, spans, strict=True)
    ]
    readings = [read(own[start:end]) for start, (_, end) in zip(starts, spans, strict=True)]
    index = free = 0
    while index < len(spans):
        reading, first, last = readings[index], index, index
        verdict = reading.verdict
        items = _list_items(own, spans, bullets, index)
        if items and reading.has("heading") and not reading.has("negative"):
            yield from (Passage(starts[a], spans[b][1], LISTED) for a, b in items)
            index = free = items[-1][1] + 1
            continue
        if items and (verdict.kind in ("rule", "preference") or _opens_rule(reading)):
            last, verdict = items[-1][1], verdict if verdict.strength else LISTED
        elif verdict.kind == "none" or _incidental(own, spans, index, verdict):
            index += 1
            continue
        else:
            if index > free and reading.has("leans_back"):
                first -= 1
            while _carries_on(own, spans, readings, last + 1):
                last += 1
                if verdict.kind != "lift":
                    verdict = max(verdict, readings[last].verdict, key=lambda v: v.strength)
        if spans[last][1] - starts[first] > PASSAGE_CHARS:
            first = last = index
        if spans[last][1] - starts[first] <= PASSAGE_CHARS:
            yield Passage(starts[first], spans[last][1], verdict)
        index = free = last + 1


def _opens_rule(reading: Parse) -> bool:
    return reading.has("habitual_case") or reading.has("every_time") or reading.has("from_now")


def _incidental(own: str, spans: list[tuple[int, int]], index: int, verdict: Verdict) -> bool:
    """Weak wording deep in a document, or in the line that introduces one."""
    if verdict.kind == "preference" and own[spans[index][1] - 1] in ":：":
        return True
    inside = _END_SENTENCES <= index < len(spans) - _END_SENTENCES
    return inside and len(own) > _DOCUMENT_CHARS and verdict.strength < EXPLICIT


def _carries_on(own: str, spans: list[tuple[int, int]], readings: list[Parse], index: int) -> bool:
    if index == len(spans):
        return False
    previous_end, reading = spans[index - 1][1], readings[index]
    if "\n" in own[previous_end : spans[index][0]] or reading.has("question"):
        return False
    if reading.verdict.kind == "none":
        if own[previous_end - 1] == "；" or reading.has("continues") or reading.has("leans_back"):
            return True
        firm = readings[index - 1].verdict.strength > 1
        return firm and len(own) <= _REMARK_CHARS and _gives_reason(reading)
    return reading.verdict.kind != "lift" and (
        reading.has("leans_back") or reading.has("continues")
    )


def _gives_reason(reading: Parse) -> bool:
    # A number may be a value that changes later, and would then live on inside the rule.
    unrelated = ("story", "plan", "reaction", "opinion", "errand")
    return (
        reading.has("explains")
        and not any(map(reading.has, unrelated))
        and not any(map(str.isdigit, reading.text))
    )


def _list_items(
    own: str, spans: list[tuple[int, int]], bullets: list[re.Match[str] | None], index: int
) -> list[tuple[int, int]]:
    """The first and last sentence of each item in the list that sentence `index` introduces."""
    items: list[tuple[int, int]] = []
    if own[spans[index][1] - 1] not in ":：":
        return items
    for at in range(index + 1, len(spans)):
        if spans[at][1] - spans[at][0] > PASSAGE_CHARS:
            break
        if bullets[at]:
            items.append((at, at))
        elif items and "\n" not in own[spans[at - 1][1] : spans[at][0]]:
            items[-1] = (items[-1][0], at)
        else:
            break
    return items

"""A prompt's sections as items of its record, each with what a deletion needs to find it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from ctxmode.assembly.anchors import statement
from ctxmode.assembly.decisions import WeighedPassage
from ctxmode.assembly.sections import quoted
from ctxmode.records import Fact
from ctxmode.store.patches import checksum
from ctxmode.store.prompts import OUTSIDE_KEPT, UNKNOWN, Item, Source

_DIGITS = re.compile("[0-9]+")
_TOO_SHORT_FOR_DOCUMENTS = 200
_WORDINGS_KEPT = 8
_LONGEST_HEADING = 60
"""The date, speaker and the like that a fact's line has beside its words."""


def system_items(text: str, number: int, asked_at: int, before: Sequence[Item]) -> list[Item]:
    """Applications put retrieved documents into the system prompt, and those are not ours to keep.

    So a long one is kept only once it has come back, apart from its dates and numbers. The first
    item has the latest wordings, each with the prompt and the question that it first came with.
    """
    uses = next((item.data for item in before if item.kind == "wordings"), ())
    wording = checksum(_DIGITS.sub("", text))
    if (use := next((use for use in uses if use[0] == wording), None)) is None:
        use = wording, number, asked_at
        uses = *uses[1 - _WORDINGS_KEPT :], use
    stands = asked_at != use[2] or number - use[1] >= OUTSIDE_KEPT - 1
    kept = stands or len(text) <= _TOO_SHORT_FOR_DOCUMENTS
    lines = tuple(text.split("\n"))
    return [Item("wordings", uses), Item("system", (checksum(text),), lines, outside=not kept)]


def line_items(
    text: str, facts: Sequence[Fact], otherwise: Source | None, known: Mapping[str | None, Item]
) -> list[Item]:
    """A line comes from the facts that it states, or if it states none, from `otherwise`."""
    lines = text.split("\n")
    new = any(line not in known for line in lines)
    stated = [(quoted(statement(fact)), fact) for fact in facts] if new else []

    def item(line: str) -> Item:
        if not line or line.startswith("["):
            return Item("line", (), (line,))
        least = len(line) - _LONGEST_HEADING
        sources = [_source_of(f) for words, f in stated if len(words) >= least and words in line]
        sources += [otherwise] if otherwise else []
        return Item("line", (), (line,), tuple(sources) or UNKNOWN)

    return [known.get(line) or item(line) for line in lines]


def _source_of(fact: Fact) -> Source:
    start, stop = (0, 0) if fact.position is None else (fact.position, fact.position + 1)
    return Source(fact.session, start, stop, fact.id)


def quote_items(text: str, passages: Sequence[WeighedPassage]) -> list[Item]:
    """Each passage as a reference, after the few characters of ours that come before it."""
    found, literal = [], []
    for passage in sorted(_merged(passages), key=lambda passage: -len(passage.text)):
        printed = quoted(passage.text.strip())
        if printed and (start := text.find(printed)) >= 0:
            place = passage.session, passage.position, passage.offset, len(passage.text)
            found.append((start, start + len(printed), (*place, checksum(printed))))
            text = text.replace(printed, "\0" * len(printed), 1)
        else:
            literal.append(Source(passage.session, passage.position, passage.position + 1))
    sources, items, end = tuple(literal) if found else UNKNOWN, [], 0
    for start, stop, reference in sorted(found):
        items.append(Item("quote", reference, (text[end:start],), sources))
        end = stop
    return [*items, Item("text", (), (text[end:],), sources)] if text[end:] else items


def _merged(passages: Sequence[WeighedPassage]) -> Iterator[WeighedPassage]:
    """Those that overlap are printed as one."""
    ordered = sorted(passages, key=lambda p: (p.session, p.position, p.offset))
    for _, of_message in groupby(ordered, lambda p: (p.session, p.position)):
        last, *others = of_message
        for passage in others:
            if (shared := last.offset + len(last.text) - passage.offset) > 0:
                last = last._replace(text=last.text + passage.text[shared:])
            else:
                yield last
                last = passage
        yield last

"""A prompt's sections as items of its record, each with what a deletion needs to find it."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence

from ctxmode.assembly.anchors import statement
from ctxmode.assembly.decisions import WeighedPassage
from ctxmode.assembly.sections import quoted
from ctxmode.records import Fact
from ctxmode.store.patches import checksum
from ctxmode.store.prompts import OUTSIDE_KEPT, UNKNOWN, Item, Source

UNMATCHED = "\0"

_SHORTEST_QUOTE = 8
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

    def item(line: str) -> Item:
        if not line or line.startswith("["):
            return Item("line", (), (line,))
        least = len(line) - _LONGEST_HEADING
        likely = (fact for fact in facts if fact.value[:20] in line)
        stated = ((quoted(statement(fact)), fact) for fact in likely)
        sources = [_source_of(f) for words, f in stated if len(words) >= least and words in line]
        sources += [otherwise] if otherwise else []
        return Item("line", (), (line,), tuple(sources) or UNKNOWN)

    return [known.get(line) or item(line) for line in lines]


def _source_of(fact: Fact) -> Source:
    start, stop = (0, 0) if fact.position is None else (fact.position, fact.position + 1)
    return Source(fact.session, start, stop, fact.id)


def quote_items(text: str, passages: Sequence[WeighedPassage]) -> list[Item]:
    """Each stretch of the log as a reference, after the few characters that come before it.

    Those are ours, such as a speaker or a date, unless a part of a passage was not found.
    """
    found, unmatched = [], []
    for passage in sorted(passages, key=lambda passage: -len(passage.text)):
        rest, cursor, whole = passage.text.rstrip(), 0, bool(passage.text)
        while rest := rest.lstrip():
            length, printed = len(rest), quoted(rest)
            if (start := text.find(printed, cursor)) < 0:
                start, length = _longest_start(rest, text, cursor)
                if length < _SHORTEST_QUOTE:
                    rest, whole = rest[_SHORTEST_QUOTE:], False
                    continue
                printed = quoted(rest[:length].strip())
            cursor, offset = start + len(printed), len(passage.text.rstrip()) - len(rest)
            place = passage.session, passage.position, passage.offset + offset, length
            found.append((start, cursor, (*place, checksum(printed))))
            # Masked, so that no other passage is found inside it.
            text, rest = text[:start] + "\0" * len(printed) + text[cursor:], rest[length:]
        if not whole:
            unmatched.append(Source(passage.session, passage.position, passage.position + 1))
    sources, items, end = tuple(unmatched) if passages else UNKNOWN, [], 0
    # Equal texts are stored once. The mark keeps a deletion from blanking those that are ours.
    mark = UNMATCHED if sources else ""
    for start, stop, reference in sorted(found):
        items.append(Item("quote", reference, (text[end:start] + mark,), sources))
        end = stop
    return [*items, Item("text", (), (text[end:] + mark,), sources)]


def _longest_start(passage: str, text: str, cursor: int) -> tuple[int, int]:
    """Where the text has a passage's start, and how much of it. A date may be written into it."""

    def printed(length: int) -> str:
        return quoted(passage[:length].strip())

    for least in (4 * _SHORTEST_QUOTE, _SHORTEST_QUOTE):
        if least < len(passage) and (start := text.find(printed(least), cursor)) >= 0:
            longer = range(least + 1, len(passage))
            lacks = bisect_left(longer, True, key=lambda n: not text.startswith(printed(n), start))
            return start, least + lacks
    return 0, 0

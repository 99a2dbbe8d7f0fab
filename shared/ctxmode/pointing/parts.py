"""A document's own parts: all of clause 12, from its heading to the next of its rank."""

import re
from functools import cache
from typing import NamedTuple

from ctxmode.languages import LANGUAGES
from ctxmode.pointing.phrases import finds, matches, number_of, pattern
from ctxmode.text.terms import terms

_TITLE_CHARS = 40
_MOST_PARTS = 3
_MARKDOWN = re.compile(r"^(#{1,6}) ", re.MULTILINE)


class _Heading(NamedTuple):
    start: int
    number: str
    rank: tuple[str, int]
    """Its word, such as "clause", and how many dots its number has."""


def part_of(document: str, question: str) -> str:
    """The parts that the question names, by number or by title. Empty if it names none."""
    named = list(matches("part", question))[:_MOST_PARTS]
    titles = [set(terms(m["title"] or m["after"])) for m in matches("titled_part", question)]
    if not named and not any(titles):
        return ""
    headings = _headings(document, "^[ \t#*>]*")
    if len(headings) < 2:
        headings = _headings(document, r"(?:^|(?<=[。；：])|(?<=[.;:] ))")
    found = [_numbered(document, headings, match) for match in named]
    if not named:
        found = [_titled(document, headings, words) for words in titles[:1]]
    return "\n\n".join(filter(None, found))


@cache
def _heading(language: str, lead: str) -> re.Pattern[str]:
    return re.compile(lead + pattern(language, "heading").pattern, re.IGNORECASE | re.MULTILINE)


def _headings(document: str, lead: str) -> list[_Heading]:
    found = {}
    for language in LANGUAGES:
        for match in _heading(language, lead).finditer(document):
            word = (match.groupdict().get("kind") or match["unit"] or "").strip().lower()
            number = number_of(match["number"])
            found[match.start()] = _Heading(match.start(), number, (word, number.count(".")))
    return sorted(found.values())


def _numbered(document: str, headings: list[_Heading], asked: re.Match[str]) -> str:
    number, word = number_of(asked["number"]), (asked["unit"] or "§").lower()
    same = [heading for heading in headings if heading.number == number]
    same = [heading for heading in same if heading.rank[0] == word] or same
    if not same and finds("paragraph", word) and number.isdigit():
        return "".join(re.split(r"\n\s*\n", document.strip())[int(number) - 1 : int(number)])
    # A table of contents has the heading too, with nothing under it.
    return max((_under(document, headings, heading) for heading in same), key=len, default="")


def _under(document: str, headings: list[_Heading], heading: _Heading) -> str:
    word, depth = heading.rank
    later = [other for other in headings if other.start > heading.start]
    ends = (
        other.start
        for other in later
        if (other.rank[0] == word and other.rank[1] <= depth and _follows(other, heading))
        or (other.rank[0] not in ("", word) and other.rank in _ranks_above(headings, heading))
    )
    return document[heading.start : next(ends, len(document))].strip()


def _follows(other: _Heading, heading: _Heading) -> bool:
    """A list inside clause 12 starts again at 1, and does not end it."""
    before, after = ([part.zfill(4) for part in h.number.split(".")] for h in (heading, other))
    return after > before or bool(heading.rank[0])


def _ranks_above(headings: list[_Heading], heading: _Heading) -> set[tuple[str, int]]:
    first = next(other for other in headings if other.rank == heading.rank)
    return {other.rank for other in headings if other.start < first.start}


def _titled(document: str, headings: list[_Heading], words: set[str]) -> str:
    def shared(start: int) -> int:
        title = document[start : start + _TITLE_CHARS].strip().partition("\n")[0]
        return len(words.intersection(terms(title)))

    best = max(headings, key=lambda heading: shared(heading.start), default=None)
    if best and shared(best.start):
        return _under(document, headings, best)
    marked = list(_MARKDOWN.finditer(document))
    first = max(marked, key=lambda match: shared(match.start()), default=None)
    if not first or not shared(first.start()):
        return ""
    ends = (m.start() for m in marked if m.start() > first.start() and len(m[1]) <= len(first[1]))
    return document[first.start() : next(ends, len(document))].strip()

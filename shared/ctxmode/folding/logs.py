"""Reducing text that comes in lines: its ends and its errors stay."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, chain, islice, zip_longest

from ctxmode.folding.clipping import Counter, excerpt, fullest
from ctxmode.languages import LANGUAGES, load

_FEWEST_LINES = 8
_LINE_CHARS = 300
_MOST_MATCHES = 5000
_NO_DIGITS = str.maketrans("", "", "0123456789")


def reduce_log(text: str, tokens: int, count: Counter, language: str) -> str | None:
    """The lines that matter most, or None where the text is no log or too few of them fit."""
    lines = text.strip("\r\n").split("\n")
    if len(lines) < _FEWEST_LINES:
        return None
    errors, warnings = _trouble(lines)
    if not errors and not warnings and len(text) > _LINE_CHARS // 2 * len(lines):
        return None  # paragraphs, which read better clipped than with a gap in each
    labels = load(language, "folding")
    last = len(lines) - 1
    ends = _from_both_ends(range(len(lines)))
    around = (i + step for i in errors[:8] for step in (1, -1) if 0 <= i + step <= last)
    ranked = chain((0, last), errors[:8], islice(ends, 6), errors, around, warnings[:8], ends)
    order = list(dict.fromkeys(islice(ranked, 4 * tokens + 16)))

    def render(amount: int) -> str:
        shown, start = [], 0
        for index in sorted(order[: amount + 1]):
            if index > start:
                shown.append(labels["lines"].format(n=index - start))
            shown.append(excerpt(lines[index], _LINE_CHARS, "[…{n}…]"))
            start = index + 1
        return "\n".join(shown)

    return fullest(render, len(order) - 1, tokens, count, guess=tokens // 16)


def _trouble(lines: list[str]) -> tuple[list[int], list[int]]:
    """The error lines and the warning lines. Of those that differ only in numbers, the first."""
    lowered = "\n".join(lines).lower()
    starts = list(accumulate((len(line) + 1 for line in lowered.split("\n")), initial=0))

    def holding(kind: str) -> list[int]:
        found: set[int] = set()
        for word in (word for language in LANGUAGES for word in load(language, "folding")[kind]):
            # From the end as well, so that a flood of one error does not hide the last.
            early, late = 0, len(lowered)
            for _ in range(_MOST_MATCHES):
                if (first := lowered.find(word, early, late)) < 0:
                    break
                top = bisect_right(starts, first) - 1
                bottom = bisect_right(starts, lowered.rfind(word, early, late)) - 1
                found.update((top, bottom))
                early, late = starts[top + 1], starts[bottom]
        distinct: dict[str, int] = {}
        for index in sorted(found):
            distinct.setdefault(lines[index][:_LINE_CHARS].translate(_NO_DIGITS), index)
        indexes = list(distinct.values())
        return [indexes[i] for i in _from_both_ends(range(len(indexes)))]

    return holding("error_words"), holding("warning_words")


def _from_both_ends(indexes: range) -> Iterator[int]:
    middle = len(indexes) // 2
    for pair in zip_longest(reversed(indexes[middle:]), indexes[:middle]):
        yield from (index for index in pair if index is not None)

"""How recalled passages are printed: by conversation and day, in the order they were said.

An ellipsis stands wherever something was left out, so that two lines are never taken for a
question and its answer unless they were one.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import lru_cache
from itertools import groupby

from ctxmode.assembly.parts import PartBuilder
from ctxmode.assembly.sections import Section, quoted, section
from ctxmode.messages import moment
from ctxmode.recall.index import PAUSE_SECONDS
from ctxmode.records import Hit
from ctxmode.text.dates import with_days

GAP = "…"
_BLANK_CHARS = 4
_PAUSE = timedelta(seconds=PAUSE_SECONDS)


def printed(hits: Sequence[Hit], session: str, builder: PartBuilder) -> Section:
    days: dict[tuple[str, str], list[Hit]] = {}
    for hit in sorted(hits, key=lambda hit: (hit.position, hit.offset)):
        days.setdefault((hit.session, hit.time[:10]), []).append(hit)
    lines: list[str] = []
    others = Counter[str]()
    for (name, day), said in sorted(days.items(), key=lambda item: (item[1][0].time, item[0])):
        others[day] += name != session
        number = others[day] * (name != session)
        lines += _day(said, number, builder)
    return section("excerpts", lines, builder)


def _day(hits: Sequence[Hit], number: int, builder: PartBuilder) -> Iterator[str]:
    last = None
    for _, group in groupby(hits, lambda hit: hit.position):
        passages = list(group)
        hit = passages[0]
        if last is None:
            yield header(hit.time[:10], number, builder)
        elif hit.time != last.time and moment(hit.time) - moment(last.time) > _PAUSE:
            yield header(f"{moment(hit.time):%Y-%m-%d %H:%M}", number, builder)
        elif hit.position > last.position + 1:
            yield GAP
        yield line(passages, builder)
        last = hit


def header(time: str, number: int, builder: PartBuilder) -> str:
    """`number` counts that day's other conversations, and is 0 for the current one."""
    if not number:
        return f"{time}:"
    return f"{time}, {builder.words('fillers', 'elsewhere')}{f' ({number})' * (number > 1)}:"


def line(passages: Sequence[Hit], builder: PartBuilder) -> str:
    """Passages of one message, in order."""
    first = passages[0]
    speaker = first.name[:64] if first.name and first.role != "tool" else None
    speaker = speaker or builder.words("speakers", first.role)
    if first.outdated:
        speaker += f" {builder.words('fillers', 'outdated')}"
    time = "" if first.role == "tool" else first.time
    stretches = tuple([(hit.offset, hit.text) for hit in passages])
    return _line(speaker, time, stretches, first.starts, passages[-1].ends)


@lru_cache(maxsize=1024)
def _line(
    speaker: str, time: str, stretches: tuple[tuple[int, str], ...], starts: bool, ends: bool
) -> str:
    text, end = "" if starts else f"{GAP} ", None
    for offset, words in stretches:
        if end is not None:
            blank = offset - end
            text += f" {GAP} " if blank > _BLANK_CHARS else "\n" if blank > 1 else " " * blank
        text += with_days(words, time)
        end = offset + len(words)
    return "- " + quoted(f"{speaker}: {text}{'' if ends else f' {GAP}'}")

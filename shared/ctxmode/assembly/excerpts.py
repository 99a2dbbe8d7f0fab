"""The section of recalled excerpts: chosen best first, printed in the order they were said."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from ctxmode.assembly.parts import PartBuilder
from ctxmode.assembly.report import Note
from ctxmode.assembly.sections import Section, label_cost, line_cost, quoted, section
from ctxmode.records import Hit


@dataclass(frozen=True)
class Excerpts:
    section: Section
    hits: Sequence[Hit] = ()
    notes: Sequence[Note] = ()


NO_EXCERPTS = Excerpts(Section("excerpts"))


def pack(hits: Sequence[Hit], session: str, builder: PartBuilder, tokens: int) -> Excerpts:
    used = label_cost("excerpts", builder)
    chosen: list[Hit] = []
    headers: set[str] = set()
    said: set[tuple[str, str]] = set()
    passed_over = 0
    for hit in hits:
        header = _header(hit, session, builder)
        # A short reply means something else each time it is given; a long text does not.
        repeat = (hit.text, "" if len(hit.text) > 40 else f"{hit.time} {hit.position}")
        if repeat in said:
            continue
        cost = line_cost(line([hit], builder), builder)
        cost += 0 if header in headers else line_cost(header, builder)
        if used + cost > tokens:
            passed_over += 1
            continue
        used += cost
        chosen.append(hit)
        headers.add(header)
        said.add(repeat)
    reason = "they rank below those that fill the room for recall"
    left = Note("left out", f"{passed_over} recalled passages", reason, setting="recall_share")
    return Excerpts(printed(chosen, session, builder), chosen, [left] if passed_over else [])


def printed(hits: Sequence[Hit], session: str, builder: PartBuilder) -> Section:
    def order(hit: Hit) -> tuple[str, bool, str, int, int]:
        return hit.time[:10], hit.session == session, hit.session, hit.position, hit.offset

    lines = []
    for header, sitting in groupby(sorted(hits, key=order), lambda h: _header(h, session, builder)):
        lines.append(header)
        for _, passages in groupby(sitting, lambda hit: (hit.session, hit.position)):
            lines.append(line(list(passages), builder))
    return section("excerpts", lines, builder)


def _header(hit: Hit, session: str, builder: PartBuilder) -> str:
    elsewhere = "" if hit.session == session else f", {builder.words('fillers', 'elsewhere')}"
    return f"{hit.time[:10]}{elsewhere}:"


def line(passages: Sequence[Hit], builder: PartBuilder) -> str:
    first = passages[0]
    speaker = builder.words("speakers", first.role)
    if first.name and first.role != "tool":
        speaker = first.name[:64]
    if any(hit.outdated for hit in passages):
        speaker += f" {builder.words('fillers', 'outdated')}"
    text, end = "", first.offset
    for hit in passages:
        gap = " … " if hit.offset > end + 4 else " "
        text += gap + hit.text[max(0, end - hit.offset) :]
        end = max(end, hit.offset + len(hit.text))
    return "- " + quoted(f"{speaker}:{text}")

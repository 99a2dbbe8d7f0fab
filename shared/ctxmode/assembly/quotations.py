"""The section of what the question points back to: a draft, a document, earlier conversations."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ctxmode import folding
from ctxmode.assembly.parts import PartBuilder
from ctxmode.assembly.report import Note, note_on
from ctxmode.assembly.sections import Section, joined, label_cost, line_cost, quoted, section

_LEAST_CLIPPED = 200


@dataclass(frozen=True)
class Quotation:
    label: str
    heading: str
    text: str
    position: int | None = None
    """Its message, if that is in this conversation."""
    divisible: bool = False
    """Its ends are of use where the whole has no room. Otherwise recall serves better."""


@dataclass(frozen=True)
class Brought:
    section: Section
    positions: Collection[int] = ()
    notes: Sequence[Note] = ()


def quotations_section(
    quotations: Sequence[Quotation], visible: Collection[int], builder: PartBuilder, tokens: int
) -> Brought:
    """As many as fit, in the order given, less those whose message is `visible`."""
    groups: dict[str, list[str]] = {}
    positions, notes, used = set(), [], 0
    for quotation in quotations:
        label, position = quotation.label, quotation.position
        if position in visible:
            continue
        for_label = 0 if label in groups else label_cost(label, builder)
        room = tokens - used - for_label
        whole = _printed(quotation.heading, quotation.text)
        shown = whole if line_cost(whole, builder) <= room else _clipped(quotation, builder, room)
        if shown:
            groups.setdefault(label, []).append(shown)
            used += for_label + line_cost(shown, builder)
        if position is not None and shown == whole:
            positions.add(position)
        elif position is not None:
            reason = "the question points back to it, and there is no room for all of it"
            notes.append(note_on(position, "clipped" if shown else "left out", reason, "window"))
    text = joined(section(label, lines, builder) for label, lines in groups.items())
    return Brought(Section("quotations", text, used), positions, notes)


def _printed(heading: str, text: str) -> str:
    # Blank lines and indentation are part of a draft, so each line is quoted by itself.
    lines = (f"  > {quoted(line.expandtabs(4))}".rstrip() for line in text.splitlines())
    return "\n".join([f"- {quoted(heading)}", *lines])


def _clipped(quotation: Quotation, builder: PartBuilder, tokens: int) -> str:
    if not quotation.divisible or tokens < _LEAST_CLIPPED:
        return ""

    def cost(text: str) -> int:
        return line_cost(_printed(quotation.heading, text), builder)

    text = folding.clip(quotation.text, tokens, cost, builder.language)
    return _printed(quotation.heading, text) if cost(text) <= tokens else ""

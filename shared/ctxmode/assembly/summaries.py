"""The section of summaries."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ctxmode.assembly.parts import PartBuilder
from ctxmode.assembly.report import Note, note_on_range
from ctxmode.assembly.sections import Section, label_cost, quoted, section
from ctxmode.records import Summary
from ctxmode.summary import shrink
from ctxmode.text.terms import squash


@dataclass(frozen=True)
class Digest:
    section: Section
    summaries: Sequence[Summary] = ()
    notes: Sequence[Note] = ()


def without(summaries: Sequence[Summary], statements: Collection[str]) -> list[Summary]:
    """The summaries, less the items that only repeat one of these statements."""
    said = {squash(statement) for statement in statements}

    def is_new(item: str) -> bool:
        return squash(item) not in said and squash(item.partition(": ")[2] or item) not in said

    return [
        replace(s, fields={name: list(filter(is_new, items)) for name, items in s.fields.items()})
        for s in summaries
    ]


def digest_of(summaries: Sequence[Summary], builder: PartBuilder, tokens: int) -> Digest:
    target = tokens - label_cost("summaries", builder)
    while True:
        kept = shrink(summaries, target, builder.counter.text) if target > 0 else []
        kept = [summary for summary in kept if summary.text]
        made = section("summaries", [line for s in kept for line in _lines(s, builder)], builder)
        if made.tokens <= tokens or not kept:
            return Digest(made, kept, _notes(summaries, kept))
        target -= made.tokens - tokens + 4


def _lines(summary: Summary, builder: PartBuilder) -> list[str]:
    first, last = summary.first_time[:10], summary.last_time[:10]
    lines = [f"{first}:" if first == last else f"{first} ~ {last}:"]
    order = {name: rank for rank, name in enumerate(builder.policy.summary_fields)}
    for name in sorted(summary.fields, key=lambda name: order.get(name, len(order))):  # type: ignore[call-overload]
        if items := summary.fields[name]:
            lines.append("- " + quoted(f"{builder.words('fields', name)}: {' | '.join(items)}"))
    return lines


def _notes(summaries: Sequence[Summary], kept: Sequence[Summary]) -> list[Note]:
    texts = {summary.start: summary.text for summary in kept}
    notes = []
    for summary in summaries:
        if summary.text != texts.get(summary.start, ""):
            note = note_on_range(
                summary.start,
                summary.end,
                "clipped" if summary.start in texts else "left out",
                "the summaries outgrow the room that this prompt has for them",
                "summary_share",
            )
            notes.append(replace(note, subject=f"the summary of {note.subject}"))
    return notes

"""The section of summaries: what still holds of them, and is not among the facts shown."""

import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest

from ctxmode.assembly.anchors import FactSelector
from ctxmode.assembly.parts import PartBuilder
from ctxmode.assembly.report import Note, note_on_range
from ctxmode.assembly.sections import Section, line_cost, quoted
from ctxmode.facts import FactBook, Occasion
from ctxmode.facts.things.traits import marked, parts_of
from ctxmode.records import Fact, Place, Summary
from ctxmode.summary import (
    Change,
    Known,
    entries_of,
    heading_of,
    is_stale,
    only,
    placed_lines,
    shrink,
    still_open,
)
from ctxmode.text.terms import terms

_LATEST_CHANGES = 100
_STEP = 16
"""Summaries that have to shrink do so by this many tokens at a time."""
_LEAST_SHARE = 0.4
"""Of their share, what the summaries keep when the decisions and values need the rest."""
_ALWAYS_FACTS = ("rule", "retire", "forget", "secret")
"""Whether these are shown is for the facts alone to say, since they can be lifted or run out."""


@dataclass(frozen=True)
class Digest:
    section: Section
    summaries: Sequence[Summary] = ()
    notes: Sequence[Note] = ()


def known_from(book: FactBook, occasion: Occasion) -> Known:
    session = occasion.session
    return Known(
        lambda position: book.said(session, position),
        lambda text, position, time: book.veil(text, session, position, time, asked=""),
        list(_changes(book, occasion)),
    )


def _changes(book: FactBook, occasion: Occasion) -> Iterator[Change]:
    for position in nlargest(_LATEST_CHANGES, book.outdated_positions(occasion.session)):
        for old in book.outdated(occasion.session, position):
            new = old.superseded_by
            if new is None or old.kind == "commitment":
                continue
            here = new.position is not None and new.session == old.session
            until = (new.position or 0) if here else sys.maxsize
            words, after = frozenset(terms(old.value)), frozenset(terms(new.value))
            if old.kind == "decision":
                words = frozenset(marked(old, "topic") - marked(old, "subject")) & words - after
            elif old.kind == "value" and len(old.value) < 3:
                words |= parts_of(old)
            whole = old.kind not in ("value", "entity") and len(words) > 2
            yield Change(words, after - words, position, until, paraphrased=whole)
    for fact in book.latest(occasion, ("decision",), _LATEST_CHANGES):
        if "change" in fact.traits and (rejected := marked(fact, "rejects")):
            chosen = marked(fact, "topic") - marked(fact, "subject")
            yield Change(frozenset(rejected), frozenset(chosen), 0, fact.position or 0)


def still_true(
    summaries: Sequence[Summary], known: Known, shown: Collection[Fact]
) -> list[Summary]:
    """The summaries less their constraints, what was changed or is hidden, and what is `shown`."""
    told = {(fact.position, fact.span) for fact in shown}

    chosen = [fact.value for fact in shown if "agreed" in fact.traits]

    def is_for_the_facts(text: str, place: Place) -> bool:
        return any(
            fact.kind in _ALWAYS_FACTS or fact.superseded_by or (fact.position, fact.span) in told
            for fact in (known.said(place.position) if place.topic >= 0 else ())
            if place.offset < fact.span[1] and fact.span[0] < place.offset + len(text)
        )

    def current(summary: Summary) -> Summary:
        changes = known.within(summary).changes
        # Without the suggestion that the user took, the wish for it would read as still open.
        lines = placed_lines(summary)
        met = {place.topic for _, text, place in lines if any(value in text for value in chosen)}
        return only(
            summary,
            lambda field, text, place: (
                field != "constraints"
                and (place.topic not in met or place.topic < 0 or field == "open")
                and not is_for_the_facts(text, place)
                and not is_stale(text, place.position, changes)
                and known.veil(
                    text, None if place.topic < 0 else place.position, summary.first_time
                )
                == text
            ),
        )

    return [current(summary) for summary in still_open(summaries)]


def summaries_for(summaries: Sequence[Summary], selector: FactSelector, most: int) -> Digest:
    """The summaries within their share, or within `most` tokens if that is less."""
    if not summaries:
        return Digest(Section("summaries"))
    builder, book, head = selector.builder, selector.book, selector.head(selector.room)

    def make() -> tuple[list[Summary], Digest]:
        kept = still_true(summaries, known_from(book, selector.occasion), head.facts)
        share = int(builder.policy.summary_share * selector.room)
        borrowed = max(0, head.section.tokens - selector.share)
        return kept, digest_of(kept, builder, max(share - borrowed, int(_LEAST_SHARE * share)))

    tree = tuple((s.level, s.start, s.end, s.origin, s.version) for s in summaries)
    # Not the book's version, which changes with every new fact, whatever it is about.
    changed = len(book.outdated_positions(selector.occasion.session))
    key = ("summaries", tree, changed, book.veils, head.section.text, selector.room)
    kept, usual = builder.remember(key, make)
    if usual.section.tokens <= most:
        return usual
    most -= most % _STEP
    return builder.remember((*key, most), lambda: digest_of(kept, builder, most))


def digest_of(summaries: Sequence[Summary], builder: PartBuilder, tokens: int) -> Digest:
    tongue, heading = heading_of(summaries, builder.language, builder.policy)
    target = tokens - line_cost(f"[{heading}]", builder) - 1
    while True:
        kept = shrink(summaries, target, builder.counter.text) if target > 0 else []
        lines = [f"- {quoted(entry)}" for summary in kept for entry in entries_of(summary, tongue)]
        lines = [f"[{heading}]", *lines] if lines else []
        size = sum(line_cost(line, builder) for line in lines) + bool(lines)
        if size <= tokens or not lines:
            made = Section("summaries", "\n".join(lines), size)
            return Digest(made, kept if lines else [], _notes(summaries, kept))
        target -= size - tokens + 4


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

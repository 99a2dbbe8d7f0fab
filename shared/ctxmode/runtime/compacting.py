"""Moving the window on, and summarising what it leaves behind.

Code writes every summary at once, so a compaction never depends on a model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from sqlalchemy import Connection

from ctxmode.assembly.summaries import known_from
from ctxmode.facts import FactBook, Occasion, statement
from ctxmode.languages import detect
from ctxmode.policy import Policy
from ctxmode.records import Entry, Summary
from ctxmode.runtime import embedding, stepping
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.turn_input import TurnInput, language_of
from ctxmode.runtime.view import ReadView
from ctxmode.steps import Steps
from ctxmode.store import log, summaries
from ctxmode.store.session_rows import SessionRow
from ctxmode.summary import VERSION, improve, merged, merges, placed_lines, segments, summarise

_PAGE = 2000


@dataclass(frozen=True)
class Compaction:
    seen: SessionRow
    top: Sequence[Summary]
    step: stepping.Step
    new: Sequence[Summary]


def due(context: SessionContext, inputs: TurnInput, model: str | None) -> Compaction | None:
    """The compaction that this prompt calls for. `model` names the vectors to cut topics by."""
    policy, head = context.policy, inputs.view.head
    if policy.mode == "direct":
        return None
    if (step := stepping.due(context, inputs)) is None:
        return None
    frame = replace(step.frame, language=language_of(inputs.window, policy))
    top = inputs.view.top()
    new: list[Summary] = []
    if policy.summarises:
        new = carried_on(context, inputs.view, top, head.state.task, frame.start, model)
    if context.models.llm:
        new = [replace(summary, origin="pending") for summary in new]
    return Compaction(head, top, step._replace(frame=frame), new)


def rewritten(
    db: Connection, head: SessionRow, summary: Summary, policy: Policy, book: FactBook
) -> Summary:
    """A stored summary as code writes it now. One whose messages are gone stays as it is."""
    made: Summary | None
    if len(below := summaries.children(db, head, summary)) > 1:
        made = merged(below, policy)
    else:
        rows = log.rows(db, head, summary.start, summary.end)
        if all(row.role == "system" for row in rows):
            return replace(summary, origin="received")
        own = (r for r in rows if r.body and r.task == summary.task and r.role != "system")
        said = [Entry(row.position, row.body, row.time, row.task, row.tokens) for row in own]
        known = known_from(book, Occasion(head.name, summary.task))
        made = summarise(said, policy, language_of(said, policy), known) if said else None
    fields, places = (made.fields, made.places) if made else ({}, {})
    return replace(summary, fields=fields, places=places, version=VERSION)


def carried_on(
    context: SessionContext,
    view: ReadView,
    top: Sequence[Summary],
    task: str,
    stop: int,
    model: str | None = None,
) -> list[Summary]:
    """The summaries, of every level, that carry a task's `top` on to `stop`."""
    db, head, policy = view.db, view.head, context.policy
    entries = log.forward(db, head.id, top[-1].end if top else 0, stop, context.pricing, task)
    said = (entry for entry in entries if entry.role != "system")
    known = known_from(view.book, replace(view.occasion(), task=task))
    leaves = [
        summarise(segment, policy, language_of(segment, policy), known)
        for segment in _segments(context, db, head, said, model)
    ]
    return [*leaves, *merges([*top, *leaves], policy)] if leaves else []


def improving(
    context: SessionContext, view: ReadView, summary: Summary, calls: int | None
) -> Steps[Summary]:
    """The requests for a model's version of a summary. Its source is read now."""
    policy, occasion = context.policy, Occasion(view.head.name, summary.task)
    known = known_from(view.book, occasion)
    facts = [fact for fact in view.book.standing(occasion) if fact.kind != "preference"]
    sources: list[Entry] | list[Summary]
    if summary.level:
        sources = summaries.children(view.db, view.head, summary)
        language = detect(summary.text) if policy.language == "auto" else policy.language
        places = {place.position for _, _, place in placed_lines(summary)}
    else:
        span = (summary.start, summary.end)
        sources = list(log.forward(view.db, view.head.id, *span, context.pricing, summary.task))
        language, places = language_of(sources, policy), {entry.position for entry in sources}
    facts += [fact for place in places for fact in known.said(place) if fact.kind != "entity"]
    anchored = "\n".join(map(statement, facts))
    return improve(summary, sources, anchored, policy, context.counter.text, language, known, calls)


def _segments(
    context: SessionContext,
    db: Connection,
    head: SessionRow,
    entries: Iterator[Entry],
    model: str | None,
) -> Iterator[Sequence[Entry]]:
    """A page at a time, so that a long import is never all in memory."""
    rest: Sequence[Entry] = []
    while page := list(islice(entries, _PAGE)):
        page = [*rest, *page]
        vectors = embedding.topics(db, head.id, model, page) if model else None
        *done, rest = segments(page, context.policy, vectors)
        yield from done
    if rest:
        yield rest


def commit(context: SessionContext, compaction: Compaction) -> bool:
    """False if another writer has edited the log or compacted it meanwhile."""
    seen, task = compaction.seen, compaction.seen.state.task
    with context.amending() as (db, head):
        if head is None or head.epoch != seen.epoch:
            return False
        if head.state.frames.get(task) != seen.state.frames.get(task):
            return False
        if compaction.new:
            if _places(summaries.top(db, head, task)) != _places(compaction.top):
                return False
            summaries.add(db, head, compaction.top, compaction.new)
        stepping.take(db, head, task, compaction.step)
    context.emit("compaction", start=compaction.step.frame.start, summaries=len(compaction.new))
    return True


def _places(top: Sequence[Summary]) -> list[tuple[int, int, int]]:
    return [(summary.level, summary.start, summary.end) for summary in top]

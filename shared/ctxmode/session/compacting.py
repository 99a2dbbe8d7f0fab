"""Moving the window on, and summarising what it leaves behind.

Code writes every summary at once, so a compaction never depends on a model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from sqlalchemy import Connection

from ctxmode.assembly.context import summaries_for
from ctxmode.assembly.window import next_frame
from ctxmode.records import Entry, Frame, Summary
from ctxmode.session import embedding
from ctxmode.session.desk import Desk
from ctxmode.session.scene import Scene, language_of
from ctxmode.store import log, summaries
from ctxmode.store.heads import Head
from ctxmode.summary import merges, segments, summarise

_PAGE = 2000


@dataclass(frozen=True)
class Compaction:
    seen: Head
    top: Sequence[Summary]
    frame: Frame
    new: Sequence[Summary]


def due(desk: Desk, scene: Scene, model: str | None) -> Compaction | None:
    """The compaction that this prompt calls for. `model` names the vectors to cut topics by."""
    policy, shelf, head = desk.policy, scene.shelf, scene.visit.head
    if policy.mode == "direct":
        return None
    frame = scene.frame
    if scene.cut:
        start = scene.window[0].position
        frame = replace(frame, start=start, folded=max(frame.folded, start))
    used = shelf.head(shelf.room).section.tokens
    used += summaries_for(scene.summaries, shelf, shelf.room).section.tokens
    turns = head.state.turns - (scene.current.start < head.length)
    frame = (
        next_frame(frame, scene.history, shelf.press, room=shelf.room, head=used, turns=turns)
        or frame
    )
    if frame is scene.frame:
        return None
    frame = replace(frame, language=language_of(scene.window, policy))
    top = scene.visit.top()
    new: list[Summary] = []
    if policy.summarises:
        new = extended(desk, scene.visit.db, head, top, head.state.task, frame.start, model)
    if desk.models.llm:
        new = [replace(summary, origin="pending") for summary in new]
    return Compaction(head, top, frame, new)


def extended(
    desk: Desk,
    db: Connection,
    head: Head,
    top: Sequence[Summary],
    task: str,
    stop: int,
    model: str | None = None,
) -> list[Summary]:
    """The summaries, of every level, that carry a task's `top` on to `stop`."""
    entries = log.forward(db, head.id, top[-1].end if top else 0, stop, desk.pricing, task)
    said = (entry for entry in entries if entry.role != "system")
    leaves = [
        summarise(segment, desk.policy, desk.counter.text, language_of(segment, desk.policy))
        for segment in _segments(desk, db, head, said, model)
    ]
    return [*leaves, *merges([*top, *leaves], desk.policy, desk.counter.text)] if leaves else []


def _segments(
    desk: Desk, db: Connection, head: Head, entries: Iterator[Entry], model: str | None
) -> Iterator[Sequence[Entry]]:
    """A page at a time, so that a long import is never all in memory."""
    rest: Sequence[Entry] = []
    while page := list(islice(entries, _PAGE)):
        page = [*rest, *page]
        vectors = embedding.topics(db, head.id, model, page) if model else None
        *done, rest = segments(page, desk.policy, vectors)
        yield from done
    if rest:
        yield rest


def commit(desk: Desk, compaction: Compaction) -> bool:
    """False if another writer has edited the log or compacted it meanwhile."""
    seen, task = compaction.seen, compaction.seen.state.task
    with desk.amending() as (db, head):
        if head is None or head.epoch != seen.epoch:
            return False
        if head.state.frames.get(task) != seen.state.frames.get(task):
            return False
        if compaction.new:
            if _places(summaries.top(db, head, task)) != _places(compaction.top):
                return False
            summaries.add(db, head, compaction.top, compaction.new)
        head.state.frames[task] = compaction.frame
    desk.emit("compaction", start=compaction.frame.start, summaries=len(compaction.new))
    return True


def _places(top: Sequence[Summary]) -> list[tuple[int, int, int]]:
    return [(summary.level, summary.start, summary.end) for summary in top]

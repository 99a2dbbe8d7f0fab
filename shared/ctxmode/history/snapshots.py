"""Taking a session out of its store, putting one in, and going back to an earlier point."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any

from sqlalchemy import Connection, Row

from ctxmode.errors import InputError, SnapshotError
from ctxmode.facts import mine
from ctxmode.history.snapshot_format import FORMAT, VERSION, SavedMessage, Snapshot
from ctxmode.messages import checked, digest, fingerprint, now
from ctxmode.policy import settings_of
from ctxmode.records import Entry, Fact, Frame, Summary
from ctxmode.runtime import compacting, writing
from ctxmode.runtime.context import SessionContext
from ctxmode.store import bounded_logs, facts, log, summaries
from ctxmode.store.session_rows import SessionRow
from ctxmode.summary import frontier


@dataclass(frozen=True)
class SnapshotInfo:
    """An automatic snapshot: the session as it was when it had this many messages."""

    number: int
    time: str
    messages: int


def automatic(context: SessionContext) -> list[SnapshotInfo]:
    with context.reading() as (db, head):
        kept = bounded_logs.checkpoints.all(db, head.id)
    return [SnapshotInfo(one["number"], one["time"], one["messages"]) for one in kept]


def _checkpoint(db: Connection, head: SessionRow, number: int | None) -> dict[str, Any]:
    kept = {one["number"]: one for one in bounded_logs.checkpoints.all(db, head.id)}
    if not kept:
        raise SnapshotError("This session has no automatic snapshots; set snapshot_every.")
    if number is not None and number not in kept:
        raise SnapshotError(f"There is no automatic snapshot {number!r}; those kept are {[*kept]}.")
    return dict(kept[max(kept) if number is None else number])


def rollback(context: SessionContext, number: int | None) -> None:
    with context.writing() as (db, head):
        checkpoint = _checkpoint(db, head, number)
        writing.rewind(db, head, checkpoint["messages"])
        facts.delete_from(db, head, checkpoint["facts"])
        head.state.task = checkpoint["task"]


def snapshot(context: SessionContext, compact: bool, at: int | None) -> dict[str, Any]:
    with context.reading() as (db, head):
        state = head.state
        if at is not None:
            checkpoint = _checkpoint(db, head, at)
            head.length, head.facts = checkpoint["messages"], checkpoint["facts"]
            state.task, state.branches = checkpoint["task"], 0
        events = [
            event for event in facts.since(db, head.id, context.id) if event.number < head.facts
        ]
        tree = [summary for summary in summaries.every(db, head) if summary.end <= head.length]
        frames = {task: f for task, f in state.frames.items() if f.folded <= head.length}
        if compact:
            rows, tree = _last_turns(context, db, head, frontier(tree))
            frames = {}
        else:
            rows = [
                _saved(row)
                for row in log.every_row(db, head)
                if row.branch or row.position < head.length
            ]
    parts = {
        "messages": rows,
        "facts": [{"recorded": event.recorded, **facts.as_json(event.fact)} for event in events],
        "summaries": [asdict(summary) for summary in tree],
    }
    return {
        "format": FORMAT,
        "version": VERSION,
        "session": context.id,
        "user": head.owner,
        "taken": now(),
        "compact": compact,
        "policy": settings_of(context.policy),
        "task": state.task,
        "length": head.length,
        "base": min(state.base, head.length),
        "extracted": min(state.extracted, head.length),
        "frames": {task: asdict(frame) for task, frame in frames.items()},
        "sent": state.sent,
        "counts": {name: len(part) for name, part in parts.items()},
        **parts,
    }


def _saved(row: Row[Any]) -> dict[str, Any]:
    saved = {"position": row.position, "time": row.time, "message": row.body}
    saved |= {name: value for name in ("branch", "task") if (value := getattr(row, name))}
    if row.body is None or digest(row.body) != row.digest:
        saved |= {"role": row.role, "digest": row.digest}
    return saved


def _last_turns(
    context: SessionContext, db: Connection, head: SessionRow, top: list[Summary]
) -> tuple[list[dict[str, Any]], list[Summary]]:
    """Each task's last turns and the system prompt, with summaries of all that comes before."""
    system = log.last_system(db, head, head.length)
    kept = {e.position: e for e in log.pick(db, head.id, [] if system is None else [system])}
    tree: list[Summary] = []
    for task in log.tasks(db, head):
        own = [summary for summary in top if summary.task == task]
        begin = own[-1].end if own else 0
        entries = log.backward(db, head.id, begin, head.length, log.STORED_COUNTS, task)
        turns = max(context.policy.recent_turns, 1)
        starts = list(islice((e.position for e in entries if e.role == "user"), turns + 1))
        start = starts[turns - 1] if len(starts) > turns else begin
        kept |= {e.position: e for e in log.forward(db, head.id, start, head.length, task=task)}
        # Unmerged, because the summaries are now all that is left of these turns.
        new = compacting.extended(context, db, head, own, task, start)
        tree += [*own, *(summary for summary in new if summary.level == 0)]
    rows = [
        {"position": e.position, "time": e.time, "task": e.task, "message": e.message}
        for _, e in sorted(kept.items())
    ]
    return rows, [replace(s, origin="extractive") if s.origin == "pending" else s for s in tree]


def restore(context: SessionContext, saved: Snapshot, overwrite: bool) -> None:
    lines = [_line(context, message) for message in saved.messages]
    with context.writing() as (db, head):
        if (head.length or head.facts) and not overwrite:
            raise SnapshotError(
                f"The store already has a session {context.id!r}. Restore under another "
                "session_id, or pass replace=True."
            )
        writing.rewind(db, head, 0)
        facts.delete_from(db, head, 0)
        state = head.state
        log.insert(db, _rows(head, saved, lines))
        state.branches += max((message.branch for message in saved.messages), default=0)
        head.length = saved.length
        log.recount(db, head)
        facts.insert(
            db,
            head,
            ((f.recorded, Fact(**{k: v for k, v in f if k != "recorded"})) for f in saved.facts),
        )
        summaries.add(db, head, [], [Summary(**dict(summary)) for summary in saved.summaries])
        state.frames = {task: Frame(**dict(frame)) for task, frame in saved.frames.items()}
        state.task, state.sent, state.checkpoint_turns = saved.task, saved.sent, state.turns
        state.base, state.extracted = min(saved.base, head.length), saved.extracted


def _line(context: SessionContext, saved: SavedMessage) -> log.Line:
    if saved.message is None:
        return log.Line(
            str(saved.role), None, saved.time, None, str(saved.digest), 0, None, None, None
        )
    line = writing.line_of(context, saved.message, saved.time)
    return line._replace(digest=saved.digest or line.digest)


def _rows(head: SessionRow, saved: Snapshot, lines: list[log.Line]) -> Iterator[dict[str, Any]]:
    state = head.state
    for message, line in zip(saved.messages, lines, strict=True):
        branch = message.branch and message.branch + state.branches
        if not branch:
            state.chain = fingerprint(state.chain + line.digest)
        yield log.row_of(head, line, branch, message.position, message.task, state.chain)


def recover(context: SessionContext, text: str) -> list[Fact]:
    reply = checked({"role": "assistant", "content": text}, "The text")
    with context.writing() as (db, head):
        found = mine(Entry(0, reply, now(), head.state.task), context.policy)
        state = [
            replace(f, position=None, session=context.id) for f in found if f.source == "state"
        ]
        if not state:
            raise InputError("The text holds no [STATE_UPDATE] with a readable JSON object.")
        facts.append(db, head, state)
    return [fact for fact in state if fact.kind == "state"]

"""Taking a session out of its store, and going back to an earlier point."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from sqlalchemy import Connection, Row

from ctxmode.errors import InputError, SnapshotError
from ctxmode.facts import mine
from ctxmode.history.snapshot_format import FORMAT, VERSION, plain, saved_decision, saved_fact
from ctxmode.messages import checked, digest, now
from ctxmode.policy import settings_of
from ctxmode.records import Entry, Fact, Summary
from ctxmode.runtime import compacting, ledgers, rederiving, writing
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.view import ReadView
from ctxmode.store import bounded_logs, decisions, facts, log, owners, summaries
from ctxmode.store.decisions import Decision
from ctxmode.store.ledgers import as_json
from ctxmode.store.session_rows import FRAME, SessionRow
from ctxmode.store.summaries import SUMMARY
from ctxmode.summary import frontier


@dataclass(frozen=True)
class SnapshotInfo:
    """An automatic snapshot: the session as it was when it had this many messages."""

    number: int
    time: str
    messages: int


def automatic(context: SessionContext) -> list[SnapshotInfo]:
    kept = bounded_logs.checkpoints.all(context.store._reader, context.head().id)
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
        facts.delete_received(db, head, checkpoint["facts"])
        decisions.delete_pins(db, head, checkpoint["facts"])
        head.state.task = checkpoint["task"]


def snapshot(context: SessionContext, compact: bool, at: int | None) -> dict[str, Any]:
    if compact:
        # Its facts and summaries can never be derived again.
        rederiving.for_session(context, bounded=False)
    while True:
        with context.read_view() as view:
            data = _taken(context, view, compact, at)
            if not view.is_stale():
                return data


def _taken(
    context: SessionContext, view: ReadView, compact: bool, at: int | None
) -> dict[str, Any]:
    db, head = view.db, replace(view.head, state=replace(view.head.state))
    state = head.state
    if at is not None:
        checkpoint = _checkpoint(db, head, at)
        head.length, head.facts = checkpoint["messages"], checkpoint["facts"]
        state.task, state.branches = checkpoint["task"], 0
    events = [
        event
        for event in facts.of_session(db, head.id)
        if (event.fact.position or 0) < head.length or event.fact.position is None
        if event.fact.position is not None or (event.number or 0) < head.facts
    ]
    tree = [summary for summary in summaries.every(db, head) if summary.end <= head.length]
    frames = {task: f for task, f in state.frames.items() if f.folded <= head.length}
    if compact:
        positions, tree = _last_turns(context, view, head, frontier(tree))
        rows = [row for at in positions for row in log.rows(db, head, at, at + 1)]
        frames = {}
    else:
        rows = [row for row in log.every_row(db, head) if row.branch or row.position < head.length]
    runs = ledgers.for_snapshot(context, db, head, compact)
    parts = {
        "messages": list(map(_saved, rows)),
        "facts": list(map(saved_fact, events)),
        "decisions": list(map(saved_decision, _decided(view, head))),
        "summaries": plain(list(map(SUMMARY.dump, tree))),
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
        "frames": {task: plain(FRAME.dump(frame)) for task, frame in frames.items()},
        "sent": state.sent,
        "facts_version": head.facts_version,
        "vetted": state.vetted,
        "ledgers": {task: as_json(ledger) for task, ledger in runs.items()},
        "counts": {name: len(part) for name, part in parts.items()},
        **parts,
    }


def _decided(view: ReadView, head: SessionRow) -> Iterator[Decision]:
    """What was decided in this session, and what was decided elsewhere about its facts."""
    for decision in decisions.of_session(view.db, head.id):
        if decision.action != "pin" or (decision.number or 0) < head.facts:
            yield decision
    for decision in decisions.of_owner(view.db, owners.of_user(head.owner)) if head.owner else ():
        if decision.session != head.id and any(t.session == head.name for t in decision.targets):
            readable = view.scope.user is not None and decision.action == "edit"
            yield decision if readable else replace(decision, action="retire", fact=None)


def _saved(row: Row[Any]) -> dict[str, Any]:
    saved = {"position": row.position, "time": row.time, "message": row.body}
    saved |= {name: value for name in ("branch", "task") if (value := getattr(row, name))}
    if row.audience is not None:
        saved["audience"] = row.audience
    if row.body is None or digest(row.body) != row.digest:
        saved |= {"role": row.role, "digest": row.digest}
    return saved


def _last_turns(
    context: SessionContext, view: ReadView, head: SessionRow, top: list[Summary]
) -> tuple[list[int], list[Summary]]:
    """Each task's last turns and the system prompt, with summaries of all that comes before."""
    db, system = view.db, log.last_system(view.db, head, head.length)
    kept = set() if system is None else {system}
    tree: list[Summary] = []
    for task in log.tasks(db, head):
        own = [summary for summary in top if summary.task == task]
        begin = own[-1].end if own else 0
        entries = log.backward(db, head.id, begin, head.length, log.STORED_COUNTS, task)
        turns = max(context.policy.recent_turns, 1)
        starts = list(islice((e.position for e in entries if e.role == "user"), turns + 1))
        start = starts[turns - 1] if len(starts) > turns else begin
        kept |= {e.position for e in log.forward(db, head.id, start, head.length, task=task)}
        # Unmerged, because the summaries are now all that is left of these turns.
        new = compacting.carried_on(context, view, own, task, start)
        tree += [*own, *(summary for summary in new if summary.level == 0)]
    return sorted(kept), [replace(summary, origin="received") for summary in tree]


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

"""Putting a snapshot into a store. What was deleted from that store since stays deleted."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import groupby

from sqlalchemy import Connection

from ctxmode.errors import SnapshotError
from ctxmode.history.erasing import Eraser
from ctxmode.history.forgetting import holds, without
from ctxmode.history.snapshot_format import SavedMessage, Snapshot
from ctxmode.messages import moment, text_of
from ctxmode.records import Frame, Summary
from ctxmode.runtime import deleted, preparing, rederiving, sketching, writing
from ctxmode.runtime.context import SessionContext
from ctxmode.store import decisions, facts, format1, ledgers, log, owners, session_rows, summaries
from ctxmode.store.decisions import Decision
from ctxmode.store.facts import Event
from ctxmode.store.session_rows import SessionRow


def restore(context: SessionContext, saved: Snapshot, overwrite: bool) -> None:
    db, user = context.store._reader, context.head().owner
    noted = deleted.noted(db, context.id, user) | deleted.noted(db, saved.session, saved.user)
    given = [_line(context, saved, message) for message in saved.messages]
    lines = [
        deleted.as_erased(db, line, context.id, user)
        if line.digest in noted and not m.digest
        else line
        for m, line in zip(saved.messages, given, strict=True)
    ]
    live = {m.position: line for m, line in zip(saved.messages, lines, strict=True) if not m.branch}
    erased = [
        message.position
        for message, line, was in zip(saved.messages, lines, given, strict=True)
        if line is not was and not message.branch
    ]
    events, made = _memories(context, saved, live)
    kept = [event for event in events if _survives(event, noted, live)]
    eraser = Eraser(e.fact.quote or e.fact.value for e in events if e.fact.id in noted)
    unseen = _erased_at(db, saved.session, noted) if saved.compact and noted else set()
    with context.writing() as (db, head):
        if (head.length or head.facts) and not overwrite:
            raise SnapshotError(
                f"The store already has a session {context.id!r}. Restore under another "
                "session_id, or pass replace=True."
            )
        writing.rewind(db, head, 0)
        facts.delete_all(db, head)
        _log(db, head, saved, lines)
        facts.insert(db, head, list(_renamed(kept, head.name)))
        restore_decisions(db, head, made, noted)
        state, intact = head.state, min(erased, default=saved.length)
        tree = [one.summary(saved.compact) for one in saved.summaries if one.end <= intact]
        summaries.add(db, head, [], [_less(summary, eraser, unseen) for summary in tree])
        for task, ledger in saved.ledgers.items():
            items = tuple(i for i in ledger.items if not holds(i, {*erased, *unseen}, eraser))
            ledgers.write(db, head, task, replace(ledger, items=items), given=True)
        frames = {task: one.frame() for task, one in saved.frames.items() if one.folded <= intact}
        _state(head, saved, frames)
        state.recorded = max([state.recorded, *(event.recorded for event in kept)])
        head.facts_version = 0 if erased else saved.facts_version
    rederiving.for_session(context, bounded=False, again=True)


def _erased_at(db: Connection, name: str, noted: Collection[str]) -> set[int]:
    """A compact snapshot lacks its old messages. The session that it was taken of may have them."""
    head = session_rows.read(db, name)
    outline = log.outline(db, head.id, 0, head.length) if head else ()
    return {position for position, digest, _ in outline if digest in noted}


def _less(summary: Summary, eraser: Eraser, erased: Collection[int]) -> Summary:
    if any(summary.start <= position < summary.end for position in erased):
        placed = (zip(summary.fields[n], some, strict=False) for n, some in summary.places.items())
        safe = {line for pairs in placed for line, place in pairs if place.position not in erased}
        summary = without(summary, lambda line: line not in safe)
    return without(summary, eraser.finds) if eraser.finds(summary.text) else summary


def _line(context: SessionContext, saved: Snapshot, message: SavedMessage) -> log.Line:
    audience = message.audience
    if context.scope.audience is None:
        audience = None
    elif saved.user is None or saved.version == 1:
        audience = context.scope.audience
    if message.message is None:
        role, mark = str(message.role), str(message.digest)
        return log.Line(role, None, message.time, None, mark, 0, None, None, None, audience)
    line = preparing.line_of(context, message.message, message.time)
    audience = None if line.audience is None else audience
    return line._replace(digest=message.digest or line.digest, audience=audience)


def _log(db: Connection, head: SessionRow, saved: Snapshot, lines: list[log.Line]) -> None:
    state = head.state
    rows = (
        log.row_of(head, line, one.branch and one.branch + state.branches, one.position, one.task)
        for one, line in zip(saved.messages, lines, strict=True)
    )
    log.insert(db, rows)
    state.branches += max((message.branch for message in saved.messages), default=0)
    head.length = saved.length
    log.recount(db, head)
    sketching.renew(db, head)
    times = {message.time for message in saved.messages if not message.branch}
    state.said = max((moment(time).timestamp() for time in times), default=0.0)


def _state(head: SessionRow, saved: Snapshot, frames: dict[str, Frame]) -> None:
    state = head.state
    state.frames, state.task, state.sent = frames, saved.task, saved.sent
    state.base, state.extracted = min(saved.base, head.length), saved.extracted
    state.checkpoint_turns, state.vetted = state.turns, saved.vetted
    state.remined = state.summaries_version = 0


def _memories(
    context: SessionContext, saved: Snapshot, live: dict[int, log.Line]
) -> tuple[list[Event], list[Decision]]:
    """A snapshot of nobody's session, restored for a user, becomes theirs."""
    owner = context.scope.learner
    if saved.version > 1:
        whose = {True: owner, False: owner if saved.user is None else None}
        events = [one.event(whose[one.taught]) for one in saved.facts]
        events = [e if e.fact.position in live else _received(e) for e in events]
        return events, [one.decision(whose[one.taught]) for one in saved.decisions]
    old, latest = [], 0.0
    for number, one in enumerate(saved.facts):
        latest, line = (
            max(latest, one.recorded),
            live.get(-1 if one.position is None else one.position),
        )
        source = (line.digest, text_of(line.body or {})) if line else (None, "")
        old.append(format1.OldFact(latest, saved.session, number, one.body(), *source))
    items = [item for _, item in format1.converted(old, owner)]
    return [i for i in items if isinstance(i, Event)], [i for i in items if isinstance(i, Decision)]


def _received(event: Event) -> Event:
    """Its message is not in the snapshot, so it cannot be derived again."""
    origin = "received" if event.fact.origin == "mined" else event.fact.origin
    return event._replace(fact=replace(event.fact, origin=origin))


def _survives(event: Event, noted: Collection[str], live: dict[int, log.Line]) -> bool:
    if event.fact.id in noted or event.message not in noted:
        return event.fact.id not in noted
    line = live.get(-1 if event.fact.position is None else event.fact.position)
    return line is not None and event.fact.quote in text_of(line.body or {})


def _renamed(events: list[Event], name: str) -> Iterator[Event]:
    """A copy under another name has facts of its own."""
    for (_, message), some in groupby(events, lambda e: (e.fact.position, e.message)):
        group = list(some)
        renamed = facts.identified((e.fact for e in group), name, message or str(group[0].recorded))
        for event, fact in zip(group, renamed, strict=True):
            yield event if event.fact.session == name else event._replace(fact=fact)


def restore_decisions(
    db: Connection, head: SessionRow | None, made: list[Decision], noted: Collection[str]
) -> None:
    """Those that the store does not hold yet. One that it holds may have been edited since."""
    held = {decision.id for decision in decisions.of_session(db, head.id)} if head else set()
    for owner in {decision.owner for decision in made if decision.owner}:
        with owners.changing(db, owner):
            held |= {decision.id for decision in decisions.of_owner(db, owner)}
    for decision in made:
        if decision.id in held or (decision.id in noted and not decision.targets):
            continue
        fact = None if decision.id in noted else decision.fact
        if fact and head and decision.action == "pin":
            fact = replace(fact, session=head.name)
        action = decision.action if fact else "retire"
        # An edit is made on the owner's memory as a whole, and so belongs to no session.
        within = None if action == "edit" and decision.owner else head
        decisions.insert(db, within, replace(decision, fact=fact, action=action))

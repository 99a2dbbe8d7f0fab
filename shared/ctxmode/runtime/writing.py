"""Changing the log: appending messages with their facts, and setting a tail aside."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection

from ctxmode.messages import (
    Message,
    calls_of,
    checked,
    digest,
    moment,
    now,
    role_of,
    text_of,
    time_in,
)
from ctxmode.recall import encode, intent_of
from ctxmode.records import Entry
from ctxmode.runtime import deleted, learning, sketching
from ctxmode.runtime.caches import cache_of
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.threads import given_up
from ctxmode.steps import Failure
from ctxmode.store import bounded_logs, facts, ledgers, log, prompts, summaries, vectors
from ctxmode.store.facts import Event
from ctxmode.store.owners import new_mark
from ctxmode.store.session_rows import SessionRow
from ctxmode.text.dates import local


@dataclass(frozen=True)
class Batch:
    """Messages worked up before any lock is taken."""

    lines: list[log.Line]
    events: dict[int, list[Event]]
    """By the index of their line. Those that are new have not been recorded yet."""
    task: str
    withheld: bool


class _UnwantedError(Exception):
    pass


def flattened(given: Sequence[Any]) -> list[Message]:
    """The checked messages of `add(one, two)` or `add([one, two])`."""
    messages: list[object] = []
    for item in given:
        many = isinstance(item, Iterable) and not isinstance(item, str | bytes | Mapping)
        messages.extend(item if many and not hasattr(item, "model_dump") else [item])
    if len(messages) == 1:
        return [checked(messages[0])]
    return [checked(message, f"Message {number}") for number, message in enumerate(messages, 1)]


def add(context: SessionContext, messages: Sequence[Message]) -> None:
    batch = prepared(context, messages)
    with suppress(_UnwantedError), context.writing() as (db, head):
        late = not head.length and deleted.is_late_reply(context, db, batch.lines)
        if late or _is_second_try(context, head, batch):
            raise _UnwantedError
        append(context, db, head, batch)
        if (signal := given_up.get()) is not None:
            cache_of(context.store).added[head.id] = signal, _outcome(head, batch)
    context.prompted_at = None


def _is_second_try(context: SessionContext, head: SessionRow, batch: Batch) -> bool:
    """A caller can give up in the moment between the commit and hearing of it."""
    signal, outcome = cache_of(context.store).added.get(head.id) or (None, None)
    if signal is None or not signal.done() or outcome != _outcome(head, batch):
        return False
    cache_of(context.store).added[head.id] = given_up.get(), outcome
    return True


def _outcome(head: SessionRow, batch: Batch) -> int:
    return hash((head.epoch, head.length, *(line.digest for line in batch.lines)))


def line_of(context: SessionContext, message: Message, time: str) -> log.Line:
    role = role_of(message)
    return log.Line(
        role=role,
        speaker=_column(message.get("name")),
        time=time,
        intent=_column(intent(context, text_of(message))) if role == "user" else None,
        digest=digest(message),
        tokens=context.counter.message(message),
        counter=context.counter.name,
        terms=encode(message),
        body=message,
        audience=None if message.get("own_words") is False else context.scope.audience,
    )


def _column(text: str | None) -> str | None:
    """What a text column of either database can hold."""
    return text[:256].replace("\0", "").encode(errors="replace").decode() if text else None


def intent(context: SessionContext, text: str) -> str | None:
    """The classifier may be a model, and a tool loop asks the same question again and again."""
    classifier = context.policy.intents
    if not callable(classifier):
        return None if classifier is None else intent_of(text, context.policy)
    key = ("intent", context.models.name_of(classifier), text)
    if (known := context.shared_memo.get(key)) is None:
        known = context.shared_memo[key] = (_classified(context, text),)
    found: str | None = known[0]
    return found


def _classified(context: SessionContext, text: str) -> str | None:
    try:
        found = intent_of(text, context.policy)
    except Exception as error:  # noqa: BLE001 - the classifier is the application's
        context.fell_back("intents", Failure(f"the callable raised {type(error).__name__}", error))
        return None
    return None if found is None else str(found)


def prepared(
    context: SessionContext, items: Sequence[Message | int], after: int | None = None
) -> Batch:
    """A number among `items` is a position in the log, whose message is to be put back.

    `after` is for a list that a framework hands over again: the position that it will follow.
    """
    db, head = context.store._reader, context.head()
    start = head.length if after is None else after
    earlier = log.spoken_before(db, head, start) if start else []
    time, zone = now(), context.policy.timezone
    lines: list[log.Line] = []
    events: dict[int, list[Event]] = {}
    for index, item in enumerate(items):
        if isinstance(item, int):
            # Should it be gone meanwhile, the epoch has changed and the batch is not written.
            lines += map(log.line_of, log.rows(db, head, item, item + 1))
            events[index] = facts.between(db, head, item, item + 1)
        else:
            lines.append(line_of(context, item, local(time_in(item) or time, zone)))
    if after is not None:
        lines = deleted.refused(context, head, lines, begun=bool(earlier), known=events.keys())
    task, withheld = head.state.task, head.state.withheld
    entries = [
        Entry(start + index, line.body, line.time, task)
        for index, line in enumerate(lines)
        if line.body and index not in events
    ]
    names = learning.named(context, entries)
    mined = learning.mined(
        entries, earlier, context.policy, learning.sentence_vectors(context, entries)
    )
    for entry, found in zip(entries, mined, strict=True):
        line = lines[index := entry.position - start]
        withheld = withheld and line.role != "user"
        if found := [*found, *names.get(entry.position, ())]:
            kept, held_back = learning.approved(context, found, line.digest)
            owner = None if line.audience is None else context.scope.learner
            events[index] = [Event(fact, 0.0, 0.0, owner, line.digest) for fact in kept]
            withheld = withheld or held_back
        if withheld:
            lines[index] = line._replace(audience=None)
    return Batch(lines, events, task, withheld)


def append(context: SessionContext, db: Connection, head: SessionRow, batch: Batch) -> None:
    start, state, recorded = head.length, head.state, facts.stamp(head)
    log.append(db, head, batch.lines)
    sketching.extend(db, head, batch.lines)
    stored = []
    for index, line in enumerate(batch.lines):
        state.said = max(state.said, moment(line.time).timestamp())
        if events := batch.events.get(index):
            # Another writer may have added messages, or switched the task, since they were mined.
            placed = (
                replace(
                    f, position=start + index, task=state.task if f.task == batch.task else f.task
                )
                for f, *_ in events
            )
            for event, fact in zip(
                events, facts.identified(placed, head.name, line.digest), strict=True
            ):
                stored.append(
                    event._replace(fact=fact, said=state.said, recorded=event.recorded or recorded)
                )
                head.learned += [] if event.recorded else [fact]
    facts.insert(db, head, stored)
    state.withheld = batch.withheld
    state.vetted |= context.models.on_fact is not None
    last = batch.lines[-1].body if batch.lines else None
    if last and last["role"] == "assistant" and not calls_of(last):
        _checkpoint(context, db, head)


def _checkpoint(context: SessionContext, db: Connection, head: SessionRow) -> None:
    """An automatic snapshot is a place in the log, which is append-only, so it needs no copy."""
    state, every = head.state, context.policy.snapshot_every
    if every is None or state.turns - state.checkpoint_turns < every:
        return
    state.checkpoints += 1
    state.checkpoint_turns = state.turns
    place = {"messages": head.length, "facts": head.facts, "task": state.task}
    body = {"number": state.checkpoints, "time": now(), **place}
    kept = context.policy.snapshots_kept
    bounded_logs.checkpoints.add(db, head.id, state.checkpoints, body, kept)


def rewind(db: Connection, head: SessionRow, position: int, *, keep: bool = True) -> None:
    """Set the log aside from `position` on, and take back all that was derived from that part.

    Without `keep`, that part of the log is deleted.
    """
    if position >= head.length:
        return
    vectors.delete(db, head.id, position, head.length)
    if not keep:
        prompts.erase(db, head.id, messages={head.name: range(position, head.length)})
        head.facts_epoch = new_mark()
    log.set_aside(db, head, position, keep)
    facts.retract(db, head, position)
    summaries.retract(db, head, position)
    ledgers.retract(db, head, position)
    state = head.state
    state.frames = {
        task: replace(frame, turns=min(frame.turns, state.turns))
        for task, frame in state.frames.items()
        if frame.folded <= position
    }
    state.sent = {at: link for at, link in state.sent.items() if int(at) <= position}
    state.base = min(state.base, position)
    state.extracted = min(state.extracted, position)
    state.remined = min(state.remined, position)
    state.checkpoint_turns = min(state.checkpoint_turns, state.turns)
    if not position:
        state.heard = head.mixed = False
        state.said = 0.0
    for checkpoint in bounded_logs.checkpoints.all(db, head.id) if state.checkpoints else ():
        if checkpoint["messages"] > position:
            bounded_logs.checkpoints.drop(db, head.id, checkpoint["number"], checkpoint["number"])

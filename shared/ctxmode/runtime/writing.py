"""Changing the log: appending messages with their facts, and setting a tail aside."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from ctxmode.messages import (
    Message,
    calls_of,
    checked,
    moment,
    now,
)
from ctxmode.records import Entry
from ctxmode.runtime import deleted, sketching
from ctxmode.runtime.appended import Appended
from ctxmode.runtime.caches import cache_of
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.preparing import (
    Batch,
    Tail,
    batch_of,
    marks_of,
    new_line,
    tail_of,
)
from ctxmode.runtime.threads import given_up
from ctxmode.store import bounded_logs, facts, ledgers, log, prompts, summaries, vectors
from ctxmode.store.owners import new_mark
from ctxmode.store.session_rows import SessionRow

_KEPT_CHARS = 4000


class MovedOnError(Exception):
    """The log no longer ends where a write was prepared for."""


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
    """It first supposes that the log ends as this process left it, which saves reading it."""
    cache, models = cache_of(context.store), context.models
    held: Tail | None = cache.tails.get(context.id)
    guess = held if held and held.trusted and not (models.on_fact or models.ner) else None
    seen = cache.heads.get(context.id) if guess else context.head()
    tail = guess or tail_of(context, seen)
    batch = batch_of(context, [new_line(context, message) for message in messages], {}, tail)
    undisturbed = False
    if (last := cache.added.get(context.id)) and last[0].done():
        seen = None  # Only the locked row can tell a second try from the same words said again.

    def work(db: Connection, head: SessionRow) -> None:
        nonlocal undisturbed
        as_left = held is not None and held.marks == marks_of(head)
        if guess and not as_left:
            raise MovedOnError
        late = not head.length and deleted.is_late_reply(context, db, batch.lines)
        if late or _is_second_try(context, head, batch):
            raise _UnwantedError
        undisturbed = as_left and tail.marks[1:] == marks_of(head)[1:]
        append(context, db, head, batch)
        if (signal := given_up.get()) is not None:
            cache.added[context.id] = signal, _outcome(head, batch)

    try:
        head = context.write(work, seen)
        note_appended(context, head, batch)
        texts = [entry.message.get("content") or "" for entry in batch.earlier]
        small = all(isinstance(text, str) and len(text) <= _KEPT_CHARS for text in texts)
        kept = [_detached(entry, tail.marks[1]) for entry in batch.earlier] if small else []
        cache.tails[context.id] = Tail(marks_of(head), kept, undisturbed and small)
    except MovedOnError:
        cache.tails[context.id] = None
        add(context, messages)
    except _UnwantedError:
        pass
    context.prompted_at = None


def note_appended(context: SessionContext, head: SessionRow, batch: Batch) -> None:
    """Once they are committed, so that the next prompt need not read them back."""
    held = cache_of(context.store).appended
    held[head.name] = (held.get(head.name) or Appended()).followed_by(head, batch.lines)


def _detached(entry: Entry, first_new: int) -> Entry:
    """The caller may go on to change a message that it has added."""
    return entry if entry.position < first_new else replace(entry, message=dict(entry.message))


def _is_second_try(context: SessionContext, head: SessionRow, batch: Batch) -> bool:
    """A caller can give up in the moment between the commit and hearing of it."""
    signal, outcome = cache_of(context.store).added.get(head.name) or (None, None)
    if signal is None or not signal.done() or outcome != _outcome(head, batch):
        return False
    cache_of(context.store).added[head.name] = given_up.get(), outcome
    return True


def _outcome(head: SessionRow, batch: Batch) -> int:
    return hash((head.id, head.epoch, head.length, *(line.digest for line in batch.lines)))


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

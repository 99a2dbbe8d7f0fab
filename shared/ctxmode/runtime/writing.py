"""Changing the log: appending messages with their facts, and setting a tail aside."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection

from ctxmode.errors import InputError
from ctxmode.facts import mine, named_entities
from ctxmode.messages import Message, calls_of, checked, digest, now, role_of, text_of
from ctxmode.recall import encode, intent_of
from ctxmode.records import Entry, Fact
from ctxmode.runtime.context import SessionContext
from ctxmode.steps import Failure
from ctxmode.store import bounded_logs, facts, log, summaries, vectors
from ctxmode.store.session_rows import SessionRow

_NER_CHARS = 2000
_NAMES = "named entities"


@dataclass(frozen=True)
class Batch:
    """Messages worked up before any lock is taken. The facts' positions count from its start."""

    lines: list[log.Line]
    task: str
    mined: list[Fact]
    named: list[Fact]


def flattened(given: Sequence[Any]) -> list[Message]:
    """The checked messages of `add(one, two)` or `add([one, two])`."""
    messages: list[object] = []
    for item in given:
        many = isinstance(item, Iterable) and not isinstance(item, str | bytes | Mapping)
        messages.extend(item if many and not hasattr(item, "model_dump") else [item])
    if len(messages) == 1:
        return [checked(messages[0])]
    return [checked(message, f"Message {number}") for number, message in enumerate(messages, 1)]


def line_of(context: SessionContext, message: Message, time: str) -> log.Line:
    role, name = role_of(message), message.get("name")
    return log.Line(
        role=role,
        speaker=_column(name),
        time=time,
        intent=_column(intent(context, text_of(message))) if role == "user" else None,
        digest=digest(message),
        tokens=context.counter.message(message),
        counter=context.counter.name,
        terms=encode(message),
        body=message,
    )


def _column(text: str | None) -> str | None:
    """What a text column of either database can hold."""
    return text[:256].replace("\0", "").encode(errors="replace").decode() if text else None


def intent(context: SessionContext, text: str) -> str | None:
    """The classifier may be a model, so ask once before a visit; the answer is then at hand."""
    if context.policy.intents is None:
        return None
    if (known := context.intent) is None or known[0] != text:
        known = context.intent = text, _classified(context, text)
    return known[1]


def _classified(context: SessionContext, text: str) -> str | None:
    try:
        found = intent_of(text, context.policy)
    except Exception as error:  # noqa: BLE001 - the classifier is the application's
        context.fell_back("intents", Failure(f"the callable raised {type(error).__name__}", error))
        return None
    return None if found is None else str(found)


def prepared(context: SessionContext, messages: Sequence[Message]) -> Batch:
    time, task = now(), context.task
    lines = [line_of(context, message, message.get("created_at") or time) for message in messages]
    return Batch(lines, task, _mined(context, lines, task), _named(context, lines))


def _entries(lines: Sequence[log.Line], task: str) -> Iterable[Entry]:
    return (Entry(n, line.body, line.time, task) for n, line in enumerate(lines) if line.body)


def _mined(context: SessionContext, lines: Sequence[log.Line], task: str) -> list[Fact]:
    return [fact for entry in _entries(lines, task) for fact in mine(entry, context.policy)]


def _named(context: SessionContext, lines: Sequence[log.Line]) -> list[Fact]:
    found: list[Fact] = []
    for entry in _entries(lines, "") if context.models.ner and not context.rests(_NAMES) else ():
        if entry.role not in ("user", "assistant") or not entry.text.strip():
            continue
        names = context.models.call(
            "named-entity model", context.models.ner, entry.text[:_NER_CHARS]
        )
        if not isinstance(names, Failure):
            try:
                found += named_entities(entry, names)
                continue
            except InputError as error:
                names = Failure(str(error))
        context.fell_back(_NAMES, names, recurring=True)
        break
    return found


def append(context: SessionContext, db: Connection, head: SessionRow, batch: Batch) -> None:
    start, task = head.length, head.state.task
    mined = batch.mined if batch.task == task else _mined(context, batch.lines, task)
    found = [*mined, *(replace(fact, task=task) for fact in batch.named)]
    found.sort(key=lambda fact: fact.position or 0)
    log.append(db, head, batch.lines)
    facts.append(db, head, (replace(f, position=start + (f.position or 0)) for f in found))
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
    bounded_logs.checkpoints.add(
        db, head.id, state.checkpoints, body, context.policy.snapshots_kept
    )


def rewind(db: Connection, head: SessionRow, position: int) -> None:
    """Set the log aside from `position` on, and take back all that was derived from that part."""
    if position >= head.length:
        return
    vectors.delete(db, head.id, position, head.length)
    log.set_aside(db, head, position)
    facts.retract(db, head, position)
    summaries.retract(db, head, position)
    state = head.state
    state.frames = {
        task: replace(frame, turns=min(frame.turns, state.turns))
        for task, frame in state.frames.items()
        if frame.folded <= position
    }
    state.sent = {at: link for at, link in state.sent.items() if int(at) <= position}
    state.base = min(state.base, position)
    state.extracted = min(state.extracted, position)
    state.checkpoint_turns = min(state.checkpoint_turns, state.turns)
    for checkpoint in bounded_logs.checkpoints.all(db, head.id) if state.checkpoints else ():
        if checkpoint["messages"] > position:
            bounded_logs.checkpoints.drop(db, head.id, checkpoint["number"], checkpoint["number"])

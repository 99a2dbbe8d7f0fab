"""Working messages up before any lock is taken: their tokens, their terms and their facts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ctxmode.messages import (
    Message,
    digest,
    now,
    role_of,
    text_of,
    time_in,
)
from ctxmode.recall import encode, intent_of
from ctxmode.records import Entry
from ctxmode.runtime import deleted, learning
from ctxmode.runtime.context import SessionContext
from ctxmode.steps import Failure
from ctxmode.store import facts, log
from ctxmode.store.facts import Event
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
    earlier: Sequence[Entry]
    """What the message after these will follow."""


class Tail(NamedTuple):
    """The end of a log, as far as the facts of the next message depend on it."""

    marks: tuple[int, int, str, bool]
    earlier: Sequence[Entry]
    trusted: bool = False
    """No other process wrote between this one's last two writes."""


def marks_of(head: SessionRow) -> tuple[int, int, str, bool]:
    return head.epoch, head.length, head.state.task, head.state.withheld


def tail_of(context: SessionContext, head: SessionRow, stop: int | None = None) -> Tail:
    stop = head.length if stop is None else stop
    earlier = log.spoken_before(context.store._reader, head, stop) if stop else []
    return Tail((head.epoch, stop, *marks_of(head)[2:]), earlier)


def line_of(context: SessionContext, message: Message, time: str) -> log.Line:
    return _unindexed(context, message, time)._replace(terms=encode(message))


def _unindexed(context: SessionContext, message: Message, time: str) -> log.Line:
    role = role_of(message)
    return log.Line(
        role=role,
        speaker=_column(message.get("name")),
        time=time,
        intent=_column(intent(context, text_of(message))) if role == "user" else None,
        digest=digest(message),
        tokens=context.counter.message(message),
        counter=context.counter.name,
        terms=None,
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
    tail = tail_of(context, head, after)
    lines: list[log.Line] = []
    events: dict[int, list[Event]] = {}
    for index, item in enumerate(items):
        if isinstance(item, int):
            # Should it be gone meanwhile, the epoch has changed and the batch is not written.
            lines += map(log.line_of, log.rows(db, head, item, item + 1))
            events[index] = facts.between(db, head, item, item + 1)
        else:
            lines.append(new_line(context, item))
    if after is not None:
        lines = deleted.refused(context, head, lines, bool(tail.earlier), known=events.keys())
    return batch_of(context, lines, events, tail)


def new_line(context: SessionContext, message: Message) -> log.Line:
    """Its terms are left to `batch_of`, which has the analysis of its text at hand."""
    return _unindexed(context, message, local(time_in(message) or now(), context.policy.timezone))


def batch_of(
    context: SessionContext, lines: list[log.Line], events: dict[int, list[Event]], tail: Tail
) -> Batch:
    """With the facts of the lines that have no `events` yet."""
    (_, start, task, withheld), earlier = tail.marks, tail.earlier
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
        index = entry.position - start
        line = lines[index] = lines[index]._replace(terms=encode(entry.message))
        withheld = withheld and line.role != "user"
        if found := [*found, *names.get(entry.position, ())]:
            kept, held_back = learning.approved(context, found, line.digest)
            owner = None if line.audience is None else context.scope.learner
            events[index] = [Event(fact, 0.0, 0.0, owner, line.digest) for fact in kept]
            withheld = withheld or held_back
        if withheld:
            lines[index] = line._replace(audience=None)
    spoken = [*earlier, *(entry for entry in entries if entry.role in ("user", "assistant"))]
    return Batch(lines, events, task, withheld, spoken[-log.EARLIER :])

"""Stored facts: events that were derived from a conversation, in the order they were said."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, select

from ctxmode.messages import fingerprint
from ctxmode.records import Fact
from ctxmode.store import owners
from ctxmode.store.owners import new_mark
from ctxmode.store.prepared import Prepared
from ctxmode.store.schema import facts
from ctxmode.store.session_rows import SessionRow
from ctxmode.store.shapes import Shape

FACT = Shape(
    Fact,
    "key value kind source quote position time task expires session id span origin reach "
    "strength safety speaker about agent shared traits",
    span=tuple,
    traits=tuple,
)

LAST = 2**31


class Event(NamedTuple):
    fact: Fact
    said: float
    """When its message was said, in seconds. It never goes back within a conversation."""
    recorded: float
    owner: str | None = None
    """None where it teaches nobody beyond its conversation."""
    message: str | None = None
    """The digest of the message that it came from."""
    number: int | None = None
    key: int = 0

    @property
    def order(self) -> tuple[float, float, int, int]:
        position = self.fact.position
        return self.said, self.recorded, LAST if position is None else position, self.number or 0


_c = facts.c
_EVENTS = select(_c.body, _c.said, _c.recorded, _c.owner, _c.message, _c.number, _c.key)
_SINCE = Prepared(
    _EVENTS.where(
        _c.session == bindparam("name"), _c.number.between(bindparam("first"), bindparam("last"))
    )
)
_LASTING = Prepared(
    _EVENTS.where(
        _c.owner == bindparam("name"),
        _c.owner_number.between(bindparam("first"), bindparam("last")),
    )
)
_INSERT = Prepared(facts.insert(), [column.name for column in _c if column.name != "key"])


def family_of(fact: Fact) -> str:
    """Another verdict on the same words is of the same family."""
    return fact.kind if fact.kind in ("value", "entity", "state", "pin") else "statement"


def travels(fact: Fact) -> bool:
    """Whether the owner's other conversations read it. They share the tasks that have a name."""
    return fact.reach == "lasting" or (bool(fact.task) and fact.kind != "state")


def identified(found: Iterable[Fact], session: str, message: str) -> Iterator[Fact]:
    """The facts of one message, each with an id that says nothing of the verdict on it."""
    taken: set[str] = set()
    for fact in found:
        words = fact.key if fact.source == "state" or fact.position is None else fact.span
        name = fingerprint(f"{session}\0{fact.position}\0{message}\0{family_of(fact)}\0{words}")
        while name in taken:
            name = fingerprint(name)
        taken.add(name)
        yield replace(fact, id=name[:16], session=session)


def stamp(head: SessionRow) -> float:
    """The time of recording. Workers' clocks differ, and a session's order must not."""
    head.state.recorded = max(head.state.recorded, time.time())
    return head.state.recorded


def append(db: Connection, head: SessionRow, new: Iterable[Fact]) -> None:
    """Facts that were received from outside the log. They stay in this conversation."""
    recorded = stamp(head)
    found = identified((replace(f, origin="received") for f in new), head.name, str(recorded))
    insert(db, head, [Event(fact, head.state.said, recorded) for fact in found])


def insert(db: Connection, head: SessionRow | None, events: Sequence[Event]) -> None:
    """The events of one owner. Without a session, they are what a pruned one left to its owner."""
    rows: list[dict[str, Any]] = []
    for fact, said, recorded, owner, message, _, _ in events:
        place: dict[str, Any] = {
            "session": head and head.id,
            "number": head and head.facts + len(rows),
        }
        place["pruned_from"] = None if head else fingerprint(fact.session)
        source = {"position": fact.position, "message": message, "body": FACT.dump(fact)}
        times = {"said": said, "recorded": recorded}
        rows.append({"owner": owner, "owner_number": None, **place, **source, **times})
    if lasting := [row for row, e in zip(rows, events, strict=True) if e.owner and travels(e.fact)]:
        with owners.changing(db, lasting[0]["owner"]) as held:
            for row in lasting:
                row["owner_number"] = held.number(row["said"])
    if rows:
        _INSERT.write(db, *rows)
    if head:
        head.facts += len(rows)


def _events(rows: Iterable[Sequence[Any]]) -> list[Event]:
    return sorted((Event(FACT.load(row[0]), *row[1:]) for row in rows), key=lambda e: e.order)


def of_session(db: Connection, session: int, first: int = 0, stop: int = LAST) -> list[Event]:
    where = {"name": session, "first": first, "last": stop - 1}
    return _events(_SINCE.read(db, where)) if first < stop else []


def lasting(db: Connection, owner: str, first: int = 0, stop: int = LAST) -> list[Event]:
    where = {"name": owner, "first": first, "last": stop - 1}
    return _events(_LASTING.read(db, where)) if first < stop else []


def of_owner(db: Connection, owner: str) -> list[Event]:
    """Whatever their reach."""
    return _events(db.execute(_EVENTS.where(_c.owner == owner)))


def without_session(db: Connection, owner: str) -> list[Event]:
    return _events(db.execute(_EVENTS.where(_c.owner == owner, _c.session.is_(None))))


def between(db: Connection, head: SessionRow, start: int, stop: int) -> list[Event]:
    """Those of the messages from one position up to another."""
    inside = _c.position.between(start, stop - 1)
    return _events(db.execute(_EVENTS.where(_c.session == head.id, inside)))


def rewrite(db: Connection, head: SessionRow | None, event: Event) -> None:
    db.execute(facts.update().where(_c.key == event.key).values(body=FACT.dump(event.fact)))
    mark_changed(db, head, [event.owner])


def retract(db: Connection, head: SessionRow, position: int) -> None:
    """Take back what came from `position` on."""
    _delete(db, head, (_c.session == head.id) & (_c.position >= position))


def delete(db: Connection, head: SessionRow | None, events: Sequence[Event]) -> None:
    for first in range(0, len(events), 500):
        _delete(db, head, _c.key.in_([event.key for event in events[first : first + 500]]))


def delete_received(db: Connection, head: SessionRow, number: int) -> None:
    """Those from this number on that came from no message."""
    _delete(db, head, (_c.session == head.id) & _c.position.is_(None) & (_c.number >= number))


def delete_all(db: Connection, head: SessionRow) -> None:
    _delete(db, head, _c.session == head.id)


def bequeath(db: Connection, head: SessionRow) -> None:
    """Leave the session's lasting facts to their owner, so that they outlive it."""
    own = (_c.session == head.id) & _c.owner_number.is_not(None)
    for event in _events(db.execute(_EVENTS.where(own))):
        if event.fact.reach != "lasting":
            continue
        body = FACT.dump(replace(event.fact, origin="received", position=None))
        detached = {"session": None, "number": None, "position": None, "body": body}
        left = facts.update().where(_c.key == event.key).values(pruned_from=fingerprint(head.name))
        db.execute(left.values(detached))
        mark_changed(db, head, [event.owner])


def _delete(db: Connection, head: SessionRow | None, which: ColumnElement[bool]) -> None:
    if gone := db.execute(facts.delete().where(which).returning(_c.owner, _c.owner_number)).all():
        mark_changed(db, head, [owner for owner, number in gone if number is not None])


def mark_changed(db: Connection, head: SessionRow | None, whose: Iterable[str | None]) -> None:
    """Have readers of this session's and these owners' memories start afresh."""
    if head:
        head.facts_epoch = new_mark()
    for owner in set(filter(None, whose)):
        owners.revise(db, owner)

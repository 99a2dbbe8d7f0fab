"""Stored fact events."""

import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, select

from ctxmode.records import Fact
from ctxmode.store.prepared import Prepared
from ctxmode.store.schema import facts
from ctxmode.store.session_rows import SessionRow, new_mark

_FIELDS = (
    *("key", "value", "kind", "source", "quote", "position", "time", "task", "expires"),
    *("span", "origin", "reach", "strength", "safety", "speaker", "about", "traits"),
)
_SINCE = Prepared(
    select(facts.c.recorded, facts.c.number, facts.c.body)
    .where(facts.c.session == bindparam("key"), facts.c.number >= bindparam("first"))
    .order_by(facts.c.number)
)
_INSERT = Prepared(facts.insert())


class Event(NamedTuple):
    recorded: float
    """Orders the events of one user's sessions among one another."""
    number: int
    fact: Fact


def as_json(fact: Fact) -> dict[str, Any]:
    return {name: getattr(fact, name) for name in _FIELDS}


def append(db: Connection, head: SessionRow, new: Iterable[Fact]) -> None:
    recorded = time.time()
    insert(db, head, ((recorded, fact) for fact in new))


def insert(db: Connection, head: SessionRow, new: Iterable[tuple[float, Fact]]) -> None:
    rows = [
        {
            "session": head.id,
            "number": number,
            "position": fact.position,
            "recorded": recorded,
            "body": as_json(fact),
        }
        for number, (recorded, fact) in enumerate(new, head.facts)
    ]
    if rows:
        _INSERT.write(db, *rows)
        head.facts += len(rows)


def since(db: Connection, session: int, name: str, first: int = 0) -> Iterator[Event]:
    latest = 0.0
    for recorded, number, body in _SINCE.read(db, {"key": session, "first": first}):
        # Workers' clocks differ; within a session the numbers decide.
        latest = max(latest, recorded)
        body |= {field: tuple(body[field]) for field in ("span", "traits") if field in body}
        yield Event(latest, number, Fact(**body, session=name))


def rewrite(db: Connection, head: SessionRow, number: int, fact: Fact) -> None:
    row = (facts.c.session == head.id) & (facts.c.number == number)
    db.execute(facts.update().where(row).values(body=as_json(fact)))
    head.facts_epoch = new_mark()


def retract(db: Connection, head: SessionRow, position: int) -> None:
    """Take back what came from `position` on. Pins came from no message, and stay."""
    _delete(db, head, facts.c.position >= position)


def delete(db: Connection, head: SessionRow, numbers: Iterable[int]) -> None:
    for number in numbers:
        _delete(db, head, facts.c.number == number)


def delete_from(db: Connection, head: SessionRow, number: int) -> None:
    _delete(db, head, facts.c.number >= number)


def _delete(db: Connection, head: SessionRow, which: ColumnElement[bool]) -> None:
    if db.execute(facts.delete().where(facts.c.session == head.id, which)).rowcount:
        head.facts_epoch = new_mark()

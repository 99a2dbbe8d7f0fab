"""What people decided about a memory: pins, additions, edits and retirements.

No judge derives these, and none undoes them.
"""

import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, select

from ctxmode.messages import fingerprint, now
from ctxmode.records import Fact
from ctxmode.store import owners
from ctxmode.store.facts import FACT, LAST, Event, family_of, mark_changed, stamp
from ctxmode.store.prepared import Prepared
from ctxmode.store.schema import decisions
from ctxmode.store.session_rows import SessionRow
from ctxmode.store.shapes import Shape
from ctxmode.text.terms import squash

Action = Literal["pin", "add", "edit", "retire"]


class Target(NamedTuple):
    """A fact that was withdrawn. It holds no text, and still finds it after a new verdict."""

    id: str
    family: str
    wording: str
    session: str = ""
    position: int | None = None
    message: str | None = None
    span: tuple[int, int] = (0, 0)


def wording_of(fact: Fact) -> str:
    """The same for two facts that say the same."""
    words = fact.value if family_of(fact) == "statement" else f"{fact.key} {fact.value} {fact.task}"
    return fingerprint(squash(words) + (fact.agent or ""))[:8]


def target_of(event: Event) -> Target:
    fact = event.fact
    place = fact.session, fact.position, event.message, fact.span
    return Target(fact.id, family_of(fact), wording_of(fact), *place)


@dataclass(frozen=True)
class Decision:
    action: Action
    id: str
    """That of its fact, if it has one."""
    fact: Fact | None = None
    targets: tuple[Target, ...] = ()
    version: int = 0
    """Of the judge that read its fact's wording."""
    time: str = ""
    said: float = 0.0
    """Its place among the facts: after all that had been said when it was made."""
    recorded: float = 0.0
    owner: str | None = None
    session: int | None = None
    number: int | None = None
    key: int = 0


TARGET = Shape(Target, "id family wording session position message span", span=tuple)

_c = decisions.c
_COLUMNS = ("action", "id", "said", "recorded", "owner", "session", "number", "key")
_ALL = select(_c.body, *_c[_COLUMNS]).order_by(_c.said, _c.recorded, _c.key)
_SINCE = Prepared(
    _ALL.where(
        _c.session == bindparam("name"), _c.number.between(bindparam("first"), bindparam("last"))
    )
)
_OWNED = Prepared(
    _ALL.where(
        _c.owner == bindparam("name"),
        _c.owner_number.between(bindparam("first"), bindparam("last")),
    )
)


def new_id() -> str:
    return secrets.token_hex(8)


def body_of(decision: Decision) -> dict[str, Any]:
    return {
        "fact": decision.fact and FACT.dump(decision.fact),
        "targets": [TARGET.dump(target) for target in decision.targets],
        "version": decision.version,
        "time": decision.time,
    }


_BODY = Shape(
    Decision,
    "fact targets version time",
    fact=lambda fact: fact and FACT.load(fact),
    targets=lambda targets: tuple(map(TARGET.load, targets)),
)


def _read(rows: Iterable[Sequence[Any]]) -> list[Decision]:
    return [_BODY.load(row[0] | dict(zip(_COLUMNS, row[1:], strict=True))) for row in rows]


def of_session(db: Connection, session: int, first: int = 0, stop: int = LAST) -> list[Decision]:
    where = {"name": session, "first": first, "last": stop - 1}
    return _read(_SINCE.read(db, where)) if first < stop else []


def of_owner(db: Connection, owner: str, first: int = 0, stop: int = LAST) -> list[Decision]:
    where = {"name": owner, "first": first, "last": stop - 1}
    return _read(_OWNED.read(db, where)) if first < stop else []


def make(db: Connection, head: SessionRow | None, decision: Decision) -> None:
    """Record a decision that is made now, in a session or about an owner's memory as a whole."""
    said, recorded = (head.state.said, stamp(head)) if head else (0.0, time.time())
    if decision.owner:
        with owners.changing(db, decision.owner) as owner:
            said, owner.updated = max(said, owner.said), owner.updated if head else now()
    insert(db, head, replace(decision, time=now(), said=said, recorded=recorded))


def insert(db: Connection, head: SessionRow | None, decision: Decision) -> None:
    row = {name: getattr(decision, name) for name in ("action", "id", "said", "recorded", "owner")}
    if head:
        row |= {"session": head.id, "number": head.facts}
        head.facts += 1
        head.state.decided = head.facts
    elif decision.action == "pin" and decision.fact:
        row["pruned_from"] = fingerprint(decision.fact.session)
    if decision.owner:
        with owners.changing(db, decision.owner) as owner:
            row["owner_number"] = owner.number(decision.said)
    db.execute(decisions.insert(), row | {"body": body_of(decision)})
    if decision.targets:
        mark_changed(db, head, [decision.owner])


def rewrite(db: Connection, head: SessionRow | None, decision: Decision) -> None:
    values = {"action": decision.action, "body": body_of(decision)}
    db.execute(decisions.update().where(_c.key == decision.key).values(values))
    mark_changed(db, head, [decision.owner])


def delete(db: Connection, head: SessionRow | None, decision: Decision) -> None:
    _delete(db, head, _c.key == decision.key)


def delete_pins(db: Connection, head: SessionRow, number: int = 0) -> None:
    """Those that were made in this session, from a number on."""
    _delete(db, head, (_c.session == head.id) & (_c.number >= number) & (_c.action == "pin"))


def bequeath(db: Connection, head: SessionRow) -> None:
    """Before a session goes: what was decided in it for an owner stays with that owner."""
    own = _c.session == head.id
    _delete(db, head, own & _c.owner.is_(None))
    pins = decisions.update().where(own, _c.action == "pin")
    db.execute(pins.values(pruned_from=fingerprint(head.name)))
    kept = decisions.update().where(own).values(session=None, number=None).returning(_c.owner)
    mark_changed(db, head, db.scalars(kept).all())


def _delete(db: Connection, head: SessionRow | None, which: ColumnElement[bool]) -> None:
    if gone := db.scalars(decisions.delete().where(which).returning(_c.owner)).all():
        mark_changed(db, head, gone)

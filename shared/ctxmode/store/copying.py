"""Copying a store's contents to another, in steps that can be run again."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, RowMapping, Table, select

from ctxmode.errors import InputError
from ctxmode.store import owners, schema, session_rows
from ctxmode.store.database import Database
from ctxmode.store.log import PAGE
from ctxmode.store.opening import copying
from ctxmode.store.prepared import insert_if_new
from ctxmode.store.schema import SESSION_TABLES, deletions, sessions

_MEMORIES = (schema.facts, schema.decisions)


def copy(source: Database, target: Database) -> int:
    """Returns how many sessions were copied."""
    with source.transaction() as db:
        names = db.scalars(select(sessions.c.name).order_by(sessions.c.id)).all()
        whose = db.scalars(select(schema.owners.c.name).order_by(schema.owners.c.name)).all()
    steps = [*((_session, name) for name in names), *((_owner, name) for name in whose)]
    copied = 0
    for step, name in [*steps, (_deletions, "")]:
        with copying, source.transaction() as db, target.transaction(write=True) as to:
            copied += bool(step(name, db, to))
    return copied


def _session(name: str, db: Connection, to: Connection) -> bool:
    head = session_rows.read(db, name)
    if head is None:
        return False
    there = session_rows.take(to, name)
    if replace(there, id=head.id) == head:
        return False
    if there.length or there.facts or there.state.branches:
        raise InputError(f"The target store already has a different session {name!r}.")
    for table in SESSION_TABLES:
        to.execute(table.delete().where(table.c.session == there.id))
        rows = db.execute(select(table).where(table.c.session == head.id)).mappings()
        for page in rows.partitions(PAGE):
            to.execute(table.insert(), [{**row, "session": there.id} for row in page])
    for table in _MEMORIES:
        own = select(table).where(table.c.session == head.id).order_by(table.c.key)
        _memories(to, table, db.execute(own).mappings(), there.id)
    session_rows.save(to, replace(head, id=there.id, version=there.version))
    return True


def _owner(name: str, db: Connection, to: Connection) -> None:
    """The memories that belong to no session."""
    for table in _MEMORIES:
        own = select(table).where(table.c.owner == name, table.c.session.is_(None))
        held = {(row.recorded, str(row.body)) for row in to.execute(own)}
        rows = db.execute(own.order_by(table.c.key)).mappings()
        _memories(to, table, (r for r in rows if (r["recorded"], str(r["body"])) not in held), None)
    with owners.changing(to, name) as owner:
        owner.updated = max(owner.updated, owners.read(db, [name])[0].updated)


def _memories(
    to: Connection, table: Table, rows: Iterable[RowMapping], session: int | None
) -> None:
    copies: list[dict[str, Any]] = [{**row, "session": session} for row in rows]
    if numbered := [row for row in copies if row["owner_number"] is not None]:
        with owners.changing(to, numbered[0]["owner"]) as owner:
            for row in numbered:
                row["owner_number"] = owner.number(row["said"])
    if copies:
        to.execute(table.insert(), [{k: v for k, v in r.items() if k != "key"} for r in copies])


def _deletions(_: str, db: Connection, to: Connection) -> None:
    for row in db.execute(select(deletions)).mappings():
        insert_if_new(to, deletions, **row)

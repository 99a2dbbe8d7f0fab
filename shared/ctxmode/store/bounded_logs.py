"""Numbered documents of which only the latest are kept: reports, their figures, checkpoints."""

from typing import Any

from sqlalchemy import Connection, Table, bindparam, select

from ctxmode.store import schema
from ctxmode.store.prepared import Prepared


class BoundedLog:
    def __init__(self, table: Table) -> None:
        own = table.c.session == bindparam("key")
        number = table.c.number
        self._insert = Prepared(table.insert())
        span = number.between(bindparam("low"), bindparam("high"))
        self._drop = Prepared(table.delete().where(own, span))
        self._all = select(table.c.body).where(own).order_by(number)
        self._one = select(table.c.body).where(own, number == bindparam("number"))

    def add(self, db: Connection, session: int, number: int, body: Any, keep: int) -> None:
        if number > keep:
            self.drop(db, session, high=number - keep)
        if keep:
            self._insert.write(db, {"session": session, "number": number, "body": body})

    def drop(self, db: Connection, session: int, low: int = 0, high: int = 2**31 - 1) -> None:
        self._drop.write(db, {"key": session, "low": low, "high": high})

    def all(self, db: Connection, session: int) -> list[Any]:
        return list(db.scalars(self._all, {"key": session}))

    def get(self, db: Connection, session: int, number: int) -> Any:
        return db.scalar(self._one, {"key": session, "number": number})


checkpoints = BoundedLog(schema.checkpoints)

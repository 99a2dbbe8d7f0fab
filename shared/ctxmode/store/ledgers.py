"""Each task's ledger, as the last compaction left it.

It is derived from the log, and is derived again when it is missing. A ledger that came with a
compact snapshot cannot be, so it is kept apart as `given`, and the derived one starts from it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlalchemy import Boolean, Column, Connection, String, bindparam, select

from ctxmode.ledger import Ledger, LedgerItem
from ctxmode.store import schema
from ctxmode.store.session_rows import SessionRow
from ctxmode.store.shapes import Shape

_ITEM = Shape(LedgerItem, "kind text position detail result weight writes", writes=tuple)

_table = schema.per_session(
    "ledgers",
    Column("task", String, primary_key=True),
    Column("given", Boolean, primary_key=True),
    Column("body", schema.Document, nullable=False),
)
_c = _table.c
_OWN = _c.session == bindparam("key")
_ALL = select(_c.task, _c.given, _c.body).where(_OWN)
_OF_TASK = _ALL.where(_c.task == bindparam("task"))
_DELETE = _table.delete().where(_OWN, _c.task == bindparam("name"), _c.given == bindparam("was"))
_INSERT = _table.insert()


def as_json(ledger: Ledger) -> dict[str, Any]:
    items = [_ITEM.dump(item) | {"writes": list(item.writes)} for item in ledger.items]
    return {"end": ledger.end, "items": items}


def _loaded(body: dict[str, Any]) -> Ledger:
    return Ledger(tuple(map(_ITEM.load, body["items"])), body["end"])


def read(db: Connection, head: SessionRow, task: str) -> tuple[Ledger, Ledger]:
    """The given ledger and the derived one. Either may be empty."""
    rows = db.execute(_OF_TASK, {"key": head.id, "task": task})
    found = {bool(given): _loaded(body) for _, given, body in rows}
    return found.get(True, Ledger()), found.get(False, Ledger())


def write(db: Connection, head: SessionRow, task: str, ledger: Ledger, *, given: bool) -> None:
    db.execute(_DELETE, {"key": head.id, "name": task, "was": given})
    if ledger.end:
        row = {"session": head.id, "task": task, "given": given, "body": as_json(ledger)}
        db.execute(_INSERT, row)


def retract(db: Connection, head: SessionRow, position: int) -> None:
    """Take back what was made from the log from `position` on."""
    for task, given, body in db.execute(_ALL, {"key": head.id}).all():
        if body["end"] > position:
            items = (i for i in _loaded(body).items if max(i.position, i.result or 0) < position)
            rest = Ledger(tuple(items), position) if given else Ledger()
            write(db, head, task, rest, given=given)


def forget(db: Connection, head: SessionRow, goes: Callable[[LedgerItem], bool]) -> None:
    """For when messages were deleted or rewritten. `goes` picks among the given items."""
    for task, given, body in db.execute(_ALL, {"key": head.id}).all():
        ledger = _loaded(body) if given else Ledger()
        items = tuple(item for item in ledger.items if not goes(item))
        write(db, head, task, replace(ledger, items=items), given=given)

"""Telling a damaged database from a fault in code, after something unforeseen was raised.

Checking each record as it is read would slow every turn, so this runs only then.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection, Table, select

from ctxmode.messages import checked, moment, role_of
from ctxmode.recall import encode, is_current
from ctxmode.store import decisions, facts, prompts, schema, session_rows, summaries
from ctxmode.store.session_rows import SessionRow

UNFORESEEN = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError)


def check(db: Connection, name: str, user: str | None) -> None:
    """Raise `StoreError` if a record of this session, or of its user's others, makes no sense."""
    c = schema.sessions.c
    try:
        for row in _rows(db, schema.sessions, (c.name == name) | (c.owner == (user or ""))):
            if head := session_rows.read(db, row["name"]):
                _check_session(db, head)
        _rows(db, schema.owners, schema.owners.c.name.endswith(f":{user}", autoescape=True))
    except UNFORESEEN:
        raise schema.damaged() from None


def _check_session(db: Connection, head: SessionRow) -> None:
    own = {
        table: _rows(db, table, table.c.session == head.id)
        for table in (*schema.SESSION_TABLES, schema.facts, schema.decisions)
    }
    for row in own[schema.messages]:
        moment(row["time"])
        if (body := row["body"]) is not None:
            terms = row["terms"] or b""
            indexed = row["branch"] or not is_current(terms) or terms == encode(body)
            _require(role_of(checked(body)) == row["role"] and indexed)
    found = [event.fact for event in facts.of_session(db, head.id)]
    found += (one.fact for one in decisions.of_session(db, head.id) if one.fact)
    tree = summaries.every(db, head)
    _check_types([head.state, *found, *tree])
    for time in filter(None, [*(f.time for f in found), *(f.expires for f in found)]):
        moment(time)
    list(prompts.read(db, head.id))


def _rows(db: Connection, table: Table, which: Any) -> list[Mapping[str, Any]]:
    """SQLite keeps any value in any column."""
    rows: list[Any] = list(db.execute(select(table).where(which)).mappings())
    for column in table.c:
        if not isinstance(column.type, schema.Document):
            kind = column.type.python_type
            _require(all(isinstance(row[column.name], kind | None) for row in rows))
        _require(column.nullable or all(row[column.name] is not None for row in rows))
    return rows


def _check_types(records: Iterable[Any]) -> None:
    for record in records:
        adapter = _adapter(record.__class__)
        try:
            adapter.validate_python(adapter.dump_python(record, warnings=False))
        except ValidationError as error:
            # A lone surrogate is the user's own text.
            _require(all(one["type"] == "string_unicode" for one in error.errors()))


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _require(holds: object) -> None:
    if not holds:
        raise schema.damaged()

"""The statements that every turn runs, compiled once for SQLite's own cursor.

SQLAlchemy takes several times as long over one of these as SQLite does. PostgreSQL still goes
through SQLAlchemy, whose pool must see a dropped connection.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import Connection, Delete, Insert, Select, Table, Update
from sqlalchemy.dialects import postgresql, sqlite

from ctxmode.store.reader import Reader
from ctxmode.store.schema import Document

_SQLITE = sqlite.dialect(paramstyle="named")


class _Compiled(NamedTuple):
    sql: str
    constants: dict[str, Any]
    encoders: dict[str, Callable[[Any, Any], Any]]
    decoders: dict[int, Callable[[Any, Any], Any]]


class Prepared:
    """`columns` are those that an insert or update sets, if it does not set them all.

    Of the column types, only `Document` may need its values converted.
    """

    def __init__(
        self,
        statement: Select[Any] | Insert | Update | Delete,
        columns: Sequence[str] | None = None,
    ) -> None:
        self._statement = statement
        self._columns = columns

    @cached_property
    def _compiled(self) -> _Compiled:
        compiled: Any = self._statement.compile(dialect=_SQLITE, column_keys=self._columns)
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        selected = self._statement.selected_columns if isinstance(self._statement, Select) else ()
        return _Compiled(
            str(compiled),
            {name: bind.effective_value for name, bind in binds.items() if not bind.required},
            {n: b.type.process_bind_param for n, b in binds.items() if type(b.type) is Document},
            {
                place: column.type.process_result_value
                for place, column in enumerate(selected)
                if type(column.type) is Document
            },
        )

    def read(self, db: Connection | Reader, given: Mapping[str, Any]) -> Sequence[Sequence[Any]]:
        if db.dialect.name != "sqlite":
            return db.execute(self._statement, given).all()
        sql, _, _, decoders = self._compiled
        bound = self._bound(given)
        if isinstance(db, Reader):
            rows = db.rows(sql, bound)
        else:
            rows = _driver(db).execute(sql, bound).fetchall()
        if decoders:
            rows = list(map(list, rows))
        for place, decode in decoders.items():
            for row in rows:
                row[place] = decode(row[place], _SQLITE)
        return rows

    def write(self, db: Connection, *rows: Mapping[str, Any]) -> None:
        if db.dialect.name != "sqlite":
            db.execute(self._statement, rows)
        else:
            _driver(db).executemany(self._compiled.sql, list(map(self._bound, rows)))

    def _bound(self, given: Mapping[str, Any]) -> dict[str, Any]:
        _, constants, encoders, _ = self._compiled
        values = {**constants, **given}
        for name, encode in encoders.items():
            values[name] = encode(values[name], _SQLITE)
        return values


def _driver(db: Connection) -> Any:
    return db.connection.dbapi_connection


def insert_if_new(db: Connection, table: Table, **row: Any) -> None:
    insert = sqlite.insert if db.dialect.name == "sqlite" else postgresql.insert
    db.execute(insert(table).on_conflict_do_nothing(), row)

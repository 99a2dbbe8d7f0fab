"""The statements that every turn runs, compiled once for SQLite's own cursor.

SQLAlchemy takes several times as long over one of these as SQLite does. PostgreSQL still goes
through SQLAlchemy, whose pool must see a dropped connection.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import Connection, Delete, Insert, Select, Table, Update, bindparam, select, text
from sqlalchemy.dialects import postgresql, sqlite

from ctxmode.store.held_writes import HeldWrites
from ctxmode.store.reader import Reader
from ctxmode.store.schema import Document

_SQLITE = sqlite.dialect(paramstyle="named")
_POSTGRESQL = postgresql.dialect(paramstyle="pyformat")  # type: ignore[no-untyped-call]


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
        self.inserts = isinstance(statement, Insert)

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

    def write(self, db: Connection, *rows: Mapping[str, Any]) -> int:
        """Returns how many rows it changed."""
        if isinstance(db, HeldWrites):
            db.hold(self, rows)
            return len(rows)
        if db.dialect.name != "sqlite":
            return db.execute(self._statement, rows).rowcount
        bound = list(map(self._bound, rows))
        return int(_driver(db).executemany(self._compiled.sql, bound).rowcount)

    def clause(self, row: Mapping[str, Any], number: int) -> tuple[str, dict[str, Any]]:
        """As one of several in a WITH on PostgreSQL. All but the first need a row in `guard`."""
        sql = (self._guarded if number else self._plain).replace("%(", f"%({number}_")
        return sql, {f"{number}_{name}": value for name, value in self._bound(row).items()}

    @cached_property
    def _plain(self) -> str:
        return str(self._statement.compile(dialect=_POSTGRESQL, column_keys=self._columns))

    @cached_property
    def _guarded(self) -> str:
        statement = self._statement
        if isinstance(statement, Insert):
            names = self._columns or statement.table.c.keys()
            values: Any = select(*map(bindparam, names)).select_from(text("guard"))
            return str(statement.from_select(names, values).compile(dialect=_POSTGRESQL))
        statement = statement.where(text("EXISTS (SELECT FROM guard)"))
        return str(statement.compile(dialect=_POSTGRESQL, column_keys=self._columns))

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

"""Connections and transactions on PostgreSQL."""

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import ceil
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Executable, Result, create_engine, func, select
from sqlalchemy.exc import DBAPIError

from ctxmode.errors import MissingExtraError
from ctxmode.store.database import Database
from ctxmode.store.held_writes import Write

T = TypeVar("T")

CONNECTIONS = 10
_SCHEMA_LOCK = 0x6374786D6F6465
_SILENT_WRITER_MS = 60_000
"""After this, the server ends a write whose worker has vanished, and so frees its session."""
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_ADVICE = {
    "55P03": "Another connection held the session locked for longer than the store's timeout.",
    "53100": "The server's disk is full; free some space and try again.",
    "25006": "The database is read-only; connect to the primary.",
}


class PostgreSQL(Database):
    """A pool of connections. Writers queue on the row of the session they change."""

    def __init__(self, url: URL, timeout: float) -> None:
        self.name = url.set(drivername="postgresql", query={}).render_as_string()
        wait = ceil(timeout * 1000)
        self._write = (
            f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {wait}; "
            f"SET LOCAL idle_in_transaction_session_timeout = {max(wait, _SILENT_WRITER_MS)}"
        )
        seconds = max(2, ceil(timeout))
        defaults = {
            "client_encoding": "utf8",
            "connect_timeout": seconds,
            # A network that drops packets in silence would otherwise hold a turn for hours.
            "keepalives_idle": seconds,
            "keepalives_interval": seconds,
            "tcp_user_timeout": 2000 * seconds,
        }
        try:
            with self._explained():
                self._engine = create_engine(
                    url,
                    isolation_level="AUTOCOMMIT",
                    hide_parameters=True,
                    pool_size=CONNECTIONS,
                    max_overflow=0,
                    pool_timeout=timeout,
                    connect_args={
                        **{k: v for k, v in defaults.items() if k not in url.query},
                        # PgBouncer gives each transaction another connection to the server.
                        "prepare_threshold": None,
                    },
                )
        except ImportError:
            raise MissingExtraError("A PostgreSQL store", "postgres") from None
        weakref.finalize(self, self._engine.dispose)
        self.dialect = self._engine.dialect

    def _first(self, connection: Connection, run: Callable[[], T]) -> T:
        try:
            return run()
        except DBAPIError as error:
            # A pooled connection that died with the server. Nothing was written on it yet.
            if not error.connection_invalidated:
                raise
            connection.rollback()
            return run()

    def fetched(self, statement: Executable, given: Mapping[str, Any] | None) -> Result[Any]:
        with self._explained(), self._engine.connect() as connection:
            return self._first(connection, lambda: connection.execute(statement, given)).freeze()()

    def _write_all(
        self, db: Connection, guard: Write, writes: Sequence[Write], synced: bool
    ) -> bool:
        """In one statement."""
        clauses = [one.statement.clause(one.row, n) for n, one in enumerate([guard, *writes])]
        first, *others = (sql for sql, _ in clauses)
        rest = "".join(f", write_{number} AS ({sql})" for number, sql in enumerate(others))
        result = "1" if synced else "set_config('synchronous_commit', 'off', true)"
        sql = f"WITH guard AS ({first} RETURNING 1){rest} SELECT {result} FROM guard"
        given = {name: value for _, values in clauses for name, value in values.items()}
        return bool(db.exec_driver_sql(sql, given).all())

    @contextmanager
    def _begun(self, write: bool) -> Iterator[Connection]:
        begin = self._write if write else _READ
        with self._engine.connect() as connection:
            self._first(connection, lambda: connection.exec_driver_sql(begin))
            yield connection

    def _advice(self, cause: BaseException) -> str:
        return _ADVICE.get(getattr(cause, "sqlstate", ""), "")

    def lock_schema(self, connection: Connection) -> None:
        connection.execute(select(func.pg_advisory_xact_lock(_SCHEMA_LOCK)))

    def close(self) -> None:
        self._engine.dispose()

    def purge(self) -> None:
        """The server's own vacuum does this."""

    def sweep(self) -> None:
        """So it does this."""

    def before_fork(self) -> None:
        """The parent keeps its connections."""

    def after_fork(self, child: bool) -> None:
        if child:
            self._engine.dispose(close=False)

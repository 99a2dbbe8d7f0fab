"""Naming a database, and what the store asks of one whichever kind it is."""

import os
import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from sqlalchemy import URL, Connection, Dialect, Executable, Result, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError, StatementError

from ctxmode.errors import InputError, StoreError
from ctxmode.store.held_writes import Write

Location = str | os.PathLike[str] | URL | None
FAILURES = (SQLAlchemyError, sqlite3.Error, OSError, UnicodeDecodeError)
"""The last is raised for an error message that quotes a damaged schema."""

# Taken for a path, these would put a password into a file's name and into errors.
_MEANT_AS_URL = re.compile(
    r"^(?:postgres(?:ql)?|sqlite)(?:\+\w++)?:|(?:^|\s)(?:host|dbname|password)=", re.IGNORECASE
)
_NOT_A_URL = (
    "store: the URL is not like postgresql://user:password@host:5432/database or sqlite:///file.db."
)


def url_of(location: Location) -> URL:
    """One spelling for each database, so that sessions on it share connections."""
    url = _parsed(location)
    backend = url.get_backend_name()
    if backend in ("postgresql", "postgres"):
        if "@" in f"{url.host}{url.database}":
            raise InputError("store: write an @ in the URL's password as %40.")
        return url.set(drivername="postgresql+psycopg")
    if backend != "sqlite":
        raise InputError(f"store: {backend} is not supported; use SQLite or PostgreSQL.")
    if url.host:
        raise InputError(_NOT_A_URL)
    if not url.database or url.database == ":memory:":
        return URL.create("sqlite")
    return URL.create("sqlite", database=os.path.abspath(os.path.expanduser(url.database)))


def _parsed(location: Location) -> URL:
    if isinstance(location, URL):
        return location
    if location is None:
        return URL.create("sqlite")
    text = os.fspath(location) if isinstance(location, os.PathLike) else location
    if not isinstance(text, str) or not text.strip() or "\0" in text:
        raise InputError("store: give a file path, a database URL, a Store, or None for memory.")
    if "://" in text:
        with suppress(ArgumentError, ValueError):
            return make_url(text.strip())
    elif not _MEANT_AS_URL.search(text):
        return URL.create("sqlite", database=text)
    raise InputError(_NOT_A_URL)


class Database(ABC):
    """Hands out transactions. A reading one sees a single moment; failures become `StoreError`."""

    name: str
    dialect: Dialect

    def fetched(self, statement: Executable, given: Mapping[str, Any] | None) -> Result[Any]:
        """All the rows of one query."""
        with self.transaction() as connection:
            return connection.execute(statement, given).freeze()()

    def rows(self, sql: str, given: Mapping[str, Any]) -> list[Any]:
        """The same, for a query that is compiled for this database's own driver."""
        with self.transaction() as connection:
            return list(connection.exec_driver_sql(sql, given))

    def write_if(
        self, guard: Write, writes: Sequence[Write], last_check: Callable[[], None], synced: bool
    ) -> bool:
        """All of them if `guard` changes a row, and otherwise none.

        `last_check` may raise to call it off. Without `synced`, it need not wait for the disk.
        """
        with self.transaction(write=True) as db:
            written = self._write_all(db, guard, writes, synced)
            last_check()
        return written

    def _write_all(
        self, db: Connection, guard: Write, writes: Sequence[Write], synced: bool
    ) -> bool:
        if not guard.statement.write(db, guard.row):
            return False
        for statement, row in writes:
            statement.write(db, row)
        return True

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        with self._explained(), self._begun(write) as connection:
            try:
                yield connection
                connection.commit()
            except BaseException:
                # The first error is the one to report; a dead connection has rolled back anyway.
                with suppress(SQLAlchemyError):
                    connection.rollback()
                raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            raise self._error(error) from None

    def _error(self, error: Exception) -> StoreError:
        # The driver's own first line: what follows it can quote users' text.
        cause = (isinstance(error, StatementError) and error.orig) or error
        words = str(cause).strip().partition("\n")[0].rstrip(".") or type(cause).__name__
        return StoreError(f"Cannot use {self.name}: {words}. {self._advice(cause)}".rstrip())

    def absent(self) -> StoreError:
        return StoreError(f"There is no ctxmode store at {self.name}.")

    def opened(self) -> None:  # noqa: B027 - most databases have nothing to do
        """The tables are ours, and in the current format."""

    @abstractmethod
    def _begun(self, write: bool) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def _advice(self, cause: BaseException) -> str:
        """What to do about one of the driver's errors, or nothing."""

    @abstractmethod
    def lock_schema(self, connection: Connection) -> None:
        """Let one process at a time create or migrate the tables."""

    @abstractmethod
    def close(self) -> None:
        """Close idle connections. The next transaction opens one again."""

    @abstractmethod
    def purge(self) -> None:
        """Drop the copies of deleted rows that the database still holds, where we can. Slow."""

    @abstractmethod
    def sweep(self) -> None:
        """As much of `purge` as takes no time and waits for nobody."""

    @abstractmethod
    def before_fork(self) -> None: ...

    @abstractmethod
    def after_fork(self, child: bool) -> None: ...

    def is_replaced(self) -> bool:
        return False

"""Connections and transactions: all that differs between SQLite and PostgreSQL."""

import os
import sqlite3
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, func, inspect, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError, SQLAlchemyError
from sqlalchemy.pool import NullPool

from ctxmode.errors import InputError, MissingExtraError, StoreError
from ctxmode.store import schema

Location = str | os.PathLike[str] | URL | None

_SCHEMA_LOCK = 0x6374786D6F6465


def url_of(location: Location) -> URL:
    """One spelling for each database, so that sessions on it share connections."""
    if not isinstance(location, str | os.PathLike | URL | None) or location == "":
        raise InputError("store: give a file path, a database URL, a Store, or None for memory.")
    if isinstance(location, URL) or (isinstance(location, str) and "://" in location):
        try:
            url = make_url(location)
        except (ArgumentError, ValueError):
            raise InputError(
                "store: the URL is not like postgresql://user:password@host:5432/database."
            ) from None
    else:
        url = URL.create("sqlite", database=os.fspath(location) if location else None)
    backend = url.get_backend_name()
    if backend in ("postgresql", "postgres"):
        if "@" in (url.host or ""):
            raise InputError("store: write an @ in the URL's password as %40.")
        return url.set(drivername="postgresql+psycopg")
    if backend != "sqlite":
        raise InputError(f"store: {backend} is not supported; use SQLite or PostgreSQL.")
    if not url.database or url.database == ":memory:":
        return URL.create("sqlite")
    return URL.create("sqlite", database=os.path.abspath(os.path.expanduser(url.database)))


class Database(ABC):
    """Hands out transactions. A reading one sees a single moment; failures become `StoreError`."""

    name: str
    _engine: Engine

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
        except (SQLAlchemyError, sqlite3.Error, OSError) as error:
            # The driver's own words: SQLAlchemy's add the statement, with users' text in it.
            cause = str(error.orig if isinstance(error, DBAPIError) else error).strip()
            raise StoreError(f"Cannot use {self.name}: {cause.splitlines()[0]}") from None

    def _prepare(self) -> None:
        with self.transaction() as connection:
            if self._is_ready(connection):
                return
        with self.transaction(write=True) as connection:
            self._lock_schema(connection)
            if not self._is_ready(connection):
                schema.metadata.create_all(connection, checkfirst=False)
                connection.execute(schema.meta.insert(), {"version": schema.FORMAT_VERSION})

    def _is_ready(self, connection: Connection) -> bool:
        if schema.meta.name not in inspect(connection).get_table_names():
            return False
        schema.check_version(connection.scalar(select(func.max(schema.meta.c.version))))
        return True

    @abstractmethod
    def _begun(self, write: bool) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def _lock_schema(self, connection: Connection) -> None:
        """Let one process at a time create the tables."""

    @abstractmethod
    def close(self) -> None:
        """Close idle connections. The next transaction opens one again."""

    @abstractmethod
    def purge(self) -> None:
        """Drop the copies of deleted rows that the database still holds, where we can."""

    @abstractmethod
    def before_fork(self) -> None: ...

    @abstractmethod
    def after_fork(self, child: bool) -> None: ...

    def is_replaced(self) -> bool:
        return False


class SQLite(Database):
    """One connection that threads take turns on: SQLite has one writer in any case."""

    def __init__(self, url: URL, timeout: float, durable: bool) -> None:
        self._path = Path(url.database) if url.database else None
        self.name = str(self._path or "the in-memory store")
        self._timeout = timeout
        self._durable = durable
        self._lock = threading.RLock()
        self._connection: Connection | None = None
        self._engine = create_engine(url, creator=self._connect, poolclass=NullPool)
        if self._path:
            with self._explained(), suppress(FileExistsError):
                self._path.touch(mode=0o600, exist_ok=False)
        try:
            self._prepare()
            self._use_wal()
        except StoreError:
            self.close()
            raise
        self._inode = self._current_inode()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path or ":memory:", self._timeout, isolation_level=None, check_same_thread=False
        )
        try:
            connection.execute(f"PRAGMA synchronous={'FULL' if self._durable else 'NORMAL'}")
            connection.execute("PRAGMA secure_delete=ON")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _open(self) -> Connection:
        if self._connection is None:
            self._connection = self._engine.connect()
        return self._connection

    def _run(self, statement: str) -> None:
        driver: Any = self._open().connection.driver_connection
        driver.execute(statement).fetchall()

    def _use_wal(self) -> None:
        # This switch does not wait for other connections as other statements do.
        deadline = time.monotonic() + self._timeout
        with self._explained():
            while True:
                try:
                    return self._run("PRAGMA journal_mode=WAL")
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                        raise
                    time.sleep(0.02)

    @contextmanager
    def _begun(self, write: bool) -> Iterator[Connection]:
        with self._lock:
            connection = self._open()
            self._run("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                connection.begin()
                yield connection
            finally:
                # SQLAlchemy does not roll back after a failed commit.
                if not connection.invalidated:
                    connection.connection.rollback()

    def _is_ready(self, connection: Connection) -> bool:
        ready = super()._is_ready(connection)
        if not ready and inspect(connection).get_table_names():
            raise StoreError(
                f"{self.name} is another program's database. Give ctxmode a file of its own."
            )
        return ready

    def _lock_schema(self, connection: Connection) -> None:
        """A writing transaction already holds the whole file."""

    def close(self) -> None:
        with self._lock:
            if self._path and self._connection is not None:
                self._connection.close()
                self._connection = None

    def __del__(self) -> None:
        if self._connection is not None:
            self._connection.close()

    def purge(self) -> None:
        with self._lock, self._explained():
            self._run("PRAGMA wal_checkpoint(TRUNCATE)")

    def before_fork(self) -> None:
        # A child that inherits an open file believes it holds locks that it does not.
        self._lock.acquire()
        self.close()

    def after_fork(self, child: bool) -> None:
        self._lock.release()

    def _current_inode(self) -> int | None:
        try:
            return self._path.stat().st_ino if self._path else None
        except OSError:
            return None

    def is_replaced(self) -> bool:
        return self._connection is None or self._current_inode() != self._inode


class PostgreSQL(Database):
    """A pool of connections. Writers queue on the row of the session they change."""

    def __init__(self, url: URL, timeout: float) -> None:
        self.name = url.set(drivername="postgresql", query={}).render_as_string()
        self._timeout = timeout
        patience = {"connect_timeout": max(2, round(timeout))}
        try:
            self._engine = create_engine(
                url,
                isolation_level="AUTOCOMMIT",
                pool_timeout=timeout,
                connect_args={} if "connect_timeout" in url.query else patience,
            )
        except ImportError:
            raise MissingExtraError("A PostgreSQL store", "postgres") from None
        self._prepare()

    @contextmanager
    def _begun(self, write: bool) -> Iterator[Connection]:
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        if write:
            wait = round(self._timeout * 1000)
            begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {wait}"
        with self._engine.connect() as connection:
            try:
                connection.exec_driver_sql(begin)
            except OperationalError as error:
                # A pooled connection that died with the server. Nothing was written on it yet.
                if not error.connection_invalidated:
                    raise
                connection.rollback()
                connection.exec_driver_sql(begin)
            yield connection

    def _lock_schema(self, connection: Connection) -> None:
        connection.execute(select(func.pg_advisory_xact_lock(_SCHEMA_LOCK)))

    def close(self) -> None:
        self._engine.dispose()

    def purge(self) -> None:
        """The server's own vacuum does this."""

    def before_fork(self) -> None:
        """The parent keeps its connections."""

    def after_fork(self, child: bool) -> None:
        if child:
            self._engine.dispose(close=False)


def connect(url: URL, timeout: float, durable: bool) -> Database:
    if url.get_backend_name() == "sqlite":
        return SQLite(url, timeout, durable)
    return PostgreSQL(url, timeout)

"""Connections and transactions on SQLite, in a file or in memory."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.pool import NullPool

from ctxmode.errors import StoreError
from ctxmode.store.database import FAILURES, Database

_ADVICE = {
    "SQLITE_BUSY": "Another connection held it for longer than the store's timeout.",
    "SQLITE_FULL": "Free some space and try again.",
    "SQLITE_IOERR": "The disk may be full or failing.",
    "SQLITE_CORRUPT": "The file is damaged; restore it from a backup.",
    "SQLITE_NOTADB": "It is damaged, or is another kind of file.",
}


class SQLite(Database):
    """One connection that threads take turns on: SQLite has one writer in any case."""

    _connection: Connection | None = None

    def __init__(self, url: URL, timeout: float, durable: bool, create: bool) -> None:
        self._path = Path(url.database) if url.database else None
        self.name = str(self._path or "the in-memory store")
        self._timeout = timeout
        self._durable = durable
        self._lock = threading.RLock()
        self._busy = False
        self._inode: int | None = None
        # By a weak reference: SQLAlchemy's registries would keep us, and the file, open for good.
        connect: Any = weakref.WeakMethod(self._connect)
        self._engine = create_engine(
            url, creator=lambda: connect()(), poolclass=NullPool, hide_parameters=True
        )
        self.dialect = self._engine.dialect
        event.listen(self._engine, "handle_error", _keep_connection)
        with self._explained():
            self._check_file(create)

    def opened(self) -> None:
        with self._explained():
            self._insist("PRAGMA journal_mode=WAL")

    def rows(self, sql: str, given: Mapping[str, Any]) -> list[Any]:
        try:
            with self._lock:
                found: list[Any] = self._driver().execute(sql, given).fetchall()
        except FAILURES as error:
            raise self._error(error) from None
        return found

    def _check_file(self, create: bool) -> None:
        if self._path is None:
            return
        path = Path(os.path.realpath(self._path))
        if not create and not path.exists():
            raise self.absent()
        if path.is_dir() or not path.parent.is_dir():
            problem = "it is a folder" if path.is_dir() else "its folder does not exist"
            raise StoreError(f"Cannot use {self.name}: {problem}.")
        with suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)
        # Even reading would leave side files, read-only too, that block writers ever after.
        if not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            raise StoreError(f"Cannot use {self.name}: the file or its folder is read-only.")

    def _connect(self) -> sqlite3.Connection:
        # Left to create the file, SQLite would make it readable by everyone.
        target = f"{self._path.as_uri()}?mode=rw" if self._path else ":memory:"
        connection = sqlite3.connect(
            target, self._timeout, isolation_level=None, check_same_thread=False, uri=True
        )
        try:
            connection.execute(f"PRAGMA synchronous={'FULL' if self._durable else 'NORMAL'}")
            connection.execute(f"PRAGMA fullfsync={self._durable:d}")
            connection.execute("PRAGMA secure_delete=ON")
        except FAILURES:
            connection.close()
            raise
        self._inode = self._current_inode()
        return connection

    def _open(self) -> Connection:
        if self._connection is None:
            self._connection = self._engine.connect()
            self._release = weakref.finalize(self, self._connection.close)
            self._release.atexit = False
        return self._connection

    def _driver(self) -> Any:
        return self._open().connection.dbapi_connection

    def _run(self, statement: str) -> Any:
        return self._driver().execute(statement).fetchall()

    def _insist(self, pragma: str) -> None:
        """For the statements that give way to another connection at once, and do not wait."""
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                # A checkpoint reports that it was blocked in its result.
                if self._run(pragma)[0][0] != 1:
                    return
            except sqlite3.OperationalError as error:
                if _code(error) != "SQLITE_BUSY":
                    raise
            if time.monotonic() > deadline:
                raise StoreError(f"Cannot use {self.name}: it is locked. {_ADVICE['SQLITE_BUSY']}")
            time.sleep(0.02)

    @contextmanager
    def _begun(self, write: bool) -> Iterator[Connection]:
        with self._lock:
            if self._busy:
                raise StoreError(f"Cannot use {self.name} from a function that it is running.")
            connection = self._open()
            if write and self.is_replaced():
                # SQLite would go on writing to the file that has no name any more.
                self.close()
                raise StoreError(f"{self.name} was deleted or replaced while it was open.")
            try:
                self._busy = True
                self._run("BEGIN IMMEDIATE" if write else "BEGIN")
                connection.begin()
                yield connection
            finally:
                self._busy = False
                # SQLAlchemy does not roll back after a failed commit.
                connection.connection.rollback()

    def _advice(self, cause: BaseException) -> str:
        return _ADVICE.get(_code(cause), "")

    def lock_schema(self, connection: Connection) -> None:
        """A writing transaction already holds the whole file."""

    def close(self) -> None:
        with self._lock:
            if self._path and self._connection is not None:
                self._release()
                self._connection = None

    def purge(self) -> None:
        if self._path is None:
            return
        try:
            with self._lock, self._explained():
                # secure_delete misses the copies left behind when rows move between pages.
                self._run("VACUUM")
                self._insist("PRAGMA wal_checkpoint(TRUNCATE)")
        except StoreError as error:
            raise StoreError(
                f"It is deleted, but may still be in the file until this is run again. {error}"
            ) from None

    def sweep(self) -> None:
        with self._lock, self._explained():
            self._run("PRAGMA busy_timeout=0")
            try:
                self._run("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                self._run(f"PRAGMA busy_timeout={int(self._timeout * 1000)}")

    def before_fork(self) -> None:
        # A child that inherits an open file believes it holds locks that it does not.
        self._lock.acquire()
        if not self._busy:
            self.close()

    def after_fork(self, child: bool) -> None:
        self._lock.release()

    def _current_inode(self) -> int | None:
        try:
            return os.stat(self._path).st_ino if self._path else None
        except OSError:
            return None

    def is_replaced(self) -> bool:
        return self._connection is None or self._current_inode() != self._inode


def _code(error: BaseException) -> str:
    """SQLITE_IOERR for SQLITE_IOERR_WRITE."""
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


def _keep_connection(context: ExceptionContext) -> None:
    # SQLAlchemy drops a connection on Ctrl-C, and an in-memory database would go with it.
    context.is_disconnect = False

"""Backing up and restoring a SQLite store, while it is in use or after a crash.

Copying the file does neither safely, because its latest writes stand in a `-wal` file beside it.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ctxmode.errors import InputError, StoreError
from ctxmode.store.database import Location, url_of
from ctxmode.store.owners import new_mark
from ctxmode.store.schema import meta, owners, sessions
from ctxmode.store.storage import Storage

_WAIT_SECONDS = 15
_SIDE_FILES = ("-wal", "-shm", "-journal")
_SQLITE = b"SQLite format 3\0"
_BACKUP_MARK = b"ctxb"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def back_up(location: Location, target: Path) -> int:
    """Write the store as it is at one moment, in whatever format. Returns how many sessions."""
    source = _file_of(location, "pg_dump")
    if not source.is_file():
        raise StoreError(f"There is no ctxmode store at {source}.")
    if _side_files(target) or (_header(target) and not _is_backup(target)):
        raise InputError(f"{target} holds something else than a backup. Give another file.")
    with _explained(f"Cannot back up {source}"), _copy_of(source, target) as (copy, count):
        with closing(_connect(copy)) as db:
            db.execute(f"PRAGMA application_id={int.from_bytes(_BACKUP_MARK)}")
        with open(copy, "rb+") as file:
            os.fsync(file.fileno())
        copy.replace(target)
    return count


def restore(location: Location, backup: Path) -> tuple[int, Path | None]:
    """Make the store hold just what the backup does, in one transaction.

    Returns how many sessions that is, and where a store too damaged to open was moved to.
    """
    target = _file_of(location, "pg_restore")
    if target.exists() and target.samefile(backup):
        raise InputError(f"{backup} is the store itself.")
    if not _SQLITE.startswith(_header(target)[: len(_SQLITE)]):
        raise InputError(f"{target} is not a ctxmode store. Move it away, or give another file.")
    with _explained(f"Cannot restore {backup} to {target}"), _copy_of(backup, target) as made:
        copy, count = made
        Storage(copy, create=False).close()  # Brings an older format up to date.
        moved = _move_away(target) if _is_damaged(target) else None
        target.touch(mode=0o600)
        with closing(_connect(copy)) as source, closing(_connect(target)) as db:
            _renew_marks(source, db)
            deadline = time.monotonic() + _WAIT_SECONDS

            def give_up(status: int, *pages: int) -> None:
                if status == sqlite3.SQLITE_BUSY and time.monotonic() > deadline:
                    raise sqlite3.OperationalError("another process goes on writing to it")

            source.backup(db, progress=give_up)
    return count, moved


def _file_of(location: Location, tool: str) -> Path:
    url = url_of(location)
    if url.get_backend_name() != "sqlite" or not url.database:
        raise InputError(f"This is for SQLite files. For PostgreSQL, use its own {tool}.")
    return Path(url.database).resolve()


@contextmanager
def _explained(doing: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise StoreError(f"{doing}: {getattr(error, 'strerror', None) or error}.") from None


def _connect(path: Path) -> sqlite3.Connection:
    uri = f"{path.resolve().as_uri()}?mode=rw"
    return sqlite3.connect(uri, _WAIT_SECONDS, isolation_level=None, uri=True)


@contextmanager
def _copy_of(source: Path, beside: Path) -> Iterator[tuple[Path, int]]:
    """A checked copy and its count of sessions. The next run removes one that a kill left."""
    copy = Path(f"{beside}.partial")
    try:
        _remove(copy)
        copy.touch(mode=0o600, exist_ok=False)
        with closing(_connect(source)) as db:
            if meta.name not in _tables(db):
                raise StoreError(f"There is no ctxmode store at {source}.")
            # Unlike a copy page by page, this leaves out whatever remains of deleted rows.
            db.execute("VACUUM INTO ?", [str(copy.resolve())])
        with closing(_connect(copy)) as db:
            if db.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
                raise sqlite3.DatabaseError("it is damaged")
            (count,) = db.execute(f"SELECT count(*) FROM {sessions.name}").fetchone()
        yield copy, count
    finally:
        _remove(copy)


def _tables(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def _renew_marks(copy: sqlite3.Connection, db: sqlite3.Connection) -> None:
    """So that a process which has the store open trusts nothing that it remembers of it."""
    copy.create_function("new_mark", 0, new_mark)
    marks = "epoch = new_mark(), facts_epoch = new_mark(), version = ?"
    copy.execute(f"UPDATE {sessions.name} SET {marks}", [time.time_ns()])
    copy.execute(f"UPDATE {owners.name} SET epoch = new_mark()")
    if "sqlite_sequence" in _tables(db):
        for name, last in db.execute("SELECT name, seq FROM sqlite_sequence").fetchall():
            copy.execute(
                "UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?", [last, name]
            )


def _is_damaged(path: Path) -> bool:
    if not _header(path):
        return False
    with closing(_connect(path)) as db:
        try:
            if (tables := _tables(db)) and meta.name not in tables:
                raise InputError(f"{path} is another program's database. Give another file.")
            if "sqlite_sequence" in tables:
                db.execute("SELECT * FROM sqlite_sequence").fetchall()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF not in _DAMAGE:
                raise
            return True
    return False


def _move_away(path: Path) -> Path:
    moved = Path(f"{path}.damaged-{int(time.time())}")
    for file in (*_side_files(path), path):
        file.rename(f"{moved}{file.name.removeprefix(path.name)}")
    return moved


def _header(path: Path) -> bytes:
    if not path.exists():
        return b""
    with open(path, "rb") as file:
        return file.read(100)


def _is_backup(path: Path) -> bool:
    """One that was opened as a store since has a write-ahead log, and may have been added to."""
    header = _header(path)
    return header.startswith(_SQLITE) and header[68:72] == _BACKUP_MARK and header[18] == 1


def _side_files(path: Path) -> list[Path]:
    return [file for end in _SIDE_FILES if (file := Path(f"{path}{end}")).exists()]


def _remove(path: Path) -> None:
    for file in (*_side_files(path), path):
        file.unlink(missing_ok=True)

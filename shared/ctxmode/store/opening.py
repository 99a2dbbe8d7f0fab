"""Opening a database: its tables are made or migrated, and it stays usable across a fork."""

import atexit
import os
import threading
import weakref

from sqlalchemy import URL, Connection, func, inspect, select

from ctxmode.errors import StoreError
from ctxmode.store import migration, schema
from ctxmode.store.database import Database
from ctxmode.store.postgresql import PostgreSQL
from ctxmode.store.sqlite import SQLite

opening = threading.RLock()
copying = threading.Lock()
"""A copy holds two databases, and a fork all of them: side by side they could deadlock."""
_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_forking: list[Database] = []


def open_database(url: URL, timeout: float, durable: bool, create: bool) -> Database:
    database: Database
    if url.get_backend_name() == "sqlite":
        # A fork must not come between opening the file and listing it as open.
        with opening:
            _databases.add(database := SQLite(url, timeout, durable, create))
    else:
        database = PostgreSQL(url, timeout)
        with opening:
            _databases.add(database)
    try:
        _prepare(database, create)
        database.opened()
    except StoreError:
        database.close()
        raise
    return database


def _prepare(database: Database, create: bool) -> None:
    with database.transaction() as db:
        version = _format_of(db, database.name)
    if version == schema.FORMAT_VERSION:
        return
    if version is None and not create:
        raise database.absent()
    # One transaction, so that a process which is killed half way leaves the database as it was.
    with database.transaction(write=True) as db:
        database.lock_schema(db)
        version = _format_of(db, database.name)
        if version is None:
            schema.metadata.create_all(db, checkfirst=False)
            db.execute(schema.meta.insert(), {"version": schema.FORMAT_VERSION})
        elif version == 1:
            migration.from_format_1(db)


def _format_of(db: Connection, name: str) -> int | None:
    """None where the database has none of our tables."""
    tables = set(inspect(db).get_table_names())
    if tables.isdisjoint(schema.metadata.tables):
        if tables and db.dialect.name == "sqlite":
            raise StoreError(
                f"{name} is another program's database. Give ctxmode a file of its own."
            )
        return None
    version = None
    if schema.meta.name in tables:
        schema.check_version(version := db.scalar(select(func.max(schema.meta.c.version))))
    needed = migration.FORMAT_1_TABLES if version == 1 else schema.metadata.tables.keys()
    if lacking := sorted(needed - tables):
        raise StoreError(f"{name} is damaged: it has no table {', '.join(lacking)}.")
    return version


def _before_fork() -> None:
    copying.acquire()
    opening.acquire()
    _forking[:] = _databases
    for database in _forking:
        database.before_fork()


def _after_fork(child: bool) -> None:
    while _forking:
        _forking.pop().after_fork(child)
    opening.release()
    copying.release()


@atexit.register
def _close_all() -> None:
    for database in list(_databases):
        database.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(child=False),
        after_in_child=lambda: _after_fork(child=True),
    )

"""A database of sessions, and what can be done to it as a whole."""

import atexit
import os
import threading
import weakref
from collections import OrderedDict
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Self

from sqlalchemy import URL, Connection, select

from ctxmode.errors import InputError
from ctxmode.messages import check_name, moment
from ctxmode.store import heads, series
from ctxmode.store.database import Database, Location, connect, url_of
from ctxmode.store.log import PAGE
from ctxmode.store.schema import SESSION_TABLES, sessions


@dataclass(frozen=True)
class SessionInfo:
    id: str
    user: str | None
    messages: int
    created: str
    updated: str


class Store:
    """Where sessions live: in memory, in a SQLite file or in PostgreSQL.

    `timeout` is how many seconds to wait for a lock or a connection. `durable` makes SQLite sync
    every write to disk. `cache_mb` bounds what this process keeps in memory about idle sessions.
    """

    def __init__(
        self,
        location: Location = None,
        *,
        timeout: float = 15.0,
        durable: bool = False,
        cache_mb: int = 256,
    ) -> None:
        self._url = url_of(location)
        self._database = connect(self._url, timeout, durable)
        self._cache_bytes = cache_mb * 2**20
        _databases.add(self._database)

    def __repr__(self) -> str:
        return f"Store({self._database.name!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __deepcopy__(self, memo: object) -> Self:
        # Frameworks copy the objects that hold a store; a copy must reach the same sessions.
        return self

    def close(self) -> None:
        """Close idle connections. Using the store again opens new ones."""
        self._database.close()

    def sessions(self, user: str | None = None) -> list[SessionInfo]:
        """Every session, or one user's, the most recently written first."""
        query = select(*sessions.c["name", "owner", "length", "created", "updated"])
        if user is not None:
            query = query.where(sessions.c.owner == check_name("user", user))
        with self._database.transaction() as db:
            rows = db.execute(query.order_by(sessions.c.updated.desc(), sessions.c.id.desc()))
            return [SessionInfo(*row) for row in rows]

    def forget(self, *, session: str | None = None, user: str | None = None) -> int:
        """Delete one session, or all of one user's, from every table. Returns how many went."""
        if (session is None) == (user is None):
            raise InputError("forget takes either session= or user=.")
        if session is not None:
            return self._delete([check_name("session", session)])
        return self._delete([info.id for info in self.sessions(user)])

    def prune(self, older_than: timedelta) -> int:
        """Delete the sessions last written longer ago than this. Returns how many went."""
        if not isinstance(older_than, timedelta) or older_than < timedelta(0):
            raise InputError("older_than must be a timedelta that is not negative.")
        before = datetime.now(UTC) - older_than
        names = [info.id for info in self.sessions() if moment(info.updated) < before]
        return self._delete(names, before)

    def _delete(self, names: list[str], before: datetime | None = None) -> int:
        deleted = 0
        for name in names:
            with self._database.transaction(write=True) as db:
                head = heads.read(db, name, lock=True)
                if head and (before is None or moment(head.updated) < before):
                    # Prompts of the user's other sessions may quote this one.
                    for marks in heads.family(db, head):
                        series.reports.drop(db, marks.id)
                    heads.delete(db, head)
                    deleted += 1
        self._database.purge()
        return deleted

    def copy_to(self, target: "Store | Location") -> int:
        """Copy every session, whole, to another store. Returns how many were copied.

        A session already copied is skipped, so a copy that was interrupted can be run again.
        """
        other = open_store(target)
        if other is self or (other._url == self._url and self._url.database):
            raise InputError("copy_to needs a store other than this one.")
        copied = 0
        with self._database.transaction() as db:
            names = list(db.scalars(select(sessions.c.name).order_by(sessions.c.id)))
        for name in names:
            with self._database.transaction() as db, other._database.transaction(write=True) as to:
                copied += _copy(name, db, to)
        return copied


def _copy(name: str, db: Connection, to: Connection) -> bool:
    head = heads.read(db, name)
    if head is None:
        return False
    there = heads.take(to, name)
    if replace(there, id=head.id) == head:
        return False
    if there.length or there.facts or there.state.branches:
        raise InputError(f"The target store already has a different session {name!r}.")
    heads.delete(to, there)
    copy = replace(head, id=heads.take(to, name).id)
    heads.save(to, copy)
    for table in SESSION_TABLES:
        rows = db.execute(select(table).where(table.c.session == head.id)).mappings()
        for page in rows.partitions(PAGE):
            to.execute(table.insert(), [{**row, "session": copy.id} for row in page])
    return True


_STORES_KEPT_OPEN = 16
_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_opened: OrderedDict[URL, Store] = OrderedDict()
_opening = threading.Lock()
_forking: list[Database] = []


def open_store(location: Store | Location) -> Store:
    """The store at a location, shared in this process so that opening a session is cheap."""
    if isinstance(location, Store):
        return location
    url = url_of(location)
    if url.get_backend_name() == "sqlite" and not url.database:
        return Store()
    with _opening:
        store = _opened.pop(url, None)
        if store is None or store._database.is_replaced():
            store = Store(url)
        _opened[url] = store
        if len(_opened) > _STORES_KEPT_OPEN:
            _opened.popitem(last=False)
        return store


def _before_fork() -> None:
    _opening.acquire()
    _forking[:] = _databases
    for database in _forking:
        database.before_fork()


def _after_fork(child: bool) -> None:
    while _forking:
        _forking.pop().after_fork(child)
    _opening.release()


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

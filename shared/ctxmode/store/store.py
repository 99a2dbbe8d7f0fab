"""A database of sessions, and what can be done to it as a whole."""

import atexit
import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import NoReturn, Self

from sqlalchemy import URL, Connection, select

from ctxmode.errors import InputError
from ctxmode.messages import check_name, moment
from ctxmode.store import session_rows
from ctxmode.store.database import Database, Location, url_of
from ctxmode.store.log import PAGE
from ctxmode.store.postgresql import PostgreSQL
from ctxmode.store.schema import SESSION_TABLES, sessions
from ctxmode.store.session_rows import SessionRow
from ctxmode.store.sqlite import SQLite

_LONGEST_TIMEOUT = 3600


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
    Without `create`, a store that does not exist yet is an error.
    """

    def __init__(
        self,
        location: Location = None,
        *,
        timeout: float = 15.0,
        durable: bool = False,
        cache_mb: int = 256,
        create: bool = True,
    ) -> None:
        if not isinstance(timeout, int | float) or not 0 < timeout <= _LONGEST_TIMEOUT:
            raise InputError(
                f"timeout must be above 0 and at most {_LONGEST_TIMEOUT} seconds; "
                f"got {timeout!r:.40}."
            )
        if not isinstance(cache_mb, int | float) or not cache_mb >= 0:
            raise InputError(f"cache_mb must be a number of megabytes; got {cache_mb!r:.40}.")
        url = self._url = url_of(location)
        self._cache_bytes = cache_mb * 2**20
        self._database: Database
        if url.get_backend_name() == "sqlite":
            # A fork must not come between opening the file and listing it as open.
            with _opening:
                self._database = SQLite(url, timeout, bool(durable), create)
                _databases.add(self._database)
        else:
            self._database = PostgreSQL(url, timeout, create)
            with _opening:
                _databases.add(self._database)

    def __repr__(self) -> str:
        return f"Store({self._database.name!r})"

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "A store, and a session on it, cannot be pickled or deep-copied. "
            "Open it again from its path or URL, or pass session.snapshot()."
        )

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
            deleted = self._clear(check_name("session", session))
        else:
            names = [info.id for info in self.sessions(user)]
            deleted = self._delete(names, lambda head: head.owner == user)
        self._database.purge()
        return deleted

    def _clear(self, name: str) -> int:
        """Without the purge, whose cost grows with the whole store."""
        deleted = self._delete([name], lambda head: head.name == name)
        self._database.sweep()
        return deleted

    def prune(self, older_than: timedelta) -> int:
        """Delete the sessions last written longer ago than this. Returns how many went."""
        if not isinstance(older_than, timedelta) or older_than < timedelta(0):
            raise InputError("older_than must be a timedelta that is not negative.")
        present = datetime.now(UTC)

        def is_old(session: SessionRow | SessionInfo) -> bool:
            return present - moment(session.updated) > older_than

        if deleted := self._delete([info.id for info in self.sessions() if is_old(info)], is_old):
            self._database.purge()
        return deleted

    def _delete(self, names: list[str], doomed: Callable[[SessionRow], bool]) -> int:
        """Delete the doomed among these sessions and their users' others, a user at a time."""
        deleted = 0
        for name in names:
            with self._database.transaction(write=True) as db:
                family = session_rows.lock_family(db, name)
                if gone := [head for head in family if doomed(head)]:
                    for head in family:
                        (
                            session_rows.delete
                            if doomed(head)
                            else session_rows.save_without_reports
                        )(db, head)
            deleted += len(gone)
        return deleted

    def copy_to(self, target: "Store | Location") -> int:
        """Copy every session, whole, to another store. Returns how many were copied.

        A session already copied is skipped, so a copy that was interrupted can be run again.
        """
        other = open_store(target)
        nowhere = other is not target and other._url == url_of(None)
        if nowhere or other is self or (other._url == self._url and self._url.database):
            raise InputError("copy_to needs another Store, a file path or a database URL.")
        copied = 0
        with self._database.transaction() as db:
            names = list(db.scalars(select(sessions.c.name).order_by(sessions.c.id)))
        for name in names:
            with (
                _copying,
                self._database.transaction() as db,
                other._database.transaction(write=True) as to,
            ):
                copied += _copy(name, db, to)
        return copied


def _copy(name: str, db: Connection, to: Connection) -> bool:
    head = session_rows.read(db, name)
    if head is None:
        return False
    there = session_rows.take(to, name)
    if replace(there, id=head.id) == head:
        return False
    if there.length or there.facts or there.state.branches:
        raise InputError(f"The target store already has a different session {name!r}.")
    session_rows.delete(to, there)
    copy = replace(head, id=session_rows.take(to, name).id)
    session_rows.save(to, copy)
    for table in SESSION_TABLES:
        rows = db.execute(select(table).where(table.c.session == head.id)).mappings()
        for page in rows.partitions(PAGE):
            to.execute(table.insert(), [{**row, "session": copy.id} for row in page])
    return True


_STORES_KEPT_OPEN = 16
_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_opened: OrderedDict[URL, Store] = OrderedDict()
_opening = threading.RLock()
_copying = threading.Lock()
"""A copy holds two databases, and a fork all of them: side by side they could deadlock."""
_forking: list[Database] = []


def open_store(location: Store | Location) -> Store:
    """The store at a location, shared in this process so that opening a session is cheap."""
    if isinstance(location, Store):
        return location
    url = url_of(location)
    if url.get_backend_name() == "sqlite" and not url.database:
        return Store()
    store = _opened.get(url)
    # Outside the lock, so that a server which does not answer holds up no other store.
    fresh = Store(url) if store is None or store._database.is_replaced() else store
    with _opening:
        held = _opened.pop(url, store)
        _opened[url] = store = held if held and held is not store else fresh
        if len(_opened) > _STORES_KEPT_OPEN:
            _opened.popitem(last=False)
        return store


def _before_fork() -> None:
    _copying.acquire()
    _opening.acquire()
    _forking[:] = _databases
    for database in _forking:
        database.before_fork()


def _after_fork(child: bool) -> None:
    while _forking:
        _forking.pop().after_fork(child)
    _opening.release()
    _copying.release()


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

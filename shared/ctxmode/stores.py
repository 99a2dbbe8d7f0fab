"""The store that applications hold, and what can be done to it as a whole."""

from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache
from sqlalchemy import URL

from ctxmode.errors import InputError
from ctxmode.history import retention
from ctxmode.memory import Memory
from ctxmode.messages import check_name
from ctxmode.store import Storage, copying, session_rows
from ctxmode.store.database import Location, url_of
from ctxmode.store.opening import opening

if TYPE_CHECKING:
    from ctxmode.session import Session


class Store(Storage):
    """Where sessions live: in memory, in a SQLite file or in PostgreSQL.

    `timeout` is how many seconds to wait for a lock or a connection. `durable` makes SQLite sync
    every write to disk. `cache_mb` bounds what this process keeps in memory about idle sessions.
    Without `create`, a store that does not exist yet is an error.
    """

    def session(self, session_id: str, **options: Any) -> "Session":
        """A session opened as the user whom it belongs to, for an operator's own tools."""
        from ctxmode.session import Session  # A session opens its own store.

        head = session_rows.read(self._reader, check_name("session id", session_id))
        own: dict[str, Any] = {"user": head.owner, "agent": head.audience or None} if head else {}
        return Session(session_id, store=self, **own | options)

    def user(self, name: str) -> Memory:
        """What is remembered about a user, to list, edit and delete."""
        return Memory(self, user=check_name("user", name))

    def shared(self, name: str) -> Memory:
        """The memories of a team or organisation, which sessions with `shared=[name]` read."""
        return Memory(self, shared=check_name("shared memory's name", name))

    def forget(
        self, *, session: str | None = None, user: str | None = None, shared: str | None = None
    ) -> int:
        """Delete one session, a user with all of theirs, or a shared memory, from every table.

        Returns how many sessions went; for a shared memory, how many facts.
        """
        ways: list[tuple[str, str | None, Callable[[Store, str], int]]] = [
            ("session id", session, retention.forget_session),
            ("user", user, retention.forget_user),
            ("shared memory's name", shared, retention.forget_shared),
        ]
        if len(given := [way for way in ways if way[1] is not None]) != 1:
            raise InputError("forget takes one of session=, user= and shared=.")
        what, name, forget = given[0]
        return forget(self, check_name(what, name))

    def prune(self, older_than: timedelta) -> int:
        """Delete the sessions last written longer ago than this. Returns how many went.

        A user's lasting memory stays for as long as the user has any session left.
        """
        if not isinstance(older_than, timedelta) or older_than < timedelta(0):
            raise InputError("older_than must be a timedelta that is not negative.")
        return retention.prune(self, older_than)

    def copy_to(self, target: "Store | Location") -> int:
        """Copy every session and memory to another store. Returns how many sessions were copied.

        What is there already is skipped, so a copy that was interrupted can be run again.
        """
        other = open_store(target)
        nowhere = other is not target and other._url == url_of(None)
        if nowhere or other is self or (other._url == self._url and self._url.database):
            raise InputError("copy_to needs another Store, a file path or a database URL.")
        return copying.copy(self._database, other._database)


_opened: LRUCache[URL, Store] = LRUCache(64)


def open_store(location: Store | Location) -> Store:
    """The store at a location, shared in this process so that opening a session is cheap."""
    if isinstance(location, Store):
        return location
    url = url_of(location)
    if url.get_backend_name() == "sqlite" and not url.database:
        return Store()
    with opening:
        store = _opened.get(url)
    if store is not None and not store._database.is_replaced():
        return store
    # Outside the lock, so that a server which does not answer holds up no other store.
    fresh = Store(url)
    with opening:
        if _opened.get(url, store) is store:
            _opened[url] = fresh
        return _opened[url]

"""An open database of sessions."""

from dataclasses import dataclass
from typing import NoReturn, Self

from sqlalchemy import select

from ctxmode.errors import InputError
from ctxmode.messages import check_name
from ctxmode.store import owners
from ctxmode.store.database import Location, url_of
from ctxmode.store.opening import open_database
from ctxmode.store.reader import reader_of
from ctxmode.store.schema import sessions

_LONGEST_TIMEOUT = 3600


@dataclass(frozen=True)
class SessionInfo:
    id: str
    user: str | None
    messages: int
    created: str
    updated: str


class Storage:
    """An open database and the names in it: the part of a `Store` that lower layers use."""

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
        self._url = url_of(location)
        self._cache_bytes = cache_mb * 2**20
        self._database = open_database(self._url, timeout, bool(durable), create)
        self._reader = reader_of(self._database)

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
        rows = self._reader.execute(query.order_by(sessions.c.updated.desc(), sessions.c.id.desc()))
        return [SessionInfo(*row) for row in rows]

    def users(self) -> list[str]:
        """Everyone who has a session or a memory, in order of name."""
        talked = self._reader.scalars(select(sessions.c.owner).distinct())
        return sorted({*filter(None, talked), *owners.users(self._reader)})

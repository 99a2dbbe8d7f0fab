"""The sessions of one user, followed without reading them all again."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from ctxmode.store.prepared import Prepared
from ctxmode.store.schema import sessions
from ctxmode.store.session_rows import Marks, SessionRow, marks_of

_PRIME = 2**31 - 1
_SESSION_BYTES = 500

_c, _all = sessions.c, sessions.alias().c
_CHECKSUM = select(func.sum(_all.version % _PRIME)).where(_all.owner == bindparam("owner"))
_SINCE = Prepared(
    select(
        *_c[Marks._fields[:-1]], _c.mixed, _c.audience, _c.version, _CHECKSUM.scalar_subquery()
    ).where(_c.owner == bindparam("owner"), _c.version >= bindparam("since"))
)


class Family:
    """Those that one agent may read. Only the latest writes are fetched.

    A checksum of all the versions shows what that missed: a deletion, or a writer whose clock is
    behind. Everything is then read again.
    """

    def __init__(self, agent: str) -> None:
        self._agent = agent
        self._start()

    def _start(self) -> None:
        self._readable: list[Marks] = []
        self._versions: dict[int, int] = {}
        self._latest = self._checksum = 0

    @property
    def weight(self) -> int:
        return _SESSION_BYTES * len(self._versions)

    def read(self, db: Connection, user: str, head: SessionRow) -> list[Marks]:
        """Oldest first, with `head` among them as it is given."""
        if not self._catch_up(db, user):
            self._start()
            self._catch_up(db, user)
        found = self._readable.copy()
        found[_place(found, head.id)] = [marks_of(head)]
        return found

    def _catch_up(self, db: Connection, user: str) -> bool:
        rows = _SINCE.read(db, {"owner": user, "since": self._latest})
        for row in sorted(rows, key=lambda row: row[0]):
            self._note(row)
        return self._checksum == (rows[0][-1] if rows else 0)

    def _note(self, row: Sequence[Any]) -> None:
        *fields, mixed, audience, version, _ = row
        marks = Marks._make([*fields, not mixed])
        self._checksum += version % _PRIME - self._versions.get(marks.id, 0) % _PRIME
        self._versions[marks.id], self._latest = version, max(self._latest, version)
        readable = mixed or audience in ("", self._agent)
        self._readable[_place(self._readable, marks.id)] = [marks] if readable else []


def _place(ordered: Sequence[Marks], id_: int) -> slice:
    return slice(bisect_left(ordered, (id_,)), bisect_left(ordered, (id_ + 1,)))

"""What was deleted, as hashes, so that a framework's copy or a snapshot cannot bring it back."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, select

from ctxmode.messages import fingerprint
from ctxmode.store.owners import new_mark
from ctxmode.store.prepared import insert_if_new
from ctxmode.store.schema import deletions, meta

_c = deletions.c
_WHOLE = ""
"""The mark of a session or user that was deleted whole. Any other is a digest or a fact's id."""
_KEPT_DIGITS = 12


class Tombstone(NamedTuple):
    time: float
    awaited_reply: bool
    questions: list[str]

    def had(self, digest: str) -> bool:
        return digest[:_KEPT_DIGITS] in self.questions


def of_session(name: str) -> str:
    return fingerprint(f"session:{name}")


def of_owner(name: str) -> str:
    return fingerprint(name)


def note(db: Connection, scope: str, marks: Iterable[str]) -> None:
    """Messages that were erased from, by digest, and facts that were deleted, by id."""
    for mark in set(marks) - {_WHOLE}:
        insert_if_new(db, deletions, scope=scope, mark=mark)


def unnote(db: Connection, scope: str, mark: str) -> None:
    db.execute(deletions.delete().where(_c.scope == scope, _c.mark == mark, _c.mark != _WHOLE))


def noted(db: Connection, scopes: Iterable[str]) -> set[str]:
    return set(db.scalars(select(_c.mark).where(_c.scope.in_([*scopes]), _c.mark != _WHOLE)))


def bury(
    db: Connection, scope: str, digests: Iterable[str] = (), awaits_reply: bool = False
) -> None:
    """Note a whole session, with the digests of the user's messages in it, or a whole user."""
    earlier = tombstone(db, scope)
    known = {digest[:_KEPT_DIGITS] for digest in digests} | {
        *(earlier.questions if earlier else ())
    }
    insert_if_new(db, deletions, scope=scope, mark=_WHOLE)
    row = deletions.update().where(_c.scope == scope, _c.mark == _WHOLE)
    db.execute(row.values(body=[time.time(), awaits_reply, sorted(known)]))


def tombstone(db: Connection, scope: str) -> Tombstone | None:
    body = db.scalar(select(_c.body).where(_c.scope == scope, _c.mark == _WHOLE))
    return Tombstone(*body) if body else None


def await_purge(db: Connection) -> None:
    """A file keeps copies of deleted rows until it is purged, and a reader can put that off."""
    if db.dialect.name == "sqlite":
        db.execute(meta.update().values(unpurged=new_mark()))

"""Whom memories belong to, and the marks by which a cache notices that they have changed.

Locks are taken in one order: sessions, then their owner.
"""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import Connection, bindparam, select

from ctxmode.messages import fingerprint
from ctxmode.store.prepared import Prepared, insert_if_new
from ctxmode.store.schema import decisions, facts, owners


def new_mark() -> int:
    """Marks are random, so that one never comes back after a deletion."""
    return secrets.randbits(62)


def of_user(name: str) -> str:
    return f"user:{name}"


def of_shared(name: str) -> str:
    return f"shared:{name}"


@dataclass
class Owner:
    """While `epoch` stays the same, a reader only has to fetch what lies past its `count`."""

    name: str
    count: int = 0
    epoch: int = 0
    said: float = 0.0
    """When the latest of its facts was said, in seconds."""
    updated: str = ""
    """When a person last changed its memories other than through a session."""

    def number(self, said: float) -> int:
        """For one more of its facts or decisions."""
        self.count, self.said = self.count + 1, max(self.said, said)
        return self.count - 1


_NAMED = select(owners).where(owners.c.name == bindparam("key"))
_LOCK = Prepared(_NAMED.with_for_update())
_SAVE = Prepared(
    owners.update().where(owners.c.name == bindparam("key")), ["count", "epoch", "said", "updated"]
)


@cache
def _several(count: int) -> Prepared:
    names: list[Any] = [bindparam(f"name{number}", "") for number in range(count)]
    return Prepared(select(owners).where(owners.c.name.in_(names)))


def read(db: Connection, names: Sequence[str]) -> list[Owner]:
    """One that has no memory yet reads as an empty one."""
    wanted = {f"name{number}": name for number, name in enumerate(names)}
    found = {row[0]: Owner(*row) for row in _several(len(names)).read(db, wanted)} if names else {}
    return [found.get(name) or Owner(name) for name in names]


def users(db: Connection) -> list[str]:
    """The names of the users who have, or have had, a memory."""
    prefix = of_user("")
    names = db.scalars(select(owners.c.name).where(owners.c.name.startswith(prefix)))
    return [name.removeprefix(prefix) for name in names]


@contextmanager
def changing(db: Connection, name: str) -> Iterator[Owner]:
    """Lock the owner for this transaction, creating it if it is new."""
    while not (rows := _LOCK.read(db, {"key": name})):
        insert_if_new(db, owners, name=name, count=0, epoch=new_mark(), said=0.0, updated="")
    owner = Owner(*rows[0])
    yield owner
    marks = {"count": owner.count, "epoch": owner.epoch, "said": owner.said}
    _SAVE.write(db, {"key": name, "updated": owner.updated, **marks})


def revise(db: Connection, name: str) -> None:
    """For when a memory was changed or taken back, so that readers start afresh."""
    db.execute(owners.update().where(owners.c.name == name).values(epoch=new_mark()))


def disinherit(db: Connection, session: str) -> dict[str, set[str]]:
    """Delete what a pruned session left to its owner. Returns the ids, by the user's name."""
    gone: dict[str, set[str]] = {}
    for table in (facts, decisions):
        left = table.delete().where(
            table.c.session.is_(None), table.c.pruned_from == fingerprint(session)
        )
        for owner, body in db.execute(left.returning(table.c.owner, table.c.body)).all():
            gone.setdefault(owner.removeprefix(of_user("")), set()).add(
                body.get("fact", body)["id"]
            )
            revise(db, owner)
    return gone


def delete(db: Connection, name: str) -> int:
    """The owner with all its memories. Returns how many those were."""
    db.execute(owners.delete().where(owners.c.name == name))
    return sum(db.execute(t.delete().where(t.c.owner == name)).rowcount for t in (facts, decisions))

"""A session's own row: what it has, and the marks by which a cache notices other writers."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, select
from sqlalchemy.dialects import postgresql, sqlite

from ctxmode.messages import now
from ctxmode.records import Frame
from ctxmode.store.prepared import Prepared
from ctxmode.store.schema import SESSION_TABLES, check_version, meta, reports, sessions


def new_mark() -> int:
    """Marks are random, so that one never comes back after a session is cleared."""
    return secrets.randbits(62)


@dataclass
class State:
    task: str = ""
    frames: dict[str, Frame] = field(default_factory=dict)
    chain: str = ""
    tokens: int = 0
    turns: int = 0
    system: int | None = None
    """The position of the newest system message."""
    base: int = 0
    """The position at which the list that a framework last gave us begins."""
    branches: int = 0
    rewound: list[int] | None = None
    """The epoch before this one, and the position up to which the log is still the same."""
    revision: int = 0
    """Changes whenever a summary does."""
    extracted: int = 0
    """The position up to which the model has been asked for facts."""
    prompts: int = 0
    sent: dict[str, str] = field(default_factory=dict)
    """The length of the log at each recent prompt, and that prompt's fingerprint."""
    links: list[str] = field(default_factory=list)
    """Fingerprints of the last prompt's start, at the places where the next may part from it."""
    limits: dict[str, Any] = field(default_factory=dict)
    """What the provider's usage figures and overflow errors have taught us."""
    checkpoints: int = 0
    checkpoint_turns: int = 0

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"frames": {task: vars(frame) for task, frame in self.frames.items()}}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "State":
        state = cls(**data)
        state.frames = {task: Frame(**frame) for task, frame in data["frames"].items()}
        return state


@dataclass
class SessionRow:
    """`epoch` changes when the log is rewritten and `facts_epoch` when facts are taken back.

    While they stay the same, a reader only has to fetch what lies past its `length` and `facts`.
    """

    name: str
    owner: str | None = None
    id: int = 0
    created: str = ""
    updated: str = ""
    length: int = 0
    epoch: int = 0
    facts: int = 0
    facts_epoch: int = 0
    state: State = field(default_factory=State)


class Marks(NamedTuple):
    id: int
    name: str
    length: int
    epoch: int
    facts: int
    facts_epoch: int


_VERSION = select(func.max(meta.c.version)).scalar_subquery()
_FIELDS = ("name", "owner", "id", "created", "updated", "length", "epoch", "facts", "facts_epoch")
_HEADS = select(*sessions.c[_FIELDS], sessions.c.state, _VERSION)
_NAMED = _HEADS.where(sessions.c.name == bindparam("name"))
_READ = Prepared(_NAMED)
_LOCK = Prepared(_NAMED.with_for_update(of=sessions))
_SAVE = Prepared(
    sessions.update().where(sessions.c.id == bindparam("key")),
    [column.name for column in sessions.c if column.name not in ("id", "name")],
)
_OF_USER = Prepared(
    select(*sessions.c[Marks._fields])
    .where(sessions.c.owner == bindparam("owner"))
    .order_by(sessions.c.id)
)


def read(db: Connection, name: str, *, lock: bool = False) -> SessionRow | None:
    rows = (_LOCK if lock else _READ).read(db, {"name": name})
    return _head(rows[0]) if rows else None


def _head(row: Sequence[Any]) -> SessionRow:
    *columns, state, version = row
    check_version(version)
    return SessionRow(**dict(zip(_FIELDS, columns, strict=True)), state=State.from_json(state))


def take(db: Connection, name: str) -> SessionRow:
    """Lock the session for this transaction, creating it if it is new."""
    while (head := read(db, name, lock=True)) is None:
        check_version(db.scalar(select(_VERSION)))
        fresh = SessionRow(
            name, created=now(), updated=now(), epoch=new_mark(), facts_epoch=new_mark()
        )
        insert = sqlite.insert if db.dialect.name == "sqlite" else postgresql.insert
        db.execute(insert(sessions).on_conflict_do_nothing(), {"name": name, **_columns(fresh)})
    return head


def lock_family(db: Connection, name: str, user: str | None = None) -> list[SessionRow]:
    """Lock the session and its user's others, oldest first so that no two lockers deadlock.

    `user` stands in where the session has none, or has not been written yet.
    """
    which = sessions.c.name == name
    if owner := db.scalar(select(sessions.c.owner).where(which)) or user:
        which |= sessions.c.owner == owner
    query = _HEADS.where(which).order_by(sessions.c.id).with_for_update(of=sessions)
    return [_head(row) for row in db.execute(query).all()]


def save_without_reports(db: Connection, head: SessionRow) -> None:
    """For when something of the user's was deleted, which any of their prompts may have quoted.

    The new mark keeps out the report of a prompt that is being built at this moment.
    """
    db.execute(reports.delete().where(reports.c.session == head.id))
    head.facts_epoch = new_mark()
    save(db, head)


def save(db: Connection, head: SessionRow) -> None:
    _SAVE.write(db, {"key": head.id, **_columns(head)})


def _columns(head: SessionRow) -> dict[str, Any]:
    columns = vars(head) | {"state": head.state.as_json()}
    del columns["id"], columns["name"]
    return columns


def marks_of(head: SessionRow) -> Marks:
    return Marks(head.id, head.name, head.length, head.epoch, head.facts, head.facts_epoch)


def family(db: Connection, head: SessionRow) -> list[Marks]:
    """The sessions that share this one's memory, itself included, oldest first."""
    own = marks_of(head)
    if head.owner is None:
        return [own]
    rows = _OF_USER.read(db, {"owner": head.owner})
    return sorted([own, *(Marks(*row) for row in rows if row[0] != head.id)])


def delete(db: Connection, head: SessionRow) -> None:
    for table in SESSION_TABLES:
        db.execute(table.delete().where(table.c.session == head.id))
    db.execute(sessions.delete().where(sessions.c.id == head.id))

"""A session's own row: what it has, and the marks by which a cache notices other writers."""

import time
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from ctxmode.messages import now
from ctxmode.records import Fact, Frame
from ctxmode.store.database import Database
from ctxmode.store.held_writes import Write
from ctxmode.store.owners import new_mark
from ctxmode.store.prepared import Prepared, insert_if_new
from ctxmode.store.schema import FORMAT_VERSION, check_version, meta, sessions
from ctxmode.store.shapes import Shape


@dataclass
class State:
    task: str = ""
    frames: dict[str, Frame] = field(default_factory=dict)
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
    said: float = 0.0
    recorded: float = 0.0
    """When the latest message was said, and the latest fact recorded, in seconds."""
    decided: int = 0
    """The count of facts and decisions just after the latest decision."""
    heard: bool = False
    """Whether any message has set the session's audience yet."""
    vetted: bool = False
    """The application chose among its facts, so mining it again must add none."""
    withheld: bool = False
    """The application refused a fact of the current turn, which stays in this conversation."""
    remined: int = 0
    """The position up to which a newer judge has read the log."""
    summaries_version: int = 0
    erased: int = 0
    """Changes whenever something that its prompts may have quoted is deleted."""
    overlapped: list[str] = field(default_factory=list)
    displaced: list[str] = field(default_factory=list)
    """Turns that ran side by side, as "position:digest", which a list may hold in another order."""


FRAME = Shape(
    Frame,
    "policy start folded language compactions size turns kept cuts ledger",
    kept=tuple,
    cuts=lambda cuts: tuple(map(tuple, cuts)),
)
STATE = Shape(
    State,
    "task frames tokens turns system base branches rewound revision extracted prompts sent links "
    "limits checkpoints checkpoint_turns said recorded decided heard vetted withheld remined "
    "summaries_version erased overlapped displaced",
    frames=lambda frames: {task: FRAME.load(frame) for task, frame in frames.items()},
)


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
    audience: str | None = None
    mixed: bool = False
    """Its messages differ in who reads them elsewhere. Otherwise all have this `audience`."""
    facts_version: int = 0
    """Of the judge that has read the whole log."""
    sketch: bytes | None = None
    version: int = field(default=0, compare=False)
    """Differs after every write. It is the writer's clock, unless that has gone back."""
    state: State = field(default_factory=State)
    learned: list[Fact] = field(default_factory=list, compare=False)
    """Not stored: what this transaction has learned, to be told once it is committed."""

    def hear(self, audience: str | None) -> None:
        """Note the audience of a new message."""
        self.mixed |= self.state.heard and audience != self.audience
        self.audience, self.state.heard = audience, True

    def copy(self) -> "SessionRow":
        other = copy(self)
        other.state, other.learned = copy(self.state), []
        held = vars(other.state)
        held |= {name: one.copy() for name, one in held.items() if type(one) in (list, dict)}
        return other


class Marks(NamedTuple):
    id: int
    name: str
    length: int
    epoch: int
    facts: int
    facts_epoch: int
    whole: bool = True
    """False where only some of its messages are the reader's to read."""


_c = sessions.c
_VERSION = select(func.max(meta.c.version)).scalar_subquery()
_FIELDS = (
    *("name", "owner", "id", "created", "updated", "length", "epoch", "facts", "facts_epoch"),
    *("audience", "mixed", "facts_version", "sketch", "version"),
)
_WRITTEN = [name for name in _FIELDS if name not in ("id", "name")]
_HEADS = select(*_c[_FIELDS], _c.state, _VERSION)
_NAMED = _HEADS.where(_c.name == bindparam("name"))
_READ = Prepared(_NAMED)
_LOCK = Prepared(_NAMED.with_for_update(of=sessions))
_SAVE = Prepared(sessions.update().where(_c.id == bindparam("key")), [*_WRITTEN, "state"])
_SAVE_UNCHANGED = Prepared(
    sessions.update().where(
        _c.id == bindparam("key"), _c.version == bindparam("seen"), bindparam("format") == _VERSION
    ),
    [*_WRITTEN, "state"],
)
_EPOCHS = Prepared(select(_c.epoch, _c.facts_epoch).where(_c.id == bindparam("key")))
_MINED_BEFORE = Prepared(
    select(_c.name)
    .where(_c.owner == bindparam("owner"), _c.facts_version < bindparam("judge"), _c.length > 0)
    .order_by(_c.updated.desc())
)


def read(db: Connection, name: str, *, lock: bool = False) -> SessionRow | None:
    rows = (_LOCK if lock else _READ).read(db, {"name": name})
    return _head(rows[0]) if rows else None


def _head(row: Sequence[Any]) -> SessionRow:
    *columns, state, version = row
    check_version(version)
    head = SessionRow(*columns, STATE.load(state))  # type: ignore[call-arg]
    head.mixed = bool(head.mixed)
    return head


def take(db: Connection, name: str) -> SessionRow:
    """Lock the session for this transaction, creating it if it is new."""
    while (head := read(db, name, lock=True)) is None:
        check_version(db.scalar(select(_VERSION)))
        marks = {"epoch": new_mark(), "facts_epoch": new_mark()}
        fresh = SessionRow(name, created=now(), updated=now(), **marks)  # type: ignore[arg-type]
        insert_if_new(db, sessions, name=name, **_columns(fresh))
    return head


def lock_family(db: Connection, name: str | None, user: str | None = None) -> list[SessionRow]:
    """Lock the session and its user's others, oldest first so that no two lockers deadlock.

    `user` stands in where the session has none, or has not been written yet.
    """
    which = sessions.c.name == name
    if owner := db.scalar(select(sessions.c.owner).where(which)) or user:
        which |= sessions.c.owner == owner
    query = _HEADS.where(which).order_by(sessions.c.id).with_for_update(of=sessions)
    return [_head(row) for row in db.execute(query).all()]


def lock_these(db: Connection, ids: Sequence[int]) -> list[SessionRow]:
    query = _HEADS.where(_c.id.in_(ids)).order_by(_c.id).with_for_update(of=sessions)
    return [_head(row) for row in db.execute(query).all()]


def save_erased(db: Connection, head: SessionRow) -> None:
    """For when something was deleted that any of its prompts may have quoted.

    The new mark keeps out the record of a prompt that is being built at this moment.
    """
    head.facts_epoch = head.state.erased = new_mark()
    save(db, head)


def save(db: Connection, head: SessionRow) -> None:
    _SAVE.write(db, {"key": head.id, **_columns(head)})


def save_if_unchanged(
    database: Database,
    head: SessionRow,
    writes: Sequence[Write],
    last_check: Callable[[], None],
    synced: bool,
) -> bool:
    """With other rows, unless the session has been written since it was read."""
    seen = {"key": head.id, "seen": head.version, "format": FORMAT_VERSION}
    guard = Write(_SAVE_UNCHANGED, seen | _columns(head))
    return database.write_if(guard, writes, last_check, synced)


def is_rewritten(db: Connection, head: SessionRow) -> bool:
    """Whether messages or facts have been taken back since it was read."""
    rows = _EPOCHS.read(db, {"key": head.id})
    return not rows or tuple(rows[0]) != (head.epoch, head.facts_epoch)


def _columns(head: SessionRow) -> dict[str, Any]:
    """Those of the next version."""
    head.version = max(head.version + 1, time.time_ns())
    state = STATE.dump(head.state)
    state["frames"] = {task: FRAME.dump(frame) for task, frame in head.state.frames.items()}
    return {name: getattr(head, name) for name in _WRITTEN} | {"state": state}


def marks_of(head: SessionRow) -> Marks:
    return Marks(head.id, head.name, head.length, head.epoch, head.facts, head.facts_epoch)


def sketches(db: Connection, ids: Sequence[int]) -> dict[int, bytes | None]:
    found: dict[int, bytes | None] = {}
    for first in range(0, len(ids), 5000):
        some = select(_c.id, _c.sketch).where(_c.id.in_(ids[first : first + 5000]))
        found.update((row[0], row[1]) for row in db.execute(some))
    return found


def by_last_write(db: Connection, user: str) -> Sequence[str]:
    """The names of the user's sessions, the latest first."""
    own = select(_c.name).where(_c.owner == user)
    return db.scalars(own.order_by(_c.updated.desc(), _c.id.desc())).all()


def mined_before(db: Connection, user: str, version: int) -> Sequence[str]:
    """The names of the user's sessions that an older judge read, the latest first."""
    return [row[0] for row in _MINED_BEFORE.read(db, {"owner": user, "judge": version})]

"""The append-only log of messages."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, select, tuple_

from ctxmode.messages import Message
from ctxmode.records import Entry
from ctxmode.store.owners import new_mark
from ctxmode.store.prepared import Prepared
from ctxmode.store.schema import messages, sessions
from ctxmode.store.session_rows import SessionRow

PAGE = 500
EARLIER = 12
"""How many messages before a new one its facts may depend on."""


class Line(NamedTuple):
    """A message with all that is worked out from it before it is written."""

    role: str
    speaker: str | None
    time: str
    intent: str | None
    digest: str
    tokens: int
    counter: str | None
    terms: bytes | None
    body: Message | None
    audience: str | None = None
    """Who reads it in the user's other conversations: nobody, one agent, or with "" all of them."""


def line_of(row: Row[Any]) -> Line:
    return Line(*(getattr(row, name) for name in Line._fields))


class Pricing(NamedTuple):
    """Which stored token counts hold for the reader, and how to count the others."""

    name: str | None
    count: Callable[[Message], int]


STORED_COUNTS = Pricing(None, lambda message: 0)

_c = messages.c
_OWN = _c.session == bindparam("key")
_LIVE = _OWN & (_c.branch == 0)
_RANGE = _LIVE & (_c.position >= bindparam("start")) & (_c.position < bindparam("stop"))
_HELD = _c.body.is_not(None)
_ENTRY = select(_c.position, _c.body, _c.time, _c.task, _c.tokens, _c.counter).where(_HELD)
_IN_TASK = _ENTRY.where(_RANGE, _c.task == bindparam("task"))
_FORWARD = Prepared(_ENTRY.where(_RANGE).order_by(_c.position).limit(PAGE))
_TASK_FORWARD = Prepared(_IN_TASK.order_by(_c.position).limit(PAGE))
_TASK_BACKWARD = Prepared(_IN_TASK.order_by(_c.position.desc()).limit(PAGE // 5))
_SPOKEN = Prepared(
    _IN_TASK.where(_c.role != "system", _c.role != "tool")
    .order_by(_c.position.desc())
    .limit(EARLIER)
)
# A fixed number of places keeps it one statement. Those not needed hold -1, which matches nothing.
_PLACES = [f"at{number}" for number in range(64)]
_PICK = Prepared(
    _ENTRY.where(_LIVE, _c.position.in_([bindparam(place, -1) for place in _PLACES])).order_by(
        _c.position
    )
)
_TERMS = Prepared(
    select(_c.position, _c.role, _c.speaker, _c.time, _c.task, _c.terms, _c.intent, _c.audience)
    .where(_RANGE, _c.terms.is_not(None))
    .order_by(_c.position)
)
_DIGESTS = Prepared(
    select(_c.position, _c.digest, _c.role).where(_RANGE, _c.role != "system").order_by(_c.position)
)
_INSERT = Prepared(messages.insert())


def append(db: Connection, head: SessionRow, lines: Iterable[Line]) -> None:
    insert(db, (_placed(head, line) for line in lines))


def _placed(head: SessionRow, line: Line) -> dict[str, Any]:
    state, position = head.state, head.length
    head.length += 1
    state.tokens += line.tokens
    state.turns += line.role == "user"
    if line.role == "system":
        state.system = position
    return row_of(head, line, 0, position, state.task)


def row_of(head: SessionRow, line: Line, branch: int, position: int, task: str) -> dict[str, Any]:
    if line.body is not None and line.role != "system" and not branch:
        head.hear(line.audience)
    place = {"session": head.id, "branch": branch, "position": position, "task": task}
    return line._asdict() | place


def insert(db: Connection, rows: Iterator[dict[str, Any]]) -> None:
    while page := list(islice(rows, PAGE)):
        _INSERT.write(db, *page)


def set_aside(db: Connection, head: SessionRow, position: int, keep: bool = True) -> None:
    """Move the log from `position` on to a branch of its own, or without `keep` delete it."""
    head.state.branches += 1
    tail = _LIVE & (_c.position >= position)
    db.execute(messages.update().where(tail).values(branch=head.state.branches), {"key": head.id})
    head.state.rewound = [head.epoch, position]
    head.epoch = new_mark()
    head.length = position
    state = head.state
    moved = select(func.sum(_c.tokens), func.count().filter(_c.role == "user"))
    tokens, turns = db.execute(
        moved.where(_OWN, _c.branch == state.branches), {"key": head.id}
    ).one()
    state.tokens -= tokens or 0
    state.turns -= turns
    state.system = last_system(db, head, position)
    if not keep:
        db.execute(messages.delete().where(_OWN, _c.branch == state.branches), {"key": head.id})
        state.branches -= 1


def recount(db: Connection, head: SessionRow) -> None:
    """Bring the head up to date after rows were written or changed in place."""
    totals = select(func.sum(_c.tokens), func.count().filter(_c.role == "user")).where(_LIVE)
    tokens, head.state.turns = db.execute(totals, {"key": head.id}).one()
    head.state.tokens = tokens or 0
    head.state.system = _last_system(db, head, head.length)
    head.state.rewound = None
    head.epoch = new_mark()


def last_system(db: Connection, head: SessionRow, stop: int) -> int | None:
    """The position of the newest system message before `stop`."""
    known = head.state.system
    return known if known is None or known < stop else _last_system(db, head, stop)


def _last_system(db: Connection, head: SessionRow, stop: int) -> int | None:
    newest = select(func.max(_c.position)).where(_RANGE, _HELD, _c.role == "system")
    position: int | None = db.scalar(newest, {"key": head.id, "start": 0, "stop": stop})
    return position


def rewrite(db: Connection, head: SessionRow, branch: int, position: int, **columns: Any) -> None:
    row = _OWN & (_c.branch == branch) & (_c.position == position)
    db.execute(messages.update().where(row).values(columns), {"key": head.id})


def _entry(row: Sequence[Any], pricing: Pricing) -> Entry:
    position, message, time, task, tokens, counter = row
    if pricing is not STORED_COUNTS and (counter is None or counter != pricing.name):
        tokens = pricing.count(message)
    return Entry(position, message, time, task, tokens)


def forward(
    db: Connection,
    session: int,
    start: int,
    stop: int,
    pricing: Pricing = STORED_COUNTS,
    task: str | None = None,
) -> Iterator[Entry]:
    query = _FORWARD if task is None else _TASK_FORWARD
    while start < stop:
        rows = query.read(db, {"key": session, "start": start, "stop": stop, "task": task})
        yield from (_entry(row, pricing) for row in rows)
        start = rows[-1][0] + 1 if len(rows) == PAGE else stop


def backward(
    db: Connection, session: int, start: int, stop: int, pricing: Pricing, task: str
) -> Iterator[Entry]:
    while start < stop:
        where = {"key": session, "start": start, "stop": stop, "task": task}
        rows = _TASK_BACKWARD.read(db, where)
        yield from (_entry(row, pricing) for row in rows)
        stop = rows[-1][0] if len(rows) == PAGE // 5 else start


def pick(db: Connection, session: int, positions: Sequence[int]) -> Iterator[Entry]:
    for first in range(0, len(positions), len(_PLACES)):
        wanted = dict(zip(_PLACES, positions[first : first + len(_PLACES)], strict=False))
        yield from (_entry(row, STORED_COUNTS) for row in _PICK.read(db, wanted | {"key": session}))


def terms(db: Connection, session: int, start: int, stop: int) -> Iterator[Sequence[Any]]:
    for first in range(start, stop, 20 * PAGE):
        where = {"key": session, "start": first, "stop": min(stop, first + 20 * PAGE)}
        yield from _TERMS.read(db, where)


def outline(db: Connection, session: int, start: int, stop: int) -> Sequence[Sequence[Any]]:
    """The position, digest and role of each message that is not a system message."""
    return _DIGESTS.read(db, {"key": session, "start": start, "stop": stop})


def heard_by(db: Connection, session: int, agent: str) -> set[int]:
    """The positions that the user's other conversations with this agent may read."""
    heard = select(_c.position).where(_LIVE, _c.audience.in_(["", agent]))
    return set(db.scalars(heard, {"key": session}))


def spoken_before(db: Connection, head: SessionRow, stop: int) -> list[Entry]:
    """The last things that the user and the assistant said in the current task, oldest first."""
    where = {"key": head.id, "start": max(0, stop - PAGE), "stop": stop, "task": head.state.task}
    return [_entry(row, STORED_COUNTS) for row in _SPOKEN.read(db, where)][::-1]


def rows(db: Connection, head: SessionRow, start: int, stop: int) -> Sequence[Row[Any]]:
    """With every column."""
    where = {"key": head.id, "start": start, "stop": stop}
    return db.execute(select(messages).where(_RANGE).order_by(_c.position), where).all()


def questions(db: Connection, head: SessionRow) -> Sequence[str]:
    """The digests of the user's messages, on every branch."""
    return db.scalars(select(_c.digest).where(_OWN, _c.role == "user"), {"key": head.id}).all()


def tasks(db: Connection, head: SessionRow) -> list[str]:
    return sorted(db.scalars(select(_c.task).where(_LIVE).distinct(), {"key": head.id}))


def every_row(db: Connection, head: SessionRow) -> Iterator[Row[Any]]:
    """All branches, forgotten messages included."""
    place = (_c.branch, _c.position)
    query = select(messages).where(_OWN, _c.branch <= head.state.branches)
    page = query = query.order_by(*place).limit(PAGE)
    while rows := db.execute(page, {"key": head.id}).all():
        yield from rows
        page = query.where(tuple_(*place) > (rows[-1].branch, rows[-1].position))


def body_like(db: Connection, digest: str, name: str, user: str | None) -> Message | None:
    """What is left of a message with this digest, in a session or in its user's others."""
    whose = (sessions.c.name == name) | (sessions.c.owner == (user or ""))
    own = _c.session.in_(select(sessions.c.id).where(whose))
    body: Message | None = db.scalar(select(_c.body).where(own, _c.digest == digest).limit(1))
    return body


def with_copies(db: Connection, head: SessionRow, position: int) -> Sequence[Row[Any]]:
    """The row at a position, then the copies of it that edits before it have set aside."""
    live = db.execute(select(messages).where(_LIVE, _c.position == position), {"key": head.id})
    if (row := live.first()) is None:
        return []
    copies = select(messages).where(_OWN, _c.branch > 0, _c.digest == row.digest)
    return [row, *db.execute(copies, {"key": head.id})]

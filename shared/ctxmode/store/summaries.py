"""The stored summary tree, and the claims that let one worker at a time improve a summary."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, bindparam, or_, select

from ctxmode.records import Place, Summary
from ctxmode.store.owners import new_mark
from ctxmode.store.schema import summaries
from ctxmode.store.session_rows import SessionRow
from ctxmode.store.shapes import Shape

SUMMARY = Shape(
    Summary,
    "level start end task origin version fields first_time last_time note places",
    places=lambda places: {name: [Place(*one) for one in some] for name, some in places.items()},
)
_IN_COLUMNS = SUMMARY.keys[:6]

_c = summaries.c
_ALL = select(_c.level, _c.start, _c.stop, _c.task, _c.origin, _c.version, _c.body).where(
    _c.session == bindparam("key")
)
_TOP = _ALL.where(_c.parent_stop.is_(None), _c.task == bindparam("task"))
_ONE = (
    (_c.session == bindparam("key"))
    & (_c.task == bindparam("in_task"))
    & (_c.level == bindparam("at_level"))
    & (_c.start == bindparam("from_start"))
)
_UPDATE = summaries.update().where(_ONE)
_INSERT = summaries.insert()


def _read(db: Connection, query: Executable, head: SessionRow, **where: Any) -> list[Summary]:
    rows = db.execute(query, {"key": head.id, **where})
    return [SUMMARY.load(row[-1] | dict(zip(_IN_COLUMNS, row, strict=False))) for row in rows]


def _by_start(found: list[Summary]) -> list[Summary]:
    # Sorted here: with ORDER BY, SQLite prefers the primary key to the index that filters.
    return sorted(found, key=lambda summary: (summary.start, -summary.level))


def _naming(head: SessionRow, summary: Summary) -> dict[str, Any]:
    return {
        "key": head.id,
        "in_task": summary.task,
        "at_level": summary.level,
        "from_start": summary.start,
    }


def _content(summary: Summary) -> dict[str, Any]:
    body = {key: value for key, value in SUMMARY.dump(summary).items() if key not in _IN_COLUMNS}
    return {"origin": summary.origin, "body": body, "version": summary.version}


def every(db: Connection, head: SessionRow) -> list[Summary]:
    return _by_start(_read(db, _ALL, head))


def top(db: Connection, head: SessionRow, task: str) -> list[Summary]:
    """The summaries that no other covers, oldest first."""
    return _by_start(_read(db, _TOP, head, task=task))


def outdated(db: Connection, head: SessionRow, version: int, most: int) -> list[Summary]:
    """Some that an older version of the code wrote, the lowest level first."""
    by_code = _c.origin.in_(["extractive", "fallback", "pending"])
    query = _ALL.where(by_code, _c.version < version).order_by(_c.level, _c.start.desc())
    return _read(db, query.limit(most), head)


def children(db: Connection, head: SessionRow, parent: Summary) -> list[Summary]:
    inside = (_c.task == parent.task) & (_c.start >= parent.start) & (_c.start < parent.end)
    query = _ALL.where(inside, _c.level < parent.level, _c.parent_stop == parent.end)
    found: list[Summary] = []
    for summary in _by_start(_read(db, query, head)):
        if not found or summary.start >= found[-1].end:
            found.append(summary)
    return found


def add(
    db: Connection, head: SessionRow, old_top: Sequence[Summary], new: Sequence[Summary]
) -> None:
    """Store new summaries, and put each of them and of `old_top` under the one that covers it."""
    parent_stop: dict[int, int | None] = {}
    around: list[Summary] = []
    for summary in sorted([*old_top, *new], key=lambda s: (s.task, s.start, -s.level)):
        around = [s for s in around if s.task == summary.task and s.end >= summary.end]
        parent_stop[id(summary)] = around[-1].end if around else None
        around.append(summary)
    for summary in old_top:
        if (stop := parent_stop[id(summary)]) is not None:
            db.execute(_UPDATE, _naming(head, summary) | {"parent_stop": stop})
    rows = [
        {"session": head.id, "task": s.task, "level": s.level, "start": s.start, "stop": s.end}
        | {"parent_stop": parent_stop[id(s)], "claim": None}
        | _content(s)
        for s in new
    ]
    if rows:
        db.execute(_INSERT, rows)
    head.state.revision = new_mark()


def replace(db: Connection, head: SessionRow, summary: Summary, claim: float | None = None) -> bool:
    """Rewrite a summary. With a claim, only if that claim still stands.

    Whatever changes a summary's range deletes or rewrites its row, and the claim goes with it.
    """
    update = _UPDATE if claim is None else _UPDATE.where(_c.claim == claim)
    values = _naming(head, summary) | _content(summary) | {"claim": None}
    head.state.revision = new_mark()
    return db.execute(update, values).rowcount == 1


def claim_next(db: Connection, head: SessionRow, seconds: float) -> tuple[Summary, float] | None:
    """Claim a pending summary for a while: the newest of the lowest level with none below it."""
    now = time.time()
    pending = _ALL.where(_c.origin == "pending")
    free: ColumnElement[bool] = or_(_c.claim.is_(None), _c.claim < now)
    first = pending.where(free).order_by(_c.level, _c.start.desc()).limit(1)
    for summary in _read(db, first, head):
        if any(child.origin == "pending" for child in children(db, head, summary)):
            break
        db.execute(_UPDATE, _naming(head, summary) | {"claim": now + seconds})
        return summary, now + seconds
    return None


def void_claims(db: Connection, head: SessionRow) -> None:
    """What models are writing at this moment will be refused, and asked for again."""
    claimed = summaries.update().where(_c.session == head.id, _c.claim.is_not(None))
    db.execute(claimed, {"claim": None})


def retract(db: Connection, head: SessionRow, position: int) -> None:
    """Drop the summaries that reach `position` or beyond; those below them come to the top."""
    own = _c.session == head.id
    if db.execute(summaries.delete().where(own, _c.stop > position)).rowcount:
        db.execute(summaries.update().where(own, _c.parent_stop > position), {"parent_stop": None})
        head.state.revision = new_mark()

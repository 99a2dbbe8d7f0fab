"""Stored embeddings, each tied to the model that made it."""

from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import Connection, bindparam, select

from ctxmode.store.log import PAGE
from ctxmode.store.schema import vectors

_c = vectors.c
_PICK = (
    select(_c.position, _c.data)
    .where(
        _c.session == bindparam("key"),
        _c.model == bindparam("model"),
        _c.position.in_(bindparam("positions", expanding=True)),
    )
    .order_by(_c.position)
)


def pick(
    db: Connection, session: int, model: str, positions: Sequence[int]
) -> Iterator[tuple[int, bytes]]:
    for first in range(0, len(positions), PAGE):
        wanted = {"key": session, "model": model, "positions": positions[first : first + PAGE]}
        yield from ((position, data) for position, data in db.execute(_PICK, wanted).all())


def add(db: Connection, session: int, model: str, new: Mapping[int, bytes]) -> None:
    """Store those that another worker has not stored meanwhile."""
    held = dict(pick(db, session, model, list(new)))
    rows = [
        {"session": session, "model": model, "position": position, "data": data}
        for position, data in new.items()
        if position not in held
    ]
    if rows:
        db.execute(vectors.insert(), rows)


def delete(db: Connection, session: int, start: int, stop: int) -> None:
    db.execute(
        vectors.delete().where(_c.session == session, _c.position >= start, _c.position < stop)
    )

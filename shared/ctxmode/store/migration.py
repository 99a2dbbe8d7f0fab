"""From format 1 to format 2, inside the caller's transaction.

Mined facts are carried over as they are, and marked for the current judge to read again.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, Row, column, select, table

from ctxmode.messages import moment, text_of
from ctxmode.store import decisions, facts, owners, prompts, schema, session_rows
from ctxmode.store.facts import Event
from ctxmode.store.format1 import OldFact, converted
from ctxmode.store.schema import Document, messages, sessions

FORMAT_1_TABLES = frozenset(
    f"ctxmode_{name}"
    for name in (
        *("meta", "sessions", "messages", "facts", "summaries", "vectors"),
        *("figures", "reports", "checkpoints"),
    )
)
_OLD_FACTS = table(
    "ctxmode_facts_1",
    *map(column, ("session", "number", "position", "recorded")),
    column("body", Document),
)
_CHANGES = """
ALTER TABLE ctxmode_meta ADD COLUMN unpurged BIGINT
DROP INDEX ix_ctxmode_sessions_owner
ALTER TABLE ctxmode_sessions ADD COLUMN version BIGINT NOT NULL DEFAULT 0
ALTER TABLE ctxmode_sessions ADD COLUMN audience VARCHAR
ALTER TABLE ctxmode_sessions ADD COLUMN mixed BOOLEAN NOT NULL DEFAULT FALSE
ALTER TABLE ctxmode_sessions ADD COLUMN facts_version INTEGER NOT NULL DEFAULT 1
ALTER TABLE ctxmode_sessions ADD COLUMN sketch {bytes}
ALTER TABLE ctxmode_messages DROP COLUMN chain
ALTER TABLE ctxmode_messages ADD COLUMN audience VARCHAR DEFAULT ''
ALTER TABLE ctxmode_summaries ADD COLUMN version INTEGER NOT NULL DEFAULT 1
ALTER TABLE ctxmode_facts RENAME TO ctxmode_facts_1
UPDATE ctxmode_sessions SET audience = '' WHERE owner IS NOT NULL
UPDATE ctxmode_meta SET version = 2
"""


def from_format_1(db: Connection) -> None:
    blob = "BLOB" if db.dialect.name == "sqlite" else "BYTEA"
    for statement in _CHANGES.format(bytes=blob).strip().splitlines():
        db.exec_driver_sql(statement)
    schema.metadata.create_all(db)
    for index in sessions.indexes:
        index.create(db)
    guests = select(sessions.c.id).where(sessions.c.owner.is_(None))
    db.execute(messages.update().where(messages.c.session.in_(guests)).values(audience=None))
    listed = select(*sessions.c["id", "name", "owner"]).order_by(sessions.c.owner, sessions.c.id)
    for _, family in groupby(db.execute(listed).all(), lambda row: row.owner or row.id):
        _convert(db, list(family))
    for session in db.scalars(select(sessions.c.id)).all():
        figures, reports = (_bodies(db, name, session) for name in ("figures", "reports"))
        if rows := prompts.from_format_1(session, figures, reports):
            db.execute(prompts.table.insert(), rows)
    for name in ("facts_1", "figures", "reports"):
        db.exec_driver_sql(f"DROP TABLE ctxmode_{name}")


def _bodies(db: Connection, name: str, session: int) -> Sequence[Any]:
    old = table(f"ctxmode_{name}", column("session"), column("number"), column("body", Document))
    return db.scalars(
        select(old.c.body).where(old.c.session == session).order_by(old.c.number)
    ).all()


def _convert(db: Connection, family: Sequence[Row[Any]]) -> None:
    """One user's sessions together, since a fact can be unpinned from another than its own."""
    owner = family[0].owner and owners.of_user(family[0].owner)
    heads = {}
    for row in family:
        own = sessions.c.id == row.id
        state = db.scalars(select(sessions.c.state).where(own)).one()
        del state["chain"]
        db.execute(sessions.update().where(own).values(state=state | {"heard": True}))
        heads[row.name] = session_rows.take(db, row.name)
    counts = {name: head.facts for name, head in heads.items()}
    for name, item in converted((old for row in family for old in _old(db, row)), owner):
        head = heads[name]
        head.facts = item.number or 0  # Automatic snapshots name these numbers.
        head.state.recorded = max(head.state.recorded, item.recorded)
        if isinstance(item, Event):
            facts.insert(db, head, [item])
        else:
            decisions.insert(db, head, item)
    for name, head in heads.items():
        live = (messages.c.session == head.id) & (messages.c.branch == 0)
        times = db.scalars(select(messages.c.time).where(live).distinct())
        head.state.said = max((moment(time).timestamp() for time in times), default=0.0)
        head.facts = counts[name]
        session_rows.save(db, head)


def _old(db: Connection, session: Row[Any]) -> Iterator[OldFact]:
    old, new = _OLD_FACTS.c, messages.c
    source = (new.session == old.session) & (new.branch == 0) & (new.position == old.position)
    query = select(old.recorded, old.number, old.body, new.digest, new.body)
    query = query.select_from(_OLD_FACTS.outerjoin(messages, source)).order_by(old.number)
    latest = 0.0
    for recorded, number, body, digest, message in db.execute(
        query.where(old.session == session.id)
    ):
        latest = max(latest, recorded)
        yield OldFact(latest, session.name, number, body, digest, text_of(message or {}))

"""Looking at what a store really holds, past the session's API and its cache."""

import subprocess
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

from sqlalchemy import select

from ctxmode.store import schema, session_rows


def rows_of(store):
    """Every row of every table, by the table's short name."""
    with store._database.transaction() as db:
        return {
            name.removeprefix("ctxmode_"): [
                dict(row) for row in db.execute(select(t).order_by(*t.primary_key)).mappings()
            ]
            for name, t in schema.metadata.tables.items()
        }


def places_holding(store, text):
    """The tables, and for SQLite the files, in which the text stands in any case."""
    found = {name for name, rows in rows_of(store).items() if text.lower() in repr(rows).lower()}
    if store._url.get_backend_name() == "sqlite":
        path = Path(store._url.database)
        # Closing a file drops this process's locks on it, so another process reads it.
        raw = subprocess.check_output(["cat", *path.parent.glob(f"{path.name}*")])
        found |= {"file"} if text.lower().encode() in raw.lower() else set()
    return found


def assert_whole(store):
    """Each session's own row agrees with its other rows, and no row is without a session."""
    tables = rows_of(store)
    sessions = {row["id"]: row for row in tables.pop("sessions")}
    for name in ("meta", "owners", "deletions"):
        del tables[name]
    memories = [*tables["facts"], *tables["decisions"]]
    assert all(
        row["owner"] and row["owner_number"] is not None for row in memories if not row["session"]
    )
    held = {row["session"] for rows in tables.values() for row in rows}
    assert held - {None} <= sessions.keys()
    for key, head in sessions.items():
        own = {name: [r for r in rows if r["session"] == key] for name, rows in tables.items()}
        state = session_rows.STATE.load(head["state"])
        log = [row for row in own["messages"] if row["branch"] == 0]
        assert [row["position"] for row in log] == list(range(head["length"]))
        assert state.tokens == sum(row["tokens"] for row in log)
        assert state.turns == sum(row["role"] == "user" for row in log)
        assert all(row["branch"] <= state.branches for row in own["messages"])
        assert all(row["number"] < head["facts"] for row in own["facts"])
        assert all((row["position"] or -1) < len(log) for row in own["facts"] + own["vectors"])
        assert all(row["body"]["messages"] <= len(log) for row in own["checkpoints"])
        assert all(frame.start <= frame.folded <= len(log) for frame in state.frames.values())
        _assert_tree(own["summaries"], len(log))


def _assert_tree(summaries, length):
    assert all(row["start"] < row["stop"] <= length for row in summaries)
    for task in {row["task"] for row in summaries}:
        own = sorted((r for r in summaries if r["task"] == task), key=lambda row: row["start"])
        leaves = [row for row in own if row["level"] == 0]
        top = [row for row in own if row["parent_stop"] is None]
        for level in (leaves, top):
            assert all(a["stop"] <= b["start"] for a, b in pairwise(level))
        assert all(any(t["start"] <= r["start"] < r["stop"] <= t["stop"] for t in top) for r in own)


def mine_again(store):
    """As after an upgrade that brings a new judge."""
    with store._database.transaction(write=True) as db:
        db.execute(schema.sessions.update().values(facts_version=1))
    for name in {info.user for info in store.sessions()} - {None}:
        store.user(name).facts()


def age(store, name, days):
    time = (datetime.now(UTC) - timedelta(days)).isoformat(timespec="seconds")
    with store._database.transaction(write=True) as db:
        db.execute(
            schema.sessions.update().where(schema.sessions.c.name == name), {"updated": time}
        )

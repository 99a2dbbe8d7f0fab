"""Deleting whole sessions and whole owners."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, select

from ctxmode.messages import calls_of, moment
from ctxmode.policy import Policy
from ctxmode.runtime import rederiving
from ctxmode.runtime.caches import cache_of
from ctxmode.store import (
    Storage,
    decisions,
    deletions,
    facts,
    log,
    owners,
    prompts,
    schema,
    session_rows,
)
from ctxmode.store.session_rows import SessionRow


def clear(store: Storage, name: str) -> None:
    """Without the purge, whose cost grows with the whole store, and with no trace of it left."""
    _delete_session(store, name, noted=False)
    store._database.sweep()


def forget_session(store: Storage, name: str) -> int:
    deleted = _delete_session(store, name, noted=True)
    with store._database.transaction(write=True) as db:
        for user, ids in owners.disinherit(db, name).items():
            for head in session_rows.lock_family(db, None, user):
                prompts.erase(db, head.id, facts=ids)
                session_rows.save_erased(db, head)
            deletions.await_purge(db)
    purge(store)
    return deleted


def _delete_session(store: Storage, name: str, noted: bool) -> int:
    with store._database.transaction(write=True) as db:
        family = session_rows.lock_family(db, name)
        if (gone := next((head for head in family if head.name == name), None)) is None:
            return 0
        if noted:
            _bury(db, gone)
        pins = {one.id for one in decisions.of_session(db, gone.id) if one.action == "pin"}
        decisions.delete_pins(db, gone)
        _delete(db, [gone], family, pins)
    return 1


def forget_user(store: Storage, user: str) -> int:
    with store._database.transaction(write=True) as db:
        family = session_rows.lock_family(db, None, user)
        for head in family:
            _bury(db, head)
        _delete(db, family, family)
        _delete_owner(db, owners.of_user(user))
    purge(store)
    return len(family)


def forget_shared(store: Storage, name: str) -> int:
    with store._database.transaction(write=True) as db:
        ids = {one.id for one in decisions.of_owner(db, owners.of_shared(name))}
        erase_shared(db, ids)
        deleted = _delete_owner(db, owners.of_shared(name))
    purge(store)
    return deleted


def erase_shared(db: Connection, ids: Collection[str]) -> None:
    """Take shared facts out of the past prompts of whoever read them."""
    readers = sorted({session for id_ in ids for session in prompts.showing(db, id_)})
    for first in range(0, len(readers), log.PAGE):
        for head in session_rows.lock_these(db, readers[first : first + log.PAGE]):
            prompts.erase(db, head.id, facts=ids)
            session_rows.save_erased(db, head)


def prune(store: Storage, older_than: timedelta) -> int:
    present = datetime.now(UTC)

    def is_old(time: str) -> bool:
        return not time or present - moment(time) > older_than

    old = (info for info in store.sessions() if is_old(info.updated))
    deleted = 0
    for info in {(info.user, info.user or info.id): info for info in old}.values():
        if info.user is not None:
            # Once its messages are gone, no later judge can correct what is kept of a session.
            rederiving.catch_up(store, info.user, None, Policy(), bounded=False)
        with store._database.transaction(write=True) as db:
            family = session_rows.lock_family(db, info.id)
            if not (gone := [head for head in family if is_old(head.updated)]):
                continue
            for head in gone:
                _bury(db, head)
                facts.bequeath(db, head)
            _delete(db, gone, family)
            owner = gone[0].owner and owners.of_user(gone[0].owner)
            if owner and gone == family and is_old(owners.read(db, [owner])[0].updated):
                _delete_owner(db, owner)
        deleted += len(gone)
    purge(store)
    return deleted


def _bury(db: Connection, head: SessionRow) -> None:
    last = next(log.backward(db, head.id, 0, head.length, log.STORED_COUNTS, head.state.task), None)
    waiting = last is not None and (last.role in ("user", "tool") or bool(calls_of(last.message)))
    deletions.bury(db, deletions.of_session(head.name), log.questions(db, head), waiting)


def _delete(
    db: Connection, gone: list[SessionRow], family: list[SessionRow], pins: Collection[str] = ()
) -> None:
    for head in gone:
        facts.delete_all(db, head)
        decisions.bequeath(db, head)
        for table in schema.SESSION_TABLES:
            db.execute(table.delete().where(table.c.session == head.id))
        db.execute(schema.sessions.delete().where(schema.sessions.c.id == head.id))
    ids = {head.id for head in gone}
    for head in family:
        if head.id not in ids:
            prompts.erase(db, head.id, messages=dict.fromkeys(one.name for one in gone), facts=pins)
            session_rows.save_erased(db, head)
    deletions.await_purge(db)


def _delete_owner(db: Connection, name: str) -> int:
    deletions.bury(db, deletions.of_owner(name))
    deletions.await_purge(db)
    return owners.delete(db, name)


def purge(store: Storage) -> None:
    """Whatever was deleted since the last purge that went through, by this call or an earlier."""
    cache_of(store).drop()
    meta = schema.meta
    if mark := store._reader.scalar(select(meta.c.unpurged)):
        store._database.purge()
        with store._database.transaction(write=True) as db:
            db.execute(meta.update().where(meta.c.unpurged == mark).values(unpurged=None))

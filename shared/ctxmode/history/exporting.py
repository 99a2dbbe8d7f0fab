"""All that a store holds of one user or shared memory, as JSON, and back."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from ctxmode.errors import SnapshotError
from ctxmode.history import restoring, snapshot_format, snapshots
from ctxmode.history.listing import Listing
from ctxmode.history.snapshot_format import SavedDecision, SavedFact, saved_decision, saved_fact
from ctxmode.messages import now
from ctxmode.policy import Policy
from ctxmode.runtime.books import Scope
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.models import Models
from ctxmode.store import Storage, deletions, facts, session_rows

FORMAT = "ctxmode.memory"
_FOR_PEOPLE = ("id", "kind", "value", "quote", "reach", "time", "source", "session", "agent")


class _Export(BaseModel):
    conversations: list[dict[str, Any]]
    inherited: list[SavedFact]
    decisions: list[SavedDecision]


def _context(store: Storage, name: str, user: str | None) -> SessionContext:
    policy = Policy()
    models = Models(None, None, None, policy.model_timeout)
    return SessionContext(name, Scope(user), policy, store, models, None)


def exported(store: Storage, user: str | None, owner: str, listing: Listing) -> dict[str, Any]:
    names = [info.id for info in store.sessions(user)][::-1] if user else []
    return {
        "format": FORMAT,
        "version": snapshot_format.VERSION,
        "user" if user else "shared": owner.partition(":")[2],
        "taken": now(),
        "facts": [{key: getattr(fact, key) for key in _FOR_PEOPLE} for fact in listing.facts()],
        "conversations": [snapshots.snapshot(_context(store, n, user), False, None) for n in names],
        "inherited": [saved_fact(event) for event in listing.mined if event.number is None],
        "decisions": [saved_decision(one) for one in listing.decisions if one.session is None],
    }


def restore(
    store: Storage,
    user: str | None,
    shared: str | None,
    owner: str,
    data: Mapping[str, Any] | str | bytes,
) -> None:
    """Everything is checked before anything is written."""
    saved = snapshot_format.validated(_Export, data, FORMAT, "export")
    conversations = [snapshot_format.read(one) for one in saved.conversations]
    if conversations and user is None:
        raise SnapshotError("This export is of a user. Restore it with store.user(name).")
    new = []
    for one in conversations:
        context = _context(store, one.session, user)
        head = session_rows.read(store._reader, one.session)
        if head and head.owner != user:
            raise SnapshotError(f"The store has a session {one.session!r} that is not this user's.")
        if head is None:
            new.append((context, one))
    with store._database.transaction(write=True) as db:
        noted = deletions.noted(db, [deletions.of_owner(owner)])
        made = [one.decision(owner) for one in saved.decisions]
        made = [replace(one, fact=one.fact and replace(one.fact, shared=shared)) for one in made]
        restoring.restore_decisions(db, None, made, noted)
        held = noted | {event.fact.id for event in facts.of_owner(db, owner)}
        facts.insert(db, None, [one.event(owner) for one in saved.inherited if one.id not in held])
    for context, one in new:
        restoring.restore(context, one, overwrite=False)

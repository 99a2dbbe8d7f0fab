"""What every operation on a session works with, and its ways into the store.

The application's own code (models, formatters, tokenizers, callbacks) never runs in a transaction.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from time import monotonic
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from ctxmode import facts, summary
from ctxmode.assembly.report import Note
from ctxmode.errors import CtxModeError, InputError, StoreError
from ctxmode.messages import now
from ctxmode.policy import Policy, policy_key, settings_of
from ctxmode.runtime.appended import Appended
from ctxmode.runtime.books import Scope
from ctxmode.runtime.caches import SharedMemo, cache_of
from ctxmode.runtime.events import Event, Kind, OnEvent, emit
from ctxmode.runtime.models import Models
from ctxmode.runtime.threads import stop_if_given_up
from ctxmode.runtime.view import ReadView
from ctxmode.steps import Failure
from ctxmode.store import Storage, log, session_rows
from ctxmode.store.held_writes import HeldWrites, TransactionNeededError
from ctxmode.store.session_rows import SessionRow
from ctxmode.tokens import counter_for

_REST_SECONDS = 60

Work = Callable[[Connection, SessionRow], None]


class Meaning(NamedTuple):
    """A question's vector, and the name that its model's vectors are stored under."""

    text: str
    vector: NDArray[np.float32]
    model: str


class SessionContext:
    def __init__(
        self,
        session_id: str,
        scope: Scope,
        policy: Policy,
        store: Storage,
        models: Models,
        on_event: OnEvent | None,
    ) -> None:
        self.id = session_id
        self.scope = scope
        self.user = scope.user
        self.policy = policy
        self.store = store
        self.models = models
        self.counter = counter_for(policy)
        self.pricing = log.Pricing(self.counter.name, self.counter.message)
        self.mishaps: deque[Note] = deque(maxlen=10)
        """What went wrong around a model, for the next report."""
        self.meaning: Meaning | None = None
        self.prompted_at: float | None = None
        """When the prompt was built whose reply has not been added yet."""
        self._on_event = on_event

    @cached_property
    def policy_key(self) -> str:
        return policy_key(self.policy)

    @cached_property
    def settings(self) -> dict[str, Any]:
        return settings_of(self.policy)

    @property
    def shared_memo(self) -> SharedMemo:
        return cache_of(self.store).answers

    def emit(self, kind: Kind, **data: Any) -> None:
        emit(Event(kind, self.id, data, self.user), self._on_event)

    def fell_back(
        self, subject: str, failure: Failure, *, recurring: bool = False, model: object = None
    ) -> None:
        if (note := Note("fallback", subject, failure.reason)) not in self.mishaps:
            self.mishaps.append(note)
        if recurring and isinstance(failure.error, TimeoutError):
            cache_of(self.store).resting[self._job(subject, model)] = monotonic() + _REST_SECONDS
        self.emit("fallback", subject=subject, reason=failure.reason, error=failure.error)

    def rests(self, subject: str, model: object = None) -> bool:
        """For jobs that come up on every turn, so that a model which hangs does not stall each.

        The model is by default the embedder.
        """
        resting = cache_of(self.store).resting
        if not resting or resting.get(self._job(subject, model), 0) <= monotonic():
            return False
        self.mishaps.append(Note("fallback", subject, "its model timed out a moment ago"))
        return True

    def _job(self, subject: str, model: object) -> Hashable:
        return subject, self.models.name_of(model or self.models.embedder)

    def owned(self, head: SessionRow) -> SessionRow:
        """A session without a user takes ours. One with another user is not ours to open."""
        if self.user is not None and head.owner not in (None, self.user):
            raise InputError(
                f"The session {self.id!r} belongs to another user than {self.user!r}. "
                "Session ids must be unique in a store."
            )
        head.owner = head.owner or self.user
        return head

    def head(self, db: Connection | None = None) -> SessionRow:
        """A session that has never been written reads as an empty one."""
        found = session_rows.read(db or self.store._reader, self.id)
        return self.owned(found or SessionRow(self.id))

    @contextmanager
    def reading(self) -> Iterator[tuple[Connection, SessionRow]]:
        """One moment of the store."""
        with self.store._database.transaction() as db:
            yield db, self.head(db)

    @contextmanager
    def writing(self) -> Iterator[tuple[Connection, SessionRow]]:
        """For the caller's own changes. Creates the session."""
        with self.store._database.transaction(write=True) as db:
            head = self.owned(session_rows.take(db, self.id))
            head.updated = now()
            if not head.length:
                head.facts_version, head.state.summaries_version = facts.VERSION, summary.VERSION
            yield db, head
            session_rows.save(db, head)
            stop_if_given_up()
        if head.learned:
            self.announce(head)

    @contextmanager
    def amending(self, name: str | None = None) -> Iterator[tuple[Connection, SessionRow | None]]:
        """For what is derived from a session, which must not bring a deleted one back."""
        with self.store._database.transaction(write=True) as db:
            head = session_rows.read(db, name or self.id, lock=True)
            yield db, head and self.owned(head)
            if head:
                session_rows.save(db, head)
        if head and head.learned:
            self.announce(head)

    def write(self, work: Work, seen: SessionRow | None) -> SessionRow:
        """As `writing`, for what every turn does. It first supposes that the row is as `seen`."""
        head = None
        if seen and seen.length and seen.owner == (self.user or seen.owner):
            head = self._supposing(replace(seen, updated=now()), work, synced=True)
        if head is None:
            with self.writing() as (db, head):
                work(db, head)
        cache_of(self.store).heads[self.id] = head
        return head

    def amend(self, work: Work, seen: SessionRow) -> SessionRow | None:
        """The same for `amending`. It may not wait for the disk: the next write does that."""
        if (head := self._supposing(seen, work, synced=False)) is None:
            with self.amending() as (db, head):
                if head:
                    work(db, head)
        cache_of(self.store).heads[self.id] = head
        return head

    def _supposing(self, seen: SessionRow, work: Work, synced: bool) -> SessionRow | None:
        """None if nothing was written, and the work has to be done again in a transaction."""
        head, held = seen.copy(), HeldWrites()
        try:
            work(cast(Connection, held), head)
        except TransactionNeededError:
            return None
        database = self.store._database
        if not session_rows.save_if_unchanged(
            database, head, held.writes, stop_if_given_up, synced
        ):
            return None
        if head.learned:
            self.announce(head)
        return head

    def announce(self, head: SessionRow) -> None:
        self.emit("learned", facts=head.learned)
        for fact in head.learned:
            if fact.kind == "forget":
                self.emit("forget request", fact=fact)

    @contextmanager
    def read_view(self) -> Iterator[ReadView]:
        scope, store_cache = self.scope, cache_of(self.store)
        key = (scope.user, scope.agent, self.id if scope.user is None else "")
        held = store_cache.take(key, scope.agent)
        with held.lock:
            try:
                appended = store_cache.appended.get(self.id) or Appended()
                yield ReadView(self.store._reader, self.head(), scope, self.policy, held, appended)
            except BaseException as error:
                # Anything but a refusal of ours may have struck half way through an update.
                if isinstance(error, StoreError) or not isinstance(error, CtxModeError):
                    held.reset()
                raise
            finally:
                store_cache.weigh(key, held)

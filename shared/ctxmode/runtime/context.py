"""What every operation on a session works with, and its ways into the store.

Locks are taken in one order: the memory, then the database. Neither is held while a model runs.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from ctxmode.assembly.report import Note
from ctxmode.errors import CtxModeError, InputError, StoreError
from ctxmode.facts import FactBook, Occasion
from ctxmode.messages import now
from ctxmode.policy import Policy, policy_key, settings_of
from ctxmode.recall import Index
from ctxmode.records import Summary
from ctxmode.runtime.caches import SessionCache, UserCache, cache_of
from ctxmode.runtime.events import Kind, OnEvent, emit
from ctxmode.runtime.models import Models
from ctxmode.steps import Failure
from ctxmode.store import Store, log, session_rows, summaries
from ctxmode.store.session_rows import Marks, SessionRow
from ctxmode.tokens import counter_for

_REST_SECONDS = 60


class Meaning(NamedTuple):
    """A question's vector, and the name that its model's vectors are stored under."""

    text: str
    vector: NDArray[np.float32]
    model: str


@dataclass
class ReadView:
    """One moment of the store, with the memory of it."""

    db: Connection
    head: SessionRow
    user_cache: UserCache

    @property
    def cached(self) -> SessionCache:
        return self.user_cache.session(self.head.name)

    @cached_property
    def family(self) -> list[Marks]:
        return session_rows.family(self.db, self.head)

    @cached_property
    def book(self) -> FactBook:
        return self.user_cache.book(self.db, self.family)

    @cached_property
    def indexes(self) -> list[Index]:
        return [self.user_cache.index(self.db, marks) for marks in self.family]

    def occasion(self, time: str | None = None) -> Occasion:
        return Occasion(self.head.name, self.head.state.task, time or now())

    def top(self) -> list[Summary]:
        """The current task's summaries that no other covers."""
        cached, state = self.cached, self.head.state
        if cached.top_key != (key := (state.revision, state.task)):
            cached.top = summaries.top(self.db, self.head, state.task) if state.revision else []
            cached.top_key = key
        return cached.top


class SessionContext:
    def __init__(
        self,
        session_id: str,
        user: str | None,
        policy: Policy,
        store: Store,
        models: Models,
        on_event: OnEvent | None,
    ) -> None:
        self.id = session_id
        self.user = user
        self.policy = policy
        self.store = store
        self.models = models
        self.counter = counter_for(policy)
        self.pricing = log.Pricing(self.counter.name, self.counter.message)
        self.task = ""
        """As last seen. The store has the truth."""
        self.mishaps: deque[Note] = deque(maxlen=10)
        """What went wrong around a model, for the next report."""
        self.meaning: Meaning | None = None
        self.intent: tuple[str, str | None] | None = None
        """Of the last question, which a tool loop asks again and again."""
        self._owner = user
        self._on_event = on_event

    @cached_property
    def policy_key(self) -> str:
        return policy_key(self.policy)

    @cached_property
    def settings(self) -> dict[str, Any]:
        return settings_of(self.policy)

    def emit(self, kind: Kind, **data: Any) -> None:
        emit(kind, self.id, data, self._on_event)

    def fell_back(self, subject: str, failure: Failure, *, recurring: bool = False) -> None:
        if (note := Note("fallback", subject, failure.reason)) not in self.mishaps:
            self.mishaps.append(note)
        if recurring and isinstance(failure.error, TimeoutError):
            cache_of(self.store).resting[subject] = monotonic() + _REST_SECONDS
        self.emit("fallback", subject=subject, reason=failure.reason, error=failure.error)

    def rests(self, subject: str) -> bool:
        """For jobs that come up on every turn, so that a model which hangs does not stall each."""
        if cache_of(self.store).resting.get(subject, 0) <= monotonic():
            return False
        self.mishaps.append(Note("fallback", subject, "its model timed out a moment ago"))
        return True

    def owned(self, head: SessionRow) -> SessionRow:
        """A session without a user takes ours. One with another user is not ours to open."""
        if self.user is not None and head.owner not in (None, self.user):
            raise InputError(
                f"The session {self.id!r} belongs to another user than {self.user!r}. "
                "Session ids must be unique in a store."
            )
        head.owner = head.owner or self.user
        self.task = head.state.task
        return head

    @contextmanager
    def reading(self) -> Iterator[tuple[Connection, SessionRow]]:
        """A session that has never been written reads as an empty one."""
        with self.store._database.transaction() as db:
            yield db, self.owned(session_rows.read(db, self.id) or SessionRow(self.id))

    @contextmanager
    def writing(self) -> Iterator[tuple[Connection, SessionRow]]:
        """For the caller's own changes. Creates the session."""
        with self.store._database.transaction(write=True) as db:
            head = self.owned(session_rows.take(db, self.id))
            head.updated = now()
            yield db, head
            session_rows.save(db, head)

    @contextmanager
    def amending(self, name: str | None = None) -> Iterator[tuple[Connection, SessionRow | None]]:
        """For what is derived from a session, which must not bring a deleted one back."""
        with self.store._database.transaction(write=True) as db:
            head = session_rows.read(db, name or self.id, lock=True)
            yield db, head and self.owned(head)
            if head:
                session_rows.save(db, head)

    @contextmanager
    def read_view(self) -> Iterator[ReadView]:
        store_cache = cache_of(self.store)
        while True:
            owner = self._owner
            key = ("session", self.id) if owner is None else ("user", owner)
            user_cache = store_cache.take(key)
            with user_cache.lock, self.reading() as (db, head):
                if head.owner != owner:
                    self._owner = head.owner
                    continue
                try:
                    yield ReadView(db, head, user_cache)
                except BaseException as error:
                    # Anything but a refusal of ours may have struck half way through an update.
                    if isinstance(error, StoreError) or not isinstance(error, CtxModeError):
                        user_cache.reset()
                    raise
                finally:
                    store_cache.weigh(key, user_cache)
                return

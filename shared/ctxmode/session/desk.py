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
from ctxmode.facts import FactBook, Scope
from ctxmode.messages import now
from ctxmode.policy import Policy, policy_key, settings_of
from ctxmode.recall import Index
from ctxmode.records import Summary
from ctxmode.session.events import Kind, OnEvent, emit
from ctxmode.session.memory import Memory, View, cache_of
from ctxmode.session.models import Models
from ctxmode.steps import Failure
from ctxmode.store import Store, heads, log, summaries
from ctxmode.store.heads import Head, Marks
from ctxmode.tokens import counter_for

_REST_SECONDS = 60


class Meaning(NamedTuple):
    """A question's vector, and the name that its model's vectors are stored under."""

    text: str
    vector: NDArray[np.float32]
    model: str


@dataclass
class Visit:
    """One moment of the store, with the memory of it."""

    db: Connection
    head: Head
    memory: Memory

    @property
    def view(self) -> View:
        return self.memory.view(self.head.name)

    @cached_property
    def family(self) -> list[Marks]:
        return heads.family(self.db, self.head)

    @cached_property
    def book(self) -> FactBook:
        return self.memory.book(self.db, self.family)

    @cached_property
    def indexes(self) -> list[Index]:
        return [self.memory.index(self.db, marks) for marks in self.family]

    def scope(self, time: str | None = None) -> Scope:
        return Scope(self.head.name, self.head.state.task, time or now())

    def top(self) -> list[Summary]:
        """The current task's summaries that no other covers."""
        view, state = self.view, self.head.state
        if view.top_key != (key := (state.revision, state.task)):
            view.top = summaries.top(self.db, self.head, state.task) if state.revision else []
            view.top_key = key
        return view.top


class Desk:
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

    def owned(self, head: Head) -> Head:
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
    def reading(self) -> Iterator[tuple[Connection, Head]]:
        """A session that has never been written reads as an empty one."""
        with self.store._database.transaction() as db:
            yield db, self.owned(heads.read(db, self.id) or Head(self.id))

    @contextmanager
    def writing(self) -> Iterator[tuple[Connection, Head]]:
        """For the caller's own changes. Creates the session."""
        with self.store._database.transaction(write=True) as db:
            head = self.owned(heads.take(db, self.id))
            head.updated = now()
            yield db, head
            heads.save(db, head)

    @contextmanager
    def amending(self, name: str | None = None) -> Iterator[tuple[Connection, Head | None]]:
        """For what is derived from a session, which must not bring a deleted one back."""
        with self.store._database.transaction(write=True) as db:
            head = heads.read(db, name or self.id, lock=True)
            yield db, head and self.owned(head)
            if head:
                heads.save(db, head)

    @contextmanager
    def visit(self) -> Iterator[Visit]:
        cache = cache_of(self.store)
        while True:
            owner = self._owner
            key = ("session", self.id) if owner is None else ("user", owner)
            memory = cache.take(key)
            with memory.lock, self.reading() as (db, head):
                if head.owner != owner:
                    self._owner = head.owner
                    continue
                try:
                    yield Visit(db, head, memory)
                except BaseException as error:
                    # Anything but a refusal of ours may have struck half way through an update.
                    if isinstance(error, StoreError) or not isinstance(error, CtxModeError):
                        memory.reset()
                    raise
                finally:
                    cache.weigh(key, memory)
                return

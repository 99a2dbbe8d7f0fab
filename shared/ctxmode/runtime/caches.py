"""What this process keeps in memory between turns, for each user or lone session.

It is only ever filled from what was read, and is checked against the stored marks on every visit,
so the database stays the one truth and any process can serve any turn.
"""

import heapq
import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from ctxmode.assembly.parts import PartBuilder
from ctxmode.facts import FactBook
from ctxmode.recall import Index, IndexRow, encode, is_current
from ctxmode.records import Entry, Summary
from ctxmode.store import Store, facts, log, session_rows
from ctxmode.store.session_rows import Marks

_FACT_BYTES = 2000
_DIGEST_BYTES = 130
_TOKEN_BYTES = 60
_RECALLED_TOKENS = 300_000


@dataclass
class LogCursor:
    """How far something has followed a session's log."""

    epoch: int = -1
    length: int = 0

    def catch_up(self, db: Connection, marks: Marks) -> int:
        """Move to the log's end. Returns the position up to which what was read still holds."""
        valid = self.length
        if marks.epoch != self.epoch:
            head = session_rows.read(db, marks.name) if valid else None
            before, position = (head and head.state.rewound) or (None, 0)
            valid = min(valid, position) if before == self.epoch else 0
        self.epoch, self.length = marks.epoch, marks.length
        return min(valid, marks.length)


@dataclass
class SessionCache:
    """One session's share of the memory. Each `*_key` says what the value after it was made for."""

    index: Index
    indexed: LogCursor = field(default_factory=LogCursor)
    positions: list[int] = field(default_factory=list)
    digests: list[str] = field(default_factory=list)
    digested: LogCursor = field(default_factory=LogCursor)
    window_key: Hashable = None
    window: list[Entry] = field(default_factory=list)
    window_end: int = 0
    top_key: Hashable = None
    top: list[Summary] = field(default_factory=list)
    system_key: Hashable = None
    system: str = ""
    recalled_key: Hashable = None
    recalled: dict[int, Entry] = field(default_factory=dict)
    recalled_tokens: int = 0
    builder_key: tuple[Any, ...] = ()
    builder: PartBuilder | None = None

    @property
    def weight(self) -> int:
        held = sum(entry.tokens for entry in self.window) + self.recalled_tokens // 2
        return self.index.weight + _DIGEST_BYTES * len(self.digests) + _TOKEN_BYTES * held


class UserCache:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.reset()

    def reset(self) -> None:
        self._sessions: dict[str, SessionCache] = {}
        self._start_book()

    def _start_book(self) -> None:
        self._book = FactBook()
        self._applied: dict[str, Marks] = {}
        self._latest = 0.0

    @property
    def weight(self) -> int:
        sessions = sum(cached.weight for cached in self._sessions.values())
        return 20_000 + sessions + _FACT_BYTES * len(self._book)

    def session(self, name: str) -> SessionCache:
        if name not in self._sessions:
            self._sessions[name] = SessionCache(Index(name))
        return self._sessions[name]

    def book(self, db: Connection, family: Sequence[Marks]) -> FactBook:
        """The facts of all these sessions, applied in the order they were recorded."""
        present = {marks.name: marks for marks in family}
        for name in self._sessions.keys() - present.keys():
            del self._sessions[name]
        if any(
            name not in present or present[name].facts_epoch != marks.facts_epoch
            for name, marks in self._applied.items()
        ):
            self._start_book()
        events = self._unapplied(db, family)
        if len(family) > 1 and events and events[0].recorded <= self._latest:
            self._start_book()
            events = self._unapplied(db, family)
        for event in events:
            self._book.apply(event.fact)
            self._latest = max(self._latest, event.recorded)
        self._applied = present
        return self._book

    def _unapplied(self, db: Connection, family: Sequence[Marks]) -> list[facts.Event]:
        streams = []
        for marks in family:
            first = self._applied[marks.name].facts if marks.name in self._applied else 0
            if first < marks.facts:
                streams.append(facts.since(db, marks.id, marks.name, first))
        return list(heapq.merge(*streams, key=lambda event: event.recorded))

    def index(self, db: Connection, marks: Marks) -> Index:
        cached = self.session(marks.name)
        valid = cached.indexed.catch_up(db, marks)
        cached.index.truncate(valid)
        cached.index.extend(_index_rows(db, marks, valid))
        return cached.index

    def entries(self, db: Connection, marks: Marks, positions: Collection[int]) -> list[Entry]:
        """For recall, which turns to the same messages again and again."""
        cached = self.session(marks.name)
        if cached.recalled_key != marks.epoch or cached.recalled_tokens > _RECALLED_TOKENS:
            cached.recalled_key, cached.recalled, cached.recalled_tokens = marks.epoch, {}, 0
        held = cached.recalled
        for entry in log.pick(db, marks.id, sorted(p for p in positions if p not in held)):
            held[entry.position] = entry
            cached.recalled_tokens += entry.tokens
        return [held[position] for position in positions if position in held]


def _index_rows(db: Connection, marks: Marks, start: int) -> Iterator[IndexRow]:
    for row in map(IndexRow._make, log.terms(db, marks.id, start, marks.length)):
        if not is_current(row.blob):
            (entry,) = log.pick(db, marks.id, [row.position])
            row = row._replace(blob=encode(entry.message))
        yield row


class StoreCache:
    """One store's memories. The least recently used go when they outgrow `cache_mb`."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._lock = threading.Lock()
        self._held: OrderedDict[Hashable, tuple[UserCache, int]] = OrderedDict()
        self._weight = 0
        self.resting: dict[str, float] = {}
        """Until when a job whose model timed out is not tried, by the monotonic clock."""

    def take(self, key: Hashable) -> UserCache:
        with self._lock:
            if key not in self._held:
                self._held[key] = UserCache(), 0
            self._held.move_to_end(key)
            return self._held[key][0]

    def weigh(self, key: Hashable, user_cache: UserCache) -> None:
        weight = user_cache.weight
        with self._lock:
            self._weight += weight - self._held.pop(key, (user_cache, 0))[1]
            self._held[key] = user_cache, weight
            while self._weight > self._limit and len(self._held) > 1:
                self._weight -= self._held.popitem(last=False)[1][1]


_caches: weakref.WeakKeyDictionary[Store, StoreCache] = weakref.WeakKeyDictionary()
if hasattr(os, "register_at_fork"):
    # Another thread may have held a lock, or been half way through a change.
    os.register_at_fork(after_in_child=_caches.clear)


def cache_of(store: Store) -> StoreCache:
    return _caches.get(store) or _caches.setdefault(store, StoreCache(store._cache_bytes))

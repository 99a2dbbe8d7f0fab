"""What this process keeps in memory between turns, for each user or lone session.

It is filled from what was read or committed, and is checked against the stored marks on every use,
so the database stays the one truth and any process can serve any turn.
"""

import os
import threading
import weakref
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache
from sqlalchemy import Connection

from ctxmode.assembly.parts import PartBuilder
from ctxmode.facts import FactBook
from ctxmode.recall import Index, IndexRow, Sketches, encode, is_current
from ctxmode.records import Entry, Summary
from ctxmode.runtime.appended import Appended
from ctxmode.runtime.books import HeldBook
from ctxmode.store import Storage, log, session_rows
from ctxmode.store.families import Family
from ctxmode.store.session_rows import Marks

_USER_BYTES = 20_000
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
    """What is kept of one session. Each `*_key` says what the value after it was made for."""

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
    book: HeldBook | None = None
    own_facts_key: Hashable = None
    own_facts: FactBook | None = None
    """As the user's other conversations read them."""

    @property
    def weight(self) -> int:
        held = sum(entry.tokens for entry in self.window) + self.recalled_tokens // 2
        known = len(self.book.book if self.book else ()) + len(self.own_facts or ())
        sizes = _DIGEST_BYTES * len(self.digests) + _TOKEN_BYTES * held + _FACT_BYTES * known
        return self.index.weight + sizes


class UserCache:
    """The sessions that one user and agent read, or one session that was opened with no user."""

    def __init__(self, agent: str) -> None:
        self.lock = threading.RLock()
        self._agent = agent
        self.reset()

    def reset(self) -> None:
        self._sessions: dict[tuple[str, bool], SessionCache] = {}
        self._used: dict[tuple[str, bool], SessionCache] = {}
        """Since they were last weighed."""
        self._weights: dict[tuple[str, bool], int] = {}
        """The least recently used first."""
        self.weight = _USER_BYTES
        self.sketches = Sketches()
        self.family = Family(self._agent)
        self.common_book = HeldBook()

    def weigh(self, limit: float) -> None:
        """Past the limit, let go of the sessions that the last run did not use."""
        weights, used, self._used = self._weights, self._used, {}
        for key, cached in used.items():
            weights.pop(key, None)
            weights[key] = cached.weight
        common = self.sketches.weight + self.family.weight
        common += _FACT_BYTES * len(self.common_book.book)
        self.weight = _USER_BYTES + common + sum(weights.values())
        while self.weight > limit and len(weights) > len(used):
            del self._sessions[oldest := next(iter(weights))]
            self.weight -= weights.pop(oldest)

    def session(self, name: str, whole: bool = True) -> SessionCache:
        if (cached := self._sessions.get(key := (name, whole))) is None:
            cached = self._sessions[key] = SessionCache(Index(name))
        self._used[key] = cached
        return cached

    def keep(self, family: Collection[Marks]) -> None:
        """Let go of the sessions that are no more."""
        if len(self._sessions) > len(family):
            names = {marks.name for marks in family}
            for key in [key for key in self._sessions if key[0] not in names]:
                for held in (self._sessions, self._used, self._weights):
                    held.pop(key, None)

    def index(self, db: Connection, marks: Marks, appended: Appended) -> Index:
        cached = self.session(marks.name, marks.whole)
        valid = cached.indexed.catch_up(db, marks)
        cached.index.truncate(valid)
        rows = appended.terms(valid, marks) or log.terms(db, marks.id, valid, marks.length)
        cached.index.extend(self._index_rows(db, marks, rows))
        return cached.index

    def _index_rows(
        self, db: Connection, marks: Marks, rows: Iterable[Sequence[Any]]
    ) -> Iterator[IndexRow]:
        for *columns, audience in rows:
            if not marks.whole and audience not in ("", self._agent):
                continue
            row = IndexRow(*columns)
            if is_current(row.blob):
                yield row
            else:
                entries = log.pick(db, marks.id, [row.position])
                yield from (row._replace(blob=encode(entry.message)) for entry in entries)

    def entries(self, db: Connection, marks: Marks, positions: Collection[int]) -> list[Entry]:
        """For recall, which turns to the same messages again and again."""
        cached = self.session(marks.name, marks.whole)
        if cached.recalled_key != marks.epoch or cached.recalled_tokens > _RECALLED_TOKENS:
            cached.recalled_key, cached.recalled, cached.recalled_tokens = marks.epoch, {}, 0
        held = cached.recalled
        lacking = {position for position in positions if position not in held}
        if lacking and not marks.whole:
            lacking &= log.heard_by(db, marks.id, self._agent)
        for entry in log.pick(db, marks.id, sorted(lacking)):
            held[entry.position] = entry
            cached.recalled_tokens += entry.tokens
        return [held[position] for position in positions if position in held]


class StoreCache:
    """One store's caches. The least recently used go when they outgrow `cache_mb`."""

    def __init__(self, limit: float) -> None:
        self._lock = threading.Lock()
        # One that outweighs the limit by itself is kept all the same, and alone.
        self._held = LRUCache[Hashable, UserCache](limit, lambda held: min(held.weight, limit))
        self.resting: dict[Hashable, float] = {}
        """Until when a job whose model timed out is not tried, by the monotonic clock."""
        self.answers, self.prompts, self.tails = SharedMemo(), SharedMemo(), SharedMemo()
        self.heads, self.appended = SharedMemo(), SharedMemo()
        """By name, a session's row and its last lines, as this process wrote them."""
        self.derived = SharedMemo(4096)
        """The sessions, by user and name, that need nothing derived again."""
        self.added = SharedMemo()
        """By session, the last async `add`: whether its caller gave up, and what it wrote."""

    def take(self, key: Hashable, agent: str) -> UserCache:
        with self._lock:
            if (held := self._held.get(key)) is None:
                held = self._held[key] = UserCache(agent)
            return held

    def weigh(self, key: Hashable, held: UserCache) -> None:
        held.weigh(self._held.maxsize)
        with self._lock:
            self._held[key] = held

    def drop(self) -> None:
        """After a deletion, so that this process does not keep the text either."""
        with self._lock:
            self._held.clear()
        self.heads, self.appended = SharedMemo(), SharedMemo()
        self.answers, self.prompts, self.tails = SharedMemo(), SharedMemo(), SharedMemo()


class SharedMemo:
    """A few small values that every session of a store can use, such as a question's vector."""

    def __init__(self, size: int = 256) -> None:
        self._lock = threading.Lock()
        self._held = LRUCache[Hashable, Any](size)

    def get(self, key: Hashable) -> Any:
        with self._lock:
            return self._held.get(key)

    def __setitem__(self, key: Hashable, value: object) -> None:
        with self._lock:
            self._held[key] = value


_caches: weakref.WeakKeyDictionary[Storage, StoreCache] = weakref.WeakKeyDictionary()
if hasattr(os, "register_at_fork"):
    # Another thread may have held a lock, or been half way through a change.
    os.register_at_fork(after_in_child=_caches.clear)


def cache_of(store: Storage) -> StoreCache:
    return _caches.get(store) or _caches.setdefault(store, StoreCache(store._cache_bytes))

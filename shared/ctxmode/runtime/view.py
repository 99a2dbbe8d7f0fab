"""What a run can read of the store, with no lock on the database while it does."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from sqlalchemy import Connection

from ctxmode.blocks import is_text
from ctxmode.facts import FactBook, Occasion
from ctxmode.messages import Message, blocks_of, moment, now
from ctxmode.policy import Policy
from ctxmode.recall import Index
from ctxmode.records import Entry, Fact, Summary
from ctxmode.runtime.appended import Appended
from ctxmode.runtime.books import Scope, Withdrawals, fold
from ctxmode.runtime.caches import SessionCache, UserCache
from ctxmode.store import decisions, facts, log, owners, session_rows, summaries
from ctxmode.store.owners import Owner
from ctxmode.store.session_rows import Marks, SessionRow
from ctxmode.text.dates import local


@dataclass
class ReadView:
    """The store as of `head`. If `is_stale` afterwards, some of it was read from a later moment."""

    db: Connection
    head: SessionRow
    scope: Scope
    policy: Policy
    user_cache: UserCache
    appended: Appended

    @property
    def cached(self) -> SessionCache:
        return self.user_cache.session(self.head.name)

    def is_stale(self) -> bool:
        return bool(self.head.id) and session_rows.is_rewritten(self.db, self.head)

    @cached_property
    def family(self) -> list[Marks]:
        """The conversations that this run may read, its own included, oldest first."""
        if self.scope.user is None:
            return [session_rows.marks_of(self.head)]
        found = self.user_cache.family.read(self.db, self.scope.user, self.head)
        self.user_cache.keep(found)
        return found

    def latest(self, count: int) -> list[Marks]:
        """The other conversations that were written last, the latest first."""
        others = {marks.name: marks for marks in self.family if marks.name != self.head.name}
        names = session_rows.by_last_write(self.db, self.scope.user or "") if others else ()
        return [others[name] for name in names if name in others][:count]

    @cached_property
    def owners(self) -> list[Owner]:
        own = [] if self.head.owner is None else [owners.of_user(self.head.owner)]
        return owners.read(self.db, [*own, *map(owners.of_shared, self.scope.shared)])

    @cached_property
    def book(self) -> FactBook:
        """This conversation's facts, the user's lasting ones, and the shared."""
        cached, reader = self.cached, (self.db, self.head, self.scope, self.owners)
        if cached.book is None:
            cached.book = self.user_cache.common_book.fork(*reader)
        return cached.book.read(*reader)

    def book_of(self, name: str) -> FactBook:
        """The facts that were stated in one of the conversations, whatever their reach."""
        if name == self.head.name:
            return self.book
        marks = self._named[name]
        cached = self.user_cache.session(name, marks.whole)
        key = marks.facts, marks.facts_epoch, self.owners[0].epoch
        if cached.own_facts is None or cached.own_facts_key != key:
            events = facts.of_session(self.db, marks.id, 0, marks.facts)
            if not marks.whole:
                heard = log.heard_by(self.db, marks.id, self.scope.agent)
                events = [event for event in events if event.fact.position in heard]
            taught = (event for event in events if event.owner)
            cached.own_facts = fold(FactBook(), taught, self._withdrawals)
            cached.own_facts_key = key
        return cached.own_facts

    def mentions(self, entity: str) -> list[Fact]:
        """In all the conversations, oldest first."""
        occasion, found = self.occasion(), dict[object, Fact]()
        for marks in self.family:
            for fact in self.book_of(marks.name).mentions(
                entity, replace(occasion, session=marks.name)
            ):
                found[fact.id if fact.position is None else (fact.session, fact.position)] = fact
        return sorted(found.values(), key=lambda fact: moment(fact.time))

    @cached_property
    def _named(self) -> dict[str, Marks]:
        return {marks.name: marks for marks in self.family}

    @cached_property
    def _withdrawals(self) -> Withdrawals:
        owner = self.owners[0]
        return Withdrawals(decisions.of_owner(self.db, owner.name, 0, owner.count))

    def index_of(self, marks: Marks) -> Index:
        return self.user_cache.index(self.db, marks, self.appended)

    @cached_property
    def indexes(self) -> list[Index]:
        return [self.index_of(marks) for marks in self.family]

    def entries(self, marks: Marks, positions: Collection[int]) -> list[Entry]:
        return self.user_cache.entries(self.db, marks, positions)

    def forward(
        self, marks: Marks, start: int, stop: int, task: str | None = None
    ) -> Iterator[Entry]:
        stop = min(stop, marks.length)
        return self._readable(marks, log.forward(self.db, marks.id, start, stop, task=task))

    def backward(self, marks: Marks, start: int, stop: int, task: str = "") -> Iterator[Entry]:
        stop = min(stop, marks.length)
        entries = log.backward(self.db, marks.id, start, stop, log.STORED_COUNTS, task)
        return self._readable(marks, entries)

    def _readable(self, marks: Marks, entries: Iterable[Entry]) -> Iterator[Entry]:
        heard = None if marks.whole else log.heard_by(self.db, marks.id, self.scope.agent)
        readable = (entry for entry in entries if heard is None or entry.position in heard)
        return (replace(entry, message=self.veiled(entry, marks.name)) for entry in readable)

    def veiled(self, entry: Entry, session: str) -> Message:
        """Its message less what the user has since asked to have forgotten, or the same object."""
        message = entry.message
        if not self.book.veils:
            return message
        veil = partial(self.book.veil, session=session, position=entry.position, time=entry.time)
        if isinstance(content := message.get("content"), str):
            covered: object = veil(content)
        else:
            content = blocks_of(message)
            covered = [b | {"text": veil(b["text"])} if is_text(b) else b for b in content]
        return message if covered == content else message | {"content": covered}

    def occasion(self, time: str | None = None) -> Occasion:
        present = local(time or now(), self.policy.timezone)
        return Occasion(self.head.name, self.head.state.task, present)

    def top(self) -> list[Summary]:
        """The current task's summaries that no other covers."""
        cached, state = self.cached, self.head.state
        if cached.top_key != (key := (state.revision, state.task)):
            cached.top = summaries.top(self.db, self.head, state.task) if state.revision else []
            cached.top_key = key
        return cached.top

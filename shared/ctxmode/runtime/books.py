"""Which facts hold for a reader: stored facts and people's decisions, folded into a book.

A conversation reads its own facts, its user's lasting ones, and the shared memories that it names.
So what it costs to open does not grow with the user's other conversations.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from math import inf

from sqlalchemy import Connection

from ctxmode import limits
from ctxmode.errors import InputError
from ctxmode.facts import VERSION, FactBook, written_fact
from ctxmode.messages import check_name
from ctxmode.records import Fact
from ctxmode.store import decisions, facts, owners
from ctxmode.store.decisions import Decision, Target, wording_of
from ctxmode.store.facts import Event, family_of
from ctxmode.store.owners import Owner
from ctxmode.store.session_rows import SessionRow

Order = tuple[float, ...]
_END = (inf,)


@dataclass(frozen=True)
class Scope:
    """Whose memories a run reads, and whether it adds to them."""

    user: str | None = None
    agent: str = ""
    shared: tuple[str, ...] = ()
    learn: bool = True

    @property
    def audience(self) -> str | None:
        """That of the messages which this run adds."""
        return self.agent if self.user is not None and self.learn else None

    @property
    def learner(self) -> str | None:
        """The owner whom this run teaches."""
        return owners.of_user(self.user) if self.user is not None and self.learn else None


def scope_of(
    user: str | None, agent: str | None, shared: Iterable[str] | None, learn: bool
) -> Scope:
    if not isinstance(learn, bool):
        raise InputError(f"learn must be True or False; got {learn!r:.40}.")
    if not isinstance(shared, Iterable | None):
        raise InputError(f"shared must be a list of names; got {shared!r:.40}.")
    given = [shared] if isinstance(shared, str) else shared or ()
    names = dict.fromkeys(check_name("shared memory's name", name) for name in given)
    limits.check_size("shared", len(names), limits.SHARED, "names")
    return Scope(user, "" if agent is None else check_name("agent", agent), tuple(names), learn)


class Withdrawals:
    """Finds the decision, if any, by which a person retired or edited a fact."""

    def __init__(self, made: Iterable[Decision]) -> None:
        self._filed = defaultdict[Hashable, list[tuple[Target, Decision]]](list)
        for decision in made:
            for target in decision.targets:
                for label in {target.id, (target.family, target.wording), target.message} - {None}:
                    self._filed[label].append((target, decision))

    def of(self, event: Event) -> Decision | None:
        if not self._filed or (fact := event.fact).shared:
            return None
        labels = fact.id, (family_of(fact), wording_of(fact)), event.message
        filed = (pair for label in labels for pair in self._filed.get(label, ()))
        return next(
            (decision for target, decision in filed if _means(target, decision, event)), None
        )


def _means(target: Target, decision: Decision, event: Event) -> bool:
    fact = event.fact
    if fact.origin == "person" and event.recorded >= decision.recorded:
        return False
    if fact.id == target.id:
        return True
    same_message = target.message is not None and event.message == target.message
    same_place = same_message and (fact.session, fact.position) == (target.session, target.position)
    # What is said again afterwards holds anew.
    if family_of(fact) != target.family or not (same_place or event.recorded <= decision.recorded):
        return False
    if same_message and fact.span[0] < target.span[1] and target.span[0] < fact.span[1]:
        return True
    near = same_message or fact.reach == "lasting" or target.session in ("", fact.session)
    return near and wording_of(fact) == target.wording


def events_of(made: Iterable[Decision]) -> Iterator[Event]:
    """What people stated themselves."""
    for decision in made:
        if fact := decision.fact:
            if fact.kind != "pin" and decision.version < VERSION:
                judged = written_fact(fact.value, fact.time, fact)
                fact = replace(fact, traits=judged.traits, strength=judged.strength)
            yield Event(
                fact, decision.said, decision.recorded, decision.owner, None, decision.number
            )


def fold(book: FactBook, events: Iterable[Event], withdrawals: Withdrawals) -> FactBook:
    """A withdrawn fact is applied too, so that what it had replaced stays replaced."""
    for event in sorted(events, key=lambda event: event.order):
        fact, decision = event.fact, withdrawals.of(event)
        if decision and decision.action == "edit":
            fact = replace(fact, id=f"{fact.id}-edited")  # Its id has gone to the new wording.
        book.apply(fact)
        if decision:
            ended = Fact(fact.key, "", "retire", "pin", time=decision.time, task=fact.task)
            book.apply(replace(ended, session=fact.session, origin="person", about=fact.id))
    return book


class HeldBook:
    """One conversation's book, which is brought up to date and not read again while it can be."""

    def __init__(self) -> None:
        self._start(None)

    def _start(self, epochs: Hashable) -> None:
        self.book = FactBook()
        self._epochs = epochs
        self._counts: dict[str, int] = {}
        self._withdrawals: Withdrawals | None = None
        self._latest: Order = ()
        self._waiting: list[Event] = []
        """Read, and not yet in the book."""
        self._sources: set[str] = set()
        """The conversations that its facts come from."""

    def read(
        self,
        db: Connection,
        head: SessionRow,
        scope: Scope,
        whose: Sequence[Owner],
        before: Order = _END,
    ) -> FactBook:
        if (epochs := _epochs(head, whose)) != self._epochs:
            self._start(epochs)
        events, made = self.unread(db, head, scope, whose)
        if events and min(event.order for event in events) < self._latest:
            self._start(epochs)
            events, made = self.unread(db, head, scope, whose)
        # A decision that withdraws something changes an epoch, so all of those are read at first.
        self._withdrawals = self._withdrawals or Withdrawals(made)
        self._sources.update(decision.fact.session for decision in made if decision.fact)
        if events := [*events, *self._waiting]:
            self._waiting = [event for event in events if event.order >= before]
            events = [event for event in events if event.order < before]
            fold(self.book, events, self._withdrawals)
            self._sources.update(event.fact.session for event in events)
            self._latest = max((event.order for event in events), default=self._latest)
        self._counts = {"": head.facts} | {owner.name: owner.count for owner in whose}
        return self.book

    def fork(
        self, db: Connection, head: SessionRow, scope: Scope, whose: Sequence[Owner]
    ) -> "HeldBook":
        """A conversation's book, begun from this one: what came before its own first fact.

        This one belongs to no conversation, so a user's past is folded once for all the new ones.
        """
        if scope.user is None or head.state.decided:
            return HeldBook()
        own = facts.of_session(db, head.id, 0, head.facts)
        first = own[0].order if own else _END
        self.read(db, SessionRow(""), scope, whose, first)
        if self._latest >= first or head.name in self._sources:
            return HeldBook()
        other = copy(self)
        other.book, other._epochs = self.book.copy(), _epochs(head, whose)
        other._waiting = [event for event in self._waiting if not _is_own(event, head)]
        other._sources = set()
        return other

    def unread(
        self, db: Connection, head: SessionRow, scope: Scope, whose: Sequence[Owner]
    ) -> tuple[list[Event], list[Decision]]:
        first = self._counts.get("", 0)
        events = facts.of_session(db, head.id, first, head.facts)
        made = decisions.of_session(db, head.id, first, head.state.decided)
        for owner in whose:
            unread = self._counts.get(owner.name, 0), owner.count
            others = [
                d for d in decisions.of_owner(db, owner.name, *unread) if d.session != head.id
            ]
            if scope.user is None and owner.name == owners.of_user(head.owner or ""):
                # A run that names nobody reads none of the owner's words, but heeds what ended.
                made += [replace(decision, fact=None) for decision in others]
                continue
            made += others
            lasting = facts.lasting(db, owner.name, *unread)
            events += [event for event in lasting if not _is_own(event, head)]
        events += (
            event
            for event in events_of(made)
            if event.fact.reach == "lasting" or event.fact.session == head.name
        )
        return [event for event in events if event.fact.agent in (None, scope.agent)], made


def _epochs(head: SessionRow, whose: Sequence[Owner]) -> Hashable:
    return head.id, head.facts_epoch, *((owner.name, owner.epoch) for owner in whose)


def _is_own(event: Event, head: SessionRow) -> bool:
    """A pruned session may have had the same name."""
    return event.fact.session == head.name and event.number is not None


def book_of(db: Connection, head: SessionRow) -> FactBook:
    """A conversation's book as its owner reads it, for work inside a transaction."""
    whose = owners.read(db, [owners.of_user(head.owner)] if head.owner else [])
    return HeldBook().read(db, head, Scope(head.owner, head.audience or ""), whose)

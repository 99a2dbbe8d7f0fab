"""All that holds for one owner, across their conversations and agents."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from sqlalchemy import Connection

from ctxmode.facts import FactBook, Occasion
from ctxmode.messages import now
from ctxmode.records import Fact
from ctxmode.runtime.books import Withdrawals, events_of, fold
from ctxmode.store import decisions, facts
from ctxmode.store.facts import Event

_UNLISTED = ("entity", "state", "retire", "forget")
"""Mentions and an agent's notes to itself, and what only says that something else has ended."""


class Listing:
    def __init__(self, db: Connection, owner: str) -> None:
        self.decisions = decisions.of_owner(db, owner)
        self.mined = facts.of_owner(db, owner)
        self.events = [*self.mined, *events_of(self.decisions)]
        self.withdrawals = Withdrawals(self.decisions)

    def _book(self, events: Iterable[Event]) -> FactBook:
        return fold(FactBook(), events, self.withdrawals)

    @cached_property
    def _books(self) -> list[tuple[str | None, FactBook, set[tuple[str, str]]]]:
        """Each agent's lasting facts, then each conversation's own; and where they were said."""
        groups = defaultdict[str, list[Event]](list)
        for event in self.events:
            groups[event.fact.session].append(event)
        lasting = [event for event in self.events if event.fact.reach == "lasting"]
        books: list[tuple[str | None, list[Event]]] = [
            (None, [event for event in lasting if event.fact.agent in (None, agent)])
            for agent in [
                None,
                *sorted({event.fact.agent for event in lasting if event.fact.agent}),
            ]
        ]
        books += (
            (name, own)
            for name, own in groups.items()
            if any(e.fact.reach != "lasting" and e.fact.kind not in _UNLISTED for e in own)
        )
        return [
            (name, self._book(some), {(name or "", e.fact.task or "") for e in some} or {("", "")})
            for name, some in books
        ]

    def _read(self, history: bool) -> Iterator[Fact]:
        for name, book, places in self._books:
            for place in sorted(places):
                found = (book.history if history else book.current)(Occasion(*place, now()))
                yield from (fact for fact in found if name is None or fact.reach != "lasting")

    def facts(self, *, history: bool = False) -> list[Fact]:
        """Oldest first."""
        found: dict[str, Fact] = {}
        # "Keep it under 50 words" is one memory, though it holds a value too.
        stated = {
            _source(e.fact)
            for e in self.mined
            if e.fact.kind in ("rule", "preference", "attribute")
        }
        for fact in self._read(history):
            if fact.kind == "value" and _source(fact) in stated:
                continue
            if fact.kind not in _UNLISTED and fact.reach != "once":
                found.setdefault(fact.id, fact)
        order = {event.fact.id: event.order for event in self.events}
        return sorted(found.values(), key=lambda fact: order.get(fact.id, (0.0,)))

    def profile(self) -> list[Fact]:
        return self._books[0][1].profile(Occasion("", "", now()))


def _source(fact: Fact) -> tuple[str, int | None, str]:
    return fact.session, fact.position, fact.quote

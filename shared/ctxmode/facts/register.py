"""The events of a book, numbered in order, and what has become of each."""

import sys
from collections.abc import Hashable
from dataclasses import replace

from ctxmode.facts.conflicts import Gist, head_of, slot_of
from ctxmode.facts.index import Shelves
from ctxmode.facts.occasion import Occasion, home
from ctxmode.facts.values import needs_context
from ctxmode.records import Fact
from ctxmode.text.terms import squash, terms

STANDING = ("pin", "rule", "preference")
PINNED = 10
"""The strength of a pin, above that of any rule."""
CANDIDATES = 12
"""How many earlier facts a new one is compared with, for each way of finding them."""
_INDEXED_CHARS = 600
_MOST_RIVALS = 12


class Register:
    def __init__(self) -> None:
        self.version = 0
        self.facts: list[Fact] = []
        self.current: dict[int, Gist | None] = {}
        """The facts that hold, oldest first. Each is on the shelves that `_labels` names."""
        self.shelves = Shelves()
        self.successors: dict[int, Fact] = {}
        self.repeats: dict[int, list[int]] = {}
        """For a current fact, the other events that say the same."""
        self.rivals: dict[Fact, list[int]] = {}
        self.outdated: dict[str, dict[int, list[int]]] = {}
        """Retired events, by session and position."""
        self._task_pins: dict[str, dict[str, Fact]] = {}
        """The current pins that hold in one task only, by key and task."""

    def record(self, fact: Fact) -> int:
        self.facts.append(_compact(fact))
        return len(self.facts) - 1

    def gist(self, number: int) -> Gist:
        gist = self.current[number]
        assert gist is not None
        return gist

    def dated(self, number: int) -> Fact:
        fact, successor = self.facts[number], self.successors.get(number)
        return replace(fact, superseded_by=successor) if successor else fact

    def hidden(self, fact: Fact, occasion: Occasion) -> bool:
        """Whether a task's own pin, or a session's own value, stands in a fact's place there."""
        if fact.task is None:
            pins = self._task_pins.get(fact.key)
            return (
                pins is not None and occasion.task in pins and occasion.holds(pins[occasion.task])
            )
        if fact.session == occasion.session or not needs_context(fact):
            return False
        own = self.shelves.under(("slot", fact.task, slot_of(fact.key), occasion.session))
        return bool(own) and set(own).isdisjoint(self.rivals.get(fact, ()))

    def file(self, number: int, gist: Gist | None = None) -> None:
        fact = self.facts[number]
        self.current[number] = gist
        self.shelves.add(number, _labels(fact, gist))
        self.version += fact.kind in STANDING
        if fact.kind == "pin" and fact.task is not None:
            self._task_pins.setdefault(fact.key, {})[fact.task] = fact

    def unfile(self, number: int) -> None:
        fact = self.facts[number]
        self.shelves.remove(number, _labels(fact, self.current.pop(number)))
        self.rivals.pop(fact, None)
        if fact.kind == "pin" and fact.task is not None:
            del self._task_pins[fact.key][fact.task]

    def retire(self, number: int, successor: int) -> None:
        self.unfile(number)
        for stated in (number, *self.repeats.pop(number, ())):
            self.successors[stated] = self.facts[successor]
            said = self.facts[stated]
            # State markers are not shown as conversation, so there is no quote to flag.
            if said.position is not None and said.kind != "state":
                positions = self.outdated.setdefault(said.session, {})
                positions.setdefault(said.position, []).append(stated)
        self.version += self.facts[number].kind != "state"

    def link(self, old: int, new: int) -> None:
        for one, other in ((old, new), (new, old)):
            rivals = self.rivals.setdefault(self.facts[one], [])
            rivals.append(other)
            del rivals[:-_MOST_RIVALS]
        self.version += self.facts[old].kind in STANDING


def _compact(fact: Fact) -> Fact:
    """The same fact, sharing the strings that a store reads afresh for every event."""
    quote = fact.value if fact.quote == fact.value else fact.quote
    return replace(fact, source=sys.intern(fact.source), quote=quote)


def wording(fact: Fact) -> Hashable:
    """The same for two facts that say the same."""
    words = fact.quote if fact.kind == "entity" else fact.value
    words = words.casefold() if fact.kind == "value" else squash(words)
    place = (fact.task, fact.session) if needs_context(fact) else home(fact)
    return "wording", fact.kind, place, fact.key, words


def _labels(fact: Fact, gist: Gist | None) -> list[Hashable]:
    kind, task = fact.kind, fact.task
    named = fact.key if kind in ("pin", "value", "state") else ""
    words = terms(f"{named} {(fact.quote or fact.value)[:_INDEXED_CHARS]}")
    labels: list[Hashable] = [("key", fact.key), *[(kind, word) for word in words]]
    if kind == "state":
        labels += [("state", fact.session, task, fact.key), (("state", fact.session), "in", task)]
    elif kind == "pin":
        labels.append((("strength", PINNED), "in", task))
    else:
        labels += [wording(fact), ("said", fact.session, fact.position)]
    if kind == "value":
        slot = ("slot", task, slot_of(fact.key))
        labels += [("value", "in", task), slot, (*slot, fact.session)]
        labels.append(("head", task, head_of(fact.key)))
    if kind == "entity" and fact.source == "user":
        labels.append(("named", fact.session, task, fact.key.partition(":")[0]))
    if gist:
        labels += [(("strength", gist.strength), "in", home(fact)), ("ruled", fact.session)]
        labels += [("gist", word) for word in gist.words]
        labels += [("subject", subject) for subject in gist.subjects]
    if fact.expires:
        labels.append("expiring")
    return labels

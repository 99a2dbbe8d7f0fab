"""The events of a book, numbered in order, and what has become of each."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import count

from ctxmode.facts.gist import Gist
from ctxmode.facts.index import Shelves
from ctxmode.facts.occasion import Occasion, home
from ctxmode.facts.things.traits import thing_labels
from ctxmode.facts.verdicts import RULE_STRENGTH
from ctxmode.records import Fact
from ctxmode.text.terms import squash, terms

STANDING = ("pin", "rule", "preference")
VALUED = ("value", "decision", "commitment", "entity")
PINNED = 10
"""The strength of a pin, and of whatever else a person wrote down: above that of any rule."""
CANDIDATES = 12
"""How many earlier facts a new one is compared with, for each way of finding them."""
_INDEXED_CHARS = 600
_MOST_RIVALS = 12
_VERSIONS = count(1)
"""Shared, so that a book that is built again never repeats the version of an older one."""


class Register:
    def __init__(self) -> None:
        self.version = next(_VERSIONS)
        self.facts: list[Fact] = []
        self.current: dict[int, Gist | None] = {}
        """The facts that hold. Each is on the shelves that `_labels` names."""
        self.shelves = Shelves()
        self.successors: dict[int, Fact] = {}
        self.repeats: dict[int, list[int]] = {}
        """For a current fact, the other events that say the same."""
        self.rivals: dict[Fact, list[int]] = {}
        self.outdated: dict[str, dict[int, list[int]]] = {}
        """Retired events, by session and position."""
        self.forgotten: dict[int, dict[int, Gist | None]] = {}
        """For each request to forget that holds, the events that it took out of `current`."""
        self._task_pins: dict[str, dict[str, Fact]] = {}
        """The current pins that hold in one task only, by key and task."""

    def copy(self) -> "Register":
        other = Register()
        other.facts, other.current = self.facts.copy(), self.current.copy()
        other.shelves, other.successors = self.shelves.copy(), self.successors.copy()
        other.repeats = {number: same.copy() for number, same in self.repeats.items()}
        other.rivals = {fact: numbers.copy() for fact, numbers in self.rivals.items()}
        other.outdated = {
            session: {position: numbers.copy() for position, numbers in positions.items()}
            for session, positions in self.outdated.items()
        }
        other.forgotten = {number: hidden.copy() for number, hidden in self.forgotten.items()}
        other._task_pins = {key: pins.copy() for key, pins in self._task_pins.items()}
        return other

    def record(self, fact: Fact) -> int:
        self.facts.append(fact)
        return len(self.facts) - 1

    def gist(self, number: int) -> Gist:
        gist = self.current[number]
        assert gist is not None
        return gist

    def dated(self, number: int) -> Fact:
        fact, successor = self.facts[number], self.successors.get(number)
        return replace(fact, superseded_by=successor) if successor else fact

    def hidden(self, fact: Fact, occasion: Occasion) -> bool:
        """Whether a task's own pin stands in a fact's place there."""
        pins = self._task_pins.get(fact.key) if fact.task is None else None
        return pins is not None and occasion.task in pins and occasion.holds(pins[occasion.task])

    def file(self, number: int, gist: Gist | None = None) -> None:
        fact = self.facts[number]
        self.current[number] = gist
        self.shelves.add(number, _labels(fact, gist))
        if gist is not None or fact.kind in ("pin", "secret") or self.forgotten:
            self.version = next(_VERSIONS)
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
        if self.facts[number].kind != "state":
            self.version = next(_VERSIONS)
        for hidden, gist in self.forgotten.pop(number, {}).items():
            self._restore(hidden, gist, self.facts[number])

    def _restore(self, number: int, gist: Gist | None, request: Fact) -> None:
        """Bring back a fact that a withdrawn request had hidden."""
        fact = self.facts[number]
        if self.successors.get(number) is not request:
            return
        del self.successors[number]
        positions = self.outdated.get(fact.session, {})
        if fact.position is not None and number in positions.get(fact.position, ()):
            positions[fact.position].remove(number)
            if not positions[fact.position]:
                del positions[fact.position]
        self.file(number, gist)

    def link(self, old: int, new: int) -> None:
        for one, other in ((old, new), (new, old)):
            rivals = self.rivals.setdefault(self.facts[one], [])
            rivals.append(other)
            del rivals[:-_MOST_RIVALS]
        if self.facts[old].kind in STANDING:
            self.version = next(_VERSIONS)


def strength_of(fact: Fact) -> int:
    """Its place among the facts that stand in every prompt."""
    if fact.origin == "person" or fact.kind == "pin":
        return PINNED
    if fact.kind == "attribute":
        return 1
    return min(fact.strength, PINNED - 1) or (RULE_STRENGTH if fact.kind == "rule" else 1)


def wording(fact: Fact) -> Hashable:
    """The same for two facts that say the same."""
    words = squash(fact.quote) if fact.kind == "entity" else fact.value.casefold()
    return "wording", fact.kind, home(fact), fact.key, fact.speaker, fact.about, words


def _labels(fact: Fact, gist: Gist | None) -> list[Hashable]:
    kind, task = fact.kind, fact.task
    labels: list[Hashable] = [("key", fact.key), ("said", fact.session, fact.position)]
    if fact.expires:
        labels.append("expiring")
    if kind in ("forget", "secret"):
        return [*labels, kind]
    if gist:
        return labels + _of_statement(fact, gist)
    named = fact.key if kind in ("pin", "value", "state") else ""
    labels += [(kind, w) for w in terms(f"{named} {(fact.quote or fact.value)[:_INDEXED_CHARS]}")]
    if kind == "state":
        labels += [("state", fact.session, task, fact.key), (("state", fact.session), "in", task)]
    elif kind == "pin":
        labels.append((("strength", PINNED), "in", task))
    else:
        labels += [wording(fact), (kind, "in", task), (kind, "of", fact.session)]
        labels += thing_labels(fact)
        if kind == "value" and fact.reach == "lasting" and not fact.about:
            labels.append("profile")
    return labels


def _of_statement(fact: Fact, gist: Gist) -> list[Hashable]:
    labels: list[Hashable] = [("gist", word) for word in gist.words]
    labels += [("subject", subject) for subject in gist.subjects]
    labels += [("gives", slot) for slot in gist.slots]
    if fact.kind != "attribute" or "instructs" in gist.marks or fact.origin == "person":
        # A taste stands where it was said. Elsewhere it waits for a question that it bears on.
        stands = "everywhere" in gist.marks or fact.reach != "lasting"
        place = home(fact) if stands else (fact.task, fact.session)
        labels += [(("strength", strength_of(fact)), "in", place), ("ruled", fact.session)]
    if gist.slots and fact.reach == "lasting":
        labels.append("profile")
    return labels

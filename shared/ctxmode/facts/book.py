"""Which facts hold now: a fold over one user's events, in the order they were recorded."""

import heapq
import re
from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import groupby, islice

from ctxmode.facts.forgetting import Request
from ctxmode.facts.index import Shelves
from ctxmode.facts.occasion import Occasion
from ctxmode.facts.register import PINNED, Register
from ctxmode.facts.relevance import relevant
from ctxmode.facts.revision import revise
from ctxmode.facts.veil import Veil
from ctxmode.messages import moment
from ctxmode.records import Fact
from ctxmode.text.terms import squash, terms


class FactBook:
    def __init__(self, register: Register | None = None) -> None:
        self._register = register or Register()
        self._facts = self._register.facts
        self._shelves = self._register.shelves
        self._said: dict[tuple[str, int | None], tuple[int, ...]] = {}
        self._mentions = Shelves()
        self._mentions_read = 0
        self._veil: tuple[int, Veil] | None = None

    def __len__(self) -> int:
        """The number of events applied."""
        return len(self._facts)

    @property
    def version(self) -> int:
        """Changes when the pins, rules, preferences, attributes or outdated quotes do."""
        return self._register.version

    @property
    def veils(self) -> int:
        """Changes when what `veil` hides may have. It is 0 while only patterns hide anything."""
        hiding = self._register.forgotten or self._shelves.under("secret")
        return self.version if hiding else 0

    def copy(self) -> "FactBook":
        other = FactBook(self._register.copy())
        other._said = self._said.copy()
        return other

    def apply(self, fact: Fact) -> None:
        place = fact.session, fact.position
        self._said[place] = (*self._said.get(place, ()), len(self))
        revise(self._register, fact)

    def current(self, occasion: Occasion) -> list[Fact]:
        """Everything that holds, oldest first."""
        return list(self._holding(sorted(self._register.current), occasion))

    def history(self, occasion: Occasion) -> list[Fact]:
        """Every fact once, oldest first, with `superseded_by` set on those that were replaced."""
        facts = map(
            self._register.dated, sorted({*self._register.current, *self._register.successors})
        )
        return [fact for fact in facts if occasion.sees(fact)]

    def said(self, session: str, position: int) -> list[Fact]:
        """Every event that a message gave, whether or not it still holds."""
        return [self._register.dated(number) for number in self._said.get((session, position), ())]

    def standing(self, occasion: Occasion, limit: int = 300) -> list[Fact]:
        """Pins, then rules, then preferences: the strongest first, and the newest among equals."""
        numbers = (
            number
            for strength in range(PINNED, 0, -1)
            for number in self._in_task(("strength", strength), occasion)
        )
        return list(islice(self._holding(numbers, occasion), limit))

    def profile(self, occasion: Occasion) -> list[Fact]:
        """What the user has said of themselves and still holds, newest first."""
        facts = self._holding(self._shelves.newest("profile"), occasion)
        return [fact for fact in facts if fact.shared is None]

    def next_expiry(self, occasion: Occasion) -> str | None:
        """When `standing` next changes with no new event, and so with no new `version`."""
        facts = self._holding(self._shelves.newest("expiring"), occasion)
        return min((fact.expires for fact in facts if fact.expires), key=moment, default=None)

    def state(self, occasion: Occasion) -> list[Fact]:
        numbers = sorted(self._in_task(("state", occasion.session), occasion))
        return list(self._holding(numbers, occasion))

    def latest(self, occasion: Occasion, kinds: Collection[str], limit: int) -> list[Fact]:
        """The values, decisions or commitments of this conversation or named task, newest first."""
        labels: list[Hashable] = [(kind, "of", occasion.session) for kind in kinds]
        labels += [(kind, "in", occasion.task) for kind in kinds if occasion.task]
        numbers = heapq.merge(*map(self._shelves.newest, labels), reverse=True)
        return list(islice(self._holding((n for n, _ in groupby(numbers)), occasion), limit))

    def relevant(
        self, question: str, occasion: Occasion, limit: int, kinds: Collection[str]
    ) -> list[Fact]:
        """The facts that bear on a question, best first, one for each quoted sentence."""
        return relevant(self._register, question, occasion, limit, kinds)

    def veil(
        self,
        text: str,
        session: str,
        position: int | None = None,
        time: str = "",
        asked: str | None = None,
    ) -> str:
        """A message's text, or a line of a summary, without what the user asked to have forgotten.

        Given the question, it also covers the secrets that the question does not ask for.
        """
        veil = self._current_veil()
        text = veil.forgetting(text, session, position, time)
        return text if asked is None else veil.without_secrets(text, asked)

    def veil_fact(self, words: str) -> str:
        """A fact that still holds may mention a secret, or a value that was forgotten."""
        veil = self._current_veil()
        return veil.without_secrets(veil.without_values(words), "")

    def _current_veil(self) -> Veil:
        register = self._register
        if self._veil is None or self._veil[0] != self.veils:
            requests = [
                (Request(self._facts[number], register.gist(number)), [self._facts[n] for n in hid])
                for number, hid in register.forgotten.items()
            ]
            held = register.current if requests else self._shelves.under("secret")
            self._veil = self.veils, Veil(requests, [self._facts[number] for number in held])
        return self._veil[1]

    def outdated(self, session: str, position: int) -> list[Fact]:
        """Replaced or lifted facts that a message states."""
        return list(
            map(self._register.dated, self._register.outdated.get(session, {}).get(position, ()))
        )

    def outdated_positions(self, session: str) -> Collection[int]:
        return self._register.outdated.get(session, {}).keys()

    def rivals(self, fact: Fact, occasion: Occasion | None = None) -> list[Fact]:
        """Current facts that may conflict with this one, oldest first."""
        numbers = self._register.rivals.get(fact)
        if not numbers:
            return []
        current = sorted(number for number in numbers if number in self._register.current)
        return list(self._holding(current, occasion or Occasion(fact.session, fact.task or "")))

    def mentions(self, entity: str, occasion: Occasion) -> list[Fact]:
        """A fact for each message or pin that names an identifier or name, oldest first."""
        # Few sessions ever ask, so this index is brought up to date only here.
        for number in range(self._mentions_read, len(self._facts)):
            fact = self._facts[number]
            self._mentions.add(number, {squash(fact.value), *terms(fact.value)})
        self._mentions_read = len(self._facts)
        numbers = set(self._mentions.newest(squash(entity))) if squash(entity) else set()
        if words := terms(entity):
            phrase = re.compile(r"\W{0,3}".join(map(re.escape, entity.split())), re.IGNORECASE)
            rarest = self._mentions.newest(
                min(words, key=lambda word: len(self._mentions.under(word)))
            )
            values = ((number, self._facts[number].value) for number in rarest)
            numbers.update(n for n, v in values if phrase.search(v) and {*words} <= {*terms(v)})
        found: dict[Hashable, Fact] = {}
        for number in sorted(numbers):
            fact = self._register.dated(number)
            place = number if fact.position is None else (fact.session, fact.position)
            better = place not in found or fact.kind == "entity" != found[place].kind
            if better and fact.kind not in ("retire", "forget") and occasion.sees(fact):
                found[place] = fact
        return list(found.values())

    def _holding(self, numbers: Iterable[int], occasion: Occasion) -> Iterator[Fact]:
        facts, hidden = (
            filter(occasion.holds, map(self._facts.__getitem__, numbers)),
            self._register.hidden,
        )
        return (fact for fact in facts if not hidden(fact, occasion))

    def _in_task(self, label: Hashable, occasion: Occasion) -> Iterator[int]:
        shelves = (self._shelves.under((label, "in", home)) for home in occasion.homes)
        filled = [reversed(shelf) for shelf in shelves if shelf]
        return filled[0] if len(filled) == 1 else heapq.merge(*filled, reverse=True)

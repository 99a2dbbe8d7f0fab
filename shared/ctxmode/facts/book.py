"""Which facts hold now: a fold over one user's events, in the order they were recorded."""

import heapq
import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from ctxmode.facts.conflicts import vocabulary
from ctxmode.facts.index import Shelves
from ctxmode.facts.occasion import Occasion
from ctxmode.facts.register import PINNED, Register
from ctxmode.facts.revision import revise
from ctxmode.messages import moment
from ctxmode.records import Fact
from ctxmode.text.terms import squash, terms

_VISITS = 120
_CHANGES = 2
_QUESTION_CHARS = 600


@lru_cache(maxsize=8)
def _telling_words(question: str) -> Sequence[str]:
    return sorted(set(terms(question)) - vocabulary("plain") - vocabulary("asking"))


class FactBook:
    def __init__(self) -> None:
        self._register = Register()
        self._facts = self._register.facts
        self._shelves = self._register.shelves
        self._mentions = Shelves()
        self._mentions_read = 0

    def __len__(self) -> int:
        """The number of events applied."""
        return len(self._facts)

    @property
    def version(self) -> int:
        """Changes when the pins, rules, preferences or outdated quotes do."""
        return self._register.version

    def apply(self, fact: Fact) -> None:
        revise(self._register, fact)

    def current(self, occasion: Occasion) -> list[Fact]:
        """Everything that holds, oldest first."""
        return list(self._holding(self._register.current, occasion))

    def history(self, occasion: Occasion) -> list[Fact]:
        """Every fact once, oldest first, with `superseded_by` set on those that were replaced."""
        facts = map(
            self._register.dated, sorted({*self._register.current, *self._register.successors})
        )
        return [fact for fact in facts if occasion.sees(fact)]

    def standing(self, occasion: Occasion, limit: int = 300) -> list[Fact]:
        """Pins, then rules, then preferences: the strongest first, and the newest among equals."""
        numbers = (
            number
            for strength in range(PINNED, 0, -1)
            for number in self._in_task(("strength", strength), occasion)
        )
        return list(islice(self._holding(numbers, occasion), limit))

    def next_expiry(self, occasion: Occasion) -> str | None:
        """When `standing` next changes with no new event, and so with no new `version`."""
        facts = self._holding(self._shelves.newest("expiring"), occasion)
        return min((fact.expires for fact in facts if fact.expires), key=moment, default=None)

    def state(self, occasion: Occasion) -> list[Fact]:
        numbers = sorted(self._in_task(("state", occasion.session), occasion))
        return list(self._holding(numbers, occasion))

    def latest_values(self, occasion: Occasion, limit: int) -> list[Fact]:
        """Newest first."""
        return list(islice(self._holding(self._in_task("value", occasion), occasion), limit))

    def relevant(
        self, question: str, occasion: Occasion, limit: int, kinds: Collection[str]
    ) -> list[Fact]:
        """The facts that bear on a question, best first, one for each quoted sentence."""
        if len(question) > _QUESTION_CHARS:
            question = f"{question[: _QUESTION_CHARS // 2]} {question[-_QUESTION_CHARS // 2 :]}"
        words = _telling_words(question)
        ranked: list[tuple[float, int]] = []
        for kind in kinds:
            labels = [(kind, word) for word in words]
            found = self._shelves.matches(
                labels, len(self._register.current), _VISITS // len(kinds)
            )
            # One word in common with a long question says little about a date or a name.
            least = 2 if kind == "entity" and len(words) > 3 else 1
            ranked += (
                (score, number)
                for number, (score, count) in found.items()
                if count >= least or self._facts[number].value in question
            )
        chosen: dict[str, Fact] = {}
        best = 0.0
        for score, number in sorted(ranked, reverse=True):
            if len(chosen) >= limit or score < best / 3:
                break
            if any(self._holding((number,), occasion)):
                best = best or score
                # What may have changed a fact comes first, so that the old is never shown alone.
                later = [
                    n for n in self._register.rivals.get(self._facts[number], ()) if n > number
                ]
                later = [n for n in later[::-1] if n in self._register.current][:_CHANGES]
                for fact in self._holding((*later, number), occasion):
                    own_line = fact.kind in ("value", "pin") or not fact.quote
                    chosen.setdefault(f"{fact.key} {fact.value}" if own_line else fact.quote, fact)
        return list(chosen.values())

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
            if better and fact.kind != "retire" and occasion.sees(fact):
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

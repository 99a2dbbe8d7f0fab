"""Which facts hold now: a fold over one user's events, in the order they were recorded."""

import heapq
import re
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from ctxmode.facts.conflicts import (
    STRENGTHS,
    Gist,
    Relation,
    announces_change,
    gist_of,
    head_of,
    lifted,
    restated,
    revalued,
    slot_of,
    vocabulary,
)
from ctxmode.facts.grammar import read
from ctxmode.facts.index import Shelves
from ctxmode.messages import moment
from ctxmode.records import Fact
from ctxmode.text.terms import squash, terms

_STANDING = ("pin", "rule", "preference")
_PINNED = 10
"""The strength of a pin, above that of any rule."""
_CANDIDATES = 12
"""How many earlier facts a new one is compared with, for each way of finding them."""
_VISITS = 120
_QUESTION_CHARS = 600
_INDEXED_CHARS = 600


@dataclass(frozen=True, slots=True)
class Scope:
    """Where and when facts are wanted."""

    session: str
    task: str = ""
    now: str = ""
    """An ISO time. Without one, nothing has expired."""

    def sees(self, fact: Fact) -> bool:
        return fact.task in (None, self.task) and (
            fact.kind != "state" or fact.session == self.session
        )

    def holds(self, fact: Fact) -> bool:
        if not self.sees(fact):
            return False
        return not (fact.expires and self.now) or moment(self.now) < moment(fact.expires)


class FactBook:
    def __init__(self) -> None:
        self.version = 0
        """Changes when the pins, rules, preferences or outdated quotes do."""
        self._facts: list[Fact] = []
        self._numbers: dict[Fact, int] = {}
        self._current: dict[int, list[Hashable]] = {}
        self._shelves = Shelves()
        self._gists: dict[int, Gist] = {}
        self._successors: dict[int, Fact] = {}
        self._repeats: dict[int, list[int]] = {}
        self._rivals: dict[int, list[int]] = {}
        self._outdated: dict[str, dict[int, list[int]]] = {}
        self._mentions = Shelves()
        self._mentions_read = 0

    def __len__(self) -> int:
        """The number of events applied."""
        return len(self._facts)

    def apply(self, fact: Fact) -> None:
        number = len(self._facts)
        self._facts.append(fact)
        if fact.kind == "retire" and fact.source not in ("pin", "state"):
            self._lift(number, fact)
        elif fact.kind == "pin" or fact.source == "pin":
            self._replace_all(number, fact, ("key", fact.key))
        elif fact.kind in ("state", "retire"):
            self._replace_all(number, fact, ("state", fact.session, fact.task, fact.key))
        elif fact.kind == "value":
            self._revalue(number, fact)
        elif fact.kind == "entity":
            if not self._repeated(number, fact, _wording(fact)):
                self._file(number, fact)
        else:
            self._restate(number, fact)

    def current(self, scope: Scope) -> list[Fact]:
        """Everything that holds, oldest first."""
        return list(self._holding(self._current, scope))

    def history(self, scope: Scope) -> list[Fact]:
        """Every fact once, oldest first, with `superseded_by` set on those that were replaced."""
        facts = map(self._dated, sorted({*self._current, *self._successors}))
        return [fact for fact in facts if scope.sees(fact)]

    def standing(self, scope: Scope, limit: int = 300) -> list[Fact]:
        """Pins, then rules, then preferences: the strongest first, and the newest among equals."""
        numbers = (
            number
            for strength in (_PINNED, *STRENGTHS)
            for number in self._in_task(("strength", strength), scope)
        )
        return list(islice(self._holding(numbers, scope), limit))

    def next_expiry(self, scope: Scope) -> str | None:
        """When `standing` next changes with no new event, and so with no new `version`."""
        facts = self._holding(self._shelves.newest("expiring"), scope)
        return min((fact.expires for fact in facts if fact.expires), key=moment, default=None)

    def state(self, scope: Scope) -> list[Fact]:
        numbers = sorted(self._in_task(("state", scope.session), scope))
        return list(self._holding(numbers, scope))

    def latest_values(self, scope: Scope, limit: int) -> list[Fact]:
        """Newest first."""
        return list(islice(self._holding(self._in_task("value", scope), scope), limit))

    def relevant(
        self, question: str, scope: Scope, limit: int, kinds: Collection[str]
    ) -> list[Fact]:
        """The facts that bear on a question, best first, one for each quoted sentence."""
        if len(question) > _QUESTION_CHARS:
            question = f"{question[: _QUESTION_CHARS // 2]} {question[-_QUESTION_CHARS // 2 :]}"
        words = sorted(set(terms(question)) - vocabulary("plain") - vocabulary("asking"))
        ranked: list[tuple[float, int]] = []
        for kind in kinds:
            labels = [(kind, word) for word in words]
            found = self._shelves.matches(labels, len(self._current), _VISITS // len(kinds))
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
            if scope.holds(fact := self._facts[number]):
                best = best or score
                own_line = fact.kind in ("value", "pin") or not fact.quote
                chosen.setdefault(fact.key if own_line else fact.quote, fact)
        return list(chosen.values())

    def outdated(self, session: str, position: int) -> list[Fact]:
        """Replaced or lifted facts that a message states."""
        return list(map(self._dated, self._outdated.get(session, {}).get(position, ())))

    def outdated_positions(self, session: str) -> Collection[int]:
        return self._outdated.get(session, {}).keys()

    def rivals(self, fact: Fact, scope: Scope | None = None) -> list[Fact]:
        """Current facts that may conflict with this one, oldest first."""
        numbers = self._rivals.get(self._numbers.get(fact, -1), ())
        current = sorted(number for number in numbers if number in self._current)
        return list(self._holding(current, scope or Scope(fact.session, fact.task or "")))

    def mentions(self, entity: str, scope: Scope) -> list[Fact]:
        """Every event that names an identifier or name, oldest first."""
        # Few sessions ever ask, so this index is brought up to date only here.
        for number in range(self._mentions_read, len(self._facts)):
            fact = self._facts[number]
            self._mentions.add(number, {squash(fact.value), *terms(fact.value)})
        self._mentions_read = len(self._facts)
        numbers = set(self._mentions.newest(squash(entity))) if squash(entity) else set()
        if words := terms(entity):
            phrase = re.compile(r"\W{0,3}".join(map(re.escape, entity.split())), re.IGNORECASE)
            rarest = self._mentions.newest(min(words, key=self._mentions.size))
            values = ((number, self._facts[number].value) for number in rarest)
            numbers.update(n for n, v in values if phrase.search(v) and {*words} <= {*terms(v)})
        facts = map(self._dated, sorted(numbers))
        return [fact for fact in facts if fact.kind != "retire" and scope.sees(fact)]

    def _holding(self, numbers: Iterable[int], scope: Scope) -> Iterator[Fact]:
        return filter(scope.holds, map(self._facts.__getitem__, numbers))

    def _in_task(self, label: Hashable, scope: Scope) -> Iterator[int]:
        shelves = (self._shelves.newest((label, "in", task)) for task in (None, scope.task))
        return heapq.merge(*shelves, reverse=True)

    def _dated(self, number: int) -> Fact:
        fact, successor = self._facts[number], self._successors.get(number)
        return replace(fact, superseded_by=successor) if successor else fact

    def _replace_all(self, number: int, fact: Fact, label: Hashable) -> None:
        earlier = list(self._shelves.newest(label))
        if len(earlier) == 1 and self._repeated(number, fact, label):
            return
        for old in earlier:
            self._retire(old, fact)
        if fact.kind != "retire":
            self._file(number, fact)

    def _repeated(self, number: int, fact: Fact, label: Hashable) -> bool:
        """Note a fact that says what a current one says. True if the old one can stand for it."""
        for old in self._shelves.newest(label, 1):
            before = self._facts[old]
            if (before.kind, before.task) != (fact.kind, fact.task):
                return False
            if before.value != fact.value and label != _wording(fact):
                return False
            # Said again after something that may contradict it, it has to count as the later.
            if before.expires == fact.expires and old not in self._rivals:
                self._repeats.setdefault(old, []).append(number)
                return True
            self._repeats[number] = [*self._repeats.pop(old, ()), old]
            self._unfile(old)
            break
        return False

    def _revalue(self, number: int, fact: Fact) -> None:
        if self._repeated(number, fact, _wording(fact)):
            return
        same = self._shelves.newest(("slot", fact.task, slot_of(fact.key)), _CANDIDATES)
        alike = self._shelves.newest(("head", fact.task, head_of(fact.key)), _CANDIDATES)
        relations = {old: revalued(self._facts[old], fact) for old in list(same) or alike}
        replaced = {slot_of(self._facts[n].key) for n in _those(relations, Relation.REPLACES)}
        for old, relation in relations.items():
            before = self._facts[old]
            if relation is Relation.UNRELATED:
                continue
            # The extractor may report a statement after a later one has been mined.
            if before.session == fact.session and (before.position or 0) > (fact.position or 0):
                if relation is Relation.REPLACES:
                    self._file(number, fact)
                    self._retire(number, before)
                    return
            if relation is Relation.REPLACES and len(replaced) == 1:
                self._retire(old, fact)
                self._retire_companions(before, number, fact)
            else:
                self._link(old, number)
        for old in self._shelves.newest(("key", fact.key), _CANDIDATES):
            if self._facts[old].kind == "pin" and self._facts[old].value != fact.value:
                self._link(old, number)
        self._file(number, fact)

    def _retire_companions(self, before: Fact, number: int, fact: Fact) -> None:
        """Deal with the rules and entities that were mined from a replaced value's words."""
        for old in list(self._shelves.newest(("said", before.session, before.position))):
            other = self._facts[old]
            if other.kind == "entity" and other.value in before.value:
                # A second order number is more often another order than a correction.
                if not other.key.startswith("id:") or announces_change(fact):
                    self._retire(old, fact)
            elif other.kind in _STANDING and before.quote in other.value:
                if read(other.value).has("compound"):
                    self._link(old, number)
                else:
                    self._retire(old, fact)

    def _candidates(self, gist: Gist, fact: Fact) -> list[int]:
        labels = [("gist", word) for word in sorted(gist.words)]
        found = self._shelves.matches(labels, len(self._current), 4 * _CANDIDATES)
        numbers = set(heapq.nlargest(_CANDIDATES, found, key=lambda n: (found[n], n)))
        for subject in gist.subjects:
            numbers.update(self._shelves.newest(("subject", subject), _CANDIDATES))
        tasks = (None, fact.task)
        return sorted(n for n in numbers if fact.task is None or self._facts[n].task in tasks)

    def _restate(self, number: int, fact: Fact) -> None:
        if self._repeated(number, fact, _wording(fact)):
            return
        gist = gist_of(fact)
        for old in self._candidates(gist, fact):
            before = self._facts[old]
            if (before.session, before.position) == (fact.session, fact.position):
                continue
            relation = restated(self._gists[old], gist)
            if relation is Relation.REPLACES and _outlasts(fact, before):
                self._retire(old, fact)
            elif relation is not Relation.UNRELATED:
                self._link(old, number)
        self._file(number, fact, gist)

    def _lift(self, number: int, fact: Fact) -> None:
        gist, wording = gist_of(fact), read(fact.value)
        relations = {
            old: lifted(self._facts[old], self._gists[old], gist, wording)
            for old in self._candidates(gist, fact)
        }
        if not gist.words and wording.has("cancels"):
            relations = self._unnamed(fact, wording.has("everything"))
        clear = _those(relations, Relation.REPLACES)
        if len({self._gists[old].words for old in clear}) > 1:
            clear = [old for old in clear if self._gists[old].words == gist.words]
        clear = [old for old in clear if _outlasts(fact, self._facts[old])]
        for old in clear:
            self._retire(old, fact)
        unclear = [old for old in _those(relations, *Relation) if old not in clear]
        unclear = [old for old in unclear if relations[old] is not Relation.UNRELATED]
        if unclear:
            strength = max(self._gists[old].strength for old in unclear)
            kind = self._facts[max(unclear, key=lambda n: self._gists[n].strength)].kind
            line = self._facts[number] = replace(fact, kind=kind)
            self._file(number, line, replace(gist, strength=strength))
            for old in unclear:
                self._link(old, number)

    def _unnamed(self, lift: Fact, everything: bool) -> dict[int, Relation]:
        """ "Scrap that rule" means the one just given; said later, it might mean the last one."""
        recent = list(self._shelves.newest(("ruled", lift.session), _CANDIDATES))
        if everything or not recent:
            return dict.fromkeys(recent, Relation.RIVAL)
        said = [self._facts[old].position or 0 for old in recent[:2]]
        just_now = (lift.position or 0) - said[0] <= 2 and len(set(said)) == len(said)
        named = read(lift.value).has("names_rule")
        if not just_now and not named:
            return {}
        return {recent[0]: Relation.REPLACES if just_now else Relation.RIVAL}

    def _link(self, old: int, new: int) -> None:
        for one, other in ((old, new), (new, old)):
            rivals = self._rivals.setdefault(one, [])
            rivals.append(other)
            del rivals[:-_CANDIDATES]
        if self._facts[old].kind in _STANDING:
            self.version += 1

    def _file(self, number: int, fact: Fact, gist: Gist | None = None) -> None:
        labels = self._current[number] = _labels(fact, gist)
        self._shelves.add(number, labels)
        self._numbers[fact] = number
        if gist:
            self._gists[number] = gist
        if fact.kind in _STANDING:
            self.version += 1

    def _unfile(self, number: int) -> None:
        self._shelves.remove(number, self._current.pop(number))
        self._numbers.pop(self._facts[number], None)
        self._rivals.pop(number, None)

    def _retire(self, number: int, successor: Fact) -> None:
        self._unfile(number)
        fact = self._facts[number]
        for stated in (number, *self._repeats.pop(number, ())):
            self._successors[stated] = successor
            said = self._facts[stated]
            # State markers are not shown as conversation, so there is no quote to flag.
            if said.position is not None and said.kind != "state":
                self._outdated.setdefault(said.session, {}).setdefault(said.position, []).append(
                    stated
                )
        if fact.kind != "state":
            self.version += 1


def _those(relations: dict[int, Relation], *wanted: Relation) -> list[int]:
    return [number for number, relation in relations.items() if relation in wanted]


def _outlasts(new: Fact, old: Fact) -> bool:
    """An exception for one day or one task leaves the general rule in place."""
    return new.task in (None, old.task) and (new.expires is None or new.expires == old.expires)


def _wording(fact: Fact) -> Hashable:
    words = fact.quote if fact.kind == "entity" else fact.value
    return (
        "wording",
        fact.kind,
        fact.task,
        fact.key,
        words.casefold() if fact.kind == "value" else squash(words),
    )


def _labels(fact: Fact, gist: Gist | None) -> list[Hashable]:
    """Every shelf that a current fact is filed on."""
    named = fact.key if fact.kind in ("pin", "value", "state") else ""
    words = terms(f"{named} {(fact.quote or fact.value)[:_INDEXED_CHARS]}")
    labels: list[Hashable] = [("key", fact.key), *((fact.kind, word) for word in set(words))]
    if fact.kind == "state":
        labels += [
            ("state", fact.session, fact.task, fact.key),
            (("state", fact.session), "in", fact.task),
        ]
    elif fact.kind == "pin":
        labels.append((("strength", _PINNED), "in", fact.task))
    else:
        labels += [_wording(fact), ("said", fact.session, fact.position)]
    if fact.kind == "value":
        labels += [("value", "in", fact.task), ("slot", fact.task, slot_of(fact.key))]
        labels.append(("head", fact.task, head_of(fact.key)))
    if gist:
        labels += [(("strength", gist.strength), "in", fact.task), ("ruled", fact.session)]
        labels += [("gist", word) for word in gist.words]
        labels += [("subject", subject) for subject in gist.subjects]
    if fact.expires:
        labels.append("expiring")
    return labels

"""What a new event does to the facts before it: repeats, replaces, lifts or rivals them."""

import heapq
from collections.abc import Hashable
from dataclasses import replace

from ctxmode.facts.conflicts import (
    Gist,
    Relation,
    announces_change,
    gist_of,
    head_of,
    lifted,
    restated,
    revalued,
    slot_of,
)
from ctxmode.facts.grammar import read
from ctxmode.facts.ledger import STANDING, Ledger, wording
from ctxmode.records import Fact

_CANDIDATES = 12
"""How many earlier facts a new one is compared with, for each way of finding them."""


def revise(ledger: Ledger, event: Fact) -> None:
    number = ledger.record(event)
    fact = ledger.facts[number]
    if fact.kind == "pin" or fact.source == "pin":
        _replace_all(ledger, number, ("key", fact.key))
    elif fact.kind == "state" or fact.source == "state":
        _replace_all(ledger, number, ("state", fact.session, fact.task, fact.key))
    elif fact.kind == "retire":
        _lift(ledger, number)
    elif _repeated(ledger, number, wording(fact)):
        return
    elif fact.kind == "value":
        _revalue(ledger, number)
    elif fact.kind == "entity":
        ledger.file(number)
    else:
        _restate(ledger, number)


def _replace_all(ledger: Ledger, number: int, label: Hashable) -> None:
    fact, earlier = ledger.facts[number], list(ledger.shelves.under(label))
    same = len(earlier) == 1 and ledger.facts[earlier[0]].value == fact.value
    if same and _repeated(ledger, number, label):
        return
    for old in list(ledger.shelves.under(label)):
        ledger.retire(old, number)
    if fact.kind != "retire":
        ledger.file(number)


def _repeated(ledger: Ledger, number: int, label: Hashable) -> bool:
    """Note a fact that says what a current one says. True if the old one can stand for it."""
    old = next(ledger.shelves.newest(label), None)
    if old is None:
        return False
    before, fact = ledger.facts[old], ledger.facts[number]
    if (before.kind, before.task) != (fact.kind, fact.task):
        return False
    # Said again after something that may contradict it, it has to count as the later.
    if before.expires == fact.expires and before not in ledger.rivals:
        ledger.repeats.setdefault(old, []).append(number)
        return True
    ledger.repeats[number] = ledger.repeats.pop(old, [])
    ledger.repeats[number].append(old)
    ledger.unfile(old)
    return False


def _revalue(ledger: Ledger, number: int) -> None:
    facts, fact, shelves = ledger.facts, ledger.facts[number], ledger.shelves
    same = list(shelves.newest(("slot", fact.task, slot_of(fact.key)), _CANDIDATES))
    alike = same or shelves.newest(("head", fact.task, head_of(fact.key)), _CANDIDATES)
    relations = {old: revalued(facts[old], fact) for old in alike}
    replaced = _those(relations, Relation.REPLACES)
    # The extractor may report a statement after a later one has been mined.
    if later := [old for old in replaced if _said_after(facts[old], fact)]:
        ledger.file(number)
        ledger.retire(number, later[0])
        return
    # "The deadline moved" replaces neither of two different deadlines.
    if len({slot_of(facts[old].key) for old in replaced}) > 1:
        replaced = []
    for old in _those(relations, Relation.REPLACES, Relation.RIVAL):
        if old in replaced:
            ledger.retire(old, number)
            _retire_companions(ledger, facts[old], number)
        else:
            ledger.link(old, number)
    for old in shelves.newest(("key", fact.key), _CANDIDATES):
        if facts[old].kind == "pin" and facts[old].value != fact.value:
            ledger.link(old, number)
    ledger.file(number)


def _said_after(one: Fact, other: Fact) -> bool:
    return one.session == other.session and (one.position or 0) > (other.position or 0)


def _retire_companions(ledger: Ledger, before: Fact, number: int) -> None:
    """Deal with the rules and entities that were mined from a replaced value's words."""
    for old in list(ledger.shelves.under(("said", before.session, before.position))):
        other = ledger.facts[old]
        if other.kind == "entity" and other.value in before.value:
            # A second order number is more often another order than a correction.
            if not other.key.startswith("id:") or announces_change(ledger.facts[number]):
                ledger.retire(old, number)
        elif other.kind in STANDING and before.quote in other.value:
            if read(other.value).has("compound"):
                ledger.link(old, number)
            else:
                ledger.retire(old, number)


def _candidates(ledger: Ledger, gist: Gist, fact: Fact) -> list[int]:
    labels = [("gist", word) for word in sorted(gist.words)]
    found = ledger.shelves.matches(labels, len(ledger.current), 3 * _CANDIDATES)
    numbers = set(heapq.nlargest(_CANDIDATES, found, key=lambda n: (found[n], n)))
    for subject in gist.subjects:
        numbers.update(ledger.shelves.newest(("subject", subject), _CANDIDATES))
    tasks = (None, fact.task)
    return sorted(n for n in numbers if fact.task is None or ledger.facts[n].task in tasks)


def _restate(ledger: Ledger, number: int) -> None:
    fact = ledger.facts[number]
    gist = gist_of(fact)
    strength = gist.strength
    for old in _candidates(ledger, gist, fact):
        before = ledger.facts[old]
        relation = restated(ledger.gist(old), gist)
        together = (before.session, before.position) == (fact.session, fact.position)
        if relation is Relation.UNRELATED or together:
            continue
        # What follows a rule has to win its place in a prompt as surely as that rule did.
        strength = max(strength, ledger.gist(old).strength)
        if relation is Relation.REPLACES and _outlasts(fact, before):
            ledger.retire(old, number)
        else:
            ledger.link(old, number)
    ledger.file(number, gist._replace(strength=strength))


def _lift(ledger: Ledger, number: int) -> None:
    facts, fact = ledger.facts, ledger.facts[number]
    gist, reading = gist_of(fact), read(fact.value)
    if not gist.words and not gist.subjects and reading.has("cancels"):
        relations = _unnamed(ledger, fact)
    else:
        relations = {
            old: lifted(facts[old], ledger.gist(old), gist, reading)
            for old in _candidates(ledger, gist, fact)
        }
    clear = _those(relations, Relation.REPLACES)
    if len({ledger.gist(old).words for old in clear}) > 1:
        clear = [old for old in clear if ledger.gist(old).words == gist.words]
    clear = [old for old in clear if _outlasts(fact, facts[old])]
    for old in clear:
        ledger.retire(old, number)
    touched = _those(relations, Relation.REPLACES, Relation.RIVAL)
    if unclear := [old for old in touched if old not in clear]:
        # The lift then stands as a line of its own, after the rules that it may mean.
        strongest = max(unclear, key=lambda old: ledger.gist(old).strength)
        facts[number] = replace(fact, kind=facts[strongest].kind)
        ledger.file(number, gist._replace(strength=ledger.gist(strongest).strength))
        for old in unclear:
            ledger.link(old, number)


def _unnamed(ledger: Ledger, lift: Fact) -> dict[int, Relation]:
    """Said at once, "scrap that rule" means the one just given. Later it might mean the last."""
    reading = read(lift.value)
    recent = list(ledger.shelves.newest(("ruled", lift.session), _CANDIDATES))
    if reading.has("everything") or not recent:
        return dict.fromkeys(recent, Relation.RIVAL)
    said = [ledger.facts[old].position or 0 for old in recent[:2]]
    if (lift.position or 0) - said[0] <= 2 and len(set(said)) == len(said):
        return {recent[0]: Relation.REPLACES}
    rules = [old for old in recent if ledger.facts[old].kind == "rule"]
    return dict.fromkeys(rules[:1], Relation.RIVAL) if reading.has("names_rule") else {}


def _those(relations: dict[int, Relation], *wanted: Relation) -> list[int]:
    return [number for number, relation in relations.items() if relation in wanted]


def _outlasts(new: Fact, old: Fact) -> bool:
    """An exception for one day or one task leaves the general rule in place."""
    return new.task in (None, old.task) and (new.expires is None or new.expires == old.expires)

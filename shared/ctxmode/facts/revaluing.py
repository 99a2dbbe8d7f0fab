"""What a new value does to the values before it, and to whatever repeats them."""

from dataclasses import replace

from ctxmode.facts.conflicts import Relation, announces_change, head_of, revalued, slot_of, those
from ctxmode.facts.grammar import read
from ctxmode.facts.register import CANDIDATES, STANDING, Register
from ctxmode.facts.values import admits_mistake, is_correction, measure_of, needs_context
from ctxmode.records import Fact

_TURN = 2
"""From one user message to the next, in positions."""


def revalue(register: Register, number: int) -> None:
    if is_correction(register.facts[number]):
        _correct(register, number)
    else:
        _replace(register, number)


def _replace(register: Register, number: int) -> None:
    facts, fact, shelves = register.facts, register.facts[number], register.shelves
    relations = _relations(register, fact)
    replaced = those(relations, Relation.REPLACES)
    # The extractor may report a statement after a later one has been mined.
    if later := [old for old in replaced if _said_after(facts[old], fact)]:
        register.file(number)
        register.retire(number, later[0])
        return
    # "The deadline moved" replaces neither of two different deadlines.
    if len(replaced) > 1 and len({slot_of(facts[old].key) for old in replaced}) > 1:
        replaced = []
    for old in those(relations, Relation.REPLACES, Relation.RIVAL):
        if old in replaced:
            _supersede(register, old, number)
        else:
            register.link(old, number)
    for old in shelves.newest(("key", fact.key), CANDIDATES):
        if facts[old].kind == "pin" and facts[old].value != fact.value:
            register.link(old, number)
    register.file(number)


def _relations(register: Register, fact: Fact) -> dict[int, Relation]:
    facts, shelves, slot = register.facts, register.shelves, slot_of(fact.key)
    label = ("slot", fact.task, slot, fact.session) if needs_context(fact) else None
    same = list(shelves.newest(label or ("slot", fact.task, slot), CANDIDATES))
    alike = same or shelves.newest(("head", fact.task, head_of(fact.key)), CANDIDATES)
    relations = {old: revalued(facts[old], fact) for old in alike}
    apart = [
        old
        for old in those(relations, Relation.REPLACES, Relation.RIVAL)
        if facts[old].session != fact.session and (label or needs_context(facts[old]))
    ]
    # "The budget is now $800" can mean another session's only if this one has none.
    alone = len(apart) == len(those(relations, Relation.REPLACES, Relation.RIVAL))
    doubt = Relation.RIVAL if apart and alone and announces_change(fact) else Relation.UNRELATED
    return relations | dict.fromkeys(apart, doubt)


def _said_after(one: Fact, other: Fact) -> bool:
    return one.session == other.session and (one.position or 0) > (other.position or 0)


def _supersede(register: Register, old: int, number: int) -> None:
    for rival in _corrections(register, old):
        register.link(rival, number)
    statements = [register.facts[n] for n in (old, *register.repeats.get(old, ()))]
    register.retire(old, number)
    for before in statements:
        _retire_companions(register, before, number)


def _corrections(register: Register, old: int) -> list[int]:
    rivals = register.rivals.get(register.facts[old], ())
    return [n for n in rivals if n in register.current and is_correction(register.facts[n])]


def _retire_companions(register: Register, before: Fact, number: int) -> None:
    """Deal with the rules and entities that were mined from a replaced value's words."""
    for old in list(register.shelves.under(("said", before.session, before.position))):
        other = register.facts[old]
        if other.kind == "entity" and other.value in before.value:
            # A second order number is more often another order than a correction.
            if not other.key.startswith("id:") or announces_change(register.facts[number]):
                _retire_entity(register, old, number)
        elif other.kind in STANDING and before.quote in other.value:
            if read(other.value).has("compound"):
                register.link(old, number)
            else:
                register.retire(old, number)


def _retire_entity(register: Register, old: int, number: int) -> None:
    """The assistant's echoes of an identifier go with the user's statement of it."""
    entity = register.facts[old]
    if entity.value in register.facts[number].value:
        return
    for other in list(register.shelves.under(("key", entity.key))):
        fact = register.facts[other]
        if other == old or (fact.source == "assistant" and fact.task == entity.task):
            register.retire(other, number)


def _correct(register: Register, number: int) -> None:
    """A correction names no subject. It may mean the last value or identifier of its kind."""
    facts, fact = register.facts, register.facts[number]
    measure = measure_of(fact.value)
    values = [
        old
        for old in register.shelves.newest(("value", "in", fact.task), CANDIDATES)
        if facts[old].session == fact.session and measure_of(facts[old].value) == measure
    ]
    named = register.shelves.newest(("named", fact.session, fact.task, measure), CANDIDATES)
    meant = [old for old in (*values, *named) if facts[old].value != fact.value]
    just_said = [old for old in meant if (fact.position or 0) - (facts[old].position or 0) <= _TURN]
    if admits_mistake(fact) and len({facts[old].value for old in just_said}) == 1:
        old = just_said[0]
        if facts[old].kind == "value":
            facts[number] = replace(fact, key=facts[old].key)
            _supersede(register, old, number)
            register.file(number)
            return
    doubtful = {*just_said, *meant[:1], *sorted(meant)[-1:]}
    for old in list(doubtful):
        if is_correction(facts[old]):
            doubtful.update(n for n in register.rivals.get(facts[old], ()) if n in register.current)
        elif facts[old].kind == "entity":
            doubtful.update(register.shelves.newest(("key", facts[old].key), CANDIDATES))
    for old in sorted(doubtful):
        register.link(old, number)
    register.file(number)

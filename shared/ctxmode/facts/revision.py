"""What a new event does to the facts before it: repeats, replaces, lifts or rivals them."""

import heapq
from dataclasses import replace

from ctxmode.facts.conflicts import Gist, Relation, gist_of, lifted, restated, those, undone_by
from ctxmode.facts.grammar import CHANGE, read
from ctxmode.facts.occasion import Occasion, home
from ctxmode.facts.reach import lasts
from ctxmode.facts.register import CANDIDATES, Register, wording
from ctxmode.facts.revaluing import revalue
from ctxmode.records import Fact


def revise(register: Register, event: Fact) -> None:
    number = register.record(event)
    fact = register.facts[number]
    if fact.kind == "pin" or fact.source == "pin":
        _replace_all(register, number, _displaced(register, fact))
    elif fact.kind == "state" or fact.source == "state":
        label = ("state", fact.session, fact.task, fact.key)
        _replace_all(register, number, list(register.shelves.under(label)))
    elif fact.kind == "retire":
        _lift(register, number)
    elif _repeated(register, number, next(register.shelves.newest(wording(fact)), None)):
        return
    elif fact.kind == "value":
        revalue(register, number)
    elif fact.kind == "entity":
        register.file(number)
    else:
        _restate(register, number)


def _displaced(register: Register, pin: Fact) -> list[int]:
    """What a pin or unpin retires. A task's pin only hides the general one, which can come back."""
    keyed = list(register.shelves.under(("key", pin.key)))
    if pin.task is None:
        return keyed
    facts, occasion = register.facts, Occasion(pin.session, pin.task, pin.time)
    seen = [n for n in keyed if occasion.sees(facts[n]) and not register.hidden(facts[n], occasion)]
    return seen if pin.kind == "retire" else [n for n in seen if facts[n].task == pin.task]


def _replace_all(register: Register, number: int, earlier: list[int]) -> None:
    fact = register.facts[number]
    same = len(earlier) == 1 and register.facts[earlier[0]].value == fact.value
    if same and _repeated(register, number, earlier[0]):
        return
    for old in earlier:
        if old in register.current:
            register.retire(old, number)
    if fact.kind != "retire":
        register.file(number)


def _repeated(register: Register, number: int, old: int | None) -> bool:
    """Note a fact that says what a current one says. True if the old one can stand for it."""
    if old is None:
        return False
    before, fact = register.facts[old], register.facts[number]
    if (before.kind, before.task) != (fact.kind, fact.task):
        return False
    # Said again after something that may contradict it, it has to count as the later.
    if before.expires == fact.expires and before not in register.rivals:
        register.repeats.setdefault(old, []).append(number)
        return True
    register.repeats[number] = register.repeats.pop(old, [])
    register.repeats[number].append(old)
    register.unfile(old)
    return False


def _candidates(register: Register, gist: Gist, fact: Fact) -> list[int]:
    labels = [("gist", word) for word in sorted(gist.words)]
    found = register.shelves.matches(labels, len(register.current), 3 * CANDIDATES)
    numbers = set(heapq.nlargest(CANDIDATES, found, key=lambda n: (found[n], n)))
    for subject in gist.subjects:
        numbers.update(register.shelves.newest(("subject", subject), CANDIDATES))
    homes = (None, home(fact))
    return sorted(n for n in numbers if fact.task is None or home(register.facts[n]) in homes)


def _restate(register: Register, number: int) -> None:
    fact = register.facts[number]
    gist = gist_of(fact)
    strength = gist.strength
    for old in _candidates(register, gist, fact):
        before = register.facts[old]
        relation = restated(register.gist(old), gist)
        together = (before.session, before.position) == (fact.session, fact.position)
        if relation is Relation.UNRELATED or together:
            continue
        # What follows a rule has to win its place in a prompt as surely as that rule did.
        if fact.task in (None, before.task) or read(fact.value).has("this_task"):
            strength = max(strength, register.gist(old).strength)
        if relation is Relation.REPLACES and _outlasts(fact, before) and lasts(read(fact.value)):
            register.retire(old, number)
        else:
            register.link(old, number)
    register.file(number, gist._replace(strength=strength))


def _lift(register: Register, number: int) -> None:
    facts, fact = register.facts, register.facts[number]
    gist, reading = gist_of(fact), read(fact.value)
    habit = gist.strength == CHANGE.strength
    if habit:
        relations = _doubted(register, gist, fact)
    elif not gist.words and not gist.subjects and reading.has("cancels"):
        relations = _unnamed(register, fact)
    else:
        relations = {
            old: lifted(facts[old], register.gist(old), gist, reading)
            for old in _candidates(register, gist, fact)
        }
    clear = those(relations, Relation.REPLACES)
    if len({register.gist(old).words for old in clear}) > 1:
        clear = [old for old in clear if register.gist(old).words == gist.words]
    clear = [old for old in clear if _outlasts(fact, facts[old])]
    for old in clear:
        register.retire(old, number)
    touched = those(relations, Relation.REPLACES, Relation.RIVAL)
    if unclear := [old for old in touched if old not in clear]:
        # The lift then stands as a line of its own, after the rules that it may mean.
        strongest = max(unclear, key=lambda old: register.gist(old).strength)
        facts[number] = replace(fact, kind=facts[strongest].kind)
        register.file(number, gist._replace(strength=register.gist(strongest).strength))
        for old in unclear:
            register.link(old, number)
    elif habit:
        # Code knows few of the things that a habit can undo, so a reader gets to judge.
        facts[number] = replace(fact, kind="preference")
        if not _repeated(
            register, number, next(register.shelves.newest(wording(facts[number])), None)
        ):
            register.file(number, gist)


def _doubted(register: Register, habit: Gist, fact: Fact) -> dict[int, Relation]:
    """What a change of habit may undo. Sharing only its verb, as in "eat nuts", is not enough."""
    words = undone_by(habit)
    found = _candidates(register, habit._replace(words=words), fact)
    return {
        old: Relation.RIVAL
        for old in found
        if (said := register.gist(old).words) & (words - habit.words)
        or 2 * len(said & habit.words) > min(len(said), len(habit.words))
    }


def _unnamed(register: Register, lift: Fact) -> dict[int, Relation]:
    """Said at once, "scrap that rule" means the one just given. Later it might mean the last."""
    reading = read(lift.value)
    recent = list(register.shelves.newest(("ruled", lift.session), CANDIDATES))
    if reading.has("everything") or not recent:
        return dict.fromkeys(recent, Relation.RIVAL)
    said = [register.facts[old].position or 0 for old in recent[:2]]
    if (lift.position or 0) - said[0] <= 2 and len(set(said)) == len(said):
        return {recent[0]: Relation.REPLACES}
    rules = [old for old in recent if register.facts[old].kind == "rule"]
    return dict.fromkeys(rules[:1], Relation.RIVAL) if reading.has("names_rule") else {}


def _outlasts(new: Fact, old: Fact) -> bool:
    """An exception for one day or one task leaves the general rule in place."""
    return new.task in (None, old.task) and (new.expires is None or new.expires == old.expires)

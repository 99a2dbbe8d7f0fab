"""What a new event does to the facts before it: repeats, replaces, lifts or rivals them."""

import heapq
from dataclasses import replace

from ctxmode.facts.conflicts import Gist, Relation, gist_of, lifted, restated, those, undone_by
from ctxmode.facts.grammar import CHANGE, read
from ctxmode.facts.ledger import CANDIDATES, Ledger, wording
from ctxmode.facts.reach import lasts
from ctxmode.facts.revaluing import revalue
from ctxmode.facts.scope import Scope, home
from ctxmode.records import Fact


def revise(ledger: Ledger, event: Fact) -> None:
    number = ledger.record(event)
    fact = ledger.facts[number]
    if fact.kind == "pin" or fact.source == "pin":
        _replace_all(ledger, number, _displaced(ledger, fact))
    elif fact.kind == "state" or fact.source == "state":
        label = ("state", fact.session, fact.task, fact.key)
        _replace_all(ledger, number, list(ledger.shelves.under(label)))
    elif fact.kind == "retire":
        _lift(ledger, number)
    elif _repeated(ledger, number, next(ledger.shelves.newest(wording(fact)), None)):
        return
    elif fact.kind == "value":
        revalue(ledger, number)
    elif fact.kind == "entity":
        ledger.file(number)
    else:
        _restate(ledger, number)


def _displaced(ledger: Ledger, pin: Fact) -> list[int]:
    """What a pin or unpin retires. A task's pin only hides the general one, which can come back."""
    keyed = list(ledger.shelves.under(("key", pin.key)))
    if pin.task is None:
        return keyed
    facts, scope = ledger.facts, Scope(pin.session, pin.task, pin.time)
    seen = [n for n in keyed if scope.sees(facts[n]) and not ledger.hidden(facts[n], scope)]
    return seen if pin.kind == "retire" else [n for n in seen if facts[n].task == pin.task]


def _replace_all(ledger: Ledger, number: int, earlier: list[int]) -> None:
    fact = ledger.facts[number]
    same = len(earlier) == 1 and ledger.facts[earlier[0]].value == fact.value
    if same and _repeated(ledger, number, earlier[0]):
        return
    for old in earlier:
        if old in ledger.current:
            ledger.retire(old, number)
    if fact.kind != "retire":
        ledger.file(number)


def _repeated(ledger: Ledger, number: int, old: int | None) -> bool:
    """Note a fact that says what a current one says. True if the old one can stand for it."""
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


def _candidates(ledger: Ledger, gist: Gist, fact: Fact) -> list[int]:
    labels = [("gist", word) for word in sorted(gist.words)]
    found = ledger.shelves.matches(labels, len(ledger.current), 3 * CANDIDATES)
    numbers = set(heapq.nlargest(CANDIDATES, found, key=lambda n: (found[n], n)))
    for subject in gist.subjects:
        numbers.update(ledger.shelves.newest(("subject", subject), CANDIDATES))
    homes = (None, home(fact))
    return sorted(n for n in numbers if fact.task is None or home(ledger.facts[n]) in homes)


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
        if fact.task in (None, before.task) or read(fact.value).has("this_task"):
            strength = max(strength, ledger.gist(old).strength)
        if relation is Relation.REPLACES and _outlasts(fact, before) and lasts(read(fact.value)):
            ledger.retire(old, number)
        else:
            ledger.link(old, number)
    ledger.file(number, gist._replace(strength=strength))


def _lift(ledger: Ledger, number: int) -> None:
    facts, fact = ledger.facts, ledger.facts[number]
    gist, reading = gist_of(fact), read(fact.value)
    habit = gist.strength == CHANGE.strength
    if habit:
        relations = _doubted(ledger, gist, fact)
    elif not gist.words and not gist.subjects and reading.has("cancels"):
        relations = _unnamed(ledger, fact)
    else:
        relations = {
            old: lifted(facts[old], ledger.gist(old), gist, reading)
            for old in _candidates(ledger, gist, fact)
        }
    clear = those(relations, Relation.REPLACES)
    if len({ledger.gist(old).words for old in clear}) > 1:
        clear = [old for old in clear if ledger.gist(old).words == gist.words]
    clear = [old for old in clear if _outlasts(fact, facts[old])]
    for old in clear:
        ledger.retire(old, number)
    touched = those(relations, Relation.REPLACES, Relation.RIVAL)
    if unclear := [old for old in touched if old not in clear]:
        # The lift then stands as a line of its own, after the rules that it may mean.
        strongest = max(unclear, key=lambda old: ledger.gist(old).strength)
        facts[number] = replace(fact, kind=facts[strongest].kind)
        ledger.file(number, gist._replace(strength=ledger.gist(strongest).strength))
        for old in unclear:
            ledger.link(old, number)
    elif habit:
        # Code knows few of the things that a habit can undo, so a reader gets to judge.
        facts[number] = replace(fact, kind="preference")
        if not _repeated(ledger, number, next(ledger.shelves.newest(wording(facts[number])), None)):
            ledger.file(number, gist)


def _doubted(ledger: Ledger, habit: Gist, fact: Fact) -> dict[int, Relation]:
    """What a change of habit may undo. Sharing only its verb, as in "eat nuts", is not enough."""
    words = undone_by(habit)
    found = _candidates(ledger, habit._replace(words=words), fact)
    return {
        old: Relation.RIVAL
        for old in found
        if (said := ledger.gist(old).words) & (words - habit.words)
        or 2 * len(said & habit.words) > min(len(said), len(habit.words))
    }


def _unnamed(ledger: Ledger, lift: Fact) -> dict[int, Relation]:
    """Said at once, "scrap that rule" means the one just given. Later it might mean the last."""
    reading = read(lift.value)
    recent = list(ledger.shelves.newest(("ruled", lift.session), CANDIDATES))
    if reading.has("everything") or not recent:
        return dict.fromkeys(recent, Relation.RIVAL)
    said = [ledger.facts[old].position or 0 for old in recent[:2]]
    if (lift.position or 0) - said[0] <= 2 and len(set(said)) == len(said):
        return {recent[0]: Relation.REPLACES}
    rules = [old for old in recent if ledger.facts[old].kind == "rule"]
    return dict.fromkeys(rules[:1], Relation.RIVAL) if reading.has("names_rule") else {}


def _outlasts(new: Fact, old: Fact) -> bool:
    """An exception for one day or one task leaves the general rule in place."""
    return new.task in (None, old.task) and (new.expires is None or new.expires == old.expires)

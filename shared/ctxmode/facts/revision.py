"""What a new event does to the facts before it: repeats, replaces, lifts, hides or rivals them.

It reads only what is stored in each fact, so loading a book needs neither grammar nor model.
"""

from dataclasses import replace

from ctxmode.facts.conflicts import Relation, lifted, restated, those
from ctxmode.facts.forgetting import Request
from ctxmode.facts.gist import Gist, gist_of, undone_by
from ctxmode.facts.occasion import Occasion, crosses, home
from ctxmode.facts.register import CANDIDATES, VALUED, Register, strength_of, wording
from ctxmode.facts.things.revaluing import revalue
from ctxmode.facts.verdicts import FIRM
from ctxmode.records import Fact

_ONE_AT_A_TIME = frozenset({"name", "age", "home"})
_CHANGING = _ONE_AT_A_TIME | {"work", "study", "own"}
_TURN = 2
"""From one user message to the next, in positions."""
_STEM = 5


def revise(register: Register, event: Fact) -> None:
    number = register.record(event)
    if event.kind == "pin" or event.source == "pin":
        _replace_all(register, number, _displaced(register, event))
    elif event.kind == "state" or event.source == "state":
        label = ("state", event.session, event.task, event.key)
        _replace_all(register, number, list(register.shelves.under(label)))
    elif event.kind in VALUED:
        same = next(register.shelves.newest(wording(event)), None)
        if "correction" in event.traits or not _repeated(register, number, same):
            revalue(register, number)
    elif event.kind == "secret":
        register.file(number)
    elif event.kind == "forget":
        _forget(register, number)
    else:
        _state(register, number, gist_of(event))


def _displaced(register: Register, pin: Fact) -> list[int]:
    """What a pin or unpin retires. A task's pin only hides the general one, which can come back."""
    facts, keyed = register.facts, list(register.shelves.under(("key", pin.key)))
    if pin.kind == "retire" and pin.about:
        return [
            number
            for number in keyed or list(register.current)
            if any(facts[n].id == pin.about for n in (number, *register.repeats.get(number, ())))
        ]
    if pin.task is None:
        return keyed
    occasion = Occasion(pin.session, pin.task, pin.time)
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
    alike = before.kind == fact.kind or {before.kind, fact.kind} == {"rule", "preference"}
    if not alike or (before.task, before.origin) != (fact.task, fact.origin):
        return False
    # Said again after something that may contradict it, it has to count as the later.
    moved = fact.kind in ("preference", "attribute") and before.session != fact.session
    moved = moved or (before.kind, fact.kind) == ("preference", "rule")
    if before.expires == fact.expires and before not in register.rivals and not moved:
        register.repeats.setdefault(old, []).append(number)
        return True
    register.repeats[number] = register.repeats.pop(old, [])
    register.repeats[number].append(old)
    register.unfile(old)
    return False


def _forget(register: Register, number: int) -> None:
    fact = register.facts[number]
    request = Request(fact, gist_of(fact))
    hidden = {
        old: gist
        for old, gist in register.current.items()
        if request.hides(register.facts[old], gist)
    }
    for old in hidden:
        register.retire(old, number)
    if "of_rules" not in request.gist.marks:
        # An earlier value of the same thing is to be forgotten too.
        past = [old for old in register.successors if old not in hidden]
        hidden |= {old: None for old in past if request.hides(register.facts[old], None)}
    register.forgotten[number] = hidden
    register.file(number, request.gist)


def _state(register: Register, number: int, gist: Gist) -> None:
    """A rule, preference, attribute or lift."""
    fact = register.facts[number]
    if ("lifts" in gist.marks and _lift(register, number, gist)) or fact.kind == "retire":
        return
    same = (
        old
        for old in register.shelves.newest(("key", fact.key), CANDIDATES)
        if (home(register.facts[old]), register.facts[old].speaker) == (home(fact), fact.speaker)
    )
    if _repeated(register, number, next(same, None)):
        return
    if fact.kind == "attribute":
        _update(register, number, gist)
    else:
        _restate(register, number, gist)
    register.file(number, gist)


def _meets(new: Fact, old: Fact) -> bool:
    """Whether two statements are one speaker's, and hold in the same place."""
    tasks = None in (new.task, old.task) or new.task == old.task
    return tasks and new.speaker == old.speaker and (new.session == old.session or crosses(old))


def _candidates(register: Register, gist: Gist, fact: Fact) -> list[int]:
    labels = [("gist", word) for word in sorted(gist.words)]
    found = register.shelves.matches(labels, len(register.current), 2 * CANDIDATES)
    numbers = set(sorted(found, key=found.__getitem__, reverse=True)[:CANDIDATES])
    for subject in gist.subjects:
        numbers.update(register.shelves.newest(("subject", subject), CANDIDATES))
    return sorted(number for number in numbers if _meets(fact, register.facts[number]))


def _restate(register: Register, number: int, gist: Gist) -> None:
    facts, fact = register.facts, register.facts[number]
    strength = fact.strength
    for old in _candidates(register, gist, fact):
        if (relation := restated(register.gist(old), gist)) is Relation.UNRELATED:
            continue
        before = facts[old]
        together = fact.position is not None and (before.session, before.position) == (
            fact.session,
            fact.position,
        )
        if together or before.kind == "attribute":
            continue
        # A passing remark does not undo an explicit rule, and one request does not undo a habit.
        firm = strength_of(fact) >= FIRM or before.kind != "rule"
        meant = "ongoing" in gist.marks or fact.origin == "person" or not crosses(before)
        if relation is Relation.REPLACES and firm and meant and _outlasts(fact, before):
            register.retire(old, number)
        else:
            register.link(old, number)
        # What follows a rule has to win its place in a prompt as surely as that rule did.
        if firm or old not in register.current:
            strength = max(strength, before.strength)
    if strength > fact.strength:
        _recast(register, number, replace(fact, strength=strength))


def _recast(register: Register, number: int, fact: Fact) -> None:
    if rivals := register.rivals.pop(register.facts[number], None):
        register.rivals[fact] = rivals
    register.facts[number] = fact


def _update(register: Register, number: int, gist: Gist) -> None:
    """A new home ends the old one. A new job or car may be a second, so both are shown."""
    fact = register.facts[number]
    for slot in gist.slots & _CHANGING if "changed" in gist.marks else ():
        for old in list(register.shelves.newest(("gives", slot), CANDIDATES)):
            before = register.facts[old]
            if before.kind != "attribute" or not _meets(fact, before):
                continue
            sure = slot in _ONE_AT_A_TIME and "sure" in gist.marks & register.gist(old).marks
            if (
                sure
                and _outlasts(fact, before)
                and (before.session, before.position) != (fact.session, fact.position)
            ):
                register.retire(old, number)
            else:
                register.link(old, number)


def _lift(register: Register, number: int, gist: Gist) -> bool:
    """Retire what a lift clearly means. True if it may mean anything at all."""
    facts, fact = register.facts, register.facts[number]
    if "resumes" in gist.marks:
        relations = _doubted(register, gist, fact)
    elif "corrects" in gist.marks:
        relations = _retracted(register, gist, fact)
    elif not gist.words and not gist.subjects:
        relations = _unnamed(register, gist, fact)
    else:
        found = _candidates(register, gist, fact)
        relations = {old: lifted(register.gist(old), gist) for old in found}
        relations = {old: r for old, r in relations.items() if r is not Relation.UNRELATED}
        relations = _retracted(register, gist, fact) | relations
    clear = those(relations, Relation.REPLACES)
    if len({register.gist(old).words for old in clear}) > 1:
        clear = [old for old in clear if register.gist(old).words == gist.words]
    clear = [old for old in clear if _outlasts(fact, facts[old])]
    for old in clear:
        register.retire(old, number)
    if unclear := [old for old in relations if old not in clear]:
        # The lift then stands as a line of its own, after the rules that it may mean.
        like = max(unclear, key=lambda old: (crosses(facts[old]), strength_of(facts[old])))
        reach = fact.reach if crosses(facts[like]) else "conversation"
        facts[number] = replace(
            fact, kind=facts[like].kind, strength=facts[like].strength, reach=reach
        )
        marks = gist.marks | (register.gist(like).marks & {"everywhere", "instructs"})
        register.file(number, gist._replace(marks=marks, slots=register.gist(like).slots))
        for old in unclear:
            register.link(old, number)
    return bool(relations)


def _retracted(register: Register, lift: Gist, fact: Fact) -> dict[int, Relation]:
    """Word that a safety fact was wrong must be read with it, however little the two share."""
    stems = {word[:_STEM] for word in lift.words}
    return {
        old: Relation.RIVAL
        for old in register.shelves.newest(("gives", "health"), CANDIDATES)
        if _meets(fact, register.facts[old])
        and not stems.isdisjoint(word[:_STEM] for word in register.gist(old).words)
    }


def _doubted(register: Register, habit: Gist, fact: Fact) -> dict[int, Relation]:
    """What a change of habit may undo. Sharing only its verb, as in "eat nuts", is not enough."""
    words = undone_by(habit)
    return {
        old: Relation.RIVAL
        for old in _candidates(register, habit._replace(words=words), fact)
        if (said := register.gist(old).words) & (words - habit.words)
        or 2 * len(said & habit.words) > min(len(said), len(habit.words))
    }


def _unnamed(register: Register, gist: Gist, lift: Fact) -> dict[int, Relation]:
    """Said at once, "scrap that rule" means the one just given. Later it might mean the last."""
    recent = list(register.shelves.newest(("ruled", lift.session), CANDIDATES))
    if not recent or "cancels" not in gist.marks:
        return {}
    said = [register.facts[old].position or 0 for old in recent[:2]]
    if (lift.position or 0) - said[0] <= _TURN and len(set(said)) == len(said):
        return {recent[0]: Relation.REPLACES}
    rules = [old for old in recent if register.facts[old].kind == "rule"]
    return dict.fromkeys(rules[:1], Relation.RIVAL) if "names_rule" in gist.marks else {}


def _outlasts(new: Fact, old: Fact) -> bool:
    """An exception for one day, task or conversation leaves the general rule in place."""
    if old.origin == "person" and new.origin != "person":
        return False
    wide = new.reach == "lasting" or old.reach != "lasting"
    theirs = new.shared == old.shared
    return wide and theirs and new.task in (None, old.task) and new.expires in (None, old.expires)

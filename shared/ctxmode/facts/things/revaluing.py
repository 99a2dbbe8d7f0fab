"""What a new value does to the one that it replaces, and to whatever repeats that."""

from dataclasses import replace

from ctxmode.facts.register import CANDIDATES, Register
from ctxmode.facts.things.matching import comparable, is_meant, likeliest, replaced_part, same_key
from ctxmode.facts.things.reversing import close_promises, reconsider, retire_with_companions
from ctxmode.facts.things.traits import marked, marks, parts_of, shelf, statement
from ctxmode.facts.things.value_forms import CODES
from ctxmode.records import Fact
from ctxmode.text.terms import squash

CHANGED = 5
"""The strength of a value that took another's place, which the reader must not miss."""


def revalue(register: Register, number: int) -> None:
    """File a value, entity, decision or commitment, and retire what it replaces."""
    fact = register.facts[number]
    if fact.kind in ("decision", "commitment"):
        reconsider(register, number)
    elif "correction" in fact.traits:
        _correct(register, number)
    elif fact.kind == "value":
        _replace(register, number)
    else:
        _mention(register, number)


def _mention(register: Register, number: int) -> None:
    """An identifier that a value holds shows as that value does, so that it stands once."""
    fact = register.facts[number]
    for n in register.shelves.under(("said", fact.session, fact.position)):
        holder = register.facts[n]
        if holder.kind == "value" and fact.value in holder.value:
            line = marks("line", {statement(holder)} - {fact.quote})
            register.facts[number] = replace(fact, traits=(*fact.traits, *line))
    register.file(number)


def _replace(register: Register, number: int) -> None:
    facts, fact = register.facts, register.facts[number]
    meant, doubtful = same_key(register, fact)
    # The extractor may report a statement after a later one has been mined.
    if later := [old for old in meant if _said_after(facts[old], fact)]:
        register.file(number)
        register.retire(number, later[0])
        return
    if len(meant) == 1:
        facts[number] = _succeeding(facts[meant[0]], fact)
    for old in meant:
        _supersede(register, old, number)
    pins = (
        n for n in register.shelves.newest(("key", fact.key), CANDIDATES) if facts[n].kind == "pin"
    )
    for old in (*doubtful, *(n for n in pins if facts[n].value != fact.value)):
        if old in register.current:
            register.link(old, number)
    if "fulfilled" in fact.traits:
        close_promises(register, number, parts_of(fact))
    register.file(number)


def _said_after(one: Fact, other: Fact) -> bool:
    return one.session == other.session and (one.position or 0) > (other.position or 0)


def _succeeding(old: Fact, new: Fact) -> Fact:
    """The new value, of the thing that the old one belonged to."""
    partly = replaced_part(old, new) != old.value
    if partly or (parts_of(new) < parts_of(old) and "owned" in old.traits):
        return _in_place_of(old, new)
    kept = [t for t in old.traits if t.startswith(("topic:", "part:")) and t not in new.traits]
    return replace(
        new,
        about=new.about or old.about,
        strength=CHANGED,
        traits=(*new.traits, *kept),
    )


def _in_place_of(old: Fact, new: Fact) -> Fact:
    """A value that names no subject takes the old one's, and shows the old line put right."""
    line = min(marked(old, "line"), default=old.quote)
    line = f"{old.key}: {old.value}" if marked(old, "rejects") or old.value not in line else line
    part = replaced_part(old, new)
    if part != old.value:
        traits = [t.replace(part, new.value) if t.endswith(f":{part}") else t for t in old.traits]
        pieces = tuple(t for t in traits if t.startswith(("measure:", "day:", "hour:")))
        new = replace(new, value=old.value.replace(part, new.value, 1), traits=pieces)
    inherited = [
        t
        for t in old.traits
        if not t.startswith(("line:", "rejects:", "measure:", "day:", "hour:", "revised"))
    ]
    traits = [t for t in inherited if t != f"code:{squash(old.value)}"]
    traits += [t for t in new.traits if t.startswith(("code:", "measure:", "day:", "hour:"))]
    traits += marks("line", [line.replace(old.value, new.value, 1)])
    key = old.key if old.kind == "value" else new.key
    return replace(
        new,
        key=key,
        about=old.about,
        reach=old.reach,
        strength=CHANGED,
        traits=tuple(dict.fromkeys(traits)),
    )


def _supersede(register: Register, old: int, number: int) -> None:
    before, fact = register.facts[old], register.facts[number]
    if old not in register.current:
        return
    if squash(before.value) == squash(fact.value):
        register.unfile(old)
        register.repeats[number] = [*register.repeats.pop(old, []), old]
        return
    for rival in register.rivals.get(before, ()):
        if rival in register.current and "correction" in register.facts[rival].traits:
            register.link(rival, number)
    retire_with_companions(register, old, number)
    _revise_line(register, before, fact)
    # The assistant's echoes of an identifier go with the user's statement of it.
    coded = not marked(before, "measure").isdisjoint(CODES)
    for echo in list(register.shelves.under(shelf("holds", before, squash(before.value)))):
        if coded and echo in register.current:
            register.retire(echo, number)
    for other in register.shelves.newest(shelf("latest commitment", before), CANDIDATES):
        if before.value in register.facts[other].value:
            register.link(other, number)


def _revise_line(register: Register, before: Fact, fact: Fact) -> None:
    """The other values of a line stay, and show it with the new value in place of the old."""
    stale = min(marked(before, "line"), default=before.quote)
    for kind in ("value", "entity"):
        for n in register.shelves.newest(shelf(f"latest {kind}", before), 2 * CANDIDATES):
            other = register.facts[n]
            if min(marked(other, "line"), default=other.quote) == stale and before.value in stale:
                kept = (t for t in other.traits if not t.startswith(("line:", "revised")))
                line = marks("line", [stale.replace(before.value, fact.value, 1)])
                _restate(register, n, replace(other, traits=(*kept, *line, "revised")))


def _restate(register: Register, number: int, fact: Fact) -> None:
    """Put a fact in the place of its earlier self, which has to have been on the same shelves."""
    if (rivals := register.rivals.pop(register.facts[number], None)) is not None:
        register.rivals[fact] = rivals
    register.facts[number] = fact


def _correct(register: Register, number: int) -> None:
    """A correction names no subject. It means an earlier value or identifier of its kind."""
    facts, fact, shelves = register.facts, register.facts[number], register.shelves
    values = list(shelves.newest(shelf("latest value", fact), 2 * CANDIDATES))
    held = {(facts[n].position, facts[n].span[0]) for n in values}
    named = [
        n
        for n in shelves.newest(shelf("latest entity", fact), CANDIDATES)
        if facts[n].source == "user" and (facts[n].position, facts[n].span[0]) not in held
    ]
    meant = [
        n
        for n in (*values, *named)
        if facts[n].speaker == fact.speaker
        and facts[n].position != fact.position
        and marked(facts[n], "measure")
        and comparable(facts[n], fact)
    ]
    exact = [n for n in meant if marked(facts[n], "measure") == marked(fact, "measure")]
    best = likeliest(register, exact or meant, fact)
    if len(best) == 1 and is_meant(facts[best[0]], fact, alone=len(exact or meant) == 1):
        facts[number] = _in_place_of(facts[best[0]], fact)
        _supersede(register, best[0], number)
    elif "faint" in fact.traits and marked(fact, "topic") and not set(exact) & set(values):
        return  # "Sorry, I have 2 dogs" corrects nothing.
    else:
        for old in best[:CANDIDATES]:
            register.link(old, number)
        # What may have changed a value has to win its place in a prompt as surely as that did.
        strength = max((facts[old].strength for old in best), default=0)
        _restate(register, number, replace(fact, strength=max(strength, fact.strength)))
    register.file(number)

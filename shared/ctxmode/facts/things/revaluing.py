"""What a new value does to the values before it, and to whatever repeats them.

A value is lost if it is wrongly replaced, while keeping two costs a line. So where several could be
meant and nothing tells them apart, all stay, linked so that none is shown without the newest.
"""

from collections.abc import Iterable
from dataclasses import replace

from ctxmode.facts.register import CANDIDATES, Register
from ctxmode.facts.things.reversing import close_promises, reconsider, retire_with_companions
from ctxmode.facts.things.traits import is_alike, marked, marks, parts_of, shelf, statement
from ctxmode.facts.things.value_forms import CODES
from ctxmode.records import Fact
from ctxmode.text.terms import squash, terms

_JUST_SAID = 4
"""In positions: two turns."""
_FAMILIES = (
    {"amount", "number"},
    {"id", "phone", "number"},
    {"date", "moment"},
    {"time", "moment"},
)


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
    meant, doubtful = _same_key(register, fact)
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


def _same_key(register: Register, fact: Fact) -> tuple[list[int], list[int]]:
    """The earlier values that this one replaces, and those that it may."""
    facts, parts, change = register.facts, parts_of(fact), "change" in fact.traits
    labels = (("part", home, fact.task, part) for part in parts for home in ("", fact.session))
    near = sorted({n for label in labels for n in register.shelves.newest(label, CANDIDATES)})
    near = [n for n in near if facts[n].speaker == fact.speaker and _one_thing(facts[n], fact)]
    same = [n for n in near if parts_of(facts[n]) == parts]
    if "record" in fact.traits:
        restated = [n for n in same if squash(facts[n].value) == squash(fact.value)]
        if restated or not change:
            return [n for n in restated if fact.about or not facts[n].about], []
        best = _likeliest(register, same, fact)
        # "The chair, order B-2, is the wrong colour" finds no fault with the desk's number.
        sure = (
            not marked(fact, "topic")
            or marked(fact, "rejects")
            or all(
                _shared(facts[n], fact)
                or ("mistake" in fact.traits and is_alike(facts[n].value, fact.value))
                for n in best
            )
        )
        return (best, []) if len(best) == 1 and sure else ([], best)
    if not same:
        same = [n for n in near if _abbreviates(facts[n], fact)]
        if not change and not any(_shared(facts[n], fact) for n in same):
            return [], [n for n in same if _comparable(facts[n], fact)]
    fitting = [n for n in same if _comparable(facts[n], fact)]
    if not all(_replaced_part(facts[n], fact) for n in fitting):
        return [], fitting
    if not change:
        apart = [n for n in fitting if _of_other_work(facts[n], fact)]
        fitting = [n for n in fitting if n not in apart]
    best = _likeliest(register, fitting, fact)
    return (best, []) if len(best) == 1 else ([], best)


def _one_thing(old: Fact, new: Fact) -> bool:
    """False where each names its own order, trip or ticket."""
    if "record" in new.traits:
        return True
    # "Let's call it Falcon" and "the address is ..." leave the user's own name and address alone.
    if old.reach == "lasting" != new.reach and (
        "implied" in new.traits or "change" not in new.traits
    ):
        return False
    before, after = (
        marked(old, "code") - {squash(old.value)},
        marked(new, "code") - {squash(new.value)},
    )
    if before and after and before.isdisjoint(after):
        return False
    one, other = set(terms(old.about)), set(terms(new.about))
    return not one or not other or one <= other or other <= one


def _abbreviates(old: Fact, new: Fact) -> bool:
    """Whether one key may be short for the other, as "the deadline" is for "the tax deadline"."""
    before, after = parts_of(old), parts_of(new)
    if after < before:
        return "owned" not in old.traits or (new.reach != "lasting" and "change" in new.traits)
    named = after - before <= marked(old, "topic")
    return before < after and "owned" not in new.traits and (named or not marked(old, "topic"))


def _comparable(old: Fact, new: Fact) -> bool:
    """ "The meeting is on May 2" and "the meeting is at 3pm" are both true."""
    before, after = marked(old, "measure"), marked(new, "measure")
    if not before or not after:
        return before == after or "change" in new.traits or "record" not in old.traits
    return before == after or any(before | after <= family for family in _FAMILIES)


def _shared(old: Fact, new: Fact) -> int:
    before = marked(old, "topic") | (parts_of(old) - parts_of(new))
    return len(before & (marked(new, "topic") | (parts_of(new) - parts_of(old))))


def _of_other_work(old: Fact, new: Fact) -> bool:
    """Each sentence says something else besides, which may be what its "deadline" belongs to."""
    both = marked(old, "topic") and marked(new, "topic")
    return (
        bool(both)
        and new.reach != "lasting"
        and "dependent" in new.traits
        and not _shared(old, new)
    )


def _likeliest(register: Register, numbers: Iterable[int], fact: Fact) -> list[int]:
    """Those that the words of a change point to best."""
    rejected = marked(fact, "rejects")

    def likelihood(number: int) -> tuple[bool, int, bool, int]:
        old = register.facts[number]
        value = squash(old.value)
        named = any(value in words or words in value for words in rejected)
        alike = not marked(old, "measure").isdisjoint(CODES) and is_alike(old.value, fact.value)
        age = (fact.position or 0) - (old.position or 0)
        recent = old.session == fact.session and age <= _JUST_SAID
        return named, _shared(old, fact), alike, -age if recent else -_JUST_SAID - 1

    scores = {number: likelihood(number) for number in numbers}
    return [number for number, score in scores.items() if score == max(scores.values())]


def _said_after(one: Fact, other: Fact) -> bool:
    return one.session == other.session and (one.position or 0) > (other.position or 0)


def _succeeding(old: Fact, new: Fact) -> Fact:
    """The new value, of the thing that the old one belonged to."""
    partly = _replaced_part(old, new) != old.value
    if partly or (parts_of(new) < parts_of(old) and "owned" in old.traits):
        return _in_place_of(old, new)
    kept = [t for t in old.traits if t.startswith(("topic:", "part:")) and t not in new.traits]
    return replace(
        new,
        about=new.about or old.about,
        strength=max(new.strength, old.strength),
        traits=(*new.traits, *kept),
    )


def _replaced_part(old: Fact, new: Fact) -> str:
    """Of "Tuesday at 10am", a new day replaces the day alone. Empty where the part is not known."""
    measure = marked(new, "measure")
    if marked(old, "measure") != {"moment"} or measure not in ({"date"}, {"time"}):
        return old.value
    return min(marked(old, "day" if "date" in measure else "hour"), default="")


def _in_place_of(old: Fact, new: Fact) -> Fact:
    """A value that names no subject takes the old one's, and shows the old line put right."""
    line = min(marked(old, "line"), default=old.quote)
    line = f"{old.key}: {old.value}" if marked(old, "rejects") or old.value not in line else line
    part = _replaced_part(old, new)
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
        strength=max(old.strength, 4),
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
        and _comparable(facts[n], fact)
    ]
    exact = [n for n in meant if marked(facts[n], "measure") == marked(fact, "measure")]
    best = _likeliest(register, exact or meant, fact)
    if len(best) == 1 and _is_meant(facts[best[0]], fact, alone=len(exact or meant) == 1):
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


def _is_meant(old: Fact, correction: Fact, alone: bool) -> bool:
    value, words = squash(old.value), marked(correction, "topic")
    if not _replaced_part(old, correction) or value == squash(correction.value):
        return False
    if any(value in rejected or rejected in value for rejected in marked(correction, "rejects")):
        return True
    if not marked(old, "measure").isdisjoint(CODES) and is_alike(old.value, correction.value):
        return "mistake" in correction.traits or not words or "record" not in old.traits
    if words & (marked(old, "topic") | set(terms(old.quote))):
        return True
    recent = (correction.position or 0) - (old.position or 0) <= _JUST_SAID
    sure = "mistake" in correction.traits or ("faint" not in correction.traits and len(words) < 3)
    return (recent and (not words or sure)) or (
        alone and (not words or ("faint" not in correction.traits and len(words) < 2))
    )

"""Which earlier value a new one means.

A value is lost if it is wrongly replaced, while keeping two costs a line. So where several could be
meant and nothing tells them apart, all stay, linked so that none is shown without the newest.
"""

from collections.abc import Iterable

from ctxmode.facts.register import CANDIDATES, Register
from ctxmode.facts.things.traits import is_alike, marked, parts_of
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


def same_key(register: Register, fact: Fact) -> tuple[list[int], list[int]]:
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
        best = likeliest(register, same, fact)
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
            return [], [n for n in same if comparable(facts[n], fact)]
    fitting = [n for n in same if comparable(facts[n], fact)]
    if not all(replaced_part(facts[n], fact) for n in fitting):
        return [], fitting
    if not change:
        apart = [n for n in fitting if _of_other_work(facts[n], fact)]
        fitting = [n for n in fitting if n not in apart]
    best = likeliest(register, fitting, fact)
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


def comparable(old: Fact, new: Fact) -> bool:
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


def likeliest(register: Register, numbers: Iterable[int], fact: Fact) -> list[int]:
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


def replaced_part(old: Fact, new: Fact) -> str:
    """Of "Tuesday at 10am", a new day replaces the day alone. Empty where the part is not known."""
    measure = marked(new, "measure")
    if marked(old, "measure") != {"moment"} or measure not in ({"date"}, {"time"}):
        return old.value
    return min(marked(old, "day" if "date" in measure else "hour"), default="")


def is_meant(old: Fact, correction: Fact, alone: bool) -> bool:
    value, words = squash(old.value), marked(correction, "topic")
    if not replaced_part(old, correction) or value == squash(correction.value):
        return False
    if any(value in rejected or rejected in value for rejected in marked(correction, "rejects")):
        return True
    if not marked(old, "measure").isdisjoint(CODES) and is_alike(old.value, correction.value):
        return "mistake" in correction.traits or not words or "record" not in old.traits
    if words & (marked(old, "topic") | set(terms(old.quote))):
        return True
    # From afar, a bare number could be of anything.
    alone = alone and marked(old, "measure") == marked(correction, "measure") != {"number"}
    recent = (correction.position or 0) - (old.position or 0) <= _JUST_SAID
    sure = "mistake" in correction.traits or ("faint" not in correction.traits and len(words) < 3)
    return (recent and (not words or sure)) or (
        alone and (not words or ("faint" not in correction.traits and len(words) < 2))
    )

"""What a new decision or commitment does to those before it: echoes, closes or reverses them."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from ctxmode.facts.register import CANDIDATES, Register
from ctxmode.facts.things.traits import marked, marks, shelf
from ctxmode.records import Fact
from ctxmode.text.terms import terms

_JUST_SAID = 4
"""In positions: two turns."""
_REPLY = 6
"""How many positions after a decision its confirmation may come, tool calls included."""
_MOST_OF = 0.6
_INSTRUCTIONS = ("rule", "preference", "attribute")


def reconsider(register: Register, number: int) -> None:
    fact = register.facts[number]
    near = _near(register, fact)
    if fact.kind == "decision":
        _redecide(register, number, near)
    elif _echoes(register, number):
        return
    else:
        _recommit(register, number, [n for n in near if register.facts[n].kind == "commitment"])
    register.file(number)


def retire_with_companions(register: Register, old: int, number: int) -> None:
    """Retire a fact, and whatever else was mined from the same words."""
    facts = register.facts
    statements = [facts[n] for n in (old, *register.repeats.get(old, ()))]
    register.retire(old, number)
    for before in statements:
        part = before.quote if before.kind == "decision" else before.value
        for n in list(register.shelves.under(("said", before.session, before.position))):
            other = facts[n]
            if part not in other.quote and other.quote not in part:
                continue
            if other.kind in ("entity", "value"):
                if other.value in before.value:
                    register.retire(n, number)
            elif _gives_way(register, other, before, number):
                register.retire(n, number)
            else:
                register.link(n, number)


def _gives_way(register: Register, other: Fact, before: Fact, number: int) -> bool:
    """Whether an instruction can go with a value or decision of its own, and nothing be lost."""
    if other.kind not in _INSTRUCTIONS or other.safety:
        return False
    if "compound" not in other.traits:
        return True
    fact = register.facts[number]
    # A sentence that was cut into several values or decisions lives on in those.
    if before.kind == "decision" or before.quote in other.quote != before.quote:
        return other.reach != "lasting" or before.kind == "decision"
    if other.reach == "lasting" or fact.kind != "value":
        return False
    kept = (trait for trait in fact.traits if not trait.startswith("line:"))
    line = marks("line", [other.quote.replace(before.value, fact.value, 1)])
    register.facts[number] = replace(
        fact, traits=(*kept, *line), strength=max(fact.strength, before.strength)
    )
    return True


def close_promises(register: Register, number: int, done: Collection[str]) -> None:
    """Retire the promises of which nothing is left to do. One partly done stays, linked."""
    facts, fact = register.facts, register.facts[number]
    latest = register.shelves.newest(shelf("latest commitment", fact), 2 * CANDIDATES)
    met = {}
    for old in latest:
        if "promise" in facts[old].traits and _one_thing(facts[old], fact):
            deeds = [set(deed.split()) for deed in marked(facts[old], "deed")]
            if any(_fulfils(done, deed, fact) for deed in deeds):
                met[old] = deeds
    best = _best(register, met, fact)
    for old in best:
        reports = [facts[n] for n in register.rivals.get(facts[old], ()) if n > old]
        left = [
            deed
            for deed in met[old]
            if not _fulfils(done, deed, fact)
            and not any(_fulfils(_words(report), deed, report) for report in reports)
        ]
        if left or len(best) > 1:
            register.link(old, number)
        else:
            register.retire(old, number)


def _fulfils(done: Collection[str], deed: set[str], report: Fact) -> bool:
    shared = len(deed.intersection(done))
    # "The refund arrived" names the thing and no more.
    return shared >= (1 if report.kind == "value" else min(2, len(deed), len(done)) or 1)


def _near(register: Register, fact: Fact) -> list[int]:
    """The earlier facts that may be about the same matter, oldest first."""
    words = marked(fact, "topic") | marked(fact, "rejects") | marked(fact, "subject")
    labels = [shelf("topic", fact, word) for word in words]
    labels += [shelf("code", fact, code) for code in marked(fact, "code")]
    labels += [shelf(f"latest {kind}", fact) for kind in ("decision", "commitment", "value")]
    found = {n for label in labels for n in register.shelves.newest(label, CANDIDATES // 2)}
    facts = register.facts
    return sorted(
        n
        for n in found
        if facts[n].kind != "entity"
        and facts[n].position != fact.position
        and _one_thing(facts[n], fact)
        and (facts[n].source != fact.source or facts[n].speaker == fact.speaker)
    )


def _one_thing(old: Fact, new: Fact) -> bool:
    before, after = marked(old, "code"), marked(new, "code")
    return not before or not after or not before.isdisjoint(after) or bool(marked(new, "rejects"))


def _words(fact: Fact) -> set[str]:
    return marked(fact, "topic") | marked(fact, "subject") | marked(fact, "part")


def _covered(wanted: set[str], words: set[str]) -> float:
    """A lone Chinese character is found inside the pairs that terms are made of."""
    pairs = "".join(word for word in words if not word.isascii())
    found = [term for term in wanted if term in words or (len(term) == 1 and term in pairs)]
    return len(found) / len(wanted) if wanted else 0.0


def _best(register: Register, numbers: Iterable[int], fact: Fact) -> list[int]:
    words = _words(fact) | marked(fact, "rejects")
    scores = {n: len(words & _words(register.facts[n])) for n in numbers}
    return [n for n, score in scores.items() if score == max(scores.values())]


def _age(old: Fact, new: Fact) -> int:
    return (new.position or 0) - (old.position or 0)


def _redecide(register: Register, number: int, near: list[int]) -> None:
    facts, fact = register.facts, register.facts[number]
    decided = [n for n in near if facts[n].kind == "decision"]
    rejected = [n for n in near if _rejects(fact, facts[n])]
    reversed_ = _best(register, [n for n in rejected if n in decided], fact)
    reversed_ += [n for n in rejected if n not in decided and facts[n].reach != "lasting"]
    if not reversed_:
        reversed_ = _best(register, [n for n in decided if _rechooses(fact, facts[n])], fact)[-1:]
    change = "change" in fact.traits
    if not reversed_ and change and decided and not marked(fact, "subject"):
        bare = not marked(fact, "rejects") and len(marked(fact, "topic")) <= 3
        # A choice among options is undone by another of them, which this is not.
        bare = bare and not marked(facts[decided[-1]], "over")
        if bare and _age(facts[decided[-1]], fact) <= _JUST_SAID:
            reversed_ = decided[-1:]
    for old in reversed_:
        _reverse(register, old, number)
    for old in _wishes_against(register, fact):
        register.retire(old, number)
    if change and not reversed_:
        related = [n for n in near if _words(facts[n]) & (_words(fact) | marked(fact, "rejects"))]
        for old in _best(register, related, fact)[-2:] or decided[-1:]:
            register.link(old, number)


def _wishes_against(register: Register, fact: Fact) -> list[int]:
    """What the user lately wished for in this conversation, and now turns away from."""
    rejects, subject = marked(fact, "rejects"), marked(fact, "subject")
    wishes = register.shelves.newest(("ruled", fact.session), CANDIDATES) if rejects else ()
    return [
        n
        for n, old in ((n, register.facts[n]) for n in wishes)
        if (old.reach != "lasting" or (subject and old.kind == "preference"))
        and old.position != fact.position
        if {"negative", "compound"}.isdisjoint(old.traits)
        if _covered(rejects, words := set(terms(old.quote))) == 1
        and (not subject or subject & words)
    ]


def _rejects(new: Fact, old: Fact) -> bool:
    chosen = set(terms(old.value)) if old.kind == "value" else marked(old, "topic")
    rejects = marked(new, "rejects")
    named = rejects & (marked(old, "name") - marked(old, "subject"))
    if (not named and _covered(rejects, chosen) < _MOST_OF) or "withdrawal" in old.traits:
        return False
    # "Postgres, not MySQL" agrees with "we moved to Postgres because MySQL was slow".
    choice = marked(new, "topic") - marked(new, "subject")
    if "withdrawal" not in new.traits and choice and choice <= chosen:
        return False
    subject = marked(new, "subject") - marked(old, "name")
    return not subject or not marked(old, "subject") or bool(subject & _words(old))


def _rechooses(new: Fact, old: Fact) -> bool:
    """Whether a decision answers the question that an earlier one did."""
    subject, change = marked(new, "subject"), "change" in new.traits
    if subject and subject == marked(old, "subject"):
        return change
    if change and subject and subject <= _words(old):
        return True
    choice = marked(new, "topic") - subject
    passed_over = _covered(choice, marked(old, "over")) >= _MOST_OF
    return passed_over and (change or not subject or subject <= _words(old))


def _reverse(register: Register, old: int, number: int) -> None:
    """A decision goes together with the assistant's confirmation of it."""
    if old not in register.current:
        return
    facts, before = register.facts, register.facts[old]
    retire_with_companions(register, old, number)
    if before.kind != "decision" or before.position is None:
        return
    chosen = marked(before, "topic") - marked(before, "subject")
    for position in range(before.position + 1, before.position + _REPLY):
        said = list(register.shelves.under(("said", before.session, position)))
        if any(facts[n].source == "user" for n in said):
            return
        for n in said:
            if facts[n].kind == "commitment" and chosen & marked(facts[n], "topic"):
                register.retire(n, number)


def _echoes(register: Register, number: int) -> bool:
    """A confirmation that adds nothing to the decision before it needs no line of its own."""
    fact = register.facts[number]
    old = next(register.shelves.newest(shelf("latest decision", fact)), None)
    if old is None or "done" not in fact.traits or _age(register.facts[old], fact) > 1:
        return False
    words, decided = marked(fact, "topic"), _words(register.facts[old])
    if not words or not words <= decided or "status" in fact.traits:
        return False
    register.repeats.setdefault(old, []).append(number)
    return True


def _absorb_agreement(register: Register, number: int) -> None:
    """A yes to a proposal is spent once a confirmation says all that the proposal did."""
    fact = register.facts[number]
    old = next(register.shelves.newest(shelf("latest decision", fact)), None)
    if old is None or "agreed" not in register.facts[old].traits:
        return
    words, proposed = marked(fact, "topic"), marked(register.facts[old], "topic")
    numbers = {term for term in proposed if not term.isalpha()}
    if numbers <= words and _covered(proposed, words) >= _MOST_OF:
        register.unfile(old)
        register.repeats.setdefault(number, []).append(old)


def _recommit(register: Register, number: int, near: list[int]) -> None:
    facts, fact = register.facts, register.facts[number]
    _absorb_agreement(register, number)
    if "promise" not in fact.traits:
        close_promises(register, number, marked(fact, "topic"))
    near = [n for n in near if n in register.current]
    replaced = [n for n in near if _outdates(fact, facts[n])]
    coded = [n for n in replaced if marked(facts[n], "code") & marked(fact, "code")]
    for old in coded or _best(register, replaced, fact)[-1:]:
        if len(marked(facts[old], "deed")) > max(1, len(marked(fact, "deed"))):
            register.link(old, number)
        else:
            register.retire(old, number)


def _outdates(new: Fact, old: Fact) -> bool:
    coded = bool(marked(old, "code") & marked(new, "code"))
    if coded and ("undoes" in new.traits or ("status" in new.traits and "status" in old.traits)):
        return "promise" not in old.traits
    before, after = (
        {term for term in marked(fact, "topic") if term.isalpha()} for fact in (old, new)
    )
    if "promise" in old.traits and "change" in new.traits:
        redated = "dated" in old.traits and "dated" in new.traits
        shares = (_covered(set(deed.split()), after) for deed in marked(old, "deed"))
        return any(coded or share >= 0.5 or (redated and share > 0) for share in shares)
    alike = len(before & after) >= max(2, _MOST_OF * min(len(before), len(after)))
    return alike and (coded or "change" in new.traits or "undoes" in new.traits)

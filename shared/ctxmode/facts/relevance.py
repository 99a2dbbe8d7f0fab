"""Which facts bear on a question."""

from collections.abc import Collection, Iterator
from functools import lru_cache

import numpy as np

from ctxmode.facts.gist import content, slots_named, vocabulary
from ctxmode.facts.lexicon import Array, lexicon
from ctxmode.facts.occasion import Occasion
from ctxmode.facts.register import CANDIDATES, Register
from ctxmode.facts.secrets import asked_for
from ctxmode.facts.things.traits import of_same_thing
from ctxmode.records import Fact
from ctxmode.text.ends import ends
from ctxmode.text.terms import terms

_VISITS = 120
_CHANGES = 2
_FEW = 4
_TASTES = 60
_ALIKE = 0.38
"""Half of PrefEval's questions are this near their preference, and 5% near any other."""
_QUESTION_CHARS = 600
_STATEMENTS = ("rule", "preference", "attribute")
_NAMED = 10.0
"""The score of a fact that the question names by its kind, as in "Where do I live?"."""


@lru_cache(maxsize=8)
def _telling_words(question: str) -> list[str]:
    return sorted(set(terms(question)) - vocabulary("plain") - vocabulary("asking"))


@lru_cache(maxsize=8)
def _content(question: str) -> frozenset[str]:
    return content(question, "asking")


@lru_cache(maxsize=4096)
def _meaning(text: str) -> Array:
    return lexicon().meaning(filter(_is_telling, lexicon().split(text).words))


@lru_cache(maxsize=8192)
def _is_telling(word: str) -> bool:
    return len(word) > 1 and not (vocabulary("plain") | vocabulary("asking")).issuperset(
        terms(word)
    )


def relevant(
    register: Register, question: str, occasion: Occasion, limit: int, kinds: Collection[str]
) -> list[Fact]:
    def holds(number: int) -> bool:
        fact = register.facts[number]
        current = number in register.current
        return current and occasion.holds(fact) and not register.hidden(fact, occasion)

    question = ends(question, _QUESTION_CHARS, 0.5)
    ranked = [*_statements(register, question, kinds), *_others(register, question, kinds)]
    chosen: dict[str, Fact] = {}
    best = 0.0
    for score, number in sorted(ranked, reverse=True):
        if len(chosen) >= limit or score < best / 3:
            break
        if holds(number):
            best, found = best or score, register.facts[number]
            # What may have changed a fact comes first, so that the old is never shown alone.
            later = [n for n in register.rivals.get(found, ())[::-1] if n > number and holds(n)]
            beside = () if found.kind in _STATEMENTS else of_same_thing(register.shelves, found)
            for shown in (*later[:_CHANGES], number, *filter(holds, beside)):
                fact = register.facts[shown]
                own_line = fact.kind in ("value", "pin") or not fact.quote
                chosen.setdefault(f"{fact.key} {fact.value}" if own_line else fact.quote, fact)
    return list(chosen.values())


def _statements(
    register: Register, question: str, kinds: Collection[str]
) -> Iterator[tuple[float, int]]:
    if not any(kind in kinds for kind in _STATEMENTS):
        return
    shelves, words = register.shelves, _content(question)
    found = shelves.matches([("gist", w) for w in sorted(words)], len(register.current), _VISITS)
    for number, (score, count) in found.items():
        own = register.gist(number).words
        # One word in common says little where both have many, or where it is a number.
        telling = count > 1 or (
            min(len(words), len(own)) <= _FEW and not min(words & own).isdigit()
        )
        telling = telling and (count > 1 or len(shelves.under(("gist", min(words & own)))) <= _FEW)
        if telling and register.facts[number].kind in kinds:
            yield score, number
    tastes = list(shelves.newest(("gives", "taste"), _TASTES)) if "preference" in kinds else []
    if tastes and words:
        # "A restaurant for tonight" has no word of "I love Thai food".
        meanings = np.array([_meaning(register.facts[number].value) for number in tastes])
        for number, alike in zip(tastes, (meanings @ _meaning(question)).tolist(), strict=True):
            if alike >= _ALIKE:
                yield alike * _NAMED / 2, number
    if "attribute" in kinds and shelves.under("profile"):
        for slot in slots_named(question):
            yield from ((_NAMED, n) for n in shelves.newest(("gives", slot), CANDIDATES // 4))


def _others(
    register: Register, question: str, kinds: Collection[str]
) -> Iterator[tuple[float, int]]:
    words, facts = _telling_words(question), register.facts
    for kind in kinds:
        if kind == "secret":
            wanted = asked_for(question) if register.shelves.under("secret") else ()
            for number in register.shelves.newest("secret", CANDIDATES):
                if facts[number].about in wanted:
                    yield _NAMED + len({*words} & {*terms(facts[number].quote)}), number
        elif kind not in _STATEMENTS:
            labels = [(kind, word) for word in words]
            found = register.shelves.matches(labels, len(register.current), _VISITS // 2)
            # One word in common with a long question says little about a date or a name.
            least = 2 if kind == "entity" and len(words) > 3 else 1
            for number, (score, count) in found.items():
                if count >= least or facts[number].value in question:
                    yield score, number

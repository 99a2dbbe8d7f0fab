"""What mining leaves in a fact's traits, and the line that shows the fact.

A trait is a flag, or `name:text`.

part      a term of a value's key            measure   date, time, amount, id, phone, email, number
topic     a term of what else was said       code      an identifier that it mentions
subject   a term of what was being decided   over      a term of an option that was not chosen
rejects   a term of what it turns away from  deed      the terms of one thing promised
name      a term that is a proper name       hour      with day, the two parts of a moment
line      the statement put right, with a new value in place of the old
"""

from collections.abc import Hashable, Iterable
from difflib import SequenceMatcher
from itertools import islice

from ctxmode.facts.index import Shelves
from ctxmode.languages import detect, load
from ctxmode.records import Fact
from ctxmode.text.terms import squash, terms

_MOST_TERMS = 16
_OF_ONE_THING = 4
_ALIKE = 0.7


def marks(name: str, texts: Iterable[str]) -> list[str]:
    return [f"{name}:{text}" for text in sorted(texts)[:_MOST_TERMS]]


def flags(**wanted: object) -> list[str]:
    return [name for name, on in wanted.items() if on]


def marked(fact: Fact, name: str) -> set[str]:
    lead = f"{name}:"
    return {trait[len(lead) :] for trait in fact.traits if trait.startswith(lead)}


def parts_of(fact: Fact) -> set[str]:
    """A value that was stored without traits still has its key."""
    return marked(fact, "part") or set(terms(fact.key)) or {fact.key}


def is_alike(one: str, other: str) -> bool:
    """Whether a code may be another one typed again."""
    return len(one) > 5 and SequenceMatcher(None, squash(one), squash(other)).ratio() >= _ALIKE


def shelf(name: str, fact: Fact, text: str = "") -> Hashable:
    return name, fact.session, fact.task, text


def thing_labels(fact: Fact) -> list[Hashable]:
    """The shelves on which later facts look for this one."""
    if fact.kind not in ("value", "entity", "decision", "commitment"):
        return []
    labels = [shelf(f"latest {fact.kind}", fact)]
    labels += [shelf("code", fact, code) for code in marked(fact, "code")]
    if fact.kind == "entity":
        return [*labels, shelf("holds", fact, squash(fact.value))]
    if fact.kind == "value":
        home = "" if fact.reach == "lasting" else fact.session
        labels += [("part", home, fact.task, part) for part in parts_of(fact)]
    return labels + [shelf("topic", fact, t) for t in marked(fact, "topic") | marked(fact, "over")]


def of_same_thing(shelves: Shelves, fact: Fact) -> list[int]:
    """The newest facts that mention one of this fact's codes."""
    codes = islice(sorted(marked(fact, "code")), _OF_ONE_THING)
    found = {n for code in codes for n in shelves.newest(shelf("code", fact, code), _OF_ONE_THING)}
    return sorted(found, reverse=True)[:_OF_ONE_THING]


def statement(fact: Fact) -> str:
    """A value, entity, decision or commitment as a line that stands on its own."""
    if fact.kind == "entity":
        return min(marked(fact, "line"), default=fact.quote)
    if "received" in fact.traits:
        return fact.quote
    words = load(detect(fact.quote), "things")
    text = fact.quote
    if "taken up" in fact.traits:
        return f"{words['assistant']}{fact.value}"
    if fact.kind == "value":
        if line := marked(fact, "line"):
            return min(line) if "revised" in fact.traits else f"{text} → {min(line)}"
        named = all(word in text.casefold() for word in fact.key.split())
        if not named and "plain" not in fact.traits:
            text = f"{fact.key}: {fact.value}"
    else:
        text = f"{text} → {fact.value}" if "pointed" in fact.traits else text
        if not fact.speaker:
            text = words["user" if fact.kind == "decision" else "assistant"] + text
    if fact.about and fact.about.casefold() not in text.casefold():
        return str(words["regarding"].format(text=text, about=fact.about))
    return text

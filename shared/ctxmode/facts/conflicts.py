"""Whether a later statement replaces an earlier one, might, or leaves it alone.

Wrongly retiring a rule loses it, while keeping two costs a line. So a statement replaces another
only when nothing in the older one is left unaccounted for.
"""

import re
from enum import Enum
from functools import cache
from typing import NamedTuple

from ctxmode.facts.grammar import FIRM, Parse, grammar_of, read
from ctxmode.facts.reach import lasts
from ctxmode.facts.standing import strength_of
from ctxmode.facts.values import phrasing_of
from ctxmode.languages import LANGUAGES, detect, load
from ctxmode.records import Fact
from ctxmode.text.identifiers import identifiers
from ctxmode.text.sentences import sentences
from ctxmode.text.terms import squash, terms

_RULE_STRENGTH = 6
_NONE: frozenset[str] = frozenset()
_MARKER = re.compile(r"\b[A-Z]{3,}\b|REPORTED")


class Relation(Enum):
    UNRELATED = 0
    RIVAL = 1
    REPLACES = 2


def those(relations: dict[int, Relation], *wanted: Relation) -> list[int]:
    return [number for number, relation in relations.items() if relation in wanted]


class Gist(NamedTuple):
    """What a rule, preference or lift is about."""

    strength: int
    negative: bool
    words: frozenset[str]
    """Its terms, without those that any rule may hold."""
    settings: frozenset[str]
    """The topics it sets, such as length or language."""
    rest: frozenset[str]
    """Its words outside those settings."""
    subjects: frozenset[str]
    """The topics it touches on."""


@cache
def vocabulary(name: str) -> frozenset[str]:
    lists = (load(language, "rule-topics")["vocabulary"][name] for language in LANGUAGES)
    return frozenset(term for words in lists for term in terms(words))


@cache
def _plain_chinese() -> re.Pattern[str]:
    return re.compile("|".join(load("zh", "rule-topics")["vocabulary"]["plain"].split()))


@cache
def _topics(language: str) -> dict[str, dict[str, re.Pattern[str]]]:
    grammar = grammar_of(language)
    return {
        name: {part: grammar.compile(pattern) for part, pattern in topic.items()}
        for name, topic in load(language, "rule-topics")["topics"].items()
    }


def _content(text: str) -> frozenset[str]:
    # Chinese is cut at its plain words, or the pairs that straddle them would count as content.
    return frozenset(terms(_plain_chinese().sub(" ", _MARKER.sub("", text)))) - vocabulary("plain")


def gist_of(fact: Fact) -> Gist:
    reading = read(_instruction(fact.value))
    rest, settings, subjects = reading.text, _NONE, _NONE
    # Every topic's words are among these signals, and most sentences have none.
    topical = reading.has("form") or reading.has("setting") or reading.has("topic")
    for name, topic in _topics(reading.grammar.language).items() if topical else ():
        if topic["sets"].search(rest) and not ("unless" in topic and topic["unless"].search(rest)):
            settings, subjects = settings | {name}, subjects | {name}
            rest = topic["sets"].sub(" ", rest)
        elif "about" in topic and topic["about"].search(reading.text):
            subjects |= {name}
    words = _content(reading.text)
    others = _content(rest) if settings else words
    return Gist(strength_of(fact), reading.has("negative"), words, settings, others, subjects)


def _instruction(passage: str) -> str:
    """A passage without the reason that follows its instruction."""
    parts = sentences(passage)
    while len(parts) > 1 and read(parts[-1]).has("explains") and not read(parts[-1]).is_rule:
        parts.pop()
    return " ".join(parts)


def restated(old: Gist, new: Gist) -> Relation:
    """How a new rule or preference bears on an old one."""
    # A passing remark does not undo an explicit rule.
    may_replace = new.strength >= FIRM or old.strength < _RULE_STRENGTH
    replaces = Relation.REPLACES if may_replace else Relation.RIVAL
    opposed = old.negative != new.negative
    if opposed and old.words and old.words == new.words:
        return replaces
    # "Don't call me Sam" sets no name, but "no more than 50 words" does set a length.
    sets = old.settings <= {"length", "budget"} or not (old.negative or new.negative)
    if sets and old.settings and old.settings <= new.settings and old.rest == new.rest:
        return replaces
    if old.subjects & new.subjects and min(old.strength, new.strength) >= FIRM:
        return Relation.RIVAL
    shared, fewest = len(old.words & new.words), min(len(old.words), len(new.words))
    if opposed and 3 * shared >= 2 * fewest > 0 and 4 * shared >= len(old.words | new.words):
        return Relation.RIVAL
    # "Postgres 15", then "Postgres 16".
    differing = old.words ^ new.words
    if shared and differing and all(word[0].isdigit() for word in differing):
        return Relation.RIVAL
    return Relation.UNRELATED


def lifted(old: Fact, gist: Gist, lift: Gist, wording: Parse) -> Relation:
    """How a lift bears on a rule or preference."""
    shared = gist.words & lift.words
    subject = gist.subjects & lift.subjects
    if not shared and not subject:
        return Relation.UNRELATED
    if not subject and 2 * len(shared) < min(len(gist.words), len(lift.words)):
        return Relation.UNRELATED
    if wording.has("partly") or not _right_way_round(gist, lift, wording):
        return Relation.RIVAL
    if wording.has("permits") and _only_allows(read(old.value), gist, wording):
        return Relation.RIVAL
    if gist.words <= lift.words and (lift.words <= gist.words or wording.has("cancels")):
        return Relation.REPLACES
    if subject and gist.subjects <= lift.subjects and not gist.rest and len(lift.rest) <= 1:
        named = not lift.settings or lift.words <= gist.words or wording.has("permits")
        if named and (not lift.rest or not lift.settings):
            return Relation.REPLACES
    # "Forget the rule about sources" names a rule by part of it, which is safe if it has one part.
    enough = wording.has("cancels") or 2 * len(lift.words) > len(gist.words)
    if enough and _NONE < lift.words <= gist.words and not read(old.value).has("compound"):
        return Relation.REPLACES
    return Relation.RIVAL


def _only_allows(rule: Parse, gist: Gist, wording: Parse) -> bool:
    """Permission is what "not without asking" waits for, and "you can" sets nothing new."""
    if rule.has("gated"):
        return not wording.has("gated")
    return not gist.negative and wording.has("go_ahead") and not lasts(wording)


@cache
def _undoes() -> list[tuple[frozenset[str], frozenset[str]]]:
    tables = (load(language, "rule-topics")["undoes"] for language in LANGUAGES)
    pairs = (pair for table in tables for pair in table.items())
    return [(frozenset(terms(habit)), frozenset(terms(ended))) for habit, ended in pairs]


def undone_by(habit: Gist) -> frozenset[str]:
    """The words of statements that a change of habit may end: "vegetarian" for "meat"."""
    return habit.words.union(*(ended for words, ended in _undoes() if words & habit.words))


def _right_way_round(gist: Gist, lift: Gist, wording: Parse) -> bool:
    """Permission lifts a ban, and "no need to" lifts a duty, but not the other way about."""
    if wording.has("cancels") or wording.has("outgrown") or "length" in gist.subjects:
        return True
    if wording.has("waives") or wording.has("stops"):
        return not gist.negative or bool(re.search("avoid|避", wording.text))
    return gist.negative or bool(gist.settings and not lift.words <= gist.words)


def slot_of(key: str) -> str:
    """Keys that differ only in a possessive particle or in spacing name the same thing."""
    return squash(key).replace("的", "")


def head_of(key: str) -> str:
    """The noun that a key ends in."""
    return (terms(key) or [key])[-1]


def revalued(old: Fact, new: Fact) -> Relation:
    """How a new value bears on an old one whose key has the same head."""
    if slot_of(old.key) == slot_of(new.key):
        # "The meeting is on May 2" and "the meeting is at 3pm" are both true.
        kinds = [{item.kind for item in identifiers(fact.value)} for fact in (old, new)]
        if (kinds[0] == {"time"}) != (kinds[1] == {"time"}) or kinds[0] > kinds[1] > set():
            return Relation.RIVAL
        return Relation.RIVAL if _settings_differ(old, new) else Relation.REPLACES
    phrasing = phrasing_of(detect(new.key))
    if phrasing.owner.search(old.key) or phrasing.owner.search(new.key):
        return Relation.UNRELATED
    before, after = (slot_of(phrasing.first_person.sub("", fact.key)) for fact in (old, new))
    if before.endswith(after):
        return Relation.REPLACES if announces_change(new) else Relation.RIVAL
    return Relation.RIVAL if after.endswith(before) else Relation.UNRELATED


def _settings_differ(old: Fact, new: Fact) -> bool:
    """Each sentence says something else besides, which may be what its "deadline" belongs to."""
    if not phrasing_of(detect(new.key)).dependent.match(new.key) or announces_change(new):
        return False
    before, after = (
        _content(fact.quote.casefold().replace(fact.value.casefold(), " ").replace(fact.key, " "))
        for fact in (old, new)
    )
    return bool(before and after) and before.isdisjoint(after)


def announces_change(fact: Fact) -> bool:
    return read(fact.quote).opens_or_has("changes")

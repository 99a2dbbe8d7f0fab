"""What a statement is about. It is worked out once, and stored as the fact's `traits`."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from ctxmode.facts.grammar import grammar_of, read
from ctxmode.facts.lexicon import lexicon
from ctxmode.languages import LANGUAGES, load
from ctxmode.records import Fact
from ctxmode.text.terms import terms

_NONE: frozenset[str] = frozenset()
_OF_ANY = ("negative", "compound", "gated", "ongoing", "avoids")
_OF_A_LIFT = ("cancels", "permits", "waives", "outgrown", "partly", "go_ahead", "names_rule")


class Gist(NamedTuple):
    marks: frozenset[str]
    """Features of its grammar, and what the verdict adds: `lifts`, `everywhere`, `instructs`."""
    words: frozenset[str] = _NONE
    """Its terms, without those that any rule may hold."""
    settings: frozenset[str] = _NONE
    """The topics it sets, such as length or language."""
    rest: frozenset[str] = _NONE
    """Its words outside those settings."""
    subjects: frozenset[str] = _NONE
    """The topics it touches on."""
    slots: frozenset[str] = _NONE
    """The attributes of the user that it gives or names."""
    since: frozenset[str] = _NONE
    """The first position that a request such as "don't remember that" means."""

    @property
    def negative(self) -> bool:
        return "negative" in self.marks

    @property
    def traits(self) -> tuple[str, ...]:
        """Each mark, and then `field=word word` for every other field that has any."""
        fields = zip(self._fields[1:], self[1:], strict=True)
        filled = (f"{name}={' '.join(sorted(words))}" for name, words in fields if words)
        return (*sorted(self.marks), *filled)


def gist_of(fact: Fact) -> Gist:
    if not fact.traits:
        # Stored by a version that kept no traits, and not yet mined again.
        marks = {"everywhere", "lifts"} if fact.kind == "retire" else {"everywhere"}
        return gist_in(fact.value, marks)
    marks, fields = set(), {}
    for trait in fact.traits:
        name, listed, words = trait.partition("=")
        if listed:
            fields[name] = frozenset(words.split())
        else:
            marks.add(name)
    return Gist(frozenset(marks), **fields)


def gist_in(text: str, marks: Iterable[str] = (), slots: Iterable[str] = ()) -> Gist:
    parse, marked = read(text), set(marks)
    marked.update(filter(parse.has, _OF_ANY + _OF_A_LIFT if "lifts" in marked else _OF_ANY))
    rest, settings, subjects = parse.text, _NONE, _NONE
    for name, topic in _topics(parse.grammar.language).items():
        if topic["sets"].search(rest) and not ("unless" in topic and topic["unless"].search(rest)):
            settings, subjects = settings | {name}, subjects | {name}
            rest = topic["sets"].sub(" ", rest)
        elif "about" in topic and topic["about"].search(parse.text):
            subjects |= {name}
    words = content(parse.text)
    others = content(rest) if settings else _NONE
    return Gist(frozenset({"read", *marked}), words, settings, others, subjects, frozenset(slots))


def content(text: str, *dropped: str) -> frozenset[str]:
    """A text's terms, less the plain words and those of the other named vocabularies."""
    names = ("plain", *dropped)
    if not text.isascii():
        # Chinese is cut at its plain words, or the pairs that straddle them would count as content.
        text = _chinese(names).sub(" ", lexicon().plain(text))
    return frozenset(terms(text)).difference(*map(vocabulary, names))


@cache
def vocabulary(name: str) -> frozenset[str]:
    lists = (load(language, "rule-topics")["vocabulary"][name] for language in LANGUAGES)
    return frozenset(term for words in lists for term in terms(words))


@cache
def _chinese(names: tuple[str, ...]) -> re.Pattern[str]:
    lists = load("zh", "rule-topics")["vocabulary"]
    words = [word for name in names for word in lists[name].split()]
    return re.compile("|".join(sorted(words, key=len, reverse=True)))


@cache
def _topics(language: str) -> dict[str, dict[str, re.Pattern[str]]]:
    grammar = grammar_of(language)
    return {
        name: {part: grammar.compile(pattern) for part, pattern in topic.items()}
        for name, topic in load(language, "rule-topics")["topics"].items()
    }


@cache
def _slot_names(language: str) -> dict[str, re.Pattern[str]]:
    names = load(language, "rule-topics")["attributes"]
    return {slot: grammar_of(language).compile(pattern) for slot, pattern in names.items()}


def slots_named(text: str) -> list[str]:
    """The attributes that a question or request names, such as `home` for "where I live"."""
    parse = read(text)
    names = _slot_names(parse.grammar.language)
    return [slot for slot, pattern in names.items() if pattern.search(parse.text)]


@cache
def _undoes() -> list[tuple[frozenset[str], frozenset[str]]]:
    tables = (load(language, "rule-topics")["undoes"] for language in LANGUAGES)
    pairs = (pair for table in tables for pair in table.items())
    return [(frozenset(terms(habit)), frozenset(terms(ended))) for habit, ended in pairs]


def undone_by(habit: Gist) -> frozenset[str]:
    """The words of statements that a change of habit may end: "vegetarian" for "meat"."""
    return habit.words.union(*(ended for words, ended in _undoes() if words & habit.words))

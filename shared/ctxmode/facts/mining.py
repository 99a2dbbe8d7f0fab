"""The facts of one message that need no model."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from ctxmode.facts.expiry import expiry
from ctxmode.facts.grammar import SENTENCE_CHARS, Verdict, read
from ctxmode.facts.reach import lasts, one_off
from ctxmode.facts.standing import LISTED, standing_key, standing_passages
from ctxmode.facts.state import state_updates, strip_state
from ctxmode.facts.values import measure_of, stated_values
from ctxmode.limits import NAME_CHARS
from ctxmode.policy import Policy
from ctxmode.records import Entry, Fact, FactKind
from ctxmode.text.ends import ends
from ctxmode.text.identifiers import Identifier, codes, identifiers
from ctxmode.text.sentences import sentence_spans
from ctxmode.text.utterance import READ_CHARS, utterance_of

_HEAD_SENTENCES, _TAIL_SENTENCES = 150, 50
_MOST_STANDING, _MOST_VALUES, _MOST_ENTITIES, _MOST_STATE = 100, 20, 20, 200
_QUOTE_REACH = 150
_ONE_OFF_STRENGTH = 6
"""That of the weakest rule, so that lasting rules come first when room is short."""
_LIMITING = {"bound", "duty", "universal", "taste", "negation", "ban", "bodily", "aversion"}
_MEASURES = ("date", "time", "amount")


def mine(entry: Entry, policy: Policy, earlier: Sequence[Entry] = ()) -> list[Fact]:
    """The events of a message, in the order they are to be recorded.

    `earlier` are the last few things that the user and the assistant said before it.
    """
    role = entry.role
    if role == "user":
        return _from_user(entry, policy)
    if role == "assistant":
        return _from_assistant(entry, policy)
    return []


def fact_of(entry: Entry, key: str, value: str, kind: FactKind, source: str, quote: str) -> Fact:
    """A fact of the entry's own task."""
    return Fact(key, value, kind, source, quote, entry.position, entry.time, entry.task)


def standing_fact(entry: Entry, words: str, kind: FactKind, source: str, strength: int) -> Fact:
    """A rule, preference or lift, which holds in every task unless its words say otherwise."""
    task = entry.task if entry.task and read(words).has("this_task") else None
    key, expires = standing_key(kind, strength, words), expiry(words, entry.time)
    return Fact(key, words, kind, source, words, entry.position, entry.time, task, expires)


def sentence_around(text: str, start: int, end: int) -> str:
    """The sentence that holds a span, or its nearest part when the sentence is long."""
    left = max(0, start - _QUOTE_REACH)
    spans = sentence_spans(text[left : end + _QUOTE_REACH])
    inside = [(a, b) for a, b in spans if left + b > start and left + a < end]
    return text[left + inside[0][0] : left + inside[-1][1]] if inside else text[start:end]


def _from_user(entry: Entry, policy: Policy) -> list[Fact]:
    said = utterance_of(entry)
    text, own = said.text, said.own
    spans = [(start, end) for start, end, _ in said.sentences]
    del spans[_HEAD_SENTENCES:-_TAIL_SENTENCES]
    facts: list[Fact] = []
    earlier = ""
    for start, end in spans:
        if end - start <= SENTENCE_CHARS and len(facts) < _MOST_VALUES:
            quote = text[start:end]
            facts += [
                fact_of(entry, key, value, "value", "user", quote)
                for key, value in stated_values(own[start:end], quote, earlier)
            ]
        earlier = own[start:end]
    facts += _instructions(entry, text, own, spans, tuple(facts))
    text = ends(text, READ_CHARS)
    # A date or amount that a value or rule already holds would outlive its replacement.
    found = (
        item
        for item in identifiers(text, policy.patterns)
        if item.kind not in _MEASURES or not any(item.value in fact.value for fact in facts)
    )
    return [*facts, *_entities(entry, text, found)]


def _instructions(
    entry: Entry, text: str, own: str, spans: list[tuple[int, int]], values: Sequence[Fact]
) -> Iterator[Fact]:
    valued = {fact.quote for fact in values}
    passages = list(islice(standing_passages(own, spans), _MOST_STANDING))
    # A request stands at either end of a message, with its material in between.
    edges = {*spans[:3], *spans[-3:]} if passages else ()
    requested = any(_requests_work(own[start:end]) for start, end in edges)
    for start, end, verdict in passages:
        words, reading = text[start:end], read(own[start:end])
        # "The deadline is May 2" has the ring of a limit, and is kept as a value already.
        if verdict.kind == "preference" and words in valued and not reading.signals & _LIMITING:
            continue
        stated = any(fact.quote in words and measure_of(fact.value) for fact in values)
        restates = stated and not (reading.has("prohibition") or reading.has("order"))
        of_task = restates or (entry.task and reading.has("ceiling"))
        if verdict is not LISTED and one_off(reading, verdict, bool(requested or of_task)):
            strength = min(verdict.strength, _ONE_OFF_STRENGTH)
            fact = standing_fact(entry, words, _kind(verdict), "user", strength)
            yield replace(fact, task=entry.task)
        else:
            yield standing_fact(entry, words, _kind(verdict), "user", verdict.strength)


def _requests_work(sentence: str) -> bool:
    reading = read(sentence)
    return reading.has("commission") and not lasts(reading)


def _kind(verdict: Verdict) -> FactKind:
    if verdict.kind == "lift":
        return "retire"
    return "preference" if verdict.kind == "preference" else "rule"


def _from_assistant(entry: Entry, policy: Policy) -> list[Fact]:
    text = entry.text
    facts = []
    state = {key: value for update in state_updates(text) for key, value in update.items()}
    for key, value in islice(state.items(), _MOST_STATE):
        if key := key.strip()[:NAME_CHARS]:
            shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            quote = json.dumps({key: value}, ensure_ascii=False)[1:-1]
            kind: FactKind = "retire" if value is None else "state"
            facts.append(fact_of(entry, key, "" if value is None else shown, kind, "state", quote))
    said = ends(strip_state(text), READ_CHARS)
    return [*facts, *_entities(entry, said, iter(codes(said, policy.patterns)))]


def _entities(entry: Entry, text: str, found: Iterator[Identifier]) -> Iterator[Fact]:
    seen = set()
    for kind, value, start, end in found:
        key = f"{kind}:{value}"[:NAME_CHARS]
        if key not in seen:
            seen.add(key)
            yield fact_of(
                entry, key, value, "entity", entry.role, sentence_around(text, start, end)
            )
            if len(seen) == _MOST_ENTITIES:
                return

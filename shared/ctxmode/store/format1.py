"""Format 1 kept facts and people's decisions in one stream. This tells them apart."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ctxmode.messages import fingerprint, moment
from ctxmode.records import Fact, FactOrigin
from ctxmode.store.decisions import Decision, Target, target_of
from ctxmode.store.facts import FACT, Event, identified

_RULE_KEY = re.compile(r"[a-z]+:(?:([1-9]):)?([0-9a-f]{8})")
_USUAL_STRENGTH = {"rule": 8, "preference": 4}


class OldFact(NamedTuple):
    recorded: float
    session: str
    number: int
    body: Mapping[str, Any]
    digest: str | None
    text: str
    """Of the message that it came from, if the log has that."""


def converted(old: Iterable[OldFact], owner: str | None) -> Iterator[tuple[str, Event | Decision]]:
    """The facts of one user's sessions, each with the name of its session and its old number."""
    said: dict[str, float] = {}
    keyed: dict[str, list[Event]] = {}
    ids: set[str] = set()
    for one in sorted(old, key=lambda one: one[:3]):
        fact = _fact(one)
        while fact.id in ids:
            fact = replace(fact, id=fingerprint(fact.id)[:16])
        ids.add(fact.id)
        if fact.origin == "person":
            when = max(said.values(), default=0.0)
        else:
            when = moment(fact.time).timestamp() if fact.position is not None else 0.0
            when = said[one.session] = max(when, said.get(one.session, 0.0))
        event = Event(fact, when, one.recorded, owner, one.digest, one.number)
        earlier = keyed.setdefault(fact.key, [])
        yield one.session, _decision(event, earlier) if fact.origin == "person" else event
        if fact.kind != "retire":
            earlier.append(event)


def _fact(old: OldFact) -> Fact:
    fact = FACT.load(old.body)
    origin: FactOrigin = "model" if fact.source in ("model", "ner") else "mined"
    if fact.source == "pin":
        origin = "person"
    elif old.digest is None:
        origin = "received"
    start, rule = old.text.find(fact.value), _RULE_KEY.fullmatch(fact.key)
    lasts = fact.task is None or fact.kind == "pin" or (fact.kind, origin) == ("value", "model")
    fact = replace(
        fact,
        origin=origin,
        span=(start, start + len(fact.value)) if start >= 0 else (0, 0),
        reach="lasting" if lasts else "conversation",
        strength=int(rule[1]) if rule and rule[1] else _USUAL_STRENGTH.get(fact.kind, 0),
    )
    return next(identified([fact], old.session, old.digest or str(old.number)))


def _decision(event: Event, earlier: list[Event]) -> Decision:
    """They went by key, and a rule's key changes with the verdict on it."""
    fact, rule = event.fact, _RULE_KEY.fullmatch(event.fact.key)
    made = Decision("pin", fact.id, fact, (), 1, fact.time, *event[1:4], number=event.number)
    meant = [e for e in earlier if fact.task is None or e.fact.task in (None, fact.task)]
    if fact.kind == "retire" and any(e.fact.kind == "pin" and e.fact.task for e in meant):
        # A task's own pin only hid the general one.
        meant = [e for e in meant if e.fact.task is not None]
    targets = tuple(map(target_of, meant))
    if rule and not meant:
        # A snapshot lacks the rule where it was given in another session.
        targets = (Target("", "statement", rule[2]),)
    if fact.kind == "pin" and rule:
        # A pin under a rule's key was the only way to edit that rule.
        edited = replace(fact, kind="rule", source="application", quote=fact.value)
        return replace(made, action="add", fact=edited, targets=targets)
    if fact.kind == "pin":
        return made
    earlier[:] = [event for event in earlier if event not in meant]
    return replace(made, action="retire", fact=None, targets=targets)

"""A fact as one line of text."""

from ctxmode.facts.register import VALUED
from ctxmode.facts.things import traits
from ctxmode.records import Fact


def statement(fact: Fact) -> str:
    if fact.kind in VALUED:
        return traits.statement(fact)
    if fact.kind in ("pin", "state"):
        return f"{fact.key}: {fact.value}"
    return fact.quote if fact.kind == "secret" else fact.value

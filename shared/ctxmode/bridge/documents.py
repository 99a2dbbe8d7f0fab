"""Choosing among a retriever's documents, for a host that puts them in the prompt itself."""

from collections.abc import Sequence

from ctxmode.assembly.parts import PartBuilder
from ctxmode.assembly.references import references_of, select
from ctxmode.languages import detect
from ctxmode.policy import Policy
from ctxmode.records import Reference
from ctxmode.tokens import counter_for


def reference_room(policy: Policy) -> int:
    """What documents may take, and so what a memory that cannot see them has to leave free."""
    return int(policy.recall_share * policy.budget)


def chosen_references(
    question: str, references: Sequence[Reference], policy: Policy, tokens: int | None = None
) -> list[tuple[int, Reference]]:
    """The best that fit, without repeats, each with its index. The last may have been clipped."""
    language = detect(question) if policy.language == "auto" else policy.language
    builder = PartBuilder(policy, counter_for(policy), language)
    room = reference_room(policy) if tokens is None else tokens
    return select(question, references_of(references), builder, room).chosen

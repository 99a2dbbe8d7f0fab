"""A package that lets another agent carry on without the transcript."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from ctxmode import folding
from ctxmode.assembly.parts import PartBuilder
from ctxmode.assembly.sections import label, quoted
from ctxmode.errors import BudgetError


@dataclass(frozen=True)
class Handoff:
    """What the next agent needs. `asdict` makes it JSON; `Handoff(**data)` reads it."""

    intent: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    pending: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    """Oldest first: where two conflict, the later wins."""
    text: str = ""
    """All the items as one labelled section, for a prompt."""
    tokens: int = 0
    left_out: int = 0
    """How many items did not fit."""
    decisions: list[str] = field(default_factory=list)
    """What the user chose, each with its date, oldest first."""
    commitments: list[str] = field(default_factory=list)
    """What the assistant confirmed, and what it promised and has yet to do."""
    ledger: list[str] = field(default_factory=list)
    """What an agent's run has planned, found, changed and failed at."""


def packed(whole: Handoff, ranks: Mapping[str, int], builder: PartBuilder, tokens: int) -> Handoff:
    """What fits of a handoff whose lists have the most important first.

    `ranks` puts the constraints, decisions and commitments back in the order they were said.
    """
    count, intent = builder.counter.text, whole.intent
    intent = intent and folding.clip(intent, max(tokens // 4, 12), count, builder.language)
    package = _printed(Handoff(intent), builder)
    if package.tokens > tokens:
        raise BudgetError("the handoff's intent", package.tokens, tokens, "Give it more tokens.")

    def with_also(items: Sequence[str], item: str) -> list[str]:
        return sorted([*items, item], key=lambda text: ranks.get(text, -1))

    def with_one_more() -> Iterator[Handoff]:
        # The next step comes before all else, since the new agent starts from it.
        for item in whole.pending[:1]:
            yield replace(package, pending=[item])
        for item in whole.constraints:
            yield replace(package, constraints=with_also(package.constraints, item))
        for item in whole.ledger:
            yield replace(package, ledger=[*package.ledger, item])
        kinds = zip_longest(whole.decisions, whole.commitments, whole.pending[1:], whole.facts)
        for decision, commitment, step, key in kinds:
            if decision:
                yield replace(package, decisions=with_also(package.decisions, decision))
            if commitment:
                yield replace(package, commitments=with_also(package.commitments, commitment))
            if step:
                yield replace(package, pending=[*package.pending, step])
            if key is not None:
                yield replace(package, facts=package.facts | {key: whole.facts[key]})

    left_out = 0
    for trial in with_one_more():
        if (printed := _printed(trial, builder)).tokens <= tokens:
            package = printed
        else:
            left_out += 1
    return replace(package, left_out=left_out)


def _printed(package: Handoff, builder: PartBuilder) -> Handoff:
    items = {
        "intent": [package.intent] if package.intent else [],
        "constraints": package.constraints,
        "facts": [f"{key}: {value}" for key, value in package.facts.items()],
        "decisions": package.decisions,
        "commitments": package.commitments,
        "ledger": package.ledger,
        "pending": package.pending,
    }
    lines = [label("handoff", builder)]
    for name, texts in items.items():
        if texts:
            lines += [f"{builder.words('fields', name)}:", *(f"- {quoted(text)}" for text in texts)]
    text = "\n".join(lines)
    return replace(package, text=text, tokens=builder.counter.text(text))

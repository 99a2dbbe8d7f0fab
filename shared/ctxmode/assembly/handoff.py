"""A package that lets another agent carry on without the transcript."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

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
    """All of the above as one labelled section, for a prompt."""
    tokens: int = 0
    left_out: int = 0
    """How many items did not fit."""


def packed(
    intent: str,
    constraints: Mapping[str, int],
    pending: Sequence[str],
    facts: dict[str, str],
    builder: PartBuilder,
    tokens: int,
) -> Handoff:
    """The most important come first. Each constraint has its rank in the order they were said."""
    count = builder.counter.text
    intent = intent and folding.clip(intent, max(tokens // 4, 12), count, builder.language)
    package = _printed(Handoff(intent), builder)
    if package.tokens > tokens:
        raise BudgetError("the handoff's intent", package.tokens, tokens, "Give it more tokens.")

    def with_one_more() -> Iterator[Handoff]:
        # The next step comes before all else, since the new agent starts from it.
        for item in pending[:1]:
            yield replace(package, pending=[item])
        for item in constraints:
            in_order = sorted([*package.constraints, item], key=constraints.__getitem__)
            yield replace(package, constraints=in_order)
        for item in pending[1:]:
            yield replace(package, pending=[*package.pending, item])
        for key, value in facts.items():
            yield replace(package, facts=package.facts | {key: value})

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
        "pending": package.pending,
    }
    lines = [label("handoff", builder)]
    for name, texts in items.items():
        if texts:
            lines += [f"{builder.words('fields', name)}:", *(f"- {quoted(text)}" for text in texts)]
    text = "\n".join(lines)
    return replace(package, text=text, tokens=builder.counter.text(text))

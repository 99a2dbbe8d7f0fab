"""Documents from the application's own retriever, and few-shot examples."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ctxmode import folding, limits
from ctxmode.assembly.parts import PartBuilder
from ctxmode.assembly.report import Note
from ctxmode.assembly.sections import Section, label_cost, line_cost, quoted, section
from ctxmode.errors import InputError
from ctxmode.recall import relevance, select_examples
from ctxmode.records import Reference
from ctxmode.text.terms import squash

_SMALLEST_PIECE = 60

GivenReference = str | Reference | Mapping[str, Any]


@dataclass(frozen=True)
class Selection:
    chosen: list[tuple[int, Reference]]
    """Best first, each with its place among those given. A text may have been clipped."""
    notes: list[Note]


def references_of(given: Iterable[GivenReference] | None) -> list[Reference]:
    found = []
    for item in [given] if isinstance(given, str | Reference | Mapping) else given or []:
        if isinstance(item, Mapping):
            text = item.get("text", item.get("content"))
            item = Reference(text, str(item.get("source") or ""), item.get("score"))
        reference = Reference(item) if isinstance(item, str) else item
        if not (
            isinstance(reference, Reference)
            and isinstance(reference.text, str)
            and (reference.score is None or hasattr(reference.score, "__float__"))
        ):
            raise InputError(
                'A reference is text, or a dict like {"text": ..., "source": ..., "score": 0.8}.'
            )
        limits.check_size("A reference", len(reference.text), limits.TEXT_CHARS)
        found.append(reference)
    return found


def select(
    question: str, references: Sequence[Reference], builder: PartBuilder, tokens: int
) -> Selection:
    """The best references that fit, without repeats. Each is priced with its source."""
    scores = [reference.score for reference in references]
    if None in scores:
        scores = list(relevance(question, [reference.text for reference in references]))
    chosen: list[tuple[int, Reference]] = []
    notes, seen = [], list[str]()
    for index in sorted(range(len(references)), key=lambda index: -(scores[index] or 0)):
        reference = references[index]
        name, words = f"reference {reference.source[:200] or index + 1}", squash(reference.text)
        if any(words in other for other in seen) or not words:
            notes.append(Note("left out", name, "it adds nothing to a better one"))
        elif len(chosen) >= builder.policy.references:
            notes.append(Note("left out", name, "better ones come first", setting="references"))
        elif fitted := _fitted(reference, builder, tokens):
            if fitted is not reference:
                notes.append(Note("clipped", name, "it does not fit whole", setting="recall_share"))
            chosen.append((index, fitted))
            seen.append(words)
            tokens -= line_cost(_line(fitted), builder)
        else:
            notes.append(Note("left out", name, "there is no room left", setting="recall_share"))
    return Selection(chosen, notes)


def _fitted(reference: Reference, builder: PartBuilder, tokens: int) -> Reference | None:
    def cost(text: str) -> int:
        return line_cost(_line(replace(reference, text=text)), builder)

    if cost(reference.text) <= tokens:
        return reference
    if tokens < _SMALLEST_PIECE + cost(""):
        return None
    return replace(reference, text=folding.clip(reference.text, tokens, cost, builder.language))


def _line(reference: Reference) -> str:
    source = f"({reference.source[:200]}) " if reference.source else ""
    return "- " + quoted(source + reference.text)


def references_section(
    question: str, references: Sequence[Reference], builder: PartBuilder, tokens: int
) -> tuple[Section, list[Note]]:
    if not references:
        return Section("references"), []
    picked = select(question, references, builder, tokens - label_cost("references", builder))
    lines = [_line(reference) for _, reference in picked.chosen]
    return section("references", lines, builder), picked.notes


def examples_section(
    question: str, examples: Sequence[str], builder: PartBuilder, tokens: int
) -> tuple[Section, list[Note]]:
    """The most similar examples that fit, with the best two first and last."""
    wanted = count = min(builder.policy.examples, len(examples))
    made = Section("examples")
    while count:
        lines = ["- " + quoted(examples[i]) for i in select_examples(question, examples, count)]
        if (trial := section("examples", lines, builder)).tokens <= tokens:
            made = trial
            break
        count -= 1
    note = Note("left out", f"{wanted - count} examples", "there is no room", setting="window")
    return made, [note] if count < wanted else []

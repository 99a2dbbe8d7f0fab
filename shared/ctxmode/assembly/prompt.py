"""Laying a draft out as messages, counting them exactly, and writing the report."""

import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import accumulate

from ctxmode.assembly.anchors import FactSelector
from ctxmode.assembly.budget import Draft, Fixed, draft
from ctxmode.assembly.decisions import Decisions
from ctxmode.assembly.material import Conversation, Request
from ctxmode.assembly.parts import Part, PartBuilder, with_text_before
from ctxmode.assembly.prefix import chained
from ctxmode.assembly.report import Action, Note, Prompt, Report, note_on_range
from ctxmode.assembly.sections import Section, joined, label, label_cost
from ctxmode.assembly.shape import shaped
from ctxmode.messages import Message, blocks_of, fingerprint
from ctxmode.tokens import PROMPT_OVERHEAD

_ATTEMPTS = 8
_SAFE = 0.9


@dataclass(frozen=True)
class Built:
    prompt: Prompt
    chain: list[str]
    """A fingerprint of the prompt up to each message."""
    sizes: list[int]
    """Its tokens up to each message."""
    signed: list[int]
    """The positions of the messages that still have signed thinking."""
    parts: Sequence[Part]
    """One for each message."""
    sections: Sequence[Section]
    """Every text that was laid into a message as it is."""
    decisions: Decisions


def build(
    request: Request, conversation: Conversation, selector: FactSelector, fixed: Fixed
) -> Built:
    """Sections are priced line by line. The joined text is counted, and redrafted if it is over."""
    builder, margin = selector.builder, 0
    tools = fingerprint(json.dumps(request.tools, sort_keys=True))
    rounds = conversation.current.rounds if request.layout != "history" else ()
    opening = rounds[0].parts[0] if rounds else None
    for attempt in range(_ATTEMPTS):
        chosen = draft(request, conversation, selector, fixed, margin)
        parts = _laid_out(chosen, request, conversation, fixed, builder)
        untouched = not _notes(chosen, conversation) and not _sections_laid(chosen)
        parts, chain = chained(parts, tools, conversation.sent, untouched, builder, opening)
        over = _total(parts, chosen, request, fixed) - fixed.limit
        if over <= 0:
            return _finished(parts, chain, tools, chosen, request, conversation, fixed, builder)
        if builder.policy.mode == "direct":
            raise fixed.too_small_for_direct(fixed.room + over)
        margin += over * 2**attempt
    raise fixed.too_small_for("the current turn", fixed.room + over)


def _total(parts: Sequence[Part], chosen: Draft, request: Request, fixed: Fixed) -> int:
    hosts = (
        fixed.system_tokens + chosen.current.opening.tokens if request.layout == "history" else 0
    )
    return PROMPT_OVERHEAD + fixed.tool_tokens + hosts + sum(part.tokens for part in parts)


def _laid_out(
    chosen: Draft, request: Request, conversation: Conversation, fixed: Fixed, builder: PartBuilder
) -> list[Part]:
    head = joined([fixed.protocol, *chosen.context.head])
    tail = joined(chosen.context.tail)
    system, question = fixed.system, chosen.current.opening
    parts = [part for turn in chosen.context.history for part in turn.parts]
    if head and request.layout == "system":
        system, head = f"{system}\n\n{head}" if system else head, ""
    # The ledger holds tool output, so it is never in the system message. It stands where the
    # rounds were: after the first question if that has lost some, and otherwise before it.
    if (ledger := chosen.ledger.text) and [*chosen.context.history, chosen.current][0].whole:
        head = f"{head}\n\n{ledger}".lstrip()
    elif ledger and parts:
        parts[0] = _followed(parts[0], ledger, builder)
    elif ledger:
        question = _followed(question, ledger, builder)
    if head and parts:
        parts[0] = _prefixed(parts[0], f"{head}\n\n{label('conversation', builder)}", builder)
    elif head:
        tail = f"{head}\n\n{tail}" if tail else head

    if request.layout == "history":
        if tail := f"{tail}\n\n{conversation.reminder}".strip():
            parts += [builder.part({"role": "user", "content": tail})]
        if parts and parts[-1].role == "user":
            parts += [builder.filler("assistant", "noted" if tail else "no_reply")]
        return shaped(parts, builder)

    if tail:
        question = _asked(question, tail, chosen, fixed, builder, priced=not head or bool(parts))
    if conversation.reminder:
        question = _followed(question, conversation.reminder, builder)
    parts += [question, *(part for round_ in chosen.current.rounds for part in round_.parts)]
    if system:
        message = {"role": "system", "content": system}
        parts.insert(0, builder.remember(("system", system), lambda: builder.part(message)))
    return shaped(parts, builder)


def _asked(
    question: Part, tail: str, chosen: Draft, fixed: Fixed, builder: PartBuilder, *, priced: bool
) -> Part:
    """The question after the tail. Far from the limit, the price of its lines is not checked."""
    text = f"{tail}\n\n{label('question', builder)}"
    used = chosen.context.tokens + chosen.current.tokens + chosen.ledger.tokens
    if not priced or used > _SAFE * fixed.room or not isinstance(question.message["content"], str):
        return _prefixed(question, text, builder)
    more = sum(section.tokens for section in chosen.context.tail) + label_cost("question", builder)
    message = with_text_before(question.message, text)
    return Part(message, question.tokens + more, question.entries, question.notes)


def _prefixed(part: Part, text: str, builder: PartBuilder) -> Part:
    return builder.changed(part, with_text_before(part.message, text))


def _followed(part: Part, text: str, builder: PartBuilder) -> Part:
    content = part.message["content"]
    if isinstance(content, str):
        return builder.changed(part, part.message | {"content": f"{content}\n\n{text}"})
    blocks = [*blocks_of(part.message), {"type": "text", "text": text}]
    return builder.changed(part, part.message | {"content": blocks})


def _finished(
    parts: list[Part],
    chain: list[str],
    tools: str,
    chosen: Draft,
    request: Request,
    conversation: Conversation,
    fixed: Fixed,
    builder: PartBuilder,
) -> Built:
    context = chosen.context
    notes = _notes(chosen, conversation)
    notes += [note for part in parts for note in part.notes]
    if fixed.stretch:
        reason = (
            f"the window of {builder.policy.window:,} was only assumed, so the budget is "
            f"{fixed.stretch:,} tokens larger and the question is not cut to fit it"
        )
        notes.append(Note("fallback", "the budget", reason, setting="window"))
    tokens = _total(parts, chosen, request, fixed)
    report = Report(
        mode=builder.policy.mode,
        tokens=tokens,
        budget=builder.policy.budget + fixed.stretch,
        limit=fixed.limit,
        reserved=request.reserve,
        sections=_sections(chosen, fixed, tokens),
        notes=notes,
        positions=[e.position for part in parts for e in part.entries if e.position >= 0],
        facts=[fact.key for fact in (*context.rules.facts, *context.facts.facts)],
        summaries=[[summary.start, summary.end] for summary in context.digest.summaries],
        excerpts=[[h.session, h.position, round(h.score, 4)] for h in context.excerpts.hits],
        history_tokens=conversation.tokens,
        fingerprint=fingerprint(
            "\0".join([conversation.frame.policy, tools, fixed.system, joined(context.head)])
        ),
    )
    last_user = max((i for i, part in enumerate(parts) if part.role == "user"), default=0)
    changing = joined(context.tail) or request.layout != "history"
    prompt = Prompt(
        messages=[_own_copy(part.message) for part in parts],
        report=report,
        sources=[part.entries[-1].message if part.entries else None for part in parts],
        stable=last_user if changing else len(parts),
    )
    sizes = list(accumulate((part.tokens for part in parts), initial=fixed.tool_tokens))[1:]
    signed = [p.entries[0].position for p in parts if p.signed]
    own = (Section("system", fixed.system), fixed.protocol)
    sections = [*(section for section in own if section.text), *_sections_laid(chosen)]
    return Built(prompt, chain, sizes, signed, parts, sections, context.decisions)


def _sections_laid(chosen: Draft) -> list[Section]:
    sections = (*chosen.context.head, chosen.ledger, *chosen.context.tail)
    return [section for section in sections if section.text]


def _own_copy(message: Message) -> Message:
    """Parts are kept between prompts, and callers change the messages that they get."""
    if len(message) == 2 and isinstance(message["content"], str):
        return message.copy()
    return {k: v if isinstance(v, str) else deepcopy(v) for k, v in message.items()}


def _notes(chosen: Draft, conversation: Conversation) -> list[Note]:
    notes = []
    if conversation.frame.start:
        reason = "they are older than the recent turns, and stay in the log"
        action: Action = "summarised" if conversation.summaries else "left out"
        notes.append(note_on_range(0, conversation.frame.start, action, reason, "recent_share"))
    notes += chosen.context.notes
    notes += [note for turn in chosen.context.history for note in turn.all_notes]
    return [*notes, *chosen.current.all_notes]


def _sections(chosen: Draft, fixed: Fixed, total: int) -> dict[str, int]:
    context = chosen.context
    sections = {
        "system": fixed.system_tokens,
        "tools": fixed.tool_tokens,
        **{section.name: section.tokens for section in (fixed.protocol, *context.head)},
        "history": sum(turn.tokens for turn in context.history),
        **{section.name: section.tokens for section in context.tail},
        "question": chosen.current.opening.tokens,
        "ledger": chosen.ledger.tokens,
        "tool loop": sum(round_.tokens for round_ in chosen.current.rounds),
    }
    # Joining adds labels, and saves a little where messages merge or thinking is dropped.
    framing = total - sum(sections.values())
    sections["framing"] = max(framing, 0)
    for name in sorted(sections, key=lambda name: (name in ("system", "tools"), -sections[name])):
        saved = min(sections[name], max(-framing, 0))
        sections[name] -= saved
        framing += saved
    return {name: tokens for name, tokens in sections.items() if tokens}

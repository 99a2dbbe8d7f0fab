"""Fitting the current turn and its context into the budget."""

from dataclasses import dataclass, replace

from ctxmode.assembly.anchors import FactSelector
from ctxmode.assembly.context import Context, Planner
from ctxmode.assembly.material import Conversation, Request
from ctxmode.assembly.parts import Part, PartBuilder
from ctxmode.assembly.rounds import Loop, fit_loop, folded_size, shrunk_round
from ctxmode.assembly.sections import Section, label_cost, section
from ctxmode.assembly.turns import Round, Turn
from ctxmode.errors import BudgetError
from ctxmode.tokens import MESSAGE_OVERHEAD, PROMPT_OVERHEAD

_SHORTEST_QUESTION = 48
_STRETCH_MARGIN = 200
_CONTEXT_IN_A_LOOP = 0.15
_REMEDY = "Use a larger window or a smaller output_reserve"


@dataclass(frozen=True)
class Fixed:
    """What every prompt of a request must hold, and the room that leaves."""

    system: str
    system_tokens: int
    tool_tokens: int
    limit: int
    protocol: Section
    """Our own instruction to the model, which opens the head of the prompt."""
    stretch: int = 0
    """What `limit` holds beyond the budget of an assumed window, for the question's sake."""

    @property
    def room(self) -> int:
        fixed = self.system_tokens + self.tool_tokens + self.protocol.tokens
        return self.limit - fixed - PROMPT_OVERHEAD

    def too_small_for_direct(self, tokens: int) -> BudgetError:
        remedy = 'Use mode="auto", which folds and summarises, or a larger window.'
        return self.too_small_for("the whole conversation", tokens, remedy)

    def too_small_for(self, part: str, tokens: int, remedy: str = "") -> BudgetError:
        if self.system_tokens or self.tool_tokens:
            part += (
                f" beside the system prompt ({self.system_tokens} tokens) and the tool "
                f"definitions ({self.tool_tokens})"
            )
            remedy = remedy or f"{_REMEDY}, shorten the system prompt, or offer fewer tools."
        return BudgetError(
            part, self.limit - self.room + tokens, self.limit, remedy or f"{_REMEDY}."
        )


def fixed_part(
    system: str, protocol: str, request: Request, builder: PartBuilder, limit: int
) -> Fixed:
    system = system if system.strip() else ""
    tokens = builder.counter.message({"role": "system", "content": system}) if system else 0
    cost = builder.counter.text(protocol) + MESSAGE_OVERHEAD if protocol else 0
    own = Section("state protocol", protocol, cost)
    return Fixed(system, tokens, builder.counter.tools(request.tools), limit - request.reserve, own)


def stretched(fixed: Fixed, current: Turn, selector: FactSelector, most: int | None) -> Fixed:
    """With room for the whole question beside all else, if it would be cut, up to `most` more."""
    # The same answer on every round of a loop, and on a second draft with a margin.
    usual = fixed.room - (fixed.room // 3 if current.rounds else 0) - _STRETCH_MARGIN
    if current.opening.tokens + selector.head(fixed.room).section.tokens <= usual:
        return fixed
    stretch = current.opening.tokens if most is None else min(current.opening.tokens, most)
    return replace(fixed, limit=fixed.limit + stretch, stretch=stretch)


def _room_for_question(current: Turn, selector: FactSelector, room: int) -> int:
    for_round = min(current.rounds[-1].tokens, room // 3) if current.rounds else 0
    rules = selector.head(room).section.tokens
    return max(room - for_round - min(rules + 30, room // 2), _SHORTEST_QUESTION)


@dataclass(frozen=True)
class Draft:
    context: Context
    question: Part
    loop: Loop
    skipped: Section
    """Says which rounds of the loop were left out."""


def draft(
    request: Request, conversation: Conversation, selector: FactSelector, fixed: Fixed, margin: int
) -> Draft:
    """Choose what to send, keeping `margin` tokens free."""
    builder, current = selector.builder, conversation.current
    room = fixed.room - margin
    if builder.policy.mode == "direct":
        context = Planner(request, conversation, selector, current.opening).plan(2**31)
        return Draft(context, current.opening, Loop(current.rounds), Section("rounds"))

    if conversation.reminder:
        room -= builder.counter.text(conversation.reminder) + 1
    question = _question(request, conversation, selector, fixed, room)
    room -= question.tokens
    planner = Planner(request, conversation, selector, question)
    glue = label_cost("question", builder) + label_cost("conversation", builder) + MESSAGE_OVERHEAD
    if request.layout == "history":
        glue += builder.filler("assistant", "noted").tokens

    context = planner.plan(room - glue)
    loop, skipped = Loop(current.rounds), Section("rounds")
    if current.rounds:
        need = min(loop.tokens, folded_size(current.rounds, builder))
        if need > room - glue - context.tokens:
            context = planner.plan(_beside_loop(need, current.rounds[-1], selector, room - glue))
        left = room - context.tokens - (glue if context.tokens else 0)
        loop = fit_loop(current.rounds, builder, left)
        if loop.dropped and (cost := _skipped(loop, builder).tokens + glue) < left // 4:
            loop = fit_loop(current.rounds, builder, left - cost)
            skipped = _skipped(loop, builder)
    return Draft(context, question, loop, skipped)


def _question(
    request: Request, conversation: Conversation, selector: FactSelector, fixed: Fixed, room: int
) -> Part:
    builder, question, rounds = (
        selector.builder,
        conversation.current.opening,
        conversation.current.rounds,
    )
    least_round = (
        shrunk_round(rounds[-1], builder, 0).tokens if _is_tight(conversation, room) else 0
    )
    most = room - least_round
    if request.layout != "history" and not (fixed.stretch and fixed.stretch == question.tokens):
        most = min(most, _room_for_question(conversation.current, selector, room))
        if question.tokens > most >= _SHORTEST_QUESTION:
            # Short of the most, so that the turn before it keeps some room too.
            target = max(most * 4 // 5, _SHORTEST_QUESTION)
            question = builder.shrunk(question, target, f"there is room for {target}")
    if question.tokens > most:
        needed = least_round + question.tokens
        if request.layout != "history":
            needed = least_round + min(question.tokens, _SHORTEST_QUESTION)
        part = "the question and the latest tool round" if rounds else "the question"
        raise fixed.too_small_for(part, needed)
    return question


def _is_tight(conversation: Conversation, room: int) -> bool:
    current = conversation.current
    return bool(current.rounds) and current.opening.tokens + current.rounds[-1].tokens > room


def _beside_loop(need: int, latest: Round, selector: FactSelector, room: int) -> int:
    """The room for context beside a tool loop that wants `need`."""
    # In steps, so that the context is not cut afresh on every round.
    step = max(1, selector.room // 8)
    left = (room - need) // step * step
    least = selector.head(room).section.tokens + max(int(_CONTEXT_IN_A_LOOP * selector.room), 80)
    if left >= least:
        return left
    if latest.tokens <= room - least:
        return least
    return min(least, room - shrunk_round(latest, selector.builder, 0).tokens - min(room // 4, 100))


def _skipped(loop: Loop, builder: PartBuilder) -> Section:
    if not loop.dropped:
        return Section("rounds")
    first, last = loop.dropped[0].start, loop.dropped[-1].end - 1
    line = builder.words("fillers", "rounds").format(
        count=len(loop.dropped), first=first, last=last
    )
    return section("rounds", [f"- {line}"], builder)

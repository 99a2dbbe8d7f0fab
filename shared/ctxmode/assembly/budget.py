"""Fitting the current turn and its context into the budget."""

from dataclasses import dataclass, replace

from ctxmode.assembly.anchors import FactSelector
from ctxmode.assembly.context import Context, Planner
from ctxmode.assembly.ledger import Sent, ledger_section, standing
from ctxmode.assembly.material import Conversation, Request
from ctxmode.assembly.parts import Part, PartBuilder
from ctxmode.assembly.rounds import fitted, shrunk_round
from ctxmode.assembly.sections import Section, label_cost
from ctxmode.assembly.summaries import summaries_for
from ctxmode.assembly.turns import Turn
from ctxmode.errors import BudgetError
from ctxmode.tokens import MESSAGE_OVERHEAD, PROMPT_OVERHEAD

_SHORTEST_QUESTION = 48
_STRETCH_MARGIN = 200
_SMALL_TAIL = 40
_LARGEST_LEDGER = 6000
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


@dataclass(frozen=True)
class Draft:
    context: Context
    current: Turn
    ledger: Section


def ledger_room(selector: FactSelector) -> int:
    return min(int(selector.builder.policy.ledger_share * selector.room), _LARGEST_LEDGER)


def ledger_of(conversation: Conversation, selector: FactSelector, most: int = 2**31) -> Section:
    """The same until the next compaction, since it covers nothing that came after the last."""
    builder, tokens = selector.builder, min(ledger_room(selector), most)

    def make() -> Section:
        parts = (p for turn in (*conversation.history, conversation.current) for p in turn.parts)
        sent: Sent = {
            entry.position: not any(note.setting in ("window", "tool_turns") for note in part.notes)
            for part in parts
            for entry in part.entries
        }
        ledger = standing(conversation.ledger, selector.book, selector.occasion.session)
        return ledger_section(ledger, sent, builder, tokens, conversation.expander)

    if not conversation.ledger.items:
        return Section("ledger")
    return builder.remember(("ledger", tokens, conversation.expander, selector.book.version), make)


def beside_a_run(conversation: Conversation, selector: FactSelector) -> int:
    """The room that a run's rounds leave for what the last turn brings to the question."""
    return int(conversation.tail_share * selector.room) + _glue(selector.builder) + _SMALL_TAIL


def _glue(builder: PartBuilder) -> int:
    return label_cost("question", builder) + label_cost("conversation", builder) + MESSAGE_OVERHEAD


def draft(
    request: Request, conversation: Conversation, selector: FactSelector, fixed: Fixed, margin: int
) -> Draft:
    """Choose what to send, keeping `margin` tokens free."""
    builder, current = selector.builder, conversation.current
    room = fixed.room - margin
    if builder.policy.mode == "direct":
        everything = Planner(request, conversation, selector, current.opening).plan(2**31)
        return Draft(everything, current, Section("ledger"))

    if conversation.reminder:
        room -= builder.counter.text(conversation.reminder) + 1
    current = replace(current, opening=_question(request, conversation, selector, fixed, room))
    room -= current.opening.tokens
    glue = _glue(builder)
    if request.layout == "history":
        glue += builder.filler("assistant", "noted").tokens
    rules = selector.head(max(room - glue, 0)).section.tokens
    latest = current.rounds[-1].tokens if current.rounds else 0
    ledger = ledger_of(conversation, selector)
    if ledger.tokens > (most := max(room - glue - rules - latest, (room - glue - rules) // 8)):
        ledger = ledger_of(conversation, selector, most // 2)
    room -= ledger.tokens

    planner = Planner(request, conversation, selector, current.opening)
    loop = current.tokens - current.opening.tokens
    # After a step the context stays small, or it would take the room that the step has made.
    context = None if _has_stepped(conversation) else planner.plan(room - glue)
    if context is None or (loop and loop > room - glue - context.tokens):
        context = planner.plan(_beside_loop(conversation, selector, room - glue), slack=False)
    left = room - context.tokens - (glue if context.tokens or ledger.tokens else 0)
    return Draft(context, fitted(current, builder, left) if loop else current, ledger)


def _has_stepped(conversation: Conversation) -> bool:
    rounds = conversation.current.rounds
    return bool(rounds) and rounds[0].start < conversation.frame.folded


def _question(
    request: Request, conversation: Conversation, selector: FactSelector, fixed: Fixed, room: int
) -> Part:
    builder, current = selector.builder, conversation.current
    question, rounds = current.opening, current.rounds
    tight = rounds and question.tokens + rounds[-1].tokens > room
    least_round = shrunk_round(rounds[-1], builder, 0).tokens if tight else 0
    most = room - least_round
    if request.layout != "history" and fixed.stretch != question.tokens:
        free = room - min(selector.head(room).section.tokens + 30, room // 2)
        # A fixed share for the loop, so that the question is not cut afresh on every round.
        if rounds and (current.tokens > free or _has_stepped(conversation)):
            free -= room // 3
        most = min(most, max(free, _SHORTEST_QUESTION))
        if question.tokens > most >= _SHORTEST_QUESTION:
            # Short of the most, so that the turn before it keeps some room too.
            target = max(most * 4 // 5, _SHORTEST_QUESTION)
            question = builder.shrunk(question, target, f"there is room for {target}")
    if question.tokens > most:
        needed = least_round + question.tokens
        if request.layout != "history":
            needed = least_round + min(question.tokens, _SHORTEST_QUESTION)
        part = "the question and the latest tool round" if rounds else "the question"
        raise fixed.too_small_for(part, needed + fixed.room - room)
    return question


def _beside_loop(conversation: Conversation, selector: FactSelector, room: int) -> int:
    """The room for context beside a tool loop: the same on every round, unless one is too large."""
    builder, latest = selector.builder, conversation.current.rounds[-1]
    rules = selector.head(room).section.tokens
    past = summaries_for(conversation.summaries, selector, selector.room).section.tokens
    past += sum(turn.tokens for turn in conversation.history)
    tail = beside_a_run(conversation, selector) - _glue(builder)
    if latest.tokens <= room - rules - tail:
        return min(rules + past + tail, room - latest.tokens)
    least = shrunk_round(latest, builder, 0).tokens + min(room // 4, 100)
    return min(rules + tail, room - least)

"""A session as it stands, read into the terms that the assembler works in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ctxmode.assembly.anchors import FactSelector
from ctxmode.assembly.budget import Fixed, fixed_part, stretched
from ctxmode.assembly.material import Conversation, Recall, Request
from ctxmode.assembly.parts import PartBuilder, outgoing
from ctxmode.assembly.quotations import Quotation
from ctxmode.assembly.report import Note
from ctxmode.assembly.turns import Turn, apart, turns_of
from ctxmode.assembly.window import as_framed
from ctxmode.facts import state_instruction
from ctxmode.languages import detect
from ctxmode.messages import Message, now, sendable, text_of
from ctxmode.policy import Policy
from ctxmode.records import Entry, Frame, Summary
from ctxmode.runtime.context import ReadView, SessionContext
from ctxmode.store import log
from ctxmode.text.dates import local
from ctxmode.tokens import MESSAGE_OVERHEAD

_CATCH_UP = 200


@dataclass(frozen=True)
class TurnInput:
    view: ReadView
    frame: Frame
    window: Sequence[Entry]
    cut: bool
    """The frame holds more than `window`, and far more than could be sent."""
    history: Sequence[Turn]
    current: Turn
    summaries: Sequence[Summary]
    selector: FactSelector
    fixed: Fixed

    @property
    def question(self) -> Entry | None:
        return self.current.question

    def conversation(
        self, recall: Recall | None, reminder: str, quotations: Sequence[Quotation] = ()
    ) -> Conversation:
        state = self.view.head.state
        return Conversation(
            history=as_framed(self.history, self.frame, self.selector.builder),
            current=self.current,
            frame=self.frame,
            summaries=self.summaries,
            recall=recall,
            tokens=state.tokens,
            sent=state.sent,
            reminder=reminder,
            quotations=quotations,
        )


def turn_input_of(
    context: SessionContext, view: ReadView, question: Message | None, request: Request, limit: int
) -> TurnInput:
    policy, state = context.policy, view.head.state
    frame = state.frames.get(state.task)
    if frame is None or frame.policy != context.policy_key:
        frame = Frame(context.policy_key)
    window, cut = _window(context, view, frame.start)
    asked = []
    if question:
        asked = [Entry(-1, question, local(question.get("created_at") or now(), policy.timezone))]
    language = frame.language or language_of([*window, *asked], policy)
    builder = builder_for(context, view, language, frame.start)
    history, current = _split(turns_of(window, builder), asked, request, builder, view.head.length)
    history = apart(history, current, builder)

    system = logged_system(view) if request.system is None else request.system
    protocol = state_instruction(language) if policy.state_protocol else ""
    fixed = fixed_part(sendable(system), protocol, request, builder, limit)
    if fixed.room <= 0:
        raise fixed.too_small_for("the question", current.opening.tokens)
    begin = history[0].start if history else current.start
    top = [summary for summary in view.top() if summary.start < begin] if policy.summarises else []
    # A replayed conversation keeps its own clock.
    time = next((e.message.get("created_at") for e in current.opening.entries), None)
    time = local(time or now(), policy.timezone)
    positions = {entry.position for entry in window}
    selector = FactSelector(view.book, view.occasion(time), builder, positions, fixed.room)
    if "window" not in policy.model_fields_set:
        ceiling = state.limits.get("ceiling")
        most = None if ceiling is None else max(ceiling - limit, 0)
        fixed = stretched(fixed, current, selector, most)
    return TurnInput(view, frame, window, cut, history, current, top, selector, fixed)


def language_of(entries: Sequence[Entry], policy: Policy) -> str:
    if policy.language != "auto":
        return policy.language
    said = [entry.text[:200] for entry in entries[-40:] if entry.role == "user"]
    return detect(" ".join(said))


def builder_for(context: SessionContext, view: ReadView, language: str, start: int) -> PartBuilder:
    """A press remembers its work by position and by identity, so it ends when those change."""
    cached = view.cached
    key = (view.head.epoch, view.head.state.task, start, language, view.book, context.policy)
    if cached.builder is None or cached.builder_key != key:
        cached.builder, cached.builder_key = (
            PartBuilder(context.policy, context.counter, language),
            key,
        )
    return cached.builder


def _window(context: SessionContext, view: ReadView, start: int) -> tuple[list[Entry], bool]:
    cached, head, task = view.cached, view.head, view.head.state.task
    key = (head.epoch, task, start, context.counter)
    newest_first: Iterable[Entry]
    if cached.window_key == key and 0 <= head.length - cached.window_end <= _CATCH_UP:
        new = log.forward(view.db, head.id, cached.window_end, head.length, context.pricing, task)
        newest_first = reversed([*cached.window, *new])
    else:
        newest_first = log.backward(view.db, head.id, start, head.length, context.pricing, task)
    window, cut = _latest(newest_first, 2 * context.policy.budget)
    cached.window_key, cached.window, cached.window_end = None if cut else key, window, head.length
    return window, cut


def _latest(newest_first: Iterable[Entry], most: int) -> tuple[list[Entry], bool]:
    """Whole turns, until those before the last would outgrow `most` even when folded."""
    kept: list[Entry] = []
    turns = size = 0
    for entry in newest_first:
        if size > most and turns > 3 and kept[-1].role == "user" and entry.role != "system":
            return kept[::-1], True
        kept.append(entry)
        role = entry.role
        if turns and role != "system":
            spoken = 0 if role == "tool" else len(entry.text)
            size += min(entry.tokens, MESSAGE_OVERHEAD + spoken)
        turns += role == "user"
    return kept[::-1], False


def _split(
    turns: list[Turn], asked: list[Entry], request: Request, builder: PartBuilder, length: int
) -> tuple[list[Turn], Turn]:
    """The turns that are past, and the one to be answered."""
    last = turns[-1] if turns else None
    if asked:
        opening = builder.part(outgoing(asked[0]), (asked[0],))
        if last and not last.rounds and last.opening.message == opening.message:
            return turns[:-1], last
        return turns, Turn(length, length, opening)
    if request.layout == "history":
        return turns, Turn(length, length, builder.filler("user", "continue"))
    if last and not last.answered:
        return turns[:-1], replace(last, closing=None)
    note = Note("repaired", "the question", "the log does not end on one, so one is filled in")
    filler = builder.filler("user", "continue" if last else "start")
    return turns, Turn(length, length, filler, notes=(note,))


def logged_system(view: ReadView) -> str:
    cached, head = view.cached, view.head
    if cached.system_key != (key := (head.epoch, head.state.system)):
        found = [] if head.state.system is None else [head.state.system]
        cached.system = "".join(text_of(e.message) for e in log.pick(view.db, head.id, found))
        cached.system_key = key
    return cached.system

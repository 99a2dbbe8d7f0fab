"""A session as it stands, read into the terms that the assembler works in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

from ctxmode.assembly.anchors import FactSelector
from ctxmode.assembly.budget import Fixed, fixed_part, stretched
from ctxmode.assembly.material import Conversation, Request
from ctxmode.assembly.parts import PartBuilder, outgoing
from ctxmode.assembly.quotations import Quotation
from ctxmode.assembly.recalled import Recall
from ctxmode.assembly.report import Note
from ctxmode.assembly.turns import Turn, as_past, turns_of, veiled
from ctxmode.assembly.window import as_framed
from ctxmode.facts import state_instruction
from ctxmode.languages import detect
from ctxmode.ledger import Ledger
from ctxmode.messages import Message, now, sendable, text_of
from ctxmode.policy import Policy
from ctxmode.records import Entry, Frame, Summary
from ctxmode.runtime import ledgers
from ctxmode.runtime.calibration import learned_ceiling
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.view import ReadView
from ctxmode.store import log
from ctxmode.store.session_rows import marks_of
from ctxmode.text.dates import local
from ctxmode.tokens import MESSAGE_OVERHEAD

_CATCH_UP = 200
_TAIL_OF_A_RUN = 0.1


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
    ledger: Ledger
    request: Request

    @property
    def question(self) -> Entry | None:
        return self.current.question

    @cached_property
    def expander(self) -> str:
        """Under whatever prefix the application has given it."""
        inner = (tool.get("function", tool) for tool in self.request.tools)
        names = (tool.get("name") for tool in inner if isinstance(tool, dict))
        return next((n for n in names if isinstance(n, str) and n.endswith("expand_message")), "")

    @cached_property
    def _framed(self) -> list[Turn]:
        frame, builder, expander = self.frame, self.selector.builder, self.expander
        return [
            as_framed(turn, frame, builder, expander, running=turn is self.current)
            for turn in (*self.history, self.current)
        ]

    def conversation(
        self, recall: Recall | None, reminder: str, quotations: Sequence[Quotation] = ()
    ) -> Conversation:
        state, request = self.view.head.state, self.request
        past = self.history or self.frame.start or len(self.view.family) > 1
        tail_share = _TAIL_OF_A_RUN if past or request.examples else 0
        if request.references:
            tail_share = max(_TAIL_OF_A_RUN, self.selector.builder.policy.recall_share)
        return Conversation(
            history=self._framed[:-1],
            current=self._framed[-1],
            frame=self.frame,
            summaries=self.summaries,
            recall=recall,
            tokens=state.tokens,
            sent=state.sent,
            reminder=reminder,
            quotations=quotations,
            ledger=self.ledger,
            expander=self.expander,
            tail_share=tail_share,
        )


def turn_input_of(
    context: SessionContext, view: ReadView, question: Message | None, request: Request, limit: int
) -> TurnInput:
    policy, state = context.policy, view.head.state
    frame = state.frames.get(state.task)
    if frame is None or frame.policy != context.policy_key:
        frame = Frame(context.policy_key)
    window, cut = _window(context, view, frame)
    asked = []
    if question:
        asked = [Entry(-1, question, local(question.get("created_at") or now(), policy.timezone))]
    language = frame.language or language_of([*window, *asked], policy)
    builder = builder_for(context, view, language, frame)
    history, current = _split(turns_of(window, builder), asked, request, builder, view.head.length)
    history = as_past(history, current, builder)
    if view.book.veils:
        history = [
            veiled(turn, lambda e: view.veiled(e, view.head.name), builder) for turn in history
        ]

    system = logged_system(view) if request.system is None else request.system
    protocol = state_instruction(language) if policy.state_protocol else ""
    fixed = fixed_part(sendable(system), protocol, request, builder, limit)
    if fixed.room <= 0:
        raise fixed.too_small_for("the question", current.opening.tokens)
    begin = history[0].start if history else current.start
    top = [summary for summary in view.top() if summary.start < begin] if policy.summarises else []
    # A replayed conversation keeps its own clock.
    time = current.question.message.get("created_at") if current.question else None
    positions = {entry.position for entry in window}
    selector = FactSelector(view.book, view.occasion(time), builder, positions, fixed.room)
    if "window" not in policy.model_fields_set:
        ceiling = learned_ceiling(context, view.head)
        most = None if ceiling is None else max(ceiling - limit, 0)
        fixed = stretched(fixed, current, selector, most)
    ledger = Ledger()
    if len(window) < view.head.length or frame.ledger:
        stored = partial(ledgers.up_to, context, view.db, view.head, state.task, frame.ledger)
        ledger = builder.remember("stored ledger", stored)
    return TurnInput(
        view, frame, window, cut, history, current, top, selector, fixed, ledger, request
    )


def language_of(entries: Sequence[Entry], policy: Policy) -> str:
    if policy.language != "auto":
        return policy.language
    said = [entry.text[:200] for entry in entries[-40:] if entry.role == "user"]
    return detect(" ".join(said))


def builder_for(
    context: SessionContext, view: ReadView, language: str, frame: Frame
) -> PartBuilder:
    """A builder remembers its work by position, so it ends when the window moves."""
    cached = view.cached
    head, book = view.head, view.book
    key = (head.epoch, head.state.task, frame, language, book, book.veils, context.policy)
    if cached.builder is None or cached.builder_key != key:
        cached.builder, cached.builder_key = (
            PartBuilder(context.policy, context.counter, language),
            key,
        )
    return cached.builder


def _window(context: SessionContext, view: ReadView, frame: Frame) -> tuple[list[Entry], bool]:
    cached, head, task = view.cached, view.head, view.head.state.task
    key = (head.epoch, task, frame, context.counter)
    newest_first: Iterable[Entry]
    if cached.window_key == key and 0 <= head.length - cached.window_end <= _CATCH_UP:
        start, pricing = cached.window_end, context.pricing
        own = view.appended.entries(start, marks_of(head), task, pricing)
        new = own or log.forward(view.db, head.id, start, head.length, pricing, task)
        newest_first = reversed([*cached.window, *new])
    else:
        start = max(frame.start, frame.folded)
        newest_first = chain(
            log.backward(view.db, head.id, start, head.length, context.pricing, task),
            reversed(list(log.pick(view.db, head.id, frame.kept))),
        )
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

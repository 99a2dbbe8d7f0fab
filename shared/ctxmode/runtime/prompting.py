"""One call of `assemble`: compact if that is due, build the prompt, and keep its report."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from time import perf_counter, time
from typing import Any, get_args

from ctxmode.assembly.material import Layout, Request
from ctxmode.assembly.parts import outgoing, says_nothing
from ctxmode.assembly.prompt import build
from ctxmode.assembly.report import Note, Prompt
from ctxmode.errors import BudgetError, InputError
from ctxmode.facts import state_request
from ctxmode.messages import Message, check_json, checked, text_of
from ctxmode.records import Entry
from ctxmode.runtime import (
    background,
    compacting,
    embedding,
    model_jobs,
    preparing,
    recalling,
    rederiving,
    reporting,
)
from ctxmode.runtime.calibration import limit_of
from ctxmode.runtime.context import Meaning, SessionContext
from ctxmode.runtime.models import Allowance
from ctxmode.runtime.pointing import with_pointed_at
from ctxmode.runtime.reporting import Outcome
from ctxmode.runtime.turn_input import TurnInput, turn_input_of
from ctxmode.runtime.view import ReadView
from ctxmode.store.session_rows import SessionRow

_COMPACTIONS_TRIED = 3


def question_of(given: str | Mapping[str, Any] | None) -> Message | None:
    if given is None:
        return None
    question = {"role": "user", "content": given} if isinstance(given, str) else given
    message = checked(question, "The question")
    if message["role"] != "user":
        raise InputError("The question must be text, or a message with the role user.")
    return None if says_nothing(outgoing(Entry(-1, message, ""))) else message


def check(request: Request) -> Request:
    if not isinstance(request.system, str | None):
        raise InputError(f"system must be text; got {type(request.system).__name__}.")
    if not isinstance(request.tools, list | tuple) or not all(
        isinstance(tool, dict) for tool in request.tools
    ):
        raise InputError("tools must be a list of dicts, as the provider takes them.")
    check_json(request.tools, "A tool definition")
    if not isinstance(request.examples, list | tuple) or not all(
        isinstance(example, str) for example in request.examples
    ):
        raise InputError("examples must be a list of texts.")
    if not isinstance(request.reserve, int) or request.reserve < 0:
        raise InputError(f"reserve must be a number of tokens; got {request.reserve!r:.40}.")
    if request.layout not in get_args(Layout):
        raise InputError(f"layout must be one of {', '.join(get_args(Layout))}.")
    return request


class _Stages(dict[str, float]):
    """Seconds spent, by stage."""

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        start = perf_counter()
        try:
            yield
        finally:
            self[name] = self.get(name, 0.0) + perf_counter() - start


def assemble(
    context: SessionContext, question: Message | None, request: Request, *, record: bool = True
) -> Prompt:
    policy, stages = context.policy, _Stages()
    allowance = Allowance(context.models, 0 if policy.background else policy.model_calls)
    context.prompted_at = time()
    rederiving.for_session(context)
    if policy.extract_facts:
        with stages.timing("extract"):
            model_jobs.extract_facts(context, allowance)
    meaning = None
    if (context.models.embedder or callable(policy.intents)) and (
        policy.recalls or policy.summarises
    ):
        with stages.timing("embed"):
            meaning = _understood(context, question, request)

    compacted, tries = False, _COMPACTIONS_TRIED
    while True:
        with stages.timing("build"):
            seen, outcome = _attempt(context, question, request, meaning, compact=tries > 0)
        if isinstance(outcome, Outcome):
            break
        with stages.timing("compact"):
            compacted = compacting.commit(context, outcome)
        tries = 0 if compacted else tries - 1
        if compacted and context.models.llm:
            with stages.timing("summarise"):
                model_jobs.improve_summaries(context, allowance)
    if policy.background and (compacted or meaning or policy.extract_facts):
        background.start(context)
    if not record:
        return outcome.built.prompt
    with stages.timing("record"):
        prompt = reporting.recorded(context, seen, outcome, compacted)
    for note in prompt.report.notes:
        if note.action in ("left out", "clipped"):
            context.emit(
                "drop", action=note.action, reason=note.reason, start=note.start, end=note.end
            )
    context.emit("prompt", tokens=prompt.tokens, budget=prompt.budget, seconds=dict(stages))
    return prompt


def glance(context: SessionContext, question: Message | None, request: Request) -> Prompt:
    """A prompt that will not be sent: nothing is compacted or recorded, and no model is asked."""
    _, outcome = _attempt(context, question, request, None, compact=False)
    assert isinstance(outcome, Outcome)
    return outcome.built.prompt


def _understood(
    context: SessionContext, question: Message | None, request: Request
) -> Meaning | None:
    """Put the question to the application's models, while no transaction is open."""
    with context.read_view() as view:
        inputs = turn_input_of(context, view, question, request, context.policy.budget)
        asked = text_of(inputs.question.message) if inputs.question else ""
        if not asked.strip() or not recalling.has_a_past(context, inputs):
            return None
    preparing.intent(context, recalling.gist(asked))
    meaning = (
        embedding.meaning_of(context, recalling.gist(asked)) if context.models.embedder else None
    )
    if meaning is None or context.policy.background:
        return meaning
    return meaning if embedding.catch_up(context, meaning) else None


def _attempt(
    context: SessionContext,
    question: Message | None,
    request: Request,
    meaning: Meaning | None,
    compact: bool,
) -> tuple[SessionRow, Outcome | compacting.Compaction]:
    """No lock is held meanwhile, so it is made again if the log was rewritten under it."""
    for last in (False, False, True):
        with context.read_view() as view:
            outcome = _fitted(context, view, question, request, meaning, compact)
            if last or not view.is_stale():
                break
    return view.head, outcome


def _fitted(
    context: SessionContext,
    view: ReadView,
    question: Message | None,
    request: Request,
    meaning: Meaning | None,
    compact: bool,
) -> Outcome | compacting.Compaction:
    def within(limit: int) -> Outcome | compacting.Compaction:
        inputs = turn_input_of(context, view, question, request, limit)
        due = compacting.due(context, inputs, meaning and meaning.model) if compact else None
        return due or _built(context, inputs, request, meaning)

    limit, most = limit_of(context, view.head), limit_of(context, view.head, allowance=False)
    try:
        return within(limit)
    except BudgetError:
        # Usage figures can be wrong, and no new one would come while nothing is sent.
        if limit == most:
            raise
        return within(most)


def _built(
    context: SessionContext, inputs: TurnInput, request: Request, meaning: Meaning | None
) -> Outcome:
    policy, builder, state = context.policy, inputs.selector.builder, inputs.view.head.state
    if inputs.cut and policy.mode == "direct":
        raise inputs.fixed.too_small_for_direct(state.tokens)
    turns = state.turns + (inputs.current.start == inputs.view.head.length)
    remind = policy.state_protocol and turns % policy.state_every == 0
    reminder = state_request(builder.language) if remind else ""
    conversation = inputs.conversation(recalling.recall_for(context, inputs, meaning), reminder)
    conversation = with_pointed_at(context, inputs, conversation)
    built = build(request, conversation, inputs.selector, inputs.fixed)
    built.prompt.report.notes.extend(_unimproved(inputs, built.prompt.report.summaries))
    asked = inputs.question
    question = {
        "text": recalling.gist(asked.text) if asked else "",
        "position": inputs.current.start,
        "time": asked.time if asked else "",
    }
    unlogged = asked is not None and asked.position < 0
    return Outcome(built, question, reply_at=inputs.view.head.length + unlogged)


def _unimproved(inputs: TurnInput, shown: Sequence[Sequence[int]]) -> Iterator[Note]:
    for summary in inputs.summaries:
        if summary.origin in ("fallback", "pending") and [summary.start, summary.end] in shown:
            reason = summary.note or "the model has not yet improved it; flush() does that now"
            subject = f"the summary of {model_jobs.subject_of(summary)}"
            setting = "model_calls" if summary.origin == "pending" else ""
            yield Note("fallback", subject, reason, summary.start, summary.end, setting)

"""Bringing the log into line with a list that a framework keeps, and may have edited or forked.

Messages are compared by what they say, not by id. System messages take no part in that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ctxmode.history import aligning, retention
from ctxmode.history.aligning import Plan
from ctxmode.history.rewriting import Change, GivenList, HeldLog, Version, awaits_reply
from ctxmode.messages import Message, digest, is_own_words, role_of
from ctxmode.runtime.context import SessionContext


@dataclass(frozen=True)
class ListSource:
    """What the caller knows of its list."""

    whole: bool = False
    """It is an application's own state, from which no tool round is left out for brevity."""
    summarised: bool = False
    """Its first message is a summary, in place of messages that are to stay in the log."""
    removed: Callable[[], bool] = lambda: False
    """Whether the application deleted the opening that it lacks. Asked only when it lacks one."""
    erase: bool = False
    """A conversation that the application deleted is deleted here too, not set aside."""


def signature(message: Message) -> str:
    """What `sync` compares. A system message has none."""
    role = role_of(message)
    return "" if role == "system" else role[0] + digest(message)


def sync(
    context: SessionContext,
    signatures: list[str],
    message_at: Callable[[int], Message],
    resume: bool,
    source: ListSource | None = None,
) -> Version:
    """Only the messages that the log lacks are asked for.

    With `resume`, a list that holds only a question goes on from the end of the log.
    """
    source = source or ListSource()
    removed: bool | None = None
    while True:
        given = GivenList(signatures, message_at)
        with context.read_view() as view:
            held = HeldLog(view)
            if source.summarised and held.marks and given.marks:
                given.skip(0)
            _skip_repeats(given, held)
            plan = _plan(given, held, resume, source)
            lacks_opening = not source.summarised and _lacks_opening(plan, given, held)
            if lacks_opening and removed:
                start = held.base if plan.matched and plan.begins < len(held.marks) else 0
                plan = aligning.planned(given.marks, held.logged, start, source.whole)
            change = Change(plan, given, held, moves_base=True)
        # The application's own code, so not while the store is held.
        if lacks_opening and removed is None and (removed := source.removed()):
            continue
        if lacks_opening and removed and source.erase and not plan.matched:
            retention.clear(context.store, context.id)
        elif version := change.write(context):
            return version


def ask(context: SessionContext, question: Message) -> Version:
    """Make this the log's last turn. A question that is waiting for its answer is stored once."""
    return _apply(context, [question], lambda marks, held: aligning.continued(marks, held.logged))


def answer(
    context: SessionContext, asked: Sequence[Message], messages: Sequence[Message]
) -> Version:
    """Add to the turn that stood at `asked`, wherever other requests have left it."""
    known = sum(map(bool, map(signature, asked)))
    ends = bool(messages) and not awaits_reply(messages[-1])

    def plan(marks: list[str], held: HeldLog) -> Plan:
        if not held.marks:  # It was cleared meanwhile, and an answer must not bring it back.
            return Plan(0, [], 0)
        if not known:
            return aligning.planned(marks, held.logged, len(held.marks), whole=True)
        return aligning.answered(marks, known, ends, held.logged)

    return _apply(context, [*asked, *messages], plan)


def merge(context: SessionContext, messages: Sequence[Message]) -> int:
    """Import a conversation, less what the log has of it. Returns how many messages were new."""
    new = 0

    def plan(marks: list[str], held: HeldLog) -> Plan:
        nonlocal new
        made = aligning.merged(marks, held.marks, held.base, not is_own_words(held.message(0)))
        new = sum(len(turn.given) for turn in made.turns)
        return made

    _apply(context, messages, plan, moves_base=True)
    return new


def _apply(
    context: SessionContext,
    messages: Sequence[Message],
    plan: Callable[[list[str], HeldLog], Plan],
    moves_base: bool = False,
) -> Version:
    given = GivenList([*map(signature, messages)], messages.__getitem__)
    while True:
        with context.read_view() as view:
            held = HeldLog(view)
            change = Change(plan(given.marks, held), given, held, moves_base)
        if version := change.write(context):
            return version


def _skip_repeats(given: GivenList, held: HeldLog) -> None:
    """A question that is asked again before it has an answer is the same question."""
    marks = given.marks
    index = common = aligning.shared(marks, held.marks, held.base)
    question = next((marks[n] for n in reversed(range(index)) if marks[n][0] == "u"), None)
    while index < len(marks):
        if marks[index] == question and _unanswered(given, index, held, index == common):
            given.skip(index)
            common = aligning.shared(marks, held.marks, held.base)
            continue
        question = marks[index] if marks[index][0] == "u" else question
        index += 1


def _unanswered(given: GivenList, index: int, held: HeldLog, in_log: bool) -> bool:
    if given.marks[index - 1][0] != "t":
        return given.marks[index - 1][0] == "u" or awaits_reply(given.message(index - 1))
    # Only the log knows whether a tool's result was the answer.
    return in_log and held.logged.goes_on(held.base + index - 1)


def _plan(given: GivenList, held: HeldLog, resume: bool, source: ListSource) -> Plan:
    marks, logged, size = given.marks, held.logged, len(held.marks)
    if resume and not marks:
        return Plan(size, [], size)
    if resume and all(mark[0] == "u" for mark in marks):
        same = None if source.summarised else _same_opening(given, held)
        if same is None and held.head.state.turns == len(marks) == aligning.shared(
            marks, held.marks, 0
        ):
            return aligning.planned(marks, logged, 0, source.whole)  # A second try at the start.
        if not same:
            return aligning.continued(marks, logged)
    plan = aligning.aligned(marks, logged, held.base, source.whole)
    if source.summarised and not plan.matched:
        return aligning.planned(marks, logged, size, source.whole)
    return plan


def _same_opening(given: GivenList, held: HeldLog) -> bool | None:
    """Whether the list begins with the message that the last one did. None if ids cannot tell.

    Here alone an id is heeded: by its words, an edited first question is just like a new one.
    """
    old, new = held.message(held.base).get("id"), given.message(0).get("id")
    return old == new if old and new else None


def _lacks_opening(plan: Plan, given: GivenList, held: HeldLog) -> bool:
    if not held.marks or not given.marks:
        return False
    if plan.matched:
        passed = range(held.base, plan.begins)
        return any(held.marks[n][0] == "u" and n not in held.logged.overlapped for n in passed)
    return not _same_opening(given, held)

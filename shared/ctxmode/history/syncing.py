"""Bringing the log into line with a list that a framework keeps, and may have edited or forked.

Messages are compared by what they say, not by id. System messages take no part in that.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ctxmode.history import aligning, retention
from ctxmode.history.aligning import Logged, Plan, Turn
from ctxmode.messages import Message, calls_of, digest, role_of
from ctxmode.runtime import writing
from ctxmode.runtime.context import ReadView, SessionContext
from ctxmode.store import log, session_rows

Version = tuple[int, int]
"""Of the log. It differs after every write."""

ENDS_TURN = "return_direct"
"""The key that marks a tool result which was itself the answer."""
_NOTES_KEPT = 64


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


class _Given:
    """A framework's list. It can be long and is mostly known, so it is walked only in C."""

    def __init__(self, signatures: list[str], message_at: Callable[[int], Message]) -> None:
        self.at = message_at
        self.marks = list(filter(None, signatures))
        self.systems: list[int] = []
        for _ in range(len(signatures) - len(self.marks)):
            self.systems.append(signatures.index("", self.systems[-1] + 1 if self.systems else 0))
        self._skipped = list(self.systems)

    def place(self, index: int) -> int:
        """Where the message with this index among `marks` stands in the list."""
        for skipped in self._skipped:
            index += skipped <= index
        return index

    def message(self, index: int) -> Message:
        return self.at(self.place(index))

    def skip(self, index: int) -> None:
        self._skipped = sorted([*self._skipped, self.place(index)])
        del self.marks[index]


class _Log:
    """The live log at one moment."""

    def __init__(self, view: ReadView) -> None:
        self.view, self.head = view, view.head
        cached, state = view.cached, view.head.state
        valid = cached.digested.catch_up(view.db, session_rows.marks_of(view.head))
        kept = bisect_left(cached.positions, valid)
        del cached.positions[kept:], cached.digests[kept:]
        for position, mark, role in log.outline(view.db, view.head.id, valid, view.head.length):
            cached.positions.append(position)
            cached.digests.append(role[0] + mark)
        self.positions, self.marks = cached.positions, cached.digests
        self.base = bisect_left(self.positions, state.base)
        overlapped = {self._index(note) for note in state.overlapped} - {-1}
        self.logged = Logged(self.marks, self._goes_on, overlapped, state.displaced)

    def _index(self, note: str) -> int:
        """Any other rewriting of the log makes a note void."""
        position, _, mark = note.partition(":")
        index = bisect_left(self.positions, int(position))
        return index if self.marks[index : index + 1] == [mark] else -1

    def message(self, index: int) -> Message:
        """Empty if there is none, or it was forgotten."""
        entries = log.pick(self.view.db, self.head.id, self.positions[index : index + 1])
        return next((entry.message for entry in entries), {})

    def _goes_on(self, index: int) -> bool:
        message = self.message(index)
        return bool(message) and awaits_reply(message)

    def position(self, index: int) -> int:
        return self.positions[index] if index < len(self.positions) else self.head.length


def awaits_reply(message: Message) -> bool:
    """Whether a turn that ends on this message is unfinished."""
    if role_of(message) == "assistant":
        return bool(calls_of(message))
    return not message.get(ENDS_TURN)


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
        given = _Given(signatures, message_at)
        with context.read_view() as view:
            held = _Log(view)
            if source.summarised and held.marks and given.marks:
                given.skip(0)
            _skip_repeats(given, held)
            plan = _plan(given, held, resume, source)
            lacks_opening = not source.summarised and _lacks_opening(plan, given, held)
            if lacks_opening and removed:
                start = held.base if plan.matched and plan.begins < len(held.marks) else 0
                plan = aligning.planned(given.marks, held.logged, start, source.whole)
            change = _Change(plan, given, held, moves_base=True)
        # The application's own code, so not while the store is held.
        if lacks_opening and removed is None and (removed := source.removed()):
            continue
        if lacks_opening and removed and source.erase and not plan.matched:
            retention.clear(context.store, context.id)
        elif version := change.write(context):
            return version


def ask(context: SessionContext, question: Message) -> Version:
    """Make this the log's last turn. A question that is waiting for its answer is stored once."""
    return _apply(context, [question], aligning.continued, moves_base=False)


def answer(
    context: SessionContext, asked: Sequence[Message], messages: Sequence[Message]
) -> Version:
    """Add to the turn that stood at `asked`, wherever other requests have left it."""
    known = sum(map(bool, map(signature, asked)))
    ends = bool(messages) and not awaits_reply(messages[-1])

    def plan(marks: list[str], logged: Logged) -> Plan:
        if not logged.marks:  # It was cleared meanwhile, and an answer must not bring it back.
            return Plan(0, [], 0)
        if not known:
            return aligning.planned(marks, logged, len(logged.marks), whole=True)
        return aligning.answered(marks, known, ends, logged)

    return _apply(context, [*asked, *messages], plan, moves_base=False)


def merge(context: SessionContext, messages: Sequence[Message]) -> int:
    """Import a conversation, less what the log has of it. Returns how many messages were new."""
    new = 0

    def plan(marks: list[str], logged: Logged) -> Plan:
        nonlocal new
        made = aligning.merged(marks, logged.marks)
        new = sum(len(turn.given) for turn in made.turns)
        return made

    _apply(context, messages, plan, moves_base=False)
    return new


def _apply(
    context: SessionContext,
    messages: Sequence[Message],
    plan: Callable[[list[str], Logged], Plan],
    moves_base: bool,
) -> Version:
    given = _Given([*map(signature, messages)], messages.__getitem__)
    while True:
        with context.read_view() as view:
            held = _Log(view)
            change = _Change(plan(given.marks, held.logged), given, held, moves_base)
        if version := change.write(context):
            return version


def _skip_repeats(given: _Given, held: _Log) -> None:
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


def _unanswered(given: _Given, index: int, held: _Log, in_log: bool) -> bool:
    if given.marks[index - 1][0] != "t":
        return given.marks[index - 1][0] == "u" or awaits_reply(given.message(index - 1))
    # Only the log knows whether a tool's result was the answer.
    return in_log and held.logged.goes_on(held.base + index - 1)


def _plan(given: _Given, held: _Log, resume: bool, source: ListSource) -> Plan:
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


def _same_opening(given: _Given, held: _Log) -> bool | None:
    """Whether the list begins with the message that the last one did. None if ids cannot tell.

    Here alone an id is heeded: by its words, an edited first question is just like a new one.
    """
    old, new = held.message(held.base).get("id"), given.message(0).get("id")
    return old == new if old and new else None


def _lacks_opening(plan: Plan, given: _Given, held: _Log) -> bool:
    if not held.marks or not given.marks:
        return False
    if plan.matched:
        passed = range(held.base, plan.begins)
        return any(held.marks[n][0] == "u" and n not in held.logged.overlapped for n in passed)
    return not _same_opening(given, held)


class _Change:
    """A plan as rows to write, worked out while the log was as the plan saw it."""

    def __init__(self, plan: Plan, given: _Given, held: _Log, moves_base: bool) -> None:
        self._seen = head = held.head
        same, turns = _unchanged(plan)
        self._keep = keep = held.position(same)
        self._items: list[Message | int] = []
        placed = self._fill(turns, given, held)

        def position(index: int) -> int:
            beyond = placed[index - same : index - same + 1] if index >= same else []
            return keep + beyond[0] if beyond else min(held.position(index), keep)

        self._base = position(plan.begins) if moves_base else min(head.state.base, keep)
        # A turn that is only moved is no branch.
        self._branch = bool(plan.dropped) or head.length - keep > len(held.marks) - same
        self._overlapped = [
            f"{position(index)}:{mark}" for index, mark in _overlapped(plan, given, held)
        ][-_NOTES_KEPT:]
        asked = {given.marks[turn.given[0]] for turn in turns if turn.given}
        waiting = (t for t in plan.dropped[-_NOTES_KEPT:] if held.marks[t[0]][0] == "u")
        self._displaced = [
            *(mark for mark in head.state.displaced if mark not in asked),
            *(held.marks[turn[0]] for turn in waiting if held.logged.waits(turn)),
        ][-_NOTES_KEPT:]

    def _fill(self, turns: list[Turn], given: _Given, held: _Log) -> list[int]:
        """So that the list's last system message is the log's, once. Returns the others' places."""
        order: list[tuple[bool, int]] = []
        for turn in turns:
            order += [(True, held.positions[index]) for index in turn.logged]
            order += [(False, given.place(index)) for index in turn.given]
        order = _with_systems(order, given)
        current = None
        if given.systems:
            position = log.last_system(held.view.db, held.head, self._keep)
            entries = log.pick(held.view.db, held.head.id, [] if position is None else [position])
            current = next((digest(entry.message) for entry in entries), None)
        placed = []
        for logged, at in order:
            item = at if logged else given.at(at)
            if isinstance(item, int) or role_of(item) != "system":
                placed.append(len(self._items))
            elif current == (current := digest(item)):
                continue
            self._items.append(item)
        return placed

    def write(self, context: SessionContext) -> Version | None:
        """None if another request has changed the log meanwhile."""
        seen, notes = self._seen, (self._base, self._overlapped, self._displaced)
        as_noted = notes == (seen.state.base, seen.state.overlapped, seen.state.displaced)
        if as_noted and not self._items and self._keep == seen.length:
            return seen.epoch, seen.length
        batch = writing.prepared(context, self._items, after=self._keep)
        with context.writing() as (db, head):
            if head.length != seen.length or (head.length and head.epoch != seen.epoch):
                return None
            writing.rewind(db, head, self._keep, keep=self._branch)
            writing.append(context, db, head, batch)
            head.state.base, head.state.overlapped, head.state.displaced = notes
        return head.epoch, head.length


def _unchanged(plan: Plan) -> tuple[int, list[Turn]]:
    """The index up to which the log stays as it is, and what is to follow."""
    same = plan.first
    for number, turn in enumerate(plan.turns):
        if not turn.logged or turn.logged[0] != same:
            return same, plan.turns[number:]
        same = turn.logged.stop
        if turn.given:
            return same, [turn._replace(logged=range(0)), *plan.turns[number + 1 :]]
    return same, []


def _with_systems(order: list[tuple[bool, int]], given: _Given) -> list[tuple[bool, int]]:
    """Each system message goes before the new message that it stood before in the list."""
    systems, result = set(given.systems), []
    for logged, at in order:
        first = at
        while not logged and first - 1 in systems:
            first -= 1
        result += [*((False, place) for place in range(first, at)), (logged, at)]
    if not given.systems or (last := (False, given.systems[-1])) in result:
        return result
    return [*result, last] if all(lgd or at < last[1] for lgd, at in result) else [last, *result]


def _overlapped(plan: Plan, given: _Given, held: _Log) -> Iterable[tuple[int, str]]:
    """The index that each overlapped turn will have, and the mark of its question."""
    # A list that holds them all has caught up, and from now on what it lacks was removed.
    behind = any(turn.overlapped for turn in plan.turns)
    for index in sorted(held.logged.overlapped):
        if index < (plan.first if behind else min(plan.first, plan.begins)):
            yield index, held.marks[index]
    index = plan.first
    for turn in plan.turns:
        if turn.overlapped:
            yield index, held.marks[turn.logged[0]] if turn.logged else given.marks[turn.given[0]]
        index += len(turn.logged) + len(turn.given)

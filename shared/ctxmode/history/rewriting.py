"""Carrying out a plan for the log: the list and the log as the plan sees them, and the write."""

from bisect import bisect_left
from collections.abc import Callable, Iterable

from sqlalchemy import Connection

from ctxmode.history.aligning import Logged, Plan, Turn
from ctxmode.messages import Message, calls_of, digest, role_of
from ctxmode.runtime import preparing, writing
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.view import ReadView
from ctxmode.store import log, session_rows
from ctxmode.store.session_rows import SessionRow

Version = tuple[int, int]
"""Of the log. It differs after every write."""

ENDS_TURN = "return_direct"
"""The key that marks a tool result which was itself the answer."""
_NOTES_KEPT = 64


class GivenList:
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


class HeldLog:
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


class Change:
    """A plan as rows to write, worked out while the log was as the plan saw it."""

    def __init__(self, plan: Plan, given: GivenList, held: HeldLog, moves_base: bool) -> None:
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

    def _fill(self, turns: list[Turn], given: GivenList, held: HeldLog) -> list[int]:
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
        batch = preparing.prepared(context, self._items, after=self._keep)

        def work(db: Connection, head: SessionRow) -> None:
            if head.length != seen.length or (head.length and head.epoch != seen.epoch):
                raise writing.MovedOnError
            writing.rewind(db, head, self._keep, keep=self._branch)
            writing.append(context, db, head, batch)
            head.state.base, head.state.overlapped, head.state.displaced = notes

        try:
            head = context.write(work, seen)
        except writing.MovedOnError:
            return None
        writing.note_appended(context, head, batch)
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


def _with_systems(order: list[tuple[bool, int]], given: GivenList) -> list[tuple[bool, int]]:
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


def _overlapped(plan: Plan, given: GivenList, held: HeldLog) -> Iterable[tuple[int, str]]:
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

"""Bringing the log into line with a list that a framework keeps, and may have edited or forked.

Messages are compared by what they say, not by id. System messages take no part in that.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from ctxmode.messages import Message, calls_of, digest, role_of
from ctxmode.runtime import writing
from ctxmode.runtime.context import ReadView, SessionContext
from ctxmode.store import log, session_rows

_STARTS_TRIED = 200
Version = tuple[int, int]
"""Of the log. It differs after every write."""

ENDS_TURN = "return_direct"
"""The key that marks a tool result which was itself the answer."""
_NOTES_KEPT = 64


@dataclass(frozen=True)
class Listing:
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
    return "" if role_of(message) == "system" else digest(message)


class _Given:
    """A framework's list. It can be long and is mostly known, so it is walked only in C."""

    def __init__(self, signatures: list[str], message_at: Callable[[int], Message]) -> None:
        self.size, self.at = len(signatures), message_at
        self.said = list(filter(None, signatures))
        self.systems: list[int] = []
        for _ in range(self.size - len(self.said)):
            self.systems.append(signatures.index("", self.systems[-1] + 1 if self.systems else 0))

    def place(self, number: int) -> int:
        """Where the message with this index among `said` stands in the list."""
        for system in self.systems:
            number += system <= number
        return number

    def only_asks(self) -> bool:
        return all(role_of(self.at(place)) in ("user", "system") for place in range(self.size))


def sync(
    context: SessionContext,
    signatures: list[str],
    message_at: Callable[[int], Message],
    resume: bool,
    listing: Listing | None = None,
) -> Version:
    """Only the messages that the log lacks are asked for."""
    given = _Given(signatures, message_at)
    while True:
        with context.read_view() as view:
            seen = view.head
            positions, digests = _logged(view)
            start, shared = _overlap(view, given, positions, digests, resume)
            keep = positions[start + shared] if start + shared < len(positions) else seen.length
            begins = positions[start] if shared else keep
            new = _lacking(view, given, given.place(shared - 1) + 1 if shared else 0, keep)
        if not new and keep == seen.length and begins == seen.state.base:
            return seen.epoch, seen.length
        batch = writing.prepared(context, new)
        with context.writing() as (db, head):
            if head.length == seen.length and (head.epoch == seen.epoch or not head.length):
                writing.rewind(db, head, keep)
                writing.append(context, db, head, batch)
                head.state.base = begins
                return head.epoch, head.length


def _overlap(
    view: ReadView, given: _Given, positions: list[int], digests: list[str], resume: bool
) -> tuple[int, int]:
    state = view.head.state
    base = bisect_left(positions, state.base)
    if resume and given.said and given.only_asks():
        same = _same_opening(view, positions[base : base + 1], given.at(given.place(0)))
        if not same:
            return _continued(given.said, digests, same is None and state.turns == len(given.said))
    elif resume and not given.said:
        return len(digests), 0
    return _aligned(given.said, digests, base)


def _logged(view: ReadView) -> tuple[list[int], list[str]]:
    cached, head = view.cached, view.head
    valid = cached.digested.catch_up(view.db, session_rows.marks_of(head))
    kept = bisect_left(cached.positions, valid)
    del cached.positions[kept:], cached.digests[kept:]
    for position, mark in log.digests(view.db, head.id, valid, head.length):
        cached.positions.append(position)
        cached.digests.append(mark)
    return cached.positions, cached.digests


def _shared(given: list[str], logged: list[str], start: int) -> int:
    most = min(len(given), len(logged) - start)
    if logged[start : start + most] == given[:most]:
        return most
    return next(count for count in range(most) if logged[start + count] != given[count])


def _aligned(given: list[str], logged: list[str], base: int) -> tuple[int, int]:
    """Where in the log the list begins, and how many messages they share from there.

    It usually begins where it did last time. It may also be the whole conversation, or have lost
    its oldest messages. If it shares nothing, its first message was edited.
    """
    usual = _shared(given, logged, base)
    if not given or (usual and base + usual == len(logged)):
        return base, usual
    best = (usual, True, base)
    starts = (n for n in range(len(logged) - 1, 0, -1) if logged[n] == given[0])
    for start in [0, *islice(starts, _STARTS_TRIED)]:
        shared = _shared(given, logged, start)
        # One message alike in the middle of the log is more likely chance.
        if start == 0 or shared > 1 or start + shared == len(logged):
            best = max(best, (shared, False, start))
    return best[2], best[0]


def _same_opening(view: ReadView, position: list[int], message: Message) -> bool | None:
    """Whether a lone question is the one that the last list began with. None if ids cannot tell.

    Here alone an id is heeded: by its words, an edited first question is just like a new one.
    """
    ids = [entry.message.get("id") for entry in log.pick(view.db, view.head.id, position)]
    return ids == [message["id"]] if any(ids) and message.get("id") else None


def _continued(given: list[str], logged: list[str], retry: bool) -> tuple[int, int]:
    """A new list with only a question in it goes on from the log, unless it is a second try."""
    if logged[-len(given) :] == given:
        return len(logged) - len(given), len(given)
    if retry and logged[: len(given)] == given:
        return 0, len(given)
    return len(logged), 0


def _lacking(view: ReadView, given: _Given, first: int, keep: int) -> list[Message]:
    """The messages from `first` on, such that the list's last system message is the log's, once."""
    places = [*range(first, given.size)]
    if not given.systems:
        return [given.at(place) for place in places]
    if given.systems[-1] < first:
        places.insert(0, given.systems[-1])
    position = log.last_system(view.db, view.head, keep)
    held = log.pick(view.db, view.head.id, [] if position is None else [position])
    current = next((digest(entry.message) for entry in held), None)
    new = []
    for message in map(given.at, places):
        if role_of(message) == "system":
            if digest(message) == current:
                continue
            current = digest(message)
        new.append(message)
    return new


def awaits_reply(message: Message) -> bool:
    """Whether a turn that ends on this message is unfinished."""
    if role_of(message) == "assistant":
        return bool(calls_of(message))
    return not message.get(ENDS_TURN)


def ask(context: SessionContext, question: Message) -> Version:
    return sync(context, [signature(question)], [question].__getitem__, True)


def answer(
    context: SessionContext, asked: Sequence[Message], messages: Sequence[Message]
) -> Version:
    batch = writing.prepared(context, messages)
    with context.writing() as (db, head):
        writing.append(context, db, head, batch)
    return head.epoch, head.length


def merge(context: SessionContext, messages: Sequence[Message]) -> int:
    answer(context, [], messages)
    return len(messages)

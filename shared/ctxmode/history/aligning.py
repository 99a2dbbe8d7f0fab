"""What a framework's list of messages means for the log. No I/O.

Both are given as marks: the first letter of a message's role, then its digest. A turn is a
question with all that came of it. What the list has changed or left out is an edit, except:

- turns before the one that it begins with, since a client may resend only the last few;
- the tool rounds of a turn whose question and answer it has;
- turns that ran at the same time as one of its own, which it could not know of.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from itertools import compress, count, islice, pairwise, repeat, takewhile
from operator import eq
from typing import NamedTuple

_STARTS_TRIED = 50
_RECENT_TURNS = 32
"""How far back a question may stand and still be waiting for its answer."""
_NONE = range(0)


@dataclass(frozen=True)
class Logged:
    marks: list[str]
    goes_on: Callable[[int], bool]
    """Whether the message at an index leaves its question waiting."""
    overlapped: Collection[int] = ()
    """The questions of turns that ran beside another."""
    displaced: Collection[str] = ()
    """The marks of questions that another took the place of while they were waiting."""

    def waits(self, turn: range) -> bool:
        return self.marks[turn[-1]][0] == "u" or self.goes_on(turn[-1])

    def recent(self) -> list[range]:
        """The last turns, oldest first."""
        asked = (n for n in reversed(range(len(self.marks))) if self.marks[n][0] == "u")
        starts = [*islice(asked, _RECENT_TURNS)][::-1]
        return [range(*ends) for ends in pairwise([*starts, len(self.marks)])]

    def waiting(self, question: str) -> list[range]:
        """The recent turns that ask this and have no answer, newest first."""
        return [t for t in self.recent()[::-1] if self.marks[t[0]] == question and self.waits(t)]


class Turn(NamedTuple):
    """Messages that the log has, then messages of the list."""

    logged: range
    given: range = _NONE
    overlapped: bool = False


@dataclass
class Plan:
    """From the index `first` on, the log is to hold `turns`."""

    first: int
    turns: list[Turn]
    begins: int
    """The index at which the list will begin."""
    dropped: list[range] = field(default_factory=list)
    matched: bool = True
    """The list has something in common with the log."""

    @property
    def cost(self) -> tuple[int, int]:
        return sum(not turn.logged for turn in self.turns), sum(map(len, self.dropped))


def shared(given: list[str], logged: list[str], start: int) -> int:
    """How many messages the list has in common with the log from `start` on."""
    most = min(len(given), len(logged) - start)
    if logged[start : start + most] == given[:most]:
        return most
    return next(n for n in range(most) if logged[start + n] != given[n])


def aligned(given: list[str], log: Logged, base: int, whole: bool) -> Plan:
    """The plan that changes least. The list usually begins at `base`, as it did last time."""
    best = planned(given, log, base, whole)
    if not given or (best.matched and not best.dropped and log.marks[base] == given[0]):
        return best
    starts = list(_places(given[:1], log.marks))
    last_turn = [0, *(turn[0] for turn in log.recent())][-1]
    for start in sorted({*starts[-_STARTS_TRIED:], *starts[:1]} - {base}):
        plan = planned(given, log, start, whole)
        # One message alike in the middle of the log is more likely chance.
        alike = shared(given[:2], log.marks, start) > 1 or not plan.dropped
        likely = alike or start in (0, last_turn) or _turns_matched(given, plan) > 1
        if likely and (plan.cost < best.cost or not best.matched):
            best = plan
    if base and not starts:
        plan = planned(given, log, 0, whole)
        if _turns_matched(given, plan) > 1 and plan.cost < best.cost:
            return plan
    return best


def _turns_matched(given: list[str], plan: Plan) -> int:
    return len(_turns(given, 0)) - plan.cost[0]


def continued(given: list[str], log: Logged) -> Plan:
    """For a list of nothing but questions, which goes on from the log's end."""
    size = len(log.marks)
    for known in range(min(len(given), size), 0, -1):
        if log.marks[-known:] == given[:known]:
            return planned(given, log, size - known, whole=False)
    turn = next(iter(log.waiting(given[0])), None)
    if turn is None:
        return planned(given, log, size, whole=False)
    later = [Turn(other, overlapped=other[0] in log.overlapped) for other in _after(log, turn)]
    again = Turn(turn[:1], range(1, len(given)))
    return Plan(turn[0], [*later, again], size - len(turn), [turn[1:]] if turn[1:] else [])


def answered(given: list[str], known: int, ends: bool, log: Logged) -> Plan:
    """For one turn, of which the first `known` messages should be in the log already.

    A turn that `ends` stays in its place. One that goes on becomes the last.
    """
    size, waiting = len(log.marks), log.waiting(given[0])
    same = (
        turn for turn in log.recent()[::-1] if log.marks[turn.start : turn.stop] == given[:known]
    )
    turn = next(same, waiting[0] if waiting else None)
    if turn is None:
        others = [Turn(other, overlapped=True) for other in log.recent()[-1:]]
        first = others[0].logged[0] if others else size
        return Plan(first, [*others, Turn(_NONE, range(len(given)), True)], size)
    later = [Turn(other, overlapped=True) for other in _after(log, turn)]
    own = Turn(turn, range(known, len(given)), bool(later) or turn[0] in log.overlapped)
    return Plan(turn[0], [own, *later] if ends else [*later, own], turn[0])


def _after(log: Logged, turn: range) -> list[range]:
    return _turns(log.marks, turn.stop)


def _turns(marks: list[str], first: int) -> list[range]:
    starts = [n for n in range(first, len(marks)) if n == first or marks[n][0] == "u"]
    return [range(*ends) for ends in pairwise([*starts, len(marks)])]


def planned(given: list[str], log: Logged, start: int, whole: bool) -> Plan:
    """The plan for a list that begins at `start`. A `whole` one has left out no tool rounds."""
    common = shared(given, log.marks, start)
    first = next((n for n in range(common - 1, 0, -1) if given[n][0] == "u"), 0)
    old, new = _turns(log.marks, start + first), _turns(given, first)
    pairs = dict(_paired(given, new, log, old))
    racing = bool(new) and _is_racing(given, new[-1], pairs.get(new[-1]), log)
    held = {at: _merged(given, turn, log, at, turn == new[-1], whole) for turn, at in pairs.items()}
    unheld, dropped = _left_out(old, held, log, racing)
    turns = _ordered(old, new, pairs, held | unheld)
    # Other clients may hold other turns, where a graph has the one state.
    if racing or (unheld and not whole):
        settled = {at for at in old[:1] if at.stop <= start + common and not log.waits(at)}
        turns = [_marked(turn, log, racing and turn.logged not in settled) for turn in turns]
    begins = start
    if not first and new and new[0] in pairs:
        before = takewhile(lambda turn: turn.logged[:1] != pairs[new[0]][:1], turns)
        begins += sum(len(turn.logged) + len(turn.given) for turn in before)
    return Plan(start + first, turns, begins, dropped, matched=bool(common or pairs))


def _left_out(
    old: list[range], held: dict[range, Turn], log: Logged, racing: bool
) -> tuple[dict[range, Turn], list[range]]:
    """Of what the list lacks: the turns that stay all the same, and the messages that go."""
    staying, dropped, attached = {}, [], True
    for turn in old:
        if turn in held:
            attached = held[turn].logged == turn
            dropped += [] if attached else [turn[len(held[turn].logged) :]]
        elif racing or (attached and turn[0] in log.overlapped):
            staying[turn] = Turn(turn, overlapped=True)
        else:
            attached = False
            dropped.append(turn)
    return staying, dropped


def _ordered(
    old: list[range], new: list[range], pairs: dict[range, range], kept: dict[range, Turn]
) -> list[Turn]:
    """In the log's order. A new turn follows the one before it in the list, whose last is last."""
    following: dict[range | None, list[Turn]] = defaultdict(list)
    before = None
    for turn in new[:-1]:
        if turn in pairs:
            before = pairs[turn]
        else:
            following[before].append(Turn(_NONE, turn))
    last = [kept.pop(pairs[turn]) if turn in pairs else Turn(_NONE, turn) for turn in new[-1:]]
    middle = (one for turn in old if turn in kept for one in (kept[turn], *following[turn]))
    return [*following[None], *middle, *last]


def _marked(turn: Turn, log: Logged, racing: bool) -> Turn:
    return turn._replace(overlapped=racing or any(n in log.overlapped for n in turn.logged[:1]))


def _paired(
    given: list[str], new: list[range], log: Logged, old: list[range]
) -> Iterator[tuple[range, range]]:
    """Each turn of the list with the next of the log that asks the same."""
    asking: dict[str, list[range]] = defaultdict(list)
    for turn in old:
        asking[log.marks[turn[0]]].append(turn)
    reached = 0
    for turn in new:
        alike = asking[given[turn[0]]]
        found = next((t for t in alike if t[0] >= reached or t[0] in log.overlapped), None)
        if found is not None:
            alike.remove(found)
            reached = max(reached, found[0])
            yield turn, found


def _is_racing(given: list[str], turn: range, logged: range | None, log: Logged) -> bool:
    """Whether the list's last turn has gone on while other turns were logged after it."""
    if logged is None:
        return len(turn) > 1 and given[turn[0]] in log.displaced
    said = given[turn.start : turn.stop]
    grown = len(turn) > len(logged) and shared(said, log.marks, logged[0]) >= len(logged)
    return grown and logged.stop < len(log.marks) and log.waits(logged)


def _merged(
    given: list[str], turn: range, log: Logged, logged: range, last: bool, whole: bool
) -> Turn:
    said, held = given[turn.start : turn.stop], log.marks[logged.start : logged.stop]
    if said == held:
        return Turn(logged)
    common = shared(said, held, 0)
    if common == len(said) and not last and (logged[0] in log.overlapped or log.waits(logged)):
        return Turn(logged, overlapped=True)
    rounds = [any(mark[0] == "t" for mark in marks) for marks in (held, said)]
    if not whole and rounds == [True, False] and said[-1] == held[-1]:
        return Turn(logged)
    return Turn(logged[:common], turn[common:])


def merged(given: list[str], logged: list[str], base: int, summarised: bool) -> Plan:
    """For an import. The log may hold an earlier part of it, or a later one after a summary."""
    size = len(logged)
    for start in _places(given[:1], logged):
        common = shared(given, logged, start)
        if common == len(given) or (start + common == size and (common > 1 or not start)):
            return Plan(size, [Turn(_NONE, range(common, len(given)))], base)
    later = range(summarised, size)
    for start in _places(logged[summarised : summarised + 1], given):
        common = shared(logged[summarised:], given, start)
        if common > 1 and (common == len(later) or start + common == len(given)):
            turns = [Turn(_NONE, range(start)), Turn(later, range(start + common, len(given)))]
            return Plan(0, turns, start + max(base - summarised, 0), [range(1)] * summarised)
    return Plan(size, [Turn(_NONE, range(len(given)))], base)


def _places(mark: list[str], marks: list[str]) -> Iterator[int]:
    """`mark` holds one mark or none."""
    return compress(count(), map(eq, marks, repeat(mark[0]))) if mark else iter(())

"""Choosing the rounds that an agent keeps when its run outgrows the budget.

Served in this order: the latest round, results that must survive, the few results before the
latest, the last view of each file in hand, the rest of those few rounds, other views, and then the
newest of what is left. There, a result is folded if a later one repeats it or its tests passed.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from posixpath import basename
from typing import NamedTuple

from ctxmode import folding
from ctxmode.assembly.parts import Part, PartBuilder
from ctxmode.assembly.rounds import FOLDED, actions_of, folding_of, limited, round_limits
from ctxmode.assembly.turns import Round

# Tuned on the shell runs of benchmarks/agents.py, at 8,000 tokens.
_NEWEST = 4
_VIEWS = 0.7
_BORROWED = 0.5

_NEXT_ROUND = 400
_USUAL_RESULT = 1200
_KEPT = 0.4
_LARGE = 0.25
_REPEATED = 0.8
_GLIMPSE = 100
_FEWEST_LINES = 5
_MOST_WEIGHED = 2000
_NUMBERING = re.compile(r"^[ \t\d]*[:|→-]?[ \t]*", re.MULTILINE)


@dataclass(frozen=True)
class Candidate:
    round: Round
    running: bool
    """It is of the current turn."""
    old: bool
    """Its turn is further back than `tool_turns`."""


class _View(NamedTuple):
    """A message that shows what some files hold."""

    candidate: Candidate
    part: Part
    names: set[str]
    edit: bool = False
    """It shows only a change, without which the view before it would mislead."""


def _position(part: Part) -> int:
    return part.entries[0].position


def _names(paths: Collection[str]) -> set[str]:
    """Without folders, since one call gives a path in full and the next from the project's root."""
    return set(map(basename, paths))


class WorkingSet:
    """`limits` has an item for each round that stays, by its start: the limits of its messages."""

    def __init__(
        self, candidates: Sequence[Candidate], builder: PartBuilder, expander: str
    ) -> None:
        self.limits: dict[int, dict[int, int]] = {}
        self._newest_first = candidates[::-1][:_MOST_WEIGHED]
        newest = self._newest_first[:_NEWEST]
        self._newest = [c for c in newest if builder.policy.tool_turns or not c.old]
        self._builder = builder
        self._expander = expander
        self._sizes: dict[int, int] = {}
        self._folded: dict[int, Round] = {}
        self._used = 0
        self._spent = set(self._spent_results())

    def fill(self, target: int, room: int, most: int, changed: Collection[str]) -> None:
        """Choose about `target` tokens, and more, up to `room`, only for what must stay.

        The latest round is cut if it has more than `most`.
        """
        if not self._newest_first:
            return
        self._take_latest(room, most)
        self._take_kept(min(self._used + int(_KEPT * room), room))
        largest = max(_LARGE * target, _USUAL_RESULT)
        for candidate in self._newest:
            small = [part for part in candidate.round.parts[1:] if part.tokens <= largest]
            # Without room for one more round, the next call would need another step.
            self._take(candidate, small, max(room - _NEXT_ROUND, target))
        # These may use some of the room that the next rounds would have had.
        borrowing = target + _BORROWED * (room - target)
        earlier, others = self._take_in_hand(borrowing, changed)
        for candidate in self._newest:
            self._take(candidate, self._useful(candidate), target)
            self._take(candidate, candidate.round.parts[:1], target)
        for view in earlier:
            self._take(view.candidate, [view.part], borrowing)
        within = self._used + _VIEWS * (target - self._used)
        for view in others:
            self._take(view.candidate, [view.part], within)
        self._take_rest(target)

    def _take(self, candidate: Candidate, parts: Sequence[Part], within: float) -> bool:
        """The round with these parts whole beside any that are already, and the others folded."""
        round_, parts = candidate.round, [part for part in parts if part.entries]
        if round_.start not in self._folded:
            self._shape(candidate, folding_of(round_.parts))
        more = sum(part.tokens - self._sizes[_position(part)] for part in parts)
        more += 0 if round_.start in self.limits else self._folded[round_.start].tokens
        if more > 0 and self._used + more > within:
            return False
        if round_.start not in self.limits:
            self.limits[round_.start] = folding_of(round_.parts)
        for part in parts:
            self.limits[round_.start].pop(_position(part), None)
            self._sizes[_position(part)] = part.tokens
        self._used += more
        return True

    def _shape(self, candidate: Candidate, limits: dict[int, int]) -> Round:
        running, builder = candidate.running, self._builder
        short = limited(candidate.round, limits, builder, running=running, expander=self._expander)
        self._sizes |= {_position(part): part.tokens for part in short.parts if part.entries}
        self._folded[short.start] = short
        return short

    def _results(self, candidate: Candidate) -> Iterator[tuple[Part, folding.Action]]:
        actions = actions_of(candidate.round, self._builder)
        pairs = zip(candidate.round.parts[1:], actions, strict=True)
        return ((part, action) for part, action in pairs if part.entries)

    def _useful(self, candidate: Candidate) -> list[Part]:
        return [part for part, _ in self._results(candidate) if _position(part) not in self._spent]

    def _take_latest(self, room: int, most: int) -> None:
        if (latest := self._newest_first[0]).running:
            limits = {}
            # With no room to speak of, the cut is left to the prompt, which may refuse instead.
            if latest.round.tokens > most and room > _NEXT_ROUND // 2:
                limits = round_limits(latest.round, self._builder, int((1 - _LARGE) * room))
            self.limits[latest.round.start] = limits
            self._used = self._shape(latest, limits).tokens

    def _take_kept(self, within: int) -> None:
        # Whether a loop opened with signed thinking decides the shape that the rest of it needs.
        first = next((c for c in reversed(self._newest_first) if c.running), None)
        if first and first.round.parts[0].signed:
            self._take(first, [], within)
        seen = set()
        for candidate in self._newest_first:
            for part, action in self._results(candidate):
                if action.kept and action.call not in seen:
                    seen.add(action.call)
                    self._take(candidate, [part], within)

    def _take_in_hand(
        self, within: float, changed: Collection[str]
    ) -> tuple[list[_View], list[_View]]:
        """The last view of each file that is being changed or was just read, and the edits since.

        Returns the earlier views of those files, and the views of others.
        """
        just_read = (a.read for c in self._newest_first[:_NEWEST] for _, a in self._results(c))
        in_hand = _names(changed).union(*map(_names, just_read))
        unseen = set(in_hand)
        latest: list[_View] = []
        earlier: list[_View] = []
        others: list[_View] = []
        for view in self._views():
            if view.names & unseen:
                latest.append(view)
                unseen -= set() if view.edit else view.names
            elif view.names & in_hand:
                earlier += [] if view.edit else [view]
            elif not (view.edit or view.candidate.old):
                others.append(view)
        for number, view in enumerate(view for view in latest if not view.edit):
            if not self._take(view.candidate, [view.part], within) and number == 0:
                self._take_cut(view, within)
        for view in (view for view in latest if view.edit and view.names - unseen):
            if not self._take(view.candidate, [view.part], within):
                self._take(view.candidate, [], within)
        return earlier, others

    def _views(self) -> Iterator[_View]:
        rewritten: set[str] = set()
        for candidate in self._newest_first:
            reply = candidate.round.parts[0]
            for part, action in self._results(candidate):
                paths = action.read if action.kind == "read" else action.changed
                if paths and rewritten.issuperset(paths):
                    continue
                if action.kind == "read":
                    # A line or two of a file cost less than their call, and soon are out of date.
                    glimpse = paths and part.tokens < _GLIMPSE
                    if not glimpse and _position(part) not in self._spent:
                        yield _View(candidate, part, _names(paths))
                elif action.wrote or (action.changed and action.failure is None):
                    rewritten.update(action.wrote)
                    yield _View(candidate, reply, _names(paths), edit=not action.wrote)

    def _take_cut(self, view: _View, within: float) -> None:
        """Part of the file in hand is better than none of it."""
        limit, position = int((1 - _LARGE) * (within - self._used)), _position(view.part)
        if limit > view.part.tokens // 8 and self._take(view.candidate, [], within - limit):
            limits = self.limits[view.candidate.round.start]
            if limits.get(position) == FOLDED and view.part.role == "tool":
                self._used += limit - self._sizes[position]
                limits[position] = self._sizes[position] = limit

    def _take_rest(self, target: int) -> None:
        for candidate in self._newest_first:
            reply, useful = candidate.round.parts[0], self._useful(candidate)
            forms = [[]] if candidate.old else [[reply, *useful], useful, [reply], []]
            if not any(self._take(candidate, parts, target) for parts in forms):
                return

    def _spent_results(self) -> Iterator[int]:
        """The positions of results that have nothing more to tell."""
        calls: set[str] = set()
        lines: set[str] = set()
        for candidate in self._newest_first:
            for part, action in self._results(candidate):
                own = set(_NUMBERING.sub("", action.result).splitlines()) - {""}
                repeated = len(own) >= _FEWEST_LINES and len(own & lines) >= _REPEATED * len(own)
                again = (call := action.call + action.written) in calls
                if repeated or (again and action.kind != "change") or folding.passed(action):
                    yield _position(part)
                else:
                    lines |= own
                if action.failure is None or action.kind == "run":
                    calls.add(call)

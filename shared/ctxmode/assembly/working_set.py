"""Choosing the rounds that an agent keeps when its run outgrows the budget.

Served in this order: the latest round, results that must survive, the few rounds before the
latest, the latest views of the files in hand, and then the newest of the rest. A result that a
later one repeats, or that only says that tests passed, is folded wherever it stands.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ctxmode import folding
from ctxmode.assembly.parts import Part, PartBuilder
from ctxmode.assembly.rounds import actions_of, folding_of, limited, round_limits
from ctxmode.assembly.turns import Round

# Tuned on the shell runs of benchmarks/agents.py, at 8,000 tokens.
_NEWEST = 4
_VIEWS = 0.7
_BORROWED = 0.5
_REPEATED = 0.8

_NEXT_ROUND = 400
_KEPT = 0.4
_LARGE = 0.25
_MOST_WEIGHED = 2000
_NUMBERING = re.compile(r"^[\s\d]*[:|→-]?\s*", re.MULTILINE)


@dataclass(frozen=True)
class Candidate:
    round: Round
    running: bool
    """It is of the current turn."""
    old: bool
    """Its turn is further back than `tool_turns`."""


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
        self._used = 0
        self._spent = set(self._spent_results())

    def fill(self, target: int, room: int, changed: Collection[str]) -> None:
        """Choose about `target` tokens, and more, up to `room`, only for what must stay."""
        if not self._newest_first:
            return
        self._take_latest(room)
        self._take_kept(min(self._used + int(_KEPT * room), room))
        # Without room for one more round, the next call would need another step.
        self._take_newest(target, max(room - _NEXT_ROUND, target))
        self._take_views(target, room, changed)
        self._take_rest(target)

    def _take(self, candidate: Candidate, limits: dict[int, int], within: float) -> bool:
        start = candidate.round.start
        size = limited(
            candidate.round,
            limits,
            self._builder,
            running=candidate.running,
            expander=self._expander,
        ).tokens
        used = self._used - self._sizes.get(start, 0) + size
        if used > max(within, self._used):
            return False
        self.limits[start], self._sizes[start], self._used = limits, size, used
        return True

    def _take_only(self, candidate: Candidate, parts: Sequence[Part], within: float) -> bool:
        """With these parts whole beside any that are already, and the others folded."""
        limits = dict(self.limits.get(candidate.round.start, folding_of(candidate.round.parts)))
        for position in folding_of(parts):
            limits.pop(position, None)
        return self._take(candidate, limits, within)

    def _results(self, candidate: Candidate) -> Iterator[tuple[Part, folding.Action]]:
        actions = actions_of(candidate.round, self._builder)
        pairs = zip(candidate.round.parts[1:], actions, strict=True)
        return ((part, action) for part, action in pairs if part.entries)

    def _take_latest(self, room: int) -> None:
        latest = self._newest_first[0]
        if latest.running and not self._take(latest, {}, room):
            limits = round_limits(latest.round, self._builder, int((1 - _LARGE) * room))
            self._take(latest, limits, float("inf"))

    def _take_kept(self, within: int) -> None:
        # Whether a loop opened with signed thinking decides the shape that the rest of it needs.
        first = next((c for c in reversed(self._newest_first) if c.running), None)
        if first and first.round.parts[0].signed:
            self._take_only(first, [], within)
        seen = set()
        for candidate in self._newest_first:
            for part, action in self._results(candidate):
                if action.kept and action.call not in seen:
                    seen.add(action.call)
                    self._take_only(candidate, [part], within)

    def _take_newest(self, target: int, within: int) -> None:
        for candidate in self._newest:
            small = [part for part in candidate.round.parts[1:] if part.tokens <= _LARGE * target]
            self._take_only(candidate, small, within)

    def _take_replies(self, target: int) -> None:
        for candidate in self._newest:
            self._take_only(candidate, candidate.round.parts[:1], target)

    def _take_views(self, target: int, room: int, changed: Collection[str]) -> None:
        """Of the files that are being changed or were just read, and then of the others."""
        in_hand = {*changed}
        for candidate in self._newest_first[:_NEWEST]:
            in_hand.update(path for _, action in self._results(candidate) for path in action.read)
        latest: list[tuple[Candidate, Part]] = []
        earlier: list[tuple[Candidate, Part]] = []
        others: list[tuple[Candidate, Part]] = []
        unseen = set(in_hand)
        for candidate, part, paths in self._views():
            shown = {p for p in in_hand if any(folding.same_file(p, path) for path in paths)}
            if shown:
                (latest if shown & unseen else earlier).append((candidate, part))
                unseen -= shown
            elif not candidate.old:
                others.append((candidate, part))
        # The files in hand may use some of the room that the next rounds would have had.
        most = target + _BORROWED * (room - target)
        for number, (candidate, part) in enumerate(latest):
            if not self._take_only(candidate, [part], most) and number == 0:
                self._take_cut(candidate, part, most)
        for candidate, part in earlier:
            self._take_only(candidate, [part], most)
        self._take_replies(target)
        within = self._used + _VIEWS * (target - self._used)
        for candidate, part in others:
            self._take_only(candidate, [part], within)

    def _views(self) -> Iterator[tuple[Candidate, Part, Sequence[str]]]:
        """The messages that show a file: a read's result, or a call that last wrote it whole."""
        rewritten: set[str] = set()
        for candidate in self._newest_first:
            for part, action in self._results(candidate):
                if action.kind == "read" and part.entries[0].position not in self._spent:
                    if not (action.read and rewritten.issuperset(action.read)):
                        yield candidate, part, action.read
                elif not rewritten.issuperset(action.wrote):
                    rewritten.update(action.wrote)
                    yield candidate, candidate.round.parts[0], action.wrote

    def _take_cut(self, candidate: Candidate, part: Part, within: float) -> None:
        limits = self.limits.get(candidate.round.start, folding_of(candidate.round.parts))
        position, limit = part.entries[0].position, int(0.7 * (within - self._used))
        if limits.get(position) == 0 and limit > part.tokens // 8:
            self._take(candidate, limits | {position: limit}, within)

    def _take_rest(self, target: int) -> None:
        for candidate in self._newest_first:
            reply, *results = candidate.round.parts
            useful = [p for p in results if p.entries and p.entries[0].position not in self._spent]
            forms = [[]] if candidate.old else [[reply, *useful], useful, [reply], []]
            if not any(self._take_only(candidate, parts, target) for parts in forms):
                return

    def _spent_results(self) -> Iterator[int]:
        """The positions of results that have nothing more to tell."""
        calls: set[str] = set()
        lines: set[str] = set()
        for candidate in self._newest_first:
            for part, action in self._results(candidate):
                own = set(_NUMBERING.sub("", action.result).splitlines()) - {""}
                repeated = len(own) > 4 and len(own & lines) >= _REPEATED * len(own)
                again = (call := action.call + action.written) in calls
                if repeated or (again and action.kind != "change") or folding.passed(action):
                    yield part.entries[0].position
                else:
                    lines |= own
                if action.failure is None or action.kind == "run":
                    calls.add(call)

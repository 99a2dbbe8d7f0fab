"""One step of folding an agent's run.

Nothing changes until the run fills the budget. Then much goes at once, so that the rounds after
the step only add to the prompt, and a provider's cache holds its start.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import median

from ctxmode.assembly.parts import Part, PartBuilder
from ctxmode.assembly.rounds import shares_of
from ctxmode.assembly.turns import Turn
from ctxmode.assembly.working_set import Candidate, WorkingSet
from ctxmode.records import Frame

# Tuned on the shell runs of benchmarks/agents.py, at 8,000 tokens: a larger step loses lines that
# an edit quotes, and a smaller one loses the cache.
_LEAST_STEP = 0.23
_WORKING_SET = 4000
_ROUNDS_A_STEP = 3
_FOR_TALK = 0.3
_USUAL_TURN = 500
_SHORTEST_TALK = 60
_WORK = 1 / 3


def is_a_run(history: Sequence[Turn], current: Turn) -> bool:
    """Whether tool rounds are much of what the window holds."""
    turns = [*history, current]
    work = sum(round_.tokens for turn in turns for round_ in turn.rounds if round_.tools)
    return work > _WORK * sum(turn.tokens for turn in turns)


def stepped(
    frame: Frame,
    history: Sequence[Turn],
    current: Turn,
    builder: PartBuilder,
    *,
    room: int,
    most: int,
    changed: Collection[str],
    expander: str,
) -> Frame:
    """The frame after a step. `room` is for the past turns and the current turn's rounds.

    The latest round alone may have up to `most`, at the cost of summaries and excerpts.
    """
    target = room - _step(room, [r.tokens for turn in (*history, current) for r in turn.rounds])
    latest = current.rounds[-1].tokens if current.rounds else 0
    # The question follows on from the last answer, so that may have more than the turns before it.
    for_last = min(target, most - latest if latest <= most else room // 8)
    for_last = min(for_last, max(target // 2, _USUAL_TURN))
    turns, limits, talk = _talk(history, min(int(_FOR_TALK * target), for_last), for_last)
    candidates = [
        Candidate(round_, turn is current, len(turns) - index > builder.policy.tool_turns)
        for index, turn in enumerate([*turns, current])
        for round_ in (turn.rounds[:-1] if turn.answered and turn is not current else turn.rounds)
    ]
    chosen = WorkingSet(candidates, builder, expander)
    chosen.fill(target - talk, room - talk, most, changed)

    parts = [part for turn in turns for part in _said_in(turn)] + [current.opening]
    for candidate in candidates:
        if candidate.round.start in chosen.limits:
            parts += candidate.round.parts
            limits |= chosen.limits[candidate.round.start]
    return replace(
        frame,
        start=frame.start if len(turns) == len(history) else [*turns, current][0].start,
        folded=current.end,
        kept=tuple(sorted(e.position for part in parts for e in part.entries if e.position >= 0)),
        cuts=tuple(sorted(limits.items())),
    )


def _step(room: int, rounds: Sequence[int]) -> int:
    """The tokens to free: room for a few more rounds, and half of what a working set leaves."""
    usual = int(median(rounds)) if rounds else 0
    step = max(int(_LEAST_STEP * room), _ROUNDS_A_STEP * usual, (room - _WORKING_SET) // 2)
    return min(step, room // 2)


def _said_in(turn: Turn) -> list[Part]:
    """A past turn without its tool rounds."""
    return [turn.opening, turn.parts[-1]] if len(turn.parts) > 1 else [turn.opening]


def _talk(
    history: Sequence[Turn], tokens: int, for_last: int
) -> tuple[Sequence[Turn], dict[int, int], int]:
    """The past turns whose questions and answers fit, any limits on those, and their size."""
    count = size = 0
    for turn in reversed(history):
        more = sum(part.tokens for part in _said_in(turn))
        if size + more > (tokens if count else for_last):
            if count or for_last < _SHORTEST_TALK:
                break
            return history[-1:], shares_of(_said_in(turn), for_last), for_last
        count, size = count + 1, size + more
    return history[len(history) - count :], {}, size

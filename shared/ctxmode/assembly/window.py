"""When to compact, and where the window on the log moves to.

The window moves seldom and far: between compactions the history only grows, so a provider's cache
holds everything but the last turn.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from ctxmode.assembly.material import Conversation
from ctxmode.assembly.parts import PartBuilder
from ctxmode.assembly.rounds import FOLDED, folding_of, left_out, limited_turn
from ctxmode.assembly.turns import Turn
from ctxmode.policy import Policy
from ctxmode.records import Frame

_FULL = 0.92
_KEPT = 0.3


def as_framed(
    turn: Turn, frame: Frame, builder: PartBuilder, expander: str, *, running: bool = False
) -> Turn:
    """The turn with the frame's limits applied, and a note for each gap among its rounds."""

    def make() -> Turn:
        places = pairwise([*frame.kept, frame.folded])
        gaps = (left_out(a + 1, b) for a, b in places if b > a + 1 and turn.start <= a < turn.end)
        noted = replace(turn, notes=(*turn.notes, *gaps))
        return limited_turn(noted, dict(frame.cuts), builder, running=running, expander=expander)

    if turn.start >= frame.folded:
        return turn
    key = ("framed", turn.start, turn.end, turn.closing is None, running, expander)
    return builder.remember(key, make)


def _size(turns: Sequence[Turn]) -> int:
    return sum(turn.tokens for turn in turns)


def _mark(policy: Policy, first: bool) -> float:
    mark = policy.compact_first if first else policy.compact_at
    return min(_FULL, mark + (0 if policy.recalls else policy.recall_share))


def next_frame(
    frame: Frame, framed: Conversation, builder: PartBuilder, room: int, head: int, turns: int
) -> Frame | None:
    """The frame after a compaction, or None if none is due.

    `head` is what rules and summaries take of `room`, and `turns` the log's count of user turns.
    """
    policy, history = builder.policy, framed.history
    size = _size(history)
    if policy.compact_every:
        due = turns - frame.turns >= policy.compact_every
    else:
        grown = size - frame.size >= policy.compact_step * room
        due = grown and head + size > _mark(policy, frame.compactions == 0) * room
    if not history or not (due or head + size > _FULL * room):
        return None

    if policy.summarises:
        head = max(head, int(policy.summary_share * room))
    boundary = _fold_boundary(history, policy, room)
    folded = [_folded(turn, framed, builder) if turn.start < boundary else turn for turn in history]
    # What may stay, if the next compaction is to be a whole step away.
    ceiling = (_mark(policy, first=False) - policy.compact_step) * room - head
    folding_was_enough = _size(folded) <= min(ceiling, size - policy.compact_step * room)
    kept = folded if folding_was_enough else _recent(folded, policy, room, ceiling)
    if len(kept) == len(history) and _size(kept) == size:
        return None
    start = kept[0].start if len(kept) < len(history) else frame.start
    before = {part.entries[0].position: part for t in history for part in t.parts if part.entries}
    cuts = dict(frame.cuts) | {
        part.entries[0].position: FOLDED
        for turn in kept
        for part in turn.parts
        if part.entries and part.tokens < before[part.entries[0].position].tokens
    }
    end = max(frame.folded, start, max(cuts, default=-1) + 1)
    parts = (part for turn in (*kept, framed.current) for part in turn.parts)
    return replace(
        frame,
        start=start,
        folded=end,
        kept=tuple(sorted(e.position for p in parts for e in p.entries if 0 <= e.position < end)),
        cuts=tuple(sorted(cut for cut in cuts.items() if cut[0] >= start)),
        compactions=frame.compactions + 1,
        size=_size(kept),
        turns=turns,
    )


def _folded(turn: Turn, framed: Conversation, builder: PartBuilder) -> Turn:
    cut = {position for position, _ in framed.frame.cuts}
    answers = (part for round_ in turn.rounds for part in round_.parts)
    limits = {position: FOLDED for position in folding_of(list(answers)) if position not in cut}
    return limited_turn(turn, limits, builder, expander=framed.expander)


def _fold_boundary(history: Sequence[Turn], policy: Policy, room: int) -> int:
    boundary, size = history[-1].end, 0
    for turn in history[::-1][: policy.tool_turns]:
        size += turn.tokens
        if size > policy.recent_share * room:
            break
        boundary = turn.start
    return boundary


def _recent(history: Sequence[Turn], policy: Policy, room: int, ceiling: float) -> Sequence[Turn]:
    """The turns to keep. The last one always stays, and is cut down later if it must be."""
    share = policy.recent_share + (0 if policy.summarises else policy.summary_share)
    # Well below the share, so that it is the share on average as the history grows back.
    target = 0 if policy.compact_every else share * room * _KEPT
    count, size = 1, history[-1].tokens
    for turn in history[-2::-1]:
        size += turn.tokens
        if size > (max(target, ceiling) if count < policy.recent_turns else target):
            break
        count += 1
    return history[-count:]

"""Which of the window's turns stay, when one prompt cannot hold them all."""

from collections.abc import Sequence
from itertools import takewhile

from ctxmode.assembly.parts import Part, PartBuilder
from ctxmode.assembly.report import Note, note_on_range
from ctxmode.assembly.rounds import squeezed_turn
from ctxmode.assembly.turns import Turn
from ctxmode.policy import Policy

_WORTH_SQUEEZING = 60


def size_of(turns: Sequence[Turn]) -> int:
    return sum(turn.tokens for turn in turns)


def whole_positions(turns: Sequence[Turn], question: Part) -> set[int]:
    asked = () if question.notes else (entry.position for entry in question.entries)
    return set(asked).union(*[turn.whole_positions for turn in turns])


def whole_from(turns: Sequence[Turn], end: int) -> int:
    """The position from which these turns hold every message whole."""
    return min(
        (turn.start for turn in takewhile(lambda turn: turn.whole, turns[::-1])), default=end
    )


def last_turns(history: Sequence[Turn], policy: Policy, room: int) -> Sequence[Turn]:
    """The turns that recall leaves alone, since the question may be a follow-up to them."""
    count = size = 0
    for turn in history[::-1][: policy.recent_turns]:
        size += turn.tokens
        if size > policy.recent_share * room * (1 / 3 if count else 1):
            break
        count += 1
    return history[len(history) - count :]


def latest_within(history: Sequence[Turn], builder: PartBuilder, tokens: int) -> Sequence[Turn]:
    kept: list[Turn] = []
    for turn in reversed(history):
        if turn.tokens > tokens:
            wanted = len(kept) < min(2, builder.policy.recent_turns) and tokens > _WORTH_SQUEEZING
            if wanted and (short := squeezed_turn(turn, builder, tokens * 3 // 4)):
                kept.append(short)
            break
        kept.append(turn)
        tokens -= turn.tokens
    return kept[::-1]


def notes_on_dropped(history: Sequence[Turn], kept: Sequence[Turn], for_recall: bool) -> list[Note]:
    gone = history[: len(history) - len(kept)]
    if not gone:
        return []
    reason = "the question is about the past, so recall has the room"
    if not for_recall:
        reason = "the current turn needs the room"
    return [note_on_range(gone[0].start, gone[-1].end, "left out", reason, "window")]

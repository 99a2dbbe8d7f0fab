"""Making tool rounds fit: fold the old ones, then drop them, and cut the latest one last."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ctxmode import folding
from ctxmode.assembly.parts import Part, PartBuilder, without_reasoning
from ctxmode.assembly.report import Note, note_on, note_on_range
from ctxmode.assembly.turns import Round, Turn
from ctxmode.messages import text_of

_FOLDED_CALL = 150
_FOLDED_REPLY_SHARE = 0.3


@dataclass(frozen=True)
class Loop:
    """The rounds of the current turn as they will be sent."""

    rounds: Sequence[Round]
    dropped: Sequence[Round] = ()

    @property
    def tokens(self) -> int:
        return sum(round_.tokens for round_ in self.rounds)

    @property
    def notes(self) -> list[Note]:
        notes = [note for round_ in self.rounds for note in round_.notes]
        return [*notes, _dropped(self.dropped)] if self.dropped else notes


def _dropped(rounds: Sequence[Round]) -> Note:
    reason = "the turn's earlier rounds do not fit even when folded"
    return note_on_range(rounds[0].start, rounds[-1].end, "left out", reason, "window")


def folded_rounds(rounds: Sequence[Round], builder: PartBuilder, count: int) -> list[Round]:
    """The first `count` rounds with their results as stubs."""
    last_use = {tool: index for index, round_ in enumerate(rounds) for tool in round_.tools}
    folded = []
    for index, round_ in enumerate(rounds[:count]):
        retried = tuple(last_use[tool] > index for tool in round_.tools)
        key = ("folded round", round_.start, round_.end, retried)
        folded.append(builder.remember(key, partial(_folded, round_, retried, builder)))
    return folded


def _folded(round_: Round, retried: tuple[bool, ...], builder: PartBuilder) -> Round:
    reply, *results = round_.parts
    if results:
        reply = builder.shrunk(reply, _FOLDED_CALL * len(results), "it is an old tool call")
    elif (plain := without_reasoning(reply.message)) != reply.message:
        reply = builder.changed(
            reply, plain, note_on(round_.start, "folded", "its reasoning is old", "tool_turns")
        )
    stubs = [
        _stub(result, tool, again, builder)
        for result, tool, again in zip(results, round_.tools, retried, strict=True)
    ]
    return Round((reply, *stubs), round_.notes)


def _stub(result: Part, tool: str, retried: bool, builder: PartBuilder) -> Part:
    if not result.entries:
        return result
    entry, text = result.entries[0], text_of(result.message)
    if retried and folding.failed(entry.message):
        line = folding.failure_line(tool, text, builder.language)
        reason = f"{tool} failed and was tried again"
    else:
        text = text or builder.words("fillers", "attachment")
        line = folding.stub(tool, text, entry.position, builder.counter.text, builder.language)
        reason = f"it is an old result of {tool}"
    note = note_on(entry.position, "folded", reason, "tool_turns")
    stub = builder.changed(result, result.message | {"content": line}, note)
    return stub if stub.tokens < result.tokens else result


def folded_turn(turn: Turn, builder: PartBuilder) -> Turn:
    def fold() -> Turn:
        return replace(turn, rounds=tuple(folded_rounds(turn.rounds, builder, len(turn.rounds))))

    return builder.remember(("folded turn", turn.start, turn.end), fold)


def squeezed_turn(turn: Turn, builder: PartBuilder, tokens: int) -> Turn | None:
    """A past turn in at most `tokens`: folded, or else its question and its last reply, cut."""
    turn = folded_turn(turn, builder)
    if turn.tokens <= tokens:
        return turn
    kept = turn.rounds[-1:] if turn.answered else ()
    dropped = turn.rounds[: len(turn.rounds) - len(kept)]
    ends = [turn.opening, *(round_.parts[0] for round_ in kept)]
    opening, *replies = _shared(ends, builder, tokens)
    notes = (*turn.notes, *([_dropped(dropped)] if dropped else []))
    short = Turn(turn.start, turn.end, opening, tuple(Round((p,)) for p in replies), notes)
    return short if short.tokens <= tokens else None


def _shared(parts: Sequence[Part], builder: PartBuilder, tokens: int) -> list[Part]:
    """Small parts stay whole, and the large ones share what is left evenly."""
    fitted = list(parts)
    order = sorted(range(len(parts)), key=lambda index: parts[index].tokens)
    # A message with calls cannot go below its calls, so it has to be served before its results.
    order.sort(key=lambda index: "tool_calls" not in parts[index].message)
    for done, index in enumerate(order):
        waiting = [parts[other].tokens for other in order[done + 1 :]]
        even = tokens // (len(waiting) + 1)
        share = tokens - sum(min(size, even) for size in waiting)
        fitted[index] = builder.shrunk(parts[index], share, f"there is room for {max(share, 0)}")
        tokens -= fitted[index].tokens
    return fitted


def shrunk_round(round_: Round, builder: PartBuilder, tokens: int) -> Round:
    if round_.tokens <= tokens:
        return round_
    return Round(tuple(_shared(round_.parts, builder, tokens)), round_.notes)


def folded_size(rounds: Sequence[Round], builder: PartBuilder) -> int:
    """The tokens of a loop with all but its latest round folded."""
    return Loop([*folded_rounds(rounds, builder, len(rounds) - 1), *rounds[-1:]]).tokens


def fit_loop(rounds: Sequence[Round], builder: PartBuilder, tokens: int) -> Loop:
    """The loop in `tokens`, or the least that it can be cut to."""
    if (whole := Loop(rounds)).tokens <= tokens or not rounds:
        return whole
    folded = folded_rounds(rounds, builder, len(rounds) - 1)
    # Replayed round by round, so that the fold moves rarely and the prompt's start stays put.
    boundary = used = 0
    for index, round_ in enumerate(rounds):
        if used + round_.tokens > tokens:
            used -= sum(rounds[i].tokens - folded[i].tokens for i in range(boundary, index))
            boundary = index
        used += round_.tokens
    if used <= tokens:
        return Loop([*folded[:boundary], *rounds[boundary:]])
    earlier = min(Loop(folded).tokens, int(tokens * _FOLDED_REPLY_SHARE))
    latest = rounds[-1]
    if latest.tokens > tokens:
        latest = shrunk_round(latest, builder, tokens - earlier)
    first, left = len(folded), tokens - latest.tokens
    while first and folded[first - 1].tokens <= left:
        first -= 1
        left -= folded[first].tokens
    return Loop([*folded[first:], latest], rounds[:first])

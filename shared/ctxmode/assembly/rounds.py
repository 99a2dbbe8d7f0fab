"""The shorter forms of a round. A limit of `FOLDED` folds a message, and any other cuts it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from ctxmode import folding
from ctxmode.assembly.parts import Part, PartBuilder
from ctxmode.assembly.report import Note, note_on, note_on_range
from ctxmode.assembly.turns import Round, Turn
from ctxmode.messages import calls_of, marked_failed, text_of

Limits = Mapping[int, int]
"""The most tokens for some messages, by position."""
FOLDED = 0

_FOLDED_CALL = 130
_FOLDED_WORDS = 60


def actions_of(round_: Round, builder: PartBuilder) -> list[folding.Action]:
    """What each of the round's calls did."""

    def read() -> list[folding.Action]:
        reply, *results = round_.parts
        return [
            folding.action_of(
                call["function"]["name"],
                call["function"]["arguments"],
                text_of(result.message),
                any(marked_failed(entry.message) for entry in result.entries),
                builder.policy,
            )
            for call, result in zip(calls_of(reply.message), results, strict=True)
        ]

    return builder.remember(("actions", round_.start, round_.end), read)


def folding_of(parts: Sequence[Part]) -> dict[int, int]:
    return {part.entries[0].position: FOLDED for part in parts if part.entries}


def limited(
    round_: Round, limits: Limits, builder: PartBuilder, *, running: bool, expander: str
) -> Round:
    """The round with each message within its limit. `running` is for the current turn's."""
    own = tuple(limits.get(p.entries[0].position) if p.entries else None for p in round_.parts)
    if all(limit is None for limit in own):
        return round_

    def shorter(index: int, part: Part, limit: int | None) -> Part:
        if limit is None:
            return part
        if index == 0 and not running:
            part = builder.finished(part)
        if limit != FOLDED:
            return builder.forced(part, limit, f"there is room for {limit}")
        if index:
            return _stub(part, actions_of(round_, builder)[index - 1], expander, builder)
        return _folded_call(part, len(round_.tools), builder) if round_.tools else part

    def make() -> Round:
        return Round(tuple(map(shorter, range(len(own)), round_.parts, own)), round_.notes)

    return builder.remember(("limited", round_.start, round_.tokens, own, running, expander), make)


def _folded_call(reply: Part, calls: int, builder: PartBuilder) -> Part:
    """The start of what was said, and the calls with their long arguments cut."""
    said = reply.message["content"]
    if not reply.atomic and isinstance(said, str) and len(said) > 2 * _FOLDED_WORDS:
        note = note_on(reply.entries[0].position, "folded", "it is an old reply", "tool_turns")
        start = folding.opening(said, _FOLDED_WORDS)
        reply = builder.changed(reply, reply.message | {"content": start}, note)
    return builder.shrunk(reply, _FOLDED_CALL * calls, "it is an old tool call")


def _stub(result: Part, action: folding.Action, expander: str, builder: PartBuilder) -> Part:
    position = result.entries[0].position
    if not action.result:
        action = replace(action, result=builder.words("fillers", "attachment"))
    line = folding.stub(action, position, expander, builder.language)
    note = note_on(position, "folded", "it is an old tool result", "tool_turns")
    stub = builder.changed(result, result.message | {"content": line}, note)
    return stub if stub.tokens < result.tokens else result


def limited_turn(
    turn: Turn, limits: Limits, builder: PartBuilder, *, running: bool = False, expander: str = ""
) -> Turn:
    opening = turn.opening
    if opening.entries and (limit := limits.get(opening.entries[0].position)):
        opening = builder.shrunk(opening, limit, f"there is room for {limit}")
    shorter = partial(limited, limits=limits, builder=builder, running=running, expander=expander)
    return replace(turn, opening=opening, rounds=tuple(map(shorter, turn.rounds)))


def left_out(start: int, end: int) -> Note:
    reason = "these tool rounds gave way to newer ones, and stay in the log"
    return note_on_range(start, end, "left out", reason, "window")


def squeezed_turn(turn: Turn, builder: PartBuilder, tokens: int) -> Turn | None:
    """A past turn in at most `tokens`: its question and its last reply, cut if they must be."""
    kept = turn.rounds[-1:] if turn.answered else ()
    dropped = turn.rounds[: len(turn.rounds) - len(kept)]
    ends = [turn.opening, *(builder.finished(round_.parts[0]) for round_ in kept)]
    closing = turn.closing.tokens if turn.closing else 0
    opening, *replies = _shared(ends, builder, tokens - closing)
    notes = (*turn.notes, *([left_out(dropped[0].start, dropped[-1].end)] if dropped else []))
    short = replace(turn, opening=opening, rounds=tuple(Round((p,)) for p in replies), notes=notes)
    return short if short.tokens <= tokens else None


def shares_of(parts: Sequence[Part], tokens: int) -> dict[int, int]:
    """Limits under which small parts stay whole, and the large ones share what is left evenly."""
    limits = {}
    for waiting, part in zip(range(len(parts), 0, -1), sorted(parts, key=_size), strict=True):
        share = min(part.tokens, max(tokens // waiting, 1))
        if share < part.tokens and part.entries:
            limits[part.entries[0].position] = share
        tokens -= share
    return limits


def _size(part: Part) -> int:
    return part.tokens


def _shared(parts: Sequence[Part], builder: PartBuilder, tokens: int) -> list[Part]:
    limits = shares_of(parts, tokens)
    fitted = []
    for part in parts:
        limit = limits.get(part.entries[0].position, part.tokens) if part.entries else part.tokens
        fitted.append(builder.shrunk(part, limit, f"there is room for {limit}"))
    return fitted


def round_limits(round_: Round, builder: PartBuilder, tokens: int) -> dict[int, int]:
    """A reply cannot go below its calls, so it is served first and its results share the rest."""
    reply, *results = round_.parts
    limit = max(shares_of(round_.parts, tokens).get(round_.start, reply.tokens), tokens // 3, 1)
    if limit >= reply.tokens or (reply.atomic and reply.tokens <= tokens * 3 // 4):
        return shares_of(results, tokens - reply.tokens)
    return {round_.start: limit} | shares_of(
        results, tokens - builder.forced(reply, limit, "").tokens
    )


def shrunk_round(round_: Round, builder: PartBuilder, tokens: int) -> Round:
    """The latest round in `tokens`, or the least that it can be cut to."""
    if round_.tokens <= tokens:
        return round_
    limits = round_limits(round_, builder, tokens)
    return limited(round_, limits, builder, running=True, expander="")


def fitted(turn: Turn, builder: PartBuilder, tokens: int) -> Turn:
    """The current turn with its rounds in `tokens`, for a prompt that no step has made room for."""
    if sum(round_.tokens for round_ in turn.rounds) <= tokens:
        return turn
    *earlier, latest = turn.rounds
    kept = [shrunk_round(latest, builder, tokens)]
    tokens -= kept[0].tokens
    while earlier and (tokens := tokens - earlier[-1].tokens) >= 0:
        kept.append(earlier.pop())
    notes = [left_out(earlier[0].start, earlier[-1].end)] if earlier else []
    return replace(turn, rounds=tuple(kept[::-1]), notes=(*turn.notes, *notes))

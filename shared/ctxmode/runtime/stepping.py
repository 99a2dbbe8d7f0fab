"""Whether a prompt calls for a compaction, and where the window and the ledger then stand."""

from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection

from ctxmode.assembly.budget import beside_a_run, ledger_of, ledger_room
from ctxmode.assembly.ledger import carried, ledger_section
from ctxmode.assembly.steps import is_a_run, stepped
from ctxmode.assembly.summaries import summaries_for
from ctxmode.assembly.window import next_frame
from ctxmode.ledger import Ledger
from ctxmode.records import Frame
from ctxmode.runtime import ledgers
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.turn_input import TurnInput
from ctxmode.store.ledgers import write as write_ledger
from ctxmode.store.session_rows import SessionRow

_FILES_IN_HAND = 3


class Step(NamedTuple):
    frame: Frame
    ledger: Ledger | None
    """To be stored with the frame, if it has moved."""


def due(context: SessionContext, inputs: TurnInput) -> Step | None:
    selector, head, frame = inputs.selector, inputs.view.head, inputs.frame
    framed = inputs.conversation(None, "")
    rules = selector.head(selector.room).section.tokens
    summaries = summaries_for(inputs.summaries, selector, selector.room).section.tokens
    ledger = ledger_of(framed, selector).tokens
    turns = head.state.turns - (inputs.current.start < head.length)
    if inputs.cut:
        start = inputs.window[0].position
        frame = replace(frame, start=start, folded=max(frame.folded, start))

    room = inputs.fixed.room - beside_a_run(framed, selector) - rules
    room -= min(inputs.current.opening.tokens, 2 * inputs.fixed.room // 3 + inputs.fixed.stretch)
    size = sum(turn.tokens for turn in framed.history)
    size += sum(round_.tokens for round_ in framed.current.rounds)
    running = is_a_run(framed.history, framed.current)
    # One step for one state of the log, unless a provider has since said that there is less room.
    fresh = frame.ledger < head.length or size > inputs.fixed.room
    if fresh and (running or inputs.current.rounds) and size > room - summaries - ledger:
        return _step(context, inputs, replace(frame, turns=turns), room, summaries)
    if not running or context.policy.compact_every:
        used = rules + summaries + ledger
        moved = next_frame(frame, framed, selector.builder, selector.room, used, turns)
        frame = moved or frame
    if frame is inputs.frame:
        return None
    if not inputs.cut and not any(r.tools for turn in inputs.history for r in turn.rounds):
        return Step(frame, None)
    return _with_ledger(frame, _carried(context, inputs), inputs)


def take(db: Connection, head: SessionRow, task: str, step: Step) -> None:
    head.state.frames[task] = step.frame
    if step.ledger:
        write_ledger(db, head, task, step.ledger, given=False)


def _step(
    context: SessionContext, inputs: TurnInput, frame: Frame, room: int, summaries: int
) -> Step | None:
    selector, policy, before = inputs.selector, context.policy, inputs.frame
    ledger = _carried(context, inputs)
    if policy.summarises and inputs.history:
        summaries = max(summaries, int(policy.summary_share * selector.room) // 2)
    # The ledger at its largest: as if no round stayed but those with results that must survive.
    held = {entry.position for entry in inputs.window}
    survivors = {item.result for item in ledger.of("kept")} & held
    survivors |= {entry.position for entry in inputs.current.opening.entries}
    largest = ledger_section(
        ledger,
        dict.fromkeys(survivors, True),
        selector.builder,
        ledger_room(selector),
        inputs.expander,
    )
    changed = [item.text for item in ledger.of("changed") if not item.detail]
    frame = stepped(
        frame,
        inputs.history,
        inputs.current,
        selector.builder,
        room=room - summaries - largest.tokens,
        most=room - largest.tokens,
        changed=changed[-_FILES_IN_HAND:],
        expander=inputs.expander,
    )
    whole = len(frame.kept) == sum(entry.role != "system" for entry in inputs.window)
    if whole and frame.cuts == before.cuts and not inputs.cut:
        return None
    frame = replace(frame, compactions=frame.compactions + 1, size=0)
    return _with_ledger(frame, ledger, inputs)


def _carried(context: SessionContext, inputs: TurnInput) -> Ledger:
    view, end, builder = inputs.view, inputs.view.head.length, inputs.selector.builder
    if inputs.cut:
        return ledgers.up_to(context, view.db, view.head, view.head.state.task, end)
    return carried(inputs.ledger, [*inputs.history, inputs.current], end, builder)


def _with_ledger(frame: Frame, ledger: Ledger, inputs: TurnInput) -> Step:
    """The frame reaches as far as its ledger, so that an edit of what that records drops both."""
    if not ledger.items and not frame.kept:
        return Step(frame, None)
    later = (e.position for e in inputs.window if e.position >= frame.folded and e.role != "system")
    kept = tuple(position for position in (*frame.kept, *later) if position >= frame.start)
    return Step(replace(frame, folded=ledger.end, ledger=ledger.end, kept=kept), ledger)

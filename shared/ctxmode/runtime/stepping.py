"""Whether a prompt calls for a compaction, and where the window and the ledger then stand."""

from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection

from ctxmode.assembly.context import summaries_for
from ctxmode.assembly.window import next_frame
from ctxmode.ledger import Ledger
from ctxmode.records import Frame
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.turn_input import TurnInput
from ctxmode.store.session_rows import SessionRow


class Step(NamedTuple):
    frame: Frame
    ledger: Ledger | None
    """To be stored with the frame, if it has moved."""


def due(context: SessionContext, inputs: TurnInput) -> Step | None:
    selector, head, frame = inputs.selector, inputs.view.head, inputs.frame
    if inputs.cut:
        start = inputs.window[0].position
        frame = replace(frame, start=start, folded=max(frame.folded, start))
    used = selector.head(selector.room).section.tokens
    used += summaries_for(inputs.summaries, selector, selector.room).section.tokens
    turns = head.state.turns - (inputs.current.start < head.length)
    moved = next_frame(
        frame, inputs.history, selector.builder, room=selector.room, head=used, turns=turns
    )
    frame = moved or frame
    return None if frame is inputs.frame else Step(frame, None)


def take(db: Connection, head: SessionRow, task: str, step: Step) -> None:
    head.state.frames[task] = step.frame

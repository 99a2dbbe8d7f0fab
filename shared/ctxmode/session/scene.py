"""A session as it stands, read into the terms that the assembler works in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ctxmode.assembly.anchors import Shelf
from ctxmode.assembly.budget import Fixed, fixed_part
from ctxmode.assembly.material import Request
from ctxmode.assembly.parts import Press, outgoing
from ctxmode.assembly.report import Note
from ctxmode.assembly.turns import Turn, turns_of
from ctxmode.facts import state_instruction
from ctxmode.languages import detect
from ctxmode.messages import Message, now, sendable, text_of
from ctxmode.policy import Policy
from ctxmode.records import Entry, Frame, Summary
from ctxmode.session.desk import Desk, Visit
from ctxmode.store import log
from ctxmode.tokens import MESSAGE_OVERHEAD

_CATCH_UP = 200


@dataclass(frozen=True)
class Scene:
    visit: Visit
    frame: Frame
    window: Sequence[Entry]
    cut: bool
    """The frame holds more than `window`, and far more than could be sent."""
    history: Sequence[Turn]
    current: Turn
    summaries: Sequence[Summary]
    shelf: Shelf
    fixed: Fixed

    @property
    def question(self) -> Entry | None:
        return next(iter(self.current.opening.entries), None)


def scene_of(
    desk: Desk, visit: Visit, question: Message | None, request: Request, limit: int
) -> Scene:
    policy, state = desk.policy, visit.head.state
    frame = state.frames.get(state.task)
    if frame is None or frame.policy != desk.policy_key:
        frame = Frame(desk.policy_key)
    window, cut = _window(desk, visit, frame.start)
    asked = [Entry(-1, question, question.get("created_at") or now())] if question else []
    language = frame.language or language_of([*window, *asked], policy)
    press = press_for(desk, visit, language, frame.start)
    history, current = _split(turns_of(window, press), asked, request, press, visit.head.length)

    system = logged_system(visit) if request.system is None else request.system
    protocol = state_instruction(language) if policy.state_protocol else ""
    fixed = fixed_part(sendable(system), protocol, request, press, limit)
    if fixed.room <= 0:
        raise fixed.too_small_for("the question", current.opening.tokens)
    begin = history[0].start if history else current.start
    top = [summary for summary in visit.top() if summary.start < begin] if policy.summarises else []
    # A replayed conversation keeps its own clock.
    time = next((e.message.get("created_at") for e in current.opening.entries), None)
    positions = {entry.position for entry in window}
    shelf = Shelf(visit.book, visit.scope(time), press, positions, fixed.room)
    return Scene(visit, frame, window, cut, history, current, top, shelf, fixed)


def language_of(entries: Sequence[Entry], policy: Policy) -> str:
    if policy.language != "auto":
        return policy.language
    said = [entry.text[:200] for entry in entries[-40:] if entry.role == "user"]
    return detect(" ".join(said))


def press_for(desk: Desk, visit: Visit, language: str, start: int) -> Press:
    """A press remembers its work by position and by identity, so it ends when those change."""
    view = visit.view
    key = (visit.head.epoch, visit.head.state.task, start, language, visit.book, desk.policy)
    if view.press is None or view.press_key != key:
        view.press, view.press_key = Press(desk.policy, desk.counter, language), key
    return view.press


def _window(desk: Desk, visit: Visit, start: int) -> tuple[list[Entry], bool]:
    view, head, task = visit.view, visit.head, visit.head.state.task
    key = (head.epoch, task, start, desk.counter)
    newest_first: Iterable[Entry]
    if view.window_key == key and 0 <= head.length - view.window_end <= _CATCH_UP:
        new = log.forward(visit.db, head.id, view.window_end, head.length, desk.pricing, task)
        newest_first = reversed([*view.window, *new])
    else:
        newest_first = log.backward(visit.db, head.id, start, head.length, desk.pricing, task)
    window, cut = _latest(newest_first, 2 * desk.policy.budget)
    view.window_key, view.window, view.window_end = None if cut else key, window, head.length
    return window, cut


def _latest(newest_first: Iterable[Entry], most: int) -> tuple[list[Entry], bool]:
    """Whole turns, until those before the last would outgrow `most` even when folded."""
    kept: list[Entry] = []
    turns = size = 0
    for entry in newest_first:
        if size > most and turns > 3 and kept[-1].role == "user" and entry.role != "system":
            return kept[::-1], True
        kept.append(entry)
        role = entry.role
        if turns and role != "system":
            spoken = 0 if role == "tool" else len(entry.text)
            size += min(entry.tokens, MESSAGE_OVERHEAD + spoken)
        turns += role == "user"
    return kept[::-1], False


def _split(
    turns: list[Turn], asked: list[Entry], request: Request, press: Press, length: int
) -> tuple[list[Turn], Turn]:
    """The turns that are past, and the one to be answered."""
    last = turns[-1] if turns else None
    if asked:
        opening = press.part(outgoing(asked[0]), (asked[0],))
        if last and not last.rounds and last.opening.message == opening.message:
            return turns[:-1], last
        return turns, Turn(length, length, opening)
    if request.layout == "history":
        return turns, Turn(length, length, press.filler("user", "continue"))
    if last and not last.answered:
        return turns[:-1], replace(last, closing=None)
    note = Note("repaired", "the question", "the log does not end on one, so one is filled in")
    filler = press.filler("user", "continue" if last else "start")
    return turns, Turn(length, length, filler, notes=(note,))


def logged_system(visit: Visit) -> str:
    view, head = visit.view, visit.head
    if view.system_key != (key := (head.epoch, head.state.system)):
        found = [] if head.state.system is None else [head.state.system]
        view.system = "".join(text_of(e.message) for e in log.pick(visit.db, head.id, found))
        view.system_key = key
    return view.system

"""Fetching the draft, document or image that a question points back to."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ctxmode import pointing
from ctxmode.assembly.material import Conversation
from ctxmode.assembly.quotations import Quotation
from ctxmode.assembly.turns import Turn
from ctxmode.blocks import media_type
from ctxmode.languages import load
from ctxmode.messages import blocks_of, media_of
from ctxmode.recall.stance import surveys_the_talk
from ctxmode.records import Entry
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.turn_input import TurnInput
from ctxmode.runtime.visits import latest_visits
from ctxmode.store import log
from ctxmode.text.ends import ends
from ctxmode.text.markers import strip_state
from ctxmode.text.reasoning import without_reasoning
from ctxmode.text.utterance import utterance_of

_QUESTION_CHARS = 400
_FIRST_READ = 5000
"""How many messages back a process looks when it is first asked."""
_SHORT_DOCUMENT = 1500
"""In characters. A longer one comes whole only when it is asked for, and otherwise by recall."""
_PICTURE_SHARE = 0.7


def with_pointed_at(
    context: SessionContext, inputs: TurnInput, conversation: Conversation
) -> Conversation:
    """The conversation with what its question points back to. Most questions point to nothing."""
    if not context.policy.recalls or inputs.question is None:
        return conversation
    question = ends(utterance_of(inputs.question).spoken, _QUESTION_CHARS)
    quotations, current = latest_visits(inputs, question), conversation.current
    if current.start and pointing.points_back(question):
        catalogue = _catalogue(context, inputs)
        if not surveys_the_talk(question):
            quotations = [*_works(inputs, question, catalogue), *quotations]
        if inputs.request.layout != "history" and not media_of(inputs.question.message):
            current = _with_pictures(inputs, conversation, question, catalogue)
    if not quotations and current is conversation.current:
        return conversation
    return replace(conversation, current=current, quotations=quotations)


def _catalogue(context: SessionContext, inputs: TurnInput) -> pointing.Catalogue:
    view, stop = inputs.view, inputs.current.start
    head, task = view.head, view.head.state.task
    key = ("works", head.id, head.epoch, task)
    catalogue = context.shared_memo.get(key)
    if not isinstance(catalogue, pointing.Catalogue) or catalogue.end > stop:
        catalogue = pointing.Catalogue()
    start = max(catalogue.end, stop - _FIRST_READ)
    for entry in log.forward(view.db, head.id, start, stop, task=task):
        catalogue.add(entry)
    context.shared_memo[key] = catalogue
    return catalogue


def _entries(inputs: TurnInput, positions: Sequence[int]) -> dict[int, Entry]:
    found = log.pick(inputs.view.db, inputs.view.head.id, positions)
    return {entry.position: entry for entry in found}


def _works(inputs: TurnInput, question: str, catalogue: pointing.Catalogue) -> Iterator[Quotation]:
    """The part that is named, of the likeliest work that has it, or else whole versions."""
    ranked = pointing.works_wanted(question, catalogue)
    in_parts = pointing.finds("part", question) or pointing.finds("titled_part", question)
    for wanted, *_ in ranked if in_parts else ():
        if part := pointing.part_of(_text(inputs, wanted, question), question):
            position = wanted.version.position
            if not any(turn.whole and turn.start <= position < turn.end for turn in inputs.history):
                yield Quotation("work", _heading(inputs, wanted), part, divisible=True)
            return
    for wanted in ranked[0] if ranked and ranked[0][0].named else ():
        text, pasted = _text(inputs, wanted, question), wanted.version.by_user
        if text and (
            not pasted or len(text) <= _SHORT_DOCUMENT or pointing.finds("whole", question)
        ):
            heading = _heading(inputs, wanted)
            yield Quotation("work", heading, text, wanted.version.position, divisible=not pasted)


def _text(inputs: TurnInput, wanted: pointing.Wanted, question: str) -> str:
    view, position = inputs.view, wanted.version.position
    if (entry := _entries(inputs, [position]).get(position)) is None:
        return ""
    text = entry.text if wanted.version.by_user else strip_state(without_reasoning(entry.text))
    return view.book.veil(text, view.head.name, position, entry.time, asked=question)


def _heading(inputs: TurnInput, wanted: pointing.Wanted) -> str:
    if not wanted.number:
        form = "pasted"
    elif wanted.number < wanted.total:
        form = "this_version"
    else:
        form = "latest_version" if wanted.total > 1 else "only_version"
    words = load(inputs.selector.builder.language, "pointing")[form]
    return str(words.format(number=wanted.number, count=wanted.total, day=wanted.version.day))


def _with_pictures(
    inputs: TurnInput, conversation: Conversation, question: str, catalogue: pointing.Catalogue
) -> Turn:
    """The current turn with the images that are meant, if they fit and the history lacks them."""
    view, builder, current = inputs.view, inputs.selector.builder, conversation.current
    parts = (part for turn in conversation.history for part in turn.parts if media_of(part.message))
    sent = {entry.position for part in parts for entry in part.entries}
    wanted = [at for at in pointing.pictures_wanted(question, catalogue) if at not in sent]
    for entry in _entries(inputs, wanted).values():
        said = entry.text or "."
        if view.book.veil(said, view.head.name, entry.position, entry.time) != said:
            continue
        caption = load(builder.language, "pointing")["picture_again"].format(day=entry.time[:10])
        images = [block for block in media_of(entry.message) if media_type(block) == "image"]
        content = [*blocks_of(current.opening.message), {"type": "text", "text": caption}, *images]
        opening = builder.changed(current.opening, current.opening.message | {"content": content})
        if opening.tokens <= _PICTURE_SHARE * inputs.fixed.room:
            current = replace(current, opening=opening)
    return current

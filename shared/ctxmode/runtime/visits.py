"""A digest of the user's latest conversations, for a question such as "any news on that thing?"."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from ctxmode import pointing
from ctxmode.assembly.quotations import Quotation
from ctxmode.assembly.summaries import known_from, still_true
from ctxmode.facts import Occasion
from ctxmode.facts.things.options import brief
from ctxmode.facts.things.traits import statement
from ctxmode.languages import load
from ctxmode.records import Entry
from ctxmode.runtime.turn_input import TurnInput
from ctxmode.store.session_rows import Marks
from ctxmode.summary import Known, first_words, placed_lines, summarise
from ctxmode.text.dates import with_days

_OPENING_TURNS = 3
_LOOKED_AT, _SHOWN = 6, 3
_FIRST, _LAST = 6, 30
"""How many messages are read at each end of a conversation."""
_FACTS, _LINES = 5, 2
_LINE_CHARS = 240
_VAGUE = 2
"""A question with more terms than this names its subject."""


def latest_visits(inputs: TurnInput, question: str) -> list[Quotation]:
    view = inputs.view
    opening = view.head.state.turns <= _OPENING_TURNS
    if view.scope.user is None or not (
        pointing.finds("last_time", question) or (opening and pointing.finds("returning", question))
    ):
        return []
    visits = list(filter(None, (_visit(inputs, marks) for marks in view.latest(_LOOKED_AT))))
    named = pointing.named_terms(question)
    fitting = [visit for visit in visits if _names(named, visit)]
    return (fitting or (visits if len(named) <= _VAGUE else []))[:_SHOWN]


def _names(named: set[str], visit: Quotation) -> bool:
    return bool(named) and 3 * len(named & pointing.named_terms(visit.text)) >= len(named)


def _visit(inputs: TurnInput, marks: Marks) -> Quotation | None:
    view, builder = inputs.view, inputs.selector.builder
    first = view.forward(marks, 0, _FIRST)
    last = view.forward(marks, max(_FIRST, marks.length - _LAST), marks.length)
    said = [entry for entry in (*first, *last) if entry.role in ("user", "assistant")]
    if not said:
        return None
    words, day = load(builder.language, "pointing"), said[-1].time[:10]
    lines = [
        words[name].format(text=with_days(brief(text, _LINE_CHARS), time))
        for name, text, time in _account(inputs, marks, said)
    ]
    return Quotation("visits", words["visit"].format(day=day), "\n".join(lines)) if lines else None


def _account(
    inputs: TurnInput, marks: Marks, said: Sequence[Entry]
) -> Iterator[tuple[str, str, str]]:
    """The subject, what came of it and what is open, each with the time at which it was said."""
    view, builder = inputs.view, inputs.selector.builder
    book, occasion = view.book_of(marks.name), Occasion(marks.name, said[-1].task)
    own = known_from(book, occasion)

    def veil(text: str, position: int | None, time: str) -> str:
        return view.book.veil(own.veil(text, position, time), marks.name, position, time, asked="")

    known: Known = replace(own, veil=veil)
    facts = book.latest(occasion, ("value", "decision", "commitment"), 4 * _FACTS)
    summary = summarise(said, builder.policy, builder.language, known)
    lines = list(placed_lines(still_true([summary], known, facts)[0]))
    # The user's lasting values may have changed since, and reach this prompt by themselves.
    shown = [
        fact
        for fact in sorted(facts, key=lambda fact: -fact.strength)
        if fact.reach != "lasting" and veil(fact.quote, fact.position, fact.time) == fact.quote
    ][:_FACTS]
    subject = first_words((entry for entry in said if entry.role == "user"), known)
    told, time = (subject[0], subject[1].time) if subject else ("", "")
    # A conversation that got somewhere was not about the question that it happened to open with.
    matters = [fact for fact in shown[::-1] if fact.source == "user"]
    if matters and (not told or told.endswith(("?", "？"))):
        first = min(matters, key=lambda fact: fact.position or 0)
        told, time = (first.quote, first.time) if first.kind == "value" else (told, time)
    if told:
        yield "subject", told, time
    rest = [line for line in lines if line[0] != "open" and not (told and told in line[1])]
    for _, text, place in sorted(
        sorted(rest, key=lambda line: -line[2].worth)[:_LINES], key=lambda line: line[2][1:3]
    ):
        yield "outcome", text, place.day
    for fact in sorted(shown, key=lambda fact: (fact.position or 0, fact.span)):
        if fact.quote != told:
            about = "" if fact.about in told else fact.about
            name = "open" if "promise" in fact.traits else "outcome"
            yield name, statement(replace(fact, about=about)), fact.time
    for _, text, place in islice((line for line in lines if line[0] == "open"), _LINES):
        yield "open", text, place.day
    replies = (entry for entry in said[::-1] if entry.role == "assistant")
    if subject and not rest and not shown and (reply := first_words(replies, known)):
        yield "outcome", reply[0], reply[1].time

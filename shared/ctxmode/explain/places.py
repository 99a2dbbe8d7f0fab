"""Where a text stands: in the messages, facts and summaries of a user's sessions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ctxmode.assembly.anchors import statement
from ctxmode.explain.kept import words_of
from ctxmode.explain.phrase import Phrase
from ctxmode.facts import Occasion
from ctxmode.records import Fact, Summary
from ctxmode.runtime.context import ReadView
from ctxmode.store import facts, log, session_rows, summaries


class Said(NamedTuple):
    """A message that holds the text."""

    session: str
    branch: int
    position: int
    task: str
    role: str
    time: str
    text: str


class Anchored(NamedTuple):
    """A fact that holds the text, or was taken from a sentence that does."""

    fact: Fact
    number: int
    recorded: float


@dataclass(frozen=True)
class Places:
    phrase: Phrase
    messages: list[Said]
    facts: list[Anchored]
    summaries: list[Summary]

    def __bool__(self) -> bool:
        return bool(self.messages or self.facts or self.summaries)


def places_of(view: ReadView, phrase: Phrase) -> Places:
    tree = summaries.every(view.db, view.head)
    return Places(
        phrase,
        sorted(_messages(view, phrase), key=lambda said: said.branch > 0),
        _facts(view, phrase),
        [summary for summary in tree if phrase.is_in(summary.text)],
    )


def _messages(view: ReadView, phrase: Phrase) -> Iterator[Said]:
    for marks in sorted(view.family, key=lambda marks: marks.name != view.head.name):
        head = session_rows.read(view.db, marks.name)
        for row in log.every_row(view.db, head) if head else ():
            if row.body and phrase.is_in(text := words_of(row.body)):
                place = row.branch, row.position, row.task
                yield Said(marks.name, *place, row.role, row.time, text)


def _facts(view: ReadView, phrase: Phrase) -> list[Anchored]:
    events = {
        _identity(event.fact): event
        for marks in view.family
        for event in facts.since(view.db, marks.id, marks.name)
        if phrase.is_in(statement(event.fact)) or phrase.is_in(event.fact.quote)
    }
    found = {}
    for task in sorted({event.fact.task or "" for event in events.values()}):
        for fact in view.book.history(Occasion(view.head.name, task)):
            if fact.kind != "retire" and (event := events.get(_identity(fact))):
                found[_identity(fact)] = Anchored(fact, event.number, event.recorded)
    return list(found.values())


def _identity(fact: Fact) -> tuple[object, ...]:
    return fact.session, fact.task, fact.position, fact.key, fact.value

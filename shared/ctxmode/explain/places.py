"""Where a text stands: in the messages, facts and summaries of a user's sessions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ctxmode.assembly.anchors import statement
from ctxmode.explain.past import words_of
from ctxmode.explain.phrase import Phrase
from ctxmode.facts import Occasion
from ctxmode.records import Fact, Summary
from ctxmode.runtime.view import ReadView
from ctxmode.store import log, summaries


class Said(NamedTuple):
    """A message that holds the text."""

    session: str
    branch: int
    position: int
    task: str
    role: str
    time: str
    text: str


@dataclass(frozen=True)
class Places:
    phrase: Phrase
    messages: list[Said]
    facts: list[Fact]
    """Those that hold the text, or were taken from a sentence that does."""
    summaries: list[Summary]

    def __bool__(self) -> bool:
        return bool(self.messages or self.facts or self.summaries)


def places_of(view: ReadView, phrase: Phrase) -> Places:
    tree = summaries.every(view.db, view.head)
    return Places(
        phrase,
        sorted(_messages(view, phrase), key=lambda said: said.branch > 0),
        [f for f in facts_of_every_task(view) if any(map(phrase.is_in, (statement(f), f.quote)))],
        [summary for summary in tree if phrase.is_in(summary.text)],
    )


def _messages(view: ReadView, phrase: Phrase) -> Iterator[Said]:
    name = view.head.name
    for row in log.every_row(view.db, view.head):
        if row.body and phrase.is_in(text := words_of(row.body)):
            yield Said(name, row.branch, row.position, row.task, row.role, row.time, text)
    for marks in view.family:
        for one in view.forward(marks, 0, marks.length) if marks.name != name else ():
            if phrase.is_in(text := words_of(one.message)):
                yield Said(marks.name, 0, one.position, one.task, one.role, one.time, text)


def facts_of_every_task(view: ReadView) -> list[Fact]:
    """With those that no longer hold, oldest first."""
    tasks = sorted({"", view.head.state.task, *log.tasks(view.db, view.head)})
    histories = (view.book.history(Occasion(view.head.name, task)) for task in tasks)
    found = dict.fromkeys(fact for history in histories for fact in history)
    ordered = sorted(found, key=lambda fact: fact.time) if len(tasks) > 1 else found
    return [fact for fact in ordered if fact.kind not in ("retire", "forget")]

"""A task's ledger: the stored one, carried on over whatever the log has gained since."""

from collections.abc import Iterator
from itertools import islice

from sqlalchemy import Connection

from ctxmode.assembly.ledger import carried, standing
from ctxmode.assembly.parts import PartBuilder
from ctxmode.assembly.turns import Turn, turns_of
from ctxmode.ledger import Ledger
from ctxmode.records import Entry
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.view import ReadView
from ctxmode.store import ledgers, log
from ctxmode.store.session_rows import SessionRow

_PAGE = 1000


def current(context: SessionContext, view: ReadView) -> Ledger:
    """For the current task, up to the last message."""
    ledger = up_to(context, view.db, view.head, view.head.state.task, view.head.length)
    return standing(ledger, view.book, view.head.name)


def up_to(context: SessionContext, db: Connection, head: SessionRow, task: str, end: int) -> Ledger:
    given, derived = ledgers.read(db, head, task)
    ledger = derived if given.end < derived.end <= end else given
    if ledger.end >= end:
        return ledger
    entries = log.forward(db, head.id, ledger.end, end, task=task)
    builder = PartBuilder(context.policy, context.counter, "en")
    return carried(ledger, _turns(entries, builder), end, builder)


def for_snapshot(
    context: SessionContext, db: Connection, head: SessionRow, compact: bool
) -> dict[str, Ledger]:
    """By task, what the snapshot's own messages would not give again."""
    found = {
        task: up_to(context, db, head, task, head.length if compact else 0)
        for task in log.tasks(db, head)
    }
    return {task: ledger for task, ledger in found.items() if ledger.items}


def _turns(entries: Iterator[Entry], builder: PartBuilder) -> Iterator[Turn]:
    """A page at a time, cut between rounds. Talk that no tool follows is not worth building."""
    rest: list[Entry] = []
    while True:
        fresh = list(islice(entries, _PAGE))
        page = [*rest, *fresh]
        starts = (at for at in reversed(range(len(page))) if page[at].role != "tool")
        cut = next(starts, 0) if fresh else len(page)
        page, rest = page[:cut], page[cut:]
        if any(entry.role == "tool" for entry in page):
            yield from turns_of(page, builder)
        if not fresh:
            return

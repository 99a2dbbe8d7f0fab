"""Completing a prompt's report, and keeping the record that gives the prompt back later."""

from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Connection

from ctxmode.assembly.prompt import Built
from ctxmode.assembly.report import Prompt
from ctxmode.errors import StoreError
from ctxmode.messages import now
from ctxmode.runtime.caches import cache_of
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.events import logger
from ctxmode.runtime.prompt_items import Itemiser
from ctxmode.runtime.section_items import system_items
from ctxmode.store import prompts
from ctxmode.store.prompts import Figures, Record, Tail
from ctxmode.store.session_rows import SessionRow


class Outcome(NamedTuple):
    built: Built
    question: dict[str, Any]
    """Its text, position and time."""
    reply_at: int
    """The position that the reply will have."""


class _Written(NamedTuple):
    """The last prompt that this process recorded, so that it need not be read back."""

    mark: tuple[Any, ...] = ()
    tail: Tail = Tail()
    itemiser: Itemiser | None = None


def _mark(head: SessionRow) -> tuple[Any, ...]:
    return head.id, head.facts_epoch, head.state.prompts, *head.state.links


def recorded(
    context: SessionContext, seen: SessionRow, outcome: Outcome, compacted: bool
) -> Prompt:
    """The prompt with its report complete. A store that cannot keep it does not fail the turn."""
    built = outcome.built
    report = built.prompt.report
    said = {(note.subject, note.reason) for note in report.notes}
    while context.mishaps:
        if ((note := context.mishaps.popleft()).subject, note.reason) not in said:
            report.notes.append(note)
    reused = [
        size
        for link, size in zip(built.chain, built.sizes, strict=True)
        if link in seen.state.links
    ]
    report = replace(report, compacted=compacted, reused_tokens=max(reused, default=0))
    prompt = replace(built.prompt, report=report)
    if seen.id:
        try:
            _keep(context, seen, outcome, prompt)
        except StoreError as error:
            logger.warning("The report for session %r was not kept: %s", context.id, error)
    return prompt


def _keep(context: SessionContext, seen: SessionRow, outcome: Outcome, prompt: Prompt) -> None:
    built, keep, held = outcome.built, context.policy.reports_kept, cache_of(context.store).prompts
    written: _Written = held.get(seen.id) or _Written()
    before = written.itemiser if written.mark == _mark(seen) else None
    itemiser = Itemiser(context.store._reader, seen, outcome.question, before)
    items = itemiser.items(built, prompt, context.settings) if keep else []
    figures = Figures(now(), seen.length, *(getattr(prompt.report, n) for n in Figures._fields[2:]))
    recorded = _Written()

    def work(db: Connection, head: SessionRow) -> None:
        nonlocal recorded
        recorded = _Written()
        # Text that was forgotten or cleared since the prompt was built must not be written again.
        if head.facts_epoch != seen.facts_epoch:
            return
        tail = written.tail
        if written.mark != _mark(head):
            tail = (
                prompts.tail_of(db, head.id, head.state.prompts) if head.state.prompts else Tail()
            )
        _advance(head, outcome)
        number, whole = head.state.prompts, list(items)
        for section in built.sections:
            if section.name == "system" and section.text:
                whole += system_items(section.text, number, itemiser.asked_at, tail.items)
        tail = prompts.add(db, head.id, Record(number, figures, whole), tail, keep)
        recorded = _Written(_mark(head), tail, itemiser)

    if context.amend(work, seen):
        held[seen.id] = recorded


def _advance(head: SessionRow, outcome: Outcome) -> None:
    built, state = outcome.built, head.state
    chain, stable = built.chain, built.prompt.stable
    state.prompts += 1
    state.links = list({*chain[:1], *chain[max(stable - 1, 0) : stable], *chain[-1:]})
    signed = {str(position) for position in built.signed}
    state.sent = {at: link for at, link in state.sent.items() if at in signed}
    if chain:
        state.sent[str(outcome.reply_at)] = chain[-1]

"""The work that needs the application's model: better summaries, and more facts.

Each piece is claimed in one transaction and committed in another, if its source is still the same.
So no piece is done twice, and nothing that was edited or cleared meanwhile comes back.
"""

from contextlib import suppress
from dataclasses import replace

from ctxmode.facts import extract
from ctxmode.messages import digest
from ctxmode.records import Entry, Fact, Summary
from ctxmode.runtime import compacting, learning
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.models import Allowance
from ctxmode.runtime.turn_input import language_of
from ctxmode.steps import Failure
from ctxmode.store import facts, log, owners, summaries
from ctxmode.store.facts import Event
from ctxmode.summary import OutOfCalls

_CLAIMED_CALLS = 10
_EXTRACT_TOKENS = 400
_EXTRACTION = "facts from the model"


def improve_summaries(context: SessionContext, allowance: Allowance) -> None:
    """One that needs more calls than are left stays pending, and shorter ones get those calls."""
    unfinished: list[tuple[Summary, float]] = []
    try:
        while context.models.llm and not allowance.spent and (claimed := _claim(context)):
            unfinished.append(claimed)
            with suppress(OutOfCalls):
                _improve(context, allowance, *claimed)
                unfinished.pop()
    finally:
        for summary, claim in unfinished:
            with context.amending() as (db, head):
                if head is not None:
                    summaries.replace(db, head, summary, claim)  # Free for the next worker at once.


def _claim(context: SessionContext) -> tuple[Summary, float] | None:
    with context.amending() as (db, head):
        seconds = _CLAIMED_CALLS * context.policy.model_timeout
        return summaries.claim_next(db, head, seconds) if head else None


def _improve(context: SessionContext, allowance: Allowance, summary: Summary, claim: float) -> None:
    with context.read_view() as view:
        steps = compacting.improving(context, view, summary, allowance.left)
    better = allowance.run(steps)
    with context.amending() as (db, head):
        kept = head is not None and summaries.replace(db, head, better, claim)
    if kept and better.origin == "fallback":
        failure = Failure(better.note, allowance.error)
        context.fell_back(f"the summary of {subject_of(summary)}", failure)


def subject_of(summary: Summary) -> str:
    return f"messages {summary.start} to {summary.end - 1}"


def extract_facts(context: SessionContext, allowance: Allowance) -> None:
    llm, policy = context.models.llm, context.policy
    while llm and policy.extract_facts and not allowance.spent:
        if context.rests(_EXTRACTION, llm) or not (entries := _claim_unread(context)):
            return
        language = language_of(entries, policy)
        found = allowance.run(extract(entries, policy, context.counter.text, language))
        if found.failure:
            failure = Failure(found.failure, allowance.error)
            context.fell_back(_EXTRACTION, failure, recurring=True, model=llm)
        for entry in entries:
            if own := [
                replace(f, origin="model") for f in found.facts if f.position == entry.position
            ]:
                _keep(context, entry, learning.approved(context, own, digest(entry.message))[0])


def _keep(context: SessionContext, entry: Entry, found: list[Fact]) -> None:
    """They teach whom the message did, unless it has changed meanwhile."""
    with context.amending() as (db, head):
        for row in log.rows(db, head, entry.position, entry.position + 1) if head else ():
            if head and (row.time, row.body) == (entry.time, entry.message):
                owner = head.owner and row.audience is not None and owners.of_user(head.owner)
                own = (learning.for_agent(replace(f, agent=None), row.audience) for f in found)
                head.learned = list(facts.identified(own, head.name, f"{row.digest} model"))
                times = head.state.said, facts.stamp(head)
                facts.insert(
                    db, head, [Event(f, *times, owner or None, row.digest) for f in head.learned]
                )


def _claim_unread(context: SessionContext) -> list[Entry]:
    """The next of the user's messages. They count as read even if the model then fails."""
    entries: list[Entry] = []
    with context.amending() as (db, head):
        if head is None:
            return []
        start, head.state.extracted = head.state.extracted, head.length
        size = 0
        for entry in log.forward(db, head.id, start, head.length):
            if entry.role == "user" and entry.message.get("own_words") is not False:
                size += entry.tokens
                if entries and size > _EXTRACT_TOKENS:
                    head.state.extracted = entry.position
                    break
                entries.append(entry)
    return entries

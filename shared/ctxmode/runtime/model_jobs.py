"""The work that needs the application's model: better summaries, and more facts.

Each piece is claimed in one transaction and committed in another, if its source is still the same.
So no piece is done twice, and nothing that was edited or cleared meanwhile comes back.
"""

from ctxmode.assembly.anchors import statement
from ctxmode.facts import Occasion, extract
from ctxmode.languages import detect
from ctxmode.records import Entry, Summary
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.models import Allowance
from ctxmode.runtime.turn_input import language_of
from ctxmode.steps import Failure
from ctxmode.store import facts, log, summaries
from ctxmode.summary import improve

_CLAIMED_CALLS = 10
_EXTRACT_TOKENS = 400
_EXTRACTION = "facts from the model"


def improve_summaries(context: SessionContext, allowance: Allowance) -> None:
    while context.models.llm and not allowance.spent and _improve_one(context, allowance):
        pass


def _improve_one(context: SessionContext, allowance: Allowance) -> bool:
    policy = context.policy
    with context.amending() as (db, head):
        claimed = head and summaries.claim_next(db, head, _CLAIMED_CALLS * policy.model_timeout)
        if not head or not claimed:
            return False
        summary, claim = claimed
        sources: list[Entry] | list[Summary]
        if summary.level:
            sources = summaries.children(db, head, summary)
            language = detect(summary.text) if policy.language == "auto" else policy.language
        else:
            span = (summary.start, summary.end)
            sources = list(log.forward(db, head.id, *span, context.pricing, summary.task))
            language = language_of(sources, policy)
    with context.read_view() as view:
        standing = view.book.standing(Occasion(context.id, summary.task))
        anchored = "\n".join(statement(fact) for fact in standing if fact.kind != "preference")

    steps = improve(summary, sources, anchored, policy, context.counter.text, language)
    better = allowance.run(steps)
    with context.amending() as (db, head):
        kept = head is not None and summaries.replace(db, head, better, claim)
    if kept and better.origin == "fallback":
        context.fell_back(
            f"the summary of {subject_of(summary)}", Failure(better.note, allowance.error)
        )
    return True


def subject_of(summary: Summary) -> str:
    return f"messages {summary.start} to {summary.end - 1}"


def extract_facts(context: SessionContext, allowance: Allowance) -> None:
    while context.models.llm and context.policy.extract_facts and not allowance.spent:
        if context.rests(_EXTRACTION) or not (entries := _claim_unread(context)):
            return
        language = language_of(entries, context.policy)
        found = allowance.run(extract(entries, context.policy, context.counter.text, language))
        if found.failure:
            context.fell_back(_EXTRACTION, Failure(found.failure, allowance.error), recurring=True)
        if not found.facts:
            continue
        with context.amending() as (db, head):
            now = log.pick(db, head.id, [entry.position for entry in entries]) if head else ()
            held = {(entry.position, entry.time, entry.text) for entry in now}
            same = {e.position for e in entries if (e.position, e.time, e.text) in held}
            if head:
                facts.append(db, head, [fact for fact in found.facts if fact.position in same])


def _claim_unread(context: SessionContext) -> list[Entry]:
    """The next of the user's messages. They count as read even if the model then fails."""
    entries: list[Entry] = []
    with context.amending() as (db, head):
        if head is None:
            return []
        start, head.state.extracted = head.state.extracted, head.length
        size = 0
        for entry in log.forward(db, head.id, start, head.length, context.pricing):
            if entry.role == "user":
                size += entry.tokens
                if entries and size > _EXTRACT_TOKENS:
                    head.state.extracted = entry.position
                    break
                entries.append(entry)
    return entries

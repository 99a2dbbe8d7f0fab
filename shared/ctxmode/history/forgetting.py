"""Removing a message, a fact or a text from every table that holds it.

Each is one transaction over all of the user's sessions, so it happens whole or not at all, and no
other worker can copy the text from a session that is still to do into one that is done.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from sqlalchemy import Connection

from ctxmode.errors import InputError
from ctxmode.history.erasing import Eraser
from ctxmode.messages import Message, check_name, text_of
from ctxmode.recall import encode
from ctxmode.records import Fact, Summary
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.recalling import checked_query
from ctxmode.runtime.turn_input import language_of
from ctxmode.store import facts, log, session_rows, summaries, vectors
from ctxmode.store.session_rows import SessionRow
from ctxmode.summary import merges, summarise
from ctxmode.text.terms import terms

_SHORTEST_VALUE = 4
_UNTELLING = frozenset({"true", "false", "null", "none"})


@contextmanager
def _forgetting(context: SessionContext) -> Iterator[tuple[Connection, dict[str, SessionRow]]]:
    database = context.store._database
    with database.transaction(write=True) as db:
        family = {
            head.name: head for head in session_rows.lock_family(db, context.id, context.user)
        }
        if context.id in family:
            context.owned(family[context.id])
        yield db, family
        for head in family.values():
            summaries.void_claims(db, head)
            session_rows.save_without_reports(db, head)
    database.purge()


def forget_message(context: SessionContext, position: int) -> int:
    with _forgetting(context) as (db, family):
        head = family.get(context.id) or SessionRow(context.id)
        is_position = not isinstance(position, bool) and 0 <= position < head.length
        if not (rows := log.with_copies(db, head, position) if is_position else ()):
            raise InputError(f"The session has no message at position {position!r:.40}.")
        blank = dict.fromkeys(("body", "terms", "speaker", "intent"))
        for row in rows:
            log.rewrite(db, head, row.branch, row.position, tokens=0, **blank)
        events = facts.since(db, head.id, head.name)
        facts.delete(db, head, [e.number for e in events if e.fact.position == position])
        live = rows[0]
        _rederive(
            context, db, head, {} if live.role == "system" else {position: live.task}, Eraser([])
        )
        log.recount(db, head)
    return int(live.body is not None)


def forget_fact(context: SessionContext, key: str) -> int:
    """Every value that the key has had, with the words it came from."""
    check_name("key", key)
    with _forgetting(context) as (db, family):
        events = (e for head in family.values() for e in facts.since(db, head.id, head.name))
        if not (found := [event.fact for event in events if event.fact.key == key]):
            return 0
        texts = [fact.quote for fact in found] + [f.value for f in found if _is_telling(f.value)]
        eraser = Eraser(texts, whole_words=True)
        return sum(_erase(context, db, head, eraser, key) for head in family.values())


def _is_telling(value: str) -> bool:
    """A value such as "3" or "Will" stands in many places that have nothing to do with the fact."""
    size = len(value.encode(errors="replace"))
    common = value.isalpha() and not terms(value)
    return size >= _SHORTEST_VALUE and not common and value.casefold() not in _UNTELLING


def forget_text(context: SessionContext, text: str) -> int:
    if not checked_query(text).strip():
        raise InputError("The text to forget is empty.")
    eraser = Eraser([text])
    with _forgetting(context) as (db, family):
        return sum(_erase(context, db, head, eraser, None) for head in family.values())


def _erase(
    context: SessionContext, db: Connection, head: SessionRow, eraser: Eraser, key: str | None
) -> int:
    count = 0
    tasks: dict[int, str] = {}
    edits: dict[int | None, tuple[str, str]] = {}
    for row in log.every_row(db, head):
        if row.body is not None and (body := eraser.message(row.body)) != row.body:
            _rewrite(context, db, head, row.branch, row.position, body)
            count += 1
            if row.branch == 0 and row.role != "system":
                tasks[row.position] = row.task
                edits[row.position] = text_of(row.body), text_of(body)
    for _, number, fact in list(facts.since(db, head.id, head.name)):
        left = (
            None if fact.key == key else _left_of(fact, eraser, *edits.get(fact.position, ("", "")))
        )
        if left is None:
            facts.delete(db, head, [number])
            count += 1
        elif left != fact:
            facts.rewrite(db, head, number, left)
    _rederive(context, db, head, tasks, eraser)
    if count:
        log.recount(db, head)
    return count


def _rewrite(
    context: SessionContext, db: Connection, head: SessionRow, branch: int, at: int, body: Message
) -> None:
    """The digest stays, so that a framework's list that still holds the text is no edit."""
    columns = {"body": body, "terms": encode(body)} | ({} if "name" in body else {"speaker": None})
    counted = {"tokens": context.counter.message(body), "counter": context.counter.name}
    log.rewrite(db, head, branch, at, **columns, **counted)


def _left_of(fact: Fact, eraser: Eraser, before: str, after: str) -> Fact | None:
    """A fact can hold just a part of the text: that shows in what its message has lost."""

    def is_lost(words: str) -> bool:
        return eraser.finds(words) or (words in before and words not in after)

    if eraser.finds(fact.key) or is_lost(fact.value):
        return None
    quote = eraser.text(fact.quote)
    if is_lost(fact.quote) and before and quote not in after:
        quote = fact.value
    return replace(fact, quote=quote)


def _rederive(
    context: SessionContext,
    db: Connection,
    head: SessionRow,
    changed: Mapping[int, str],
    eraser: Eraser,
) -> None:
    """A model may have put the text in other words, so a summary of it is written afresh.

    `changed` gives the task of each position whose message has changed.
    """
    for position in changed:
        vectors.delete(db, head.id, position, position + 1)
    for summary in sorted(summaries.every(db, head), key=lambda summary: summary.level):
        if any(changed.get(at) == summary.task for at in range(summary.start, summary.end)):
            summary = replace(summary, origin="pending" if context.models.llm else "extractive")
            fields = _afresh(context, db, head, summary)
        elif eraser.finds(f"{summary.text}\n{summary.note}"):
            fields = summary.fields
        else:
            continue
        kept = {name: [i for i in items if not eraser.finds(i)] for name, items in fields.items()}
        fields = {name: items for name, items in kept.items() if items}
        summaries.replace(db, head, replace(summary, fields=fields, note=""))


def _afresh(
    context: SessionContext, db: Connection, head: SessionRow, summary: Summary
) -> dict[str, list[str]]:
    policy, count = context.policy, context.counter.text
    if len(below := summaries.children(db, head, summary)) > 1:
        level = [replace(child, level=0) for child in below]
        return merges(level, policy.replace(summary_merge=len(level)), count)[0].fields
    entries = log.forward(db, head.id, summary.start, summary.end, task=summary.task)
    said = [entry for entry in entries if entry.role != "system"]
    return summarise(said, policy, count, language_of(said, policy)).fields if said else {}

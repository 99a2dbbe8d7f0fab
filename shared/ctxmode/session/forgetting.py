"""Removing a message, a fact or a text from every table that holds it."""

import json
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from ctxmode.errors import InputError
from ctxmode.messages import Message
from ctxmode.records import Fact, Summary
from ctxmode.session import writing
from ctxmode.session.desk import Desk
from ctxmode.session.recalling import checked_query
from ctxmode.session.scene import language_of
from ctxmode.store import facts, heads, log, series, summaries, vectors
from ctxmode.store.heads import Head
from ctxmode.summary import merges, summarise

GONE = "[forgotten]"
_STRUCTURE = frozenset({"role", "type", "id", "tool_call_id", "created_at"})
_SHORTEST_VALUE = 4
_UNTELLING = frozenset({"true", "false", "null", "none"})
_NOTHING = re.compile("(?!)")


def forget_message(desk: Desk, position: int) -> int:
    with desk.writing() as (db, head):
        rows = [row for row in log.every_row(db, head) if row.position == position]
        live = next((row for row in rows if row.branch == 0), None)
        if live is None:
            raise InputError(f"The session has no message at position {position!r:.40}.")
        # An edit before it leaves a copy on the branch that was set aside.
        copies = [r for r in log.every_row(db, head) if r.branch and r.digest == live.digest]
        for row in [live, *copies]:
            blank = dict.fromkeys(("body", "terms", "speaker", "intent"))
            log.rewrite(db, head, row.branch, row.position, tokens=0, **blank)
        events = facts.since(db, head.id, head.name)
        facts.delete(db, head, [e.number for e in events if e.fact.position == position])
        _rederive(desk, db, head, {position}, _NOTHING)
        for marks in heads.family(db, head):
            series.reports.drop(db, marks.id)
    desk.store._database.purge()
    return int(live.body is not None)


def forget_fact(desk: Desk, key: str) -> int:
    """Every value that the key has had, with the words it came from."""
    with desk.reading() as (db, head):
        family = heads.family(db, head)
        found = [e.fact for m in family for e in facts.since(db, m.id, m.name) if e.fact.key == key]
    if not found:
        return 0
    values = [f.value for f in found if len(f.value.encode(errors="replace")) >= _SHORTEST_VALUE]
    telling = [value for value in values if value.casefold() not in _UNTELLING]
    pattern = _pattern([*(fact.quote for fact in found), *telling], whole_words=True)
    return _scrub(desk, pattern, lambda fact: fact.key == key)


def forget_text(desk: Desk, text: str) -> int:
    if not checked_query(text).strip():
        raise InputError("The text to forget is empty.")
    return _scrub(desk, _pattern([text], whole_words=False), lambda fact: False)


def _pattern(texts: Iterable[str], whole_words: bool) -> re.Pattern[str]:
    """Any of the texts, in any case and spacing, also as JSON spells them."""
    plain = {text.strip() for text in texts if text.strip()}
    spelt = {json.dumps(text, ensure_ascii=flag)[1:-1] for text in plain for flag in (True, False)}
    choices = []
    for text in sorted(plain | spelt, key=len, reverse=True):
        before, after = (whole_words and c.isascii() and c.isalnum() for c in (text[0], text[-1]))
        body = r"\s++".join(map(re.escape, text.split()))
        choices.append("(?<![a-z0-9])" * before + body + "(?![a-z0-9])" * after)
    return re.compile("|".join(choices), re.IGNORECASE) if choices else _NOTHING


def _scrub(desk: Desk, pattern: re.Pattern[str], named: Callable[[Fact], bool]) -> int:
    with desk.reading() as (db, own):
        family = heads.family(db, own)
    count = 0
    for marks in family:
        with desk.amending(marks.name) as (db, head):
            if head is not None:
                count += _scrub_session(desk, db, head, pattern, named)
    desk.store._database.purge()
    return count


def _scrub_session(
    desk: Desk, db: Connection, head: Head, pattern: re.Pattern[str], named: Callable[[Fact], bool]
) -> int:
    changed, count = set(), 0
    for row in log.every_row(db, head):
        body: Message = _without(row.body, pattern)
        if body != row.body:
            columns = writing.line_of(desk, body, row.time)._asdict() | {"digest": row.digest}
            log.rewrite(db, head, row.branch, row.position, **columns)
            changed |= set() if row.branch else {row.position}
            count += 1
    for _, number, fact in list(facts.since(db, head.id, head.name)):
        if named(fact) or pattern.search(fact.key) or pattern.search(fact.value):
            facts.delete(db, head, [number])
            count += 1
        elif pattern.search(fact.quote):
            facts.rewrite(db, head, number, replace(fact, quote=pattern.sub(GONE, fact.quote)))
    _rederive(desk, db, head, changed, pattern)
    series.reports.drop(db, head.id)
    return count


def _without(value: Any, pattern: re.Pattern[str]) -> Any:
    if isinstance(value, str):
        return pattern.sub(GONE, value)
    if isinstance(value, list):
        return [_without(item, pattern) for item in value]
    if isinstance(value, dict):
        return {
            key: item if key in _STRUCTURE else _without(item, pattern)
            for key, item in value.items()
        }
    return value


def _rederive(
    desk: Desk, db: Connection, head: Head, changed: Collection[int], pattern: re.Pattern[str]
) -> None:
    """A model may have put the text in other words, so a summary of it is written afresh."""
    for position in changed:
        vectors.delete(db, head.id, position, position + 1)
    for summary in sorted(summaries.every(db, head), key=lambda summary: summary.level):
        if any(summary.start <= position < summary.end for position in changed):
            fields = _afresh(desk, db, head, summary)
            summaries.replace(
                db, head, replace(summary, fields=fields, origin="extractive", note="")
            )
        elif pattern.search(f"{summary.text}\n{summary.note}"):
            fields = {
                name: [item for item in items if not pattern.search(item)]
                for name, items in summary.fields.items()
            }
            summaries.replace(db, head, replace(summary, fields=fields, note=""))
    log.recount(db, head)


def _afresh(desk: Desk, db: Connection, head: Head, summary: Summary) -> dict[str, list[str]]:
    policy, count = desk.policy, desk.counter.text
    if len(below := summaries.children(db, head, summary)) > 1:
        level = [replace(child, level=0) for child in below]
        return merges(level, policy.replace(summary_merge=len(level)), count)[0].fields
    entries = list(log.forward(db, head.id, summary.start, summary.end, task=summary.task))
    return summarise(entries, policy, count, language_of(entries, policy)).fields if entries else {}

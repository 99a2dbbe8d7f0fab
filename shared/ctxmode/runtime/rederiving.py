"""Deriving facts and summaries again, a step at a time, after the code that judges has changed.

A fact that is found again keeps its id. What people decided, what a model found and what came from
outside the log are left as they are.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row

from ctxmode import facts as judge
from ctxmode import summary as summariser
from ctxmode.messages import moment
from ctxmode.policy import Policy
from ctxmode.recall import encode, is_current
from ctxmode.records import Entry, Fact
from ctxmode.runtime import learning, sketching
from ctxmode.runtime.books import book_of
from ctxmode.runtime.caches import cache_of
from ctxmode.runtime.compacting import rewritten
from ctxmode.runtime.context import SessionContext
from ctxmode.store import Storage, facts, log, owners, session_rows, summaries
from ctxmode.store.facts import Event, family_of
from ctxmode.store.session_rows import SessionRow

MESSAGES_A_CALL = 2000
_SUMMARIES_A_CALL = 100


def for_session(context: SessionContext, *, bounded: bool = True, again: bool = False) -> None:
    """This process looks only until it finds nothing to do, unless told to look `again`."""
    done, key = cache_of(context.store).derived, (context.user, context.id)
    if done.get(key) and not again:
        return
    head, db = context.head(), context.store._reader
    own = head.facts_version < judge.VERSION or head.state.summaries_version < summariser.VERSION
    others = context.user is not None and session_rows.mined_before(db, context.user, judge.VERSION)
    if not (own and head.length) and not others:
        done[key] = True
        return
    catch_up(context.store, context.user, context.id, context.policy, bounded=bounded)
    while _summary_step(context) and not bounded:
        pass


def catch_up(
    store: Storage, user: str | None, first: str | None, policy: Policy, *, bounded: bool = True
) -> None:
    """Mine one session again, and then its user's others, the latest first."""
    others = () if user is None else session_rows.mined_before(store._reader, user, judge.VERSION)
    left = MESSAGES_A_CALL
    for name in dict.fromkeys([first, *others] if first else others):
        while (left > 0 or not bounded) and (read := _step(store, name, policy)):
            left -= read


def _step(store: Storage, name: str, policy: Policy) -> int:
    """Returns how many positions it read."""
    db = store._reader
    seen = session_rows.read(db, name)
    if seen is None or seen.facts_version >= judge.VERSION:
        return 0
    start = seen.state.remined
    stop = min(seen.length, start + log.PAGE)
    rows = [row for row in log.rows(db, seen, start, stop) if row.body is not None]
    entries = [Entry(row.position, row.body, row.time, row.task) for row in rows]
    found = list(learning.mined(entries, log.spoken_before(db, seen, start), policy))
    terms = {row.position: encode(row.body) for row in rows if not is_current(row.terms)}
    with store._database.transaction(write=True) as db:
        head = session_rows.read(db, name, lock=True)
        if head and (head.epoch, head.state.remined) == (seen.epoch, start):
            _replace(db, head, rows, found)
            for position, blob in terms.items():
                log.rewrite(db, head, 0, position, terms=blob)
            head.state.remined = stop
            if stop == head.length:
                head.facts_version, head.state.remined = judge.VERSION, 0
                sketching.renew(db, head)
            session_rows.save(db, head)
    return max(stop - start, 1)


def _replace(
    db: Connection, head: SessionRow, rows: Sequence[Row[Any]], found: Sequence[list[Fact]]
) -> None:
    before = defaultdict[int | None, list[Event]](list)
    for event in facts.between(db, head, rows[0].position, rows[-1].position + 1) if rows else ():
        before[event.fact.position].append(event)
    gone: list[Event] = []
    new: list[Event] = []
    said = recorded = 0.0
    for row, mined in zip(rows, found, strict=True):
        old = [event for event in before[row.position] if event.fact.origin == "mined"]
        said = max([said, moment(row.time).timestamp(), *(event.said for event in old)])
        recorded = max([recorded, *(event.recorded for event in old)])
        owner = owners.of_user(head.owner) if head.owner and row.audience is not None else None
        blank = Event(Fact("", "", "entity"), said, recorded, owner, row.digest)
        identified = facts.identified(mined, head.name, row.digest)
        settled = [event.fact for event in before[row.position] if event.fact.origin != "mined"]
        mined = [
            learning.for_agent(fact, row.audience)
            for fact in identified
            if not any(family_of(one) == family_of(fact) and _overlap(one, fact) for one in settled)
        ]
        new += _renewed(old, mined, blank, head.state.vetted)
        # An entity may be from the patterns of another policy than the one that mines now.
        gone += (
            event
            for event in old
            if event.fact.kind != "entity" or any(_overlap(event.fact, fact) for fact in mined)
        )
    facts.delete(db, head, gone)
    facts.insert(db, head, new)


def _renewed(old: list[Event], mined: list[Fact], blank: Event, vetted: bool) -> Iterator[Event]:
    unclaimed = list(old)
    for fact in mined:
        alike = [e for e in unclaimed if family_of(e.fact) == family_of(fact)]
        same = [e for e in alike if e.fact.id == fact.id] or [
            e for e in alike if _overlap(e.fact, fact)
        ]
        if same:
            unclaimed.remove(same[0])
            kept = replace(fact, id=same[0].fact.id, agent=fact.agent or same[0].fact.agent)
            yield blank._replace(fact=kept, owner=same[0].owner)
        elif not vetted or fact.kind in ("retire", "forget"):
            yield blank._replace(fact=fact)


def _overlap(one: Fact, other: Fact) -> bool:
    return one.value == other.value or (one.span[0] < other.span[1] and other.span[0] < one.span[1])


def _summary_step(context: SessionContext) -> bool:
    """True if there may be more to do."""
    with context.amending() as (db, head):
        if head is None or head.state.summaries_version >= summariser.VERSION:
            return False
        older = summaries.outdated(db, head, summariser.VERSION, _SUMMARIES_A_CALL)
        book = book_of(db, head)
        for summary in older:
            summaries.replace(db, head, rewritten(db, head, summary, context.policy, book))
        if len(older) < _SUMMARIES_A_CALL:
            head.state.summaries_version = summariser.VERSION
    return len(older) == _SUMMARIES_A_CALL

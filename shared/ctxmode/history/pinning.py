"""Facts that the application states itself."""

import json
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from ctxmode import limits
from ctxmode.errors import InputError
from ctxmode.facts import VERSION, written_fact
from ctxmode.messages import check_json, check_name, moment, now
from ctxmode.records import Fact
from ctxmode.runtime.books import HeldBook
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.learning import for_agent
from ctxmode.store import decisions
from ctxmode.store.decisions import Decision, Target, target_of, wording_of

_MINED_KEY = re.compile(r"[a-z]+:[0-9a-f]{8}")
Expiry = datetime | timedelta | str | None


def pin(context: SessionContext, key: str, value: Any, expires: Expiry, task_only: bool) -> None:
    check_name("key", key)
    check_json(value, "The value")
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    limits.check_size("The value", len(text), limits.QUERY_CHARS)
    end = _end(expires)
    fact = Fact(key, text, "pin", "pin", time=now(), expires=end, origin="person")
    targets: tuple[Target, ...] = ()
    if _MINED_KEY.fullmatch(key) and (held := _holding(context, key))[0]:
        # Such a key means nothing to a model, so the pin stands in that fact's place as its text.
        fact = replace(written_fact(text, now(), held[0][-1]), key=key, expires=end)
        targets = held[1]
    with context.writing() as (db, head):
        task = head.state.task if task_only else None
        fact = replace(fact, id=decisions.new_id(), session=head.name, task=task)
        made = Decision("pin", fact.id, for_agent(fact, context.scope.agent), targets, VERSION)
        decisions.make(db, head, replace(made, owner=context.scope.learner))


def _end(expires: Expiry) -> str | None:
    if expires is None:
        return None
    try:
        if isinstance(expires, timedelta):
            return (datetime.now(UTC) + expires).isoformat()
        when = expires.astimezone() if isinstance(expires, datetime) else moment(expires)
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"expires must be a datetime, a timedelta or an ISO 8601 time; got {expires!r:.40}."
        ) from None
    return when.isoformat()


def unpin(context: SessionContext, key: str) -> bool:
    held, targets = _holding(context, check_name("key", key))
    if targets:
        retired = Decision("retire", decisions.new_id(), None, targets, owner=context.scope.learner)
        with context.writing() as (db, head):
            decisions.make(db, head, retired)
    return bool(held)


def _holding(context: SessionContext, key: str) -> tuple[list[Fact], tuple[Target, ...]]:
    """The current facts with a key, and each time that they were said.

    So they stay withdrawn when one of those conversations is deleted.
    """
    with context.read_view() as view:
        held = [f for f in view.book.current(view.occasion()) if f.key == key and not f.shared]
        read = HeldBook().unread(view.db, view.head, view.scope, view.owners)[0] if held else ()
    wordings = set(map(wording_of, held))
    return held, tuple(target_of(event) for event in read if wording_of(event.fact) in wordings)

"""Facts that the application states itself."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

from ctxmode import limits
from ctxmode.errors import InputError
from ctxmode.messages import check_json, check_name, moment, now
from ctxmode.records import Fact
from ctxmode.runtime.context import SessionContext
from ctxmode.store import facts

Expiry = datetime | timedelta | str | None


def pin(context: SessionContext, key: str, value: Any, expires: Expiry, task_only: bool) -> None:
    check_name("key", key)
    check_json(value, "The value")
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    limits.check_size("The value", len(text), limits.QUERY_CHARS)
    end = _end(expires)
    with context.writing() as (db, head):
        task = head.state.task if task_only else None
        facts.append(db, head, [Fact(key, text, "pin", "pin", time=now(), task=task, expires=end)])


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
    check_name("key", key)
    with context.read_view() as view:
        held = any(fact.key == key for fact in view.book.current(view.occasion()))
    if held:
        with context.writing() as (db, head):
            event = Fact(key, "", "retire", "pin", time=now(), task=head.state.task)
            facts.append(db, head, [event])
    return held

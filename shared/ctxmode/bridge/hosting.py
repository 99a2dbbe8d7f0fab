"""What a memory class must know about its session to play its part in a host's order of calls."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import URL

from ctxmode.assembly.material import Request
from ctxmode.assembly.report import Prompt
from ctxmode.messages import Message, calls_of, role_of
from ctxmode.runtime import prompting, writing
from ctxmode.runtime.calibration import limit_of
from ctxmode.runtime.turn_input import logged_system
from ctxmode.session import Session
from ctxmode.store import Store, log


def last_said(session: Session) -> Message | None:
    """The current task's last message, other than a system message."""
    with session._context.reading() as (db, head):
        entries = log.backward(db, head.id, 0, head.length, log.STORED_COUNTS, head.state.task)
        return next((entry.message for entry in entries if entry.role != "system"), None)


def awaits_reply(session: Session) -> bool:
    """Whether the current task ends on a question, a tool call or a tool result."""
    last = last_said(session)
    return last is not None and (role_of(last) != "assistant" or bool(calls_of(last)))


def system_prompt(session: Session) -> str:
    """The log's own. The layout "history" counts it, and leaves it to the host to send."""
    with session._context.read_view() as view:
        return logged_system(view)


def current_limit(session: Session) -> int:
    """The budget, less what the provider's usage figures and overflow errors call for."""
    with session._context.reading() as (_, head):
        return limit_of(session._context, head)


def preview(
    session: Session,
    question: str | Mapping[str, Any] | None = None,
    *,
    compact: bool,
    **request: Any,
) -> Prompt:
    """As `assemble`, for a list that a host asks for and may never send: no report is kept."""
    given = Request(**{name: value for name, value in request.items() if value is not None})
    arguments = session._context, prompting.question_of(question), prompting.check(given)
    return prompting.assemble(*arguments, record=False) if compact else prompting.glance(*arguments)


def set_aside(session: Session) -> None:
    """Start afresh without deleting: the whole log becomes a branch. Pins stay."""
    with session._context.amending() as (db, head):
        if head is not None:
            writing.rewind(db, head, 0)


def location_of(store: Store) -> str | None:
    """A path or URL that opens the store again, without its password. None for one in memory."""
    url = store._url
    if url.get_backend_name() == "sqlite":
        return url.database
    query = {name: value for name, value in url.query.items() if "password" not in name}
    return str(
        URL.create("postgresql", url.username, None, url.host, url.port, url.database, query)
    )

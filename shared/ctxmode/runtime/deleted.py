"""Keeping out what was deleted, when a framework's list, a snapshot or a late reply brings it."""

import time
from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from ctxmode.recall import encode
from ctxmode.runtime.context import SessionContext
from ctxmode.store import deletions, log, owners
from ctxmode.store.log import Line
from ctxmode.store.session_rows import SessionRow

_LONGEST_REPLY_SECONDS = 3600


def noted(db: Connection, name: str, user: str | None) -> set[str]:
    """The digests of the messages that were erased from, and the ids of deleted facts."""
    own = [] if user is None else [deletions.of_owner(owners.of_user(user))]
    return deletions.noted(db, [deletions.of_session(name), *own])


def as_erased(db: Connection, line: Line, name: str, user: str | None) -> Line:
    """With what the store has left of that message, which may be nothing."""
    body = log.body_like(db, line.digest, name, user)
    if body is None:
        return blank(line)
    speaker = line.speaker if "name" in body else None
    return line._replace(body=body, terms=encode(body), counter=None, speaker=speaker)


def blank(line: Line) -> Line:
    return line._replace(speaker=None, intent=None, tokens=0, terms=None, body=None)


def refused(
    context: SessionContext,
    head: SessionRow,
    lines: list[Line],
    begun: bool,
    known: Collection[int],
) -> list[Line]:
    """A list's new lines, less the text of those that were deleted. `known` are from the log.

    A question at the very end is being asked now, whatever was once deleted in the same words.
    """
    past = len(lines) - (bool(lines) and lines[-1].role == "user")
    if not past:
        return lines
    db, lines = context.store._reader, list(lines)
    erased = noted(db, head.name, head.owner)
    tombstone = None if begun else deletions.tombstone(db, deletions.of_session(head.name))
    gone = False
    for index, line in enumerate(lines[:past]):
        if line.role == "user":
            gone = tombstone is not None and tombstone.had(line.digest)
        if index in known or line.role == "system":
            continue
        if gone:
            lines[index] = blank(line)
        elif line.digest in erased:
            lines[index] = as_erased(db, line, head.name, head.owner)
    return lines


def is_late_reply(context: SessionContext, db: Connection, lines: Sequence[Line]) -> bool:
    """Whether the first lines of a session answer a prompt from before it was deleted."""
    roles = [line.role for line in lines if line.role != "system"]
    if all(role == "user" for role in roles):
        return False
    own = deletions.tombstone(db, deletions.of_session(context.id))
    if own and own.awaited_reply and roles[0] != "user":
        return time.time() < own.time + _LONGEST_REPLY_SECONDS
    if context.prompted_at is None or (own is None and context.user is None):
        return False
    whole = context.user and deletions.tombstone(
        db, deletions.of_owner(owners.of_user(context.user))
    )
    return any(one and context.prompted_at <= one.time for one in (own, whole))

"""Keeping the sketch by which recall chooses among a user's many conversations."""

from collections.abc import Sequence

from sqlalchemy import Connection

from ctxmode.recall import is_current, is_current_sketch, sketch
from ctxmode.store import log
from ctxmode.store.session_rows import SessionRow


def extend(db: Connection, head: SessionRow, lines: Sequence[log.Line]) -> None:
    """With the lines that were just appended. Nobody chooses among a guest's conversations."""
    if head.owner is None:
        return
    if head.length > len(lines) and not is_current_sketch(head.sketch):
        renew(db, head)
    else:
        before = head.sketch if head.length > len(lines) else None
        head.sketch = sketch(
            before, ((one.role, one.speaker, one.time, one.terms) for one in lines)
        )


def renew(db: Connection, head: SessionRow) -> None:
    """A conversation whose terms are of an older version has none, and is always read."""
    head.sketch = None
    rows = []
    for _, role, speaker, time, _, terms, *_ in log.terms(
        db, head.id, 0, head.length * bool(head.owner)
    ):
        if not is_current(terms):
            return
        rows.append((role, speaker, time, terms))
    head.sketch = sketch(None, rows) if rows else None

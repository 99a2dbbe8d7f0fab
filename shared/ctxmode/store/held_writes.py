"""Writing without reading first, on the supposition that a session is as it was last seen."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, Protocol

from sqlalchemy import Connection

_MOST_ROWS = 16


class TransactionNeededError(Exception):
    """The work has to read, or writes too much to be held back."""


class Statement(Protocol):
    @property
    def inserts(self) -> bool: ...

    def write(self, db: Connection, *rows: Mapping[str, Any]) -> int: ...

    def clause(self, row: Mapping[str, Any], number: int) -> tuple[str, dict[str, Any]]: ...


class Write(NamedTuple):
    statement: Statement
    row: Mapping[str, Any]


class HeldWrites:
    """The writing half of a connection. It only collects the rows of prepared statements."""

    def __init__(self) -> None:
        self.writes: list[Write] = []

    def hold(self, statement: Statement, rows: Sequence[Mapping[str, Any]]) -> None:
        self.writes += [Write(statement, row) for row in rows]
        # Within one statement, PostgreSQL changes a row only once.
        changes = sum(not write.statement.inserts for write in self.writes)
        if len(self.writes) > _MOST_ROWS or changes > 1:
            raise TransactionNeededError

    def __getattr__(self, name: str) -> NoReturn:
        raise TransactionNeededError

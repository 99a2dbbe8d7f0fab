"""Reading without a transaction, so that no lock is held from one statement to the next."""

from collections.abc import Mapping
from typing import Any, cast

from sqlalchemy import Connection, Executable, Result, ScalarResult

from ctxmode.store.database import Database


class Reader:
    """The reading half of a connection. Each statement sees its own moment.

    The log only grows, so what is read up to a session's length is one moment all the same, unless
    its epoch has changed meanwhile. The caller checks that afterwards.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self.dialect = database.dialect
        self.rows = database.rows

    def execute(self, statement: Executable, given: Mapping[str, Any] | None = None) -> Result[Any]:
        return self._database.fetched(statement, given)

    def scalar(self, statement: Executable, given: Mapping[str, Any] | None = None) -> Any:
        return self.execute(statement, given).scalar()

    def scalars(
        self, statement: Executable, given: Mapping[str, Any] | None = None
    ) -> ScalarResult[Any]:
        return self.execute(statement, given).scalars()


def reader_of(database: Database) -> Connection:
    """Typed as what it stands in for, so that one query function serves both."""
    return cast(Connection, Reader(database))

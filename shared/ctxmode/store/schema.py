"""The stored format. Changing a table or an encoding here needs a new version and a migration."""

import json
from typing import Any

from pydantic_core import PydanticSerializationError, to_json
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    TypeDecorator,
)

from ctxmode.errors import StoreError

FORMAT_VERSION = 2


def check_version(version: int | None) -> None:
    if not isinstance(version, int) or version < 1:
        raise StoreError("The database has ctxmode's tables but no format version; it is damaged.")
    if version > FORMAT_VERSION:
        raise StoreError(
            f"The database is in format {version}, from a newer ctxmode; this one reads up to "
            f"format {FORMAT_VERSION}. Upgrade ctxmode."
        )


def damaged() -> StoreError:
    return StoreError("The database is damaged: a record cannot be read. Restore it from a backup.")


class Document(TypeDecorator[Any]):
    """JSON kept as bytes, because text columns refuse NULs and lone surrogates."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> bytes | None:
        if value is None:
            return None
        try:
            return to_json(value)
        except PydanticSerializationError:
            # Several times slower, but it takes lone surrogates.
            text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
            return text.encode("utf-8", "surrogatepass")

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        try:
            return None if value is None else json.loads(value.decode("utf-8", "surrogatepass"))
        except (ValueError, AttributeError):
            raise damaged() from None


metadata = MetaData()
SESSION_TABLES: list[Table] = []
"""Those whose rows are copied and deleted with their session."""


def per_session(name: str, *columns: Column[Any]) -> Table:
    session = Column("session", BigInteger, primary_key=True, autoincrement=False)
    SESSION_TABLES.append(table := Table(f"ctxmode_{name}", metadata, session, *columns))
    return table


def _key(name: str) -> Column[int]:
    return Column(name, Integer, primary_key=True, autoincrement=False)


def _serial(name: str) -> Column[int]:
    return Column(name, BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _memories(name: str, *columns: Column[Any]) -> Table:
    """A row is numbered in its session and, if it is read beyond that, among its owner's.

    It may never have had a session, or outlive one, whose name's hash is then in `pruned_from`.
    """
    return Table(
        f"ctxmode_{name}",
        metadata,
        _serial("key"),
        Column("session", BigInteger),
        Column("number", Integer),
        Column("owner", String),
        Column("owner_number", Integer),
        Column("said", Double, nullable=False),
        Column("recorded", Double, nullable=False),
        Column("pruned_from", String),
        *columns,
        Column("body", Document, nullable=False),
        Index(f"ctxmode_{name}_of_session", "session", "number"),
        Index(f"ctxmode_{name}_of_owner", "owner", "owner_number"),
    )


meta = Table("ctxmode_meta", metadata, _key("version"), Column("unpurged", BigInteger))

owners = Table(
    "ctxmode_owners",
    metadata,
    Column("name", String, primary_key=True),
    Column("count", Integer, nullable=False),
    Column("epoch", BigInteger, nullable=False),
    Column("said", Double, nullable=False),
    Column("updated", String, nullable=False),
)

sessions = Table(
    "ctxmode_sessions",
    metadata,
    _serial("id"),
    Column("name", String, nullable=False, unique=True),
    Column("owner", String),
    Column("version", BigInteger, nullable=False),
    Column("created", String, nullable=False),
    Column("updated", String, nullable=False),
    Column("length", Integer, nullable=False),
    Column("epoch", BigInteger, nullable=False),
    Column("facts", Integer, nullable=False),
    Column("facts_epoch", BigInteger, nullable=False),
    Column("state", Document, nullable=False),
    Column("audience", String),
    Column("mixed", Boolean, nullable=False),
    Column("facts_version", Integer, nullable=False),
    Column("sketch", LargeBinary),
    Index("ctxmode_sessions_of_owner", "owner", "facts_version"),
    # On PostgreSQL an index on what every write changes would cost more than it saves.
    Index("ctxmode_sessions_versions", "owner", "version").ddl_if(dialect="sqlite"),
    # Ids are held between transactions, so a deleted session's must never name another user's.
    sqlite_autoincrement=True,
)

# Branch 0 is the conversation. Any other is a tail that an edit or a rollback set aside.
# A forgotten message keeps its row without a body, so that a list still holding it is no edit.
messages = per_session(
    "messages",
    _key("branch"),
    _key("position"),
    Column("role", String, nullable=False),
    Column("speaker", String),
    Column("time", String, nullable=False),
    Column("task", String, nullable=False),
    Column("intent", String),
    Column("digest", String, nullable=False),
    Column("tokens", Integer, nullable=False),
    Column("counter", String),
    Column("terms", LargeBinary),
    Column("body", Document),
    Column("audience", String),
)

facts = _memories("facts", Column("position", Integer), Column("message", String))
decisions = _memories(
    "decisions", Column("action", String, nullable=False), Column("id", String, nullable=False)
)

deletions = Table(
    "ctxmode_deletions",
    metadata,
    Column("scope", String, primary_key=True),
    Column("mark", String, primary_key=True),
    Column("body", Document),
)

summaries = per_session(
    "summaries",
    Column("task", String, primary_key=True),
    _key("level"),
    _key("start"),
    Column("stop", Integer, nullable=False),
    Column("parent_stop", Integer),
    Column("origin", String, nullable=False),
    Column("claim", Double),
    Column("body", Document, nullable=False),
    Column("version", Integer, nullable=False),
)
Index("ctxmode_summaries_top", summaries.c.session, summaries.c.parent_stop)
Index("ctxmode_summaries_origin", summaries.c.session, summaries.c.origin)

vectors = per_session(
    "vectors",
    Column("model", String, primary_key=True),
    _key("position"),
    Column("data", LargeBinary, nullable=False),
)

checkpoints = per_session("checkpoints", _key("number"), Column("body", Document, nullable=False))

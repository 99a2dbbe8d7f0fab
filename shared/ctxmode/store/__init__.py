"""Storage: one body of code for SQLite and PostgreSQL."""

from ctxmode.store import ledgers, prompts  # Each declares its own table.
from ctxmode.store.store import SessionInfo, Store, open_store

__all__ = ["SessionInfo", "Store", "ledgers", "open_store", "prompts"]

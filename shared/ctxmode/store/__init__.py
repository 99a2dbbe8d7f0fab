"""Storage: one body of code for SQLite and PostgreSQL."""

from ctxmode.store.store import SessionInfo, Store, open_store

__all__ = ["SessionInfo", "Store", "open_store"]

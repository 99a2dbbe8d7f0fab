"""Storage: one body of code for SQLite and PostgreSQL."""

from ctxmode.store import ledgers, prompts  # Each declares its own table.
from ctxmode.store.storage import Storage

__all__ = ["Storage", "ledgers", "prompts"]

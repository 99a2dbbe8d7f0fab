"""The sizes past which input is refused."""

from ctxmode.errors import LimitError

MESSAGE_CHARS = 32_000_000
"""One message as JSON, inline media included."""
TEXT_CHARS = 4_000_000
"""The text of one message."""
NESTING = 64
"""Levels of lists and objects in a message or a tool definition."""
QUERY_CHARS = 100_000
"""A query given to `search` or `why`, and the value of a pin."""
NAME_CHARS = 256
"""A session id, user, task or fact key."""
SHARED = 100
"""The shared memories that one session reads."""
SNAPSHOT_BYTES = 1_000_000_000
"""A snapshot or transcript file."""


def check_size(what: str, size: int, limit: int, unit: str = "characters") -> None:
    if size > limit:
        raise LimitError(f"{what} has {size:,} {unit}; the limit is {limit:,}.")

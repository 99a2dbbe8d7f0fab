"""When a message was written."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

TIME_KEYS = ("created_at", "timestamp", "create_time", "createdAt", "created_time", "sent_at")
_LATEST_SECONDS = 1e11  # as seconds this is the year 5138; as milliseconds, 1973


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def moment(time: str) -> datetime:
    """Parse an ISO 8601 time. One without a zone is taken as UTC."""
    parsed = datetime.fromisoformat(time)
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def time_in(record: Mapping[str, Any]) -> str | None:
    """When a record says that it was written, in ISO 8601. It may give that or a Unix time."""
    for key in TIME_KEYS:
        if key in record and (time := _iso_time(record[key])):
            return time
    return None


def _iso_time(value: object) -> str | None:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    try:
        # Eight digits are a date, and more are a Unix time.
        if isinstance(value, str) and not (len(value) > 8 and value[:9].isdigit()):
            return value if moment(value) else None
        seconds = float(value)
        for _ in ("milliseconds", "microseconds", "nanoseconds"):
            seconds = seconds / 1000 if seconds >= _LATEST_SECONDS else seconds
        return datetime.fromtimestamp(seconds, UTC).isoformat()
    except (OverflowError, OSError, ValueError):
        return None

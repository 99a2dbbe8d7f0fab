"""Checking what a caller narrows a search by."""

from collections.abc import Collection, Iterable
from datetime import date, datetime
from math import inf

from ctxmode.errors import InputError
from ctxmode.recall import Filters
from ctxmode.recall.index import DAY_SECONDS, clock
from ctxmode.text.dates import local

When = date | datetime | str | None
Names = str | Iterable[str] | None


def filters_of(since: When, until: When, speaker: Names, zone: str | None) -> Filters:
    first, last = _bound("since", since, -inf, zone), _bound("until", until, inf, zone)
    if first[0] > last[0] or first[1] > last[1]:
        raise InputError(f"since ({since}) is later than until ({until}).")
    return Filters((first[0], last[0]), (first[1], last[1]), names_of("speaker", speaker))


def _bound(name: str, given: When, open_end: float, zone: str | None) -> tuple[float, float]:
    """As a day and as a second. A date limits only the first, and a time only the second."""
    if given is None:
        return open_end, open_end
    try:
        text = given.isoformat() if isinstance(given, date) else given
        if len(text) <= len("2000-01-01"):
            return date.fromisoformat(text).toordinal(), open_end
        day, second = clock(local(text, zone))
    except (TypeError, ValueError):
        wanted = 'a date, a datetime or ISO text such as "2025-03-04"'
        raise InputError(f"{name} must be {wanted}; got {given!r:.40}.") from None
    return open_end, day * DAY_SECONDS + second


def names_of(name: str, given: Names) -> Collection[str] | None:
    if given is None:
        return None
    names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not all(isinstance(one, str) for one in names):
        raise InputError(f"{name} must be text or a list of texts; got {given!r:.40}.")
    return frozenset(names)

"""LlamaIndex's `MetadataFilters` as the keywords of `Session.search`."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import Any

from llama_index.core.vector_stores import (
    FilterCondition,
    FilterOperator,
    MetadataFilter,
    MetadataFilters,
)

from ctxmode import InputError

_KEYWORDS = {
    "session": "session",
    "speaker": "speaker",
    "role": "speaker",
    "name": "speaker",
    "task": "task",
}
_BOUNDS = {
    FilterOperator.EQ: {"since": 0, "until": 0},
    FilterOperator.GTE: {"since": 0},
    FilterOperator.GT: {"since": 1},
    FilterOperator.LTE: {"until": 0},
    FilterOperator.LT: {"until": -1},
}
"""The search's bounds are inclusive, so a strict one moves by this many days or seconds."""
_SUPPORTED = (
    "Filter time with ==, >, >=, < or <=; session and speaker with == or in; and task with ==. "
    "Use each once, joined by and."
)


def search_filters(filters: MetadataFilters | None) -> dict[str, Any]:
    if not isinstance(filters, MetadataFilters | None):
        raise InputError(f"filters must be MetadataFilters; got {type(filters).__name__}.")
    pairs = list(_pairs(filters)) if filters else []
    if len(keywords := dict(pairs)) < len(pairs):
        raise InputError(f"Two filters set the same thing. {_SUPPORTED}")
    return keywords


def _pairs(given: MetadataFilters | MetadataFilter) -> Iterator[tuple[str, Any]]:
    if isinstance(given, MetadataFilters):
        alone = len(given.filters) < 2 and given.condition == FilterCondition.OR
        if given.condition not in (None, FilterCondition.AND) and not alone:
            raise InputError(f"Cannot join filters by {given.condition.value}. {_SUPPORTED}")
        for one in given.filters:
            yield from _pairs(one)
    elif given.key == "time" and given.operator in _BOUNDS:
        moment = _moment(given.value)
        unit = timedelta(seconds=1) if isinstance(moment, datetime) else timedelta(days=1)
        yield from ((name, moment + n * unit) for name, n in _BOUNDS[given.operator].items())
    elif given.key in _KEYWORDS and (
        given.operator == FilterOperator.EQ
        or (given.operator == FilterOperator.IN and given.key != "task")
    ):
        yield _KEYWORDS[given.key], given.value
    else:
        raise InputError(f"Cannot filter by {given.key} {given.operator.value}. {_SUPPORTED}")


def _moment(value: Any) -> date:
    try:
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value, UTC)
        whole_day = len(value) <= len("2025-03-01")
        return date.fromisoformat(value) if whole_day else datetime.fromisoformat(value)
    except (TypeError, ValueError, OverflowError, OSError):
        raise InputError(f"A time is ISO text or Unix seconds; got {value!r:.40}.") from None

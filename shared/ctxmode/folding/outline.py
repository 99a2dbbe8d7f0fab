"""Reducing a JSON value so that it stays JSON and keeps its keys, counts and identifiers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from ctxmode.folding.clipping import Counter, excerpt, fits, fullest
from ctxmode.folding.documents import Document, Number, write
from ctxmode.folding.failures import is_trouble
from ctxmode.languages import load

_DEEPEST = 24
_WIDEST_RECORD = 12
_ID_CHARS = 64
_SMALL_CHARS = 32
_CODE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w-]{4,}", re.ASCII)
_ID_KEY = re.compile(r"(?i:(?:^|[_ -])(?:id|uuid|sku|number|no|ref))$|[a-z](?:Id|ID)$|[单编]号$")
_NAME_KEYS = ("name", "key", "code", "title", "path", "url", "email", "名称")
_STATE_KEYS = frozenset({"error", "errors", "status", "message", "total", "count"})

_Place = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""


@dataclass(frozen=True, slots=True)
class _Detail:
    items: int
    """Of each list, shown whole."""
    names: int
    """Of the other items, shown by identifier."""
    characters: int
    depth: int = _DEEPEST
    keys: int | None = None


class _TooLarge(Exception):
    """The outline already has more values than there are tokens."""


def outline(
    document: Document, size: int, tokens: int, count: Counter, language: str
) -> str | None:
    """The most detailed outline that fits. `size` is the length of the document's text."""
    labels = load(language, "folding")
    trouble: dict[_Place, list[int]] = {}

    def render(detail: _Detail) -> str | None:
        try:
            value = _Pruner(detail, labels, trouble, 4 * tokens + 16).prune(document.value, ())
        except _TooLarge:
            return None
        return write(Document(value, document.lines))

    whole = render(_Detail(size, 0, size))
    if whole is not None and fits(whole, tokens, count):
        return whole
    # An item that is named can be asked for again, so names are given up after whole items are.
    if found := fullest(lambda n: render(_Detail(n, size, 80 * n)), size, tokens, count):
        return found
    if found := fullest(lambda n: render(_Detail(1 + n // 40, n, 60 + 4 * n)), size, tokens, count):
        return found
    return (
        fullest(lambda n: render(_Detail(1, 3, 40, depth=n)), _DEEPEST, tokens, count)
        or fullest(lambda n: render(_Detail(1, 0, 24, depth=1, keys=n - 1)), size, tokens, count)
        or next((text for text in ('"…"', "[]") if count(text) <= tokens), None)
    )


class _Pruner:
    def __init__(
        self, detail: _Detail, labels: dict[str, Any], trouble: dict[_Place, list[int]], room: int
    ) -> None:
        self.detail = detail
        self.labels = labels
        self.trouble = trouble
        self.room = room

    def prune(self, value: Any, place: _Place) -> Any:
        self._spend(1)
        if (
            isinstance(value, dict | list)
            and len(place) >= self.detail.depth
            and not _is_small(value)
        ):
            if isinstance(value, dict):
                return self._gap("all_keys", len(value), chain(_identifier(value), value))
            return self._gap("all_items", len(value), chain.from_iterable(map(_identifier, value)))
        if isinstance(value, dict):
            return self._record(value, place)
        if isinstance(value, list):
            return self._list(value, place)
        if isinstance(value, str) and len(value) > max(self.detail.characters + 40, _ID_CHARS):
            return excerpt(value, self.detail.characters, self.labels["characters"])
        return value

    def _record(self, record: dict[str, Any], place: _Place) -> dict[str, Any]:
        most = self.detail.keys
        if most is None and _is_table(record):
            most = self.detail.items
        if most is None or len(record) <= most:
            return {key: self.prune(item, (*place, key)) for key, item in record.items()}
        vital = (k for k in islice(record, 500) if k in _STATE_KEYS or _ID_KEY.search(k[-20:]))
        preferred = dict.fromkeys(chain(vital, islice(record, most)))
        kept = dict.fromkeys(islice(preferred, most))
        rest = (key for key in record if key not in kept)
        gap = self._gap("keys", len(record) - len(kept), rest)
        return {key: self.prune(record[key], (*place, key)) for key in kept} | {"…": gap}

    def _list(self, items: list[Any], place: _Place) -> list[Any]:
        most = self.detail.items
        if items and not isinstance(items[0], dict | list) and len(str(items[0])) <= _ID_CHARS:
            most = max(most, min(self.detail.names, 4 * most), 3)
        if len(items) <= most or _is_small(items):
            return [self.prune(item, (*place, index)) for index, item in enumerate(items)]
        if place not in self.trouble:
            self.trouble[place] = [i for i, item in enumerate(items) if is_trouble(item)]
        trouble = self.trouble[place][: most + 2]
        last = [len(items) - 1] if most > 1 else []
        shown = sorted({*range(most - len(last)), *trouble, *last})
        pruned, start = [], 0
        for index in [*shown, len(items)]:
            if index > start:
                names = (name for i in range(start, index) for name in _identifier(items[i]))
                named = next(_identifier(items[start]), None) is not None
                pruned.append(self._gap("items", index - start, names if named else ()))
            if index < len(items):
                pruned.append(self.prune(items[index], (*place, index)))
            start = index + 1
        return pruned

    def _gap(self, kind: str, size: int, names: Iterable[str]) -> str:
        shown = [name[:_ID_CHARS] for name in islice(names, min(self.detail.names, self.room + 1))]
        self._spend(len(shown))
        label: str = self.labels[kind].format(n=size)
        if not shown:
            return label
        return f"{label}: {', '.join(dict.fromkeys(shown))}{', …' if len(shown) < size else ''}"

    def _spend(self, values: int) -> None:
        self.room -= values
        if self.room < 0:
            raise _TooLarge


def _is_small(value: dict[str, Any] | list[Any]) -> bool:
    """Whether it takes about as little room as a note that it was left out."""
    if len(value) > 3:
        return False
    parts = [*value, *value.values()] if isinstance(value, dict) else value
    flat = not any(isinstance(part, dict | list) for part in parts)
    return flat and sum(len(str(part)) for part in parts) <= _SMALL_CHARS


def _is_table(record: dict[str, Any]) -> bool:
    """Whether the keys are data, such as ids that lead to records of one shape."""
    if len(record) <= _WIDEST_RECORD:
        return False
    rows = list(islice(record.values(), _WIDEST_RECORD))
    return all(isinstance(row, dict) and row.keys() == rows[0].keys() for row in rows)


def _identifier(item: Any) -> Iterator[str]:
    """What the item is known by, if anything."""
    if isinstance(item, list) and item:
        item = item[0]
    if isinstance(item, dict):
        keys = chain((k for k in islice(item, 40) if _ID_KEY.search(k[-20:])), _NAME_KEYS)
        texts = (v for v in islice(item.values(), 40) if type(v) is str and len(v) <= _ID_CHARS)
        values = chain(map(item.get, keys), (text for text in texts if _CODE.fullmatch(text)))
        yield from islice((v for v in values if isinstance(v, str) and 0 < len(v) <= _ID_CHARS), 1)
    elif isinstance(item, str) and not isinstance(item, Number) and 0 < len(item) <= _ID_CHARS:
        yield item


def is_identifier(key: str, value: str) -> bool:
    """Whether a field names a record, by its key or by the look of its value."""
    if not 0 < len(value) <= _ID_CHARS:
        return False
    return bool(_ID_KEY.search(key[-20:].removesuffix("s")) or _CODE.fullmatch(value))

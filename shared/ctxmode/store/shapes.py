"""The keys under which a record is stored. Renaming a field does not change the format."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, Generic, TypeVar

from ctxmode.store.schema import damaged

T = TypeVar("T")


class Shape(Generic[T]):
    """`keys` are separated by spaces. A key that a stored record lacks takes its default.

    `readers` turn the JSON of some keys back into what the record holds.
    """

    def __init__(self, kind: Callable[..., T], keys: str, **readers: Callable[[Any], Any]) -> None:
        self.keys = tuple(keys.split())
        self._kind = kind
        self._readers = readers
        self._values = attrgetter(*self.keys)

    def dump(self, record: T) -> dict[str, Any]:
        return dict(zip(self.keys, self._values(record), strict=True))

    def load(self, data: Mapping[str, Any]) -> T:
        try:
            read = {key: reader(data[key]) for key, reader in self._readers.items() if key in data}
            return self._kind(**{**data, **read})
        except (TypeError, ValueError, AttributeError):
            raise damaged() from None

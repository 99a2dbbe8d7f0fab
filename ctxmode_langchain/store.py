"""Users' memories as a LangGraph store, for `runtime.store` and langmem's tools."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any
from uuid import UUID

from langgraph.store.base import BaseStore, GetOp, Item, Op, PutOp, Result, SearchItem, SearchOp
from langgraph.store.memory import InMemoryStore

from ctxmode import Fact, InputError, Memory, Store
from ctxmode.bridge import twin
from ctxmode.messages import check_json, moment
from ctxmode.store.database import Location
from ctxmode.stores import open_store

Namespace = tuple[str, ...]
_USER = "{user_id}"


class CtxModeStore(BaseStore):
    """Each user's memory under `namespace`, one item for each fact.

    An item's value is `{"content": text}`. Any other value is kept, and shown to the model, as
    JSON. Other namespaces go to the store `others`, or without one are refused.
    """

    def __init__(
        self,
        store: Store | Location,
        namespace: Namespace = ("memories", _USER),
        *,
        others: BaseStore | None = None,
    ) -> None:
        if not isinstance(namespace, tuple) or namespace.count(_USER) != 1:
            raise InputError(f'namespace must be a tuple in which one part is "{_USER}".')
        self.store = open_store(store)
        self._pattern, self._others = namespace, others

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [self._run(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await twin(self.batch)(list(ops))

    def _run(self, op: Op) -> Result:
        if not isinstance(op, GetOp | PutOp | SearchOp):
            return self._namespaces(op)
        namespace = op.namespace_prefix if isinstance(op, SearchOp) else op.namespace
        if (memory := self._memory(namespace)) is None:
            if self._others is None:
                raise InputError(
                    f"The namespace {namespace!r} is not one user's, like {self._pattern!r}. "
                    "Set namespace=, or give another store for the rest with others=."
                )
            return self._others.batch([op])[0]
        if isinstance(op, SearchOp):
            return _search(memory, op)
        held = next((fact for fact in memory.facts() if op.key in (fact.id, _key(fact))), None)
        if isinstance(op, GetOp):
            return Item(key=op.key, **_fields(held, namespace)) if held else None
        if op.value is not None and held:
            memory.edit(held.id, _text(op.value))
        elif op.value is not None:
            memory.add(_text(op.value), id=op.key)
        elif held:
            memory.delete(held.id)
        return None

    def _memory(self, namespace: Namespace) -> Memory | None:
        user = namespace[self._pattern.index(_USER) :][:1]
        return self.store.user(*user) if user and self._of(*user) == tuple(namespace) else None

    def _of(self, user: str) -> Namespace:
        return tuple(user if part == _USER else part for part in self._pattern)

    def _namespaces(self, op: Any) -> Result:
        found = [self._of(user) for user in self.store.users()]
        if self._others:
            found += self._others.batch([op._replace(offset=0, limit=op.offset + op.limit)])[0]  # type: ignore[arg-type]
        index = InMemoryStore()
        index.batch([PutOp(namespace, "", {}) for namespace in found])
        return index.batch([op])[0]


def _search(memory: Memory, op: SearchOp) -> list[SearchItem]:
    """With a query, what bears on it comes first. The rest follows, newest first."""
    everything = memory.facts()[::-1]
    best = memory.search(op.query, len(everything)) if op.query else []
    scores = {fact.id: 1 / rank for rank, fact in enumerate(best, 1)}
    items = [
        SearchItem(key=_key(fact), **_fields(fact, op.namespace_prefix), score=scores.get(fact.id))
        for fact in (*best, *(fact for fact in everything if fact.id not in scores))
    ]
    if op.filter:
        # LangGraph's own store knows what its operators mean.
        sieve = InMemoryStore()
        sieve.batch([PutOp(item.namespace, item.key, item.value) for item in items])
        passed = sieve.search(op.namespace_prefix, filter=op.filter, limit=len(items))
        keys = {item.key for item in passed}
        items = [item for item in items if item.key in keys]
    return items[op.offset : op.offset + op.limit]


def _fields(fact: Fact, namespace: Namespace) -> dict[str, Any]:
    times = dict.fromkeys(("created_at", "updated_at"), moment(fact.time))
    return {"namespace": namespace, "value": _value(fact), **times}


def _key(fact: Fact) -> str:
    """langmem's tools take only a UUID, so an id that ctxmode made is written as one."""
    return str(UUID(fact.id.zfill(32))) if re.fullmatch("[0-9a-f]{16}", fact.id) else fact.id


def _text(value: Mapping[str, Any]) -> str:
    content = value.get("content")
    if len(value) == 1 and isinstance(content, str) and not content.lstrip().startswith("{"):
        return content
    check_json(dict(value), "The value")
    return json.dumps(dict(value), ensure_ascii=False)


def _value(fact: Fact) -> dict[str, Any]:
    text = f"{fact.key}: {fact.value}" if fact.kind == "pin" else fact.quote or fact.value
    try:
        written = json.loads(text) if fact.origin == "person" and text[:1] == "{" else None
    except ValueError:
        written = None
    return {"content": text} if written is None else written

"""One adapter object, many conversations, each given as a framework's whole list of messages."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress, count, repeat
from operator import is_
from typing import Any, Generic, TypeVar

from ctxmode.bridge.hosting import Host
from ctxmode.history import syncing
from ctxmode.history.syncing import Listing
from ctxmode.messages import Message, checked
from ctxmode.policy import Policy
from ctxmode.runtime.threads import twin
from ctxmode.session import Session
from ctxmode.store import Store, open_store
from ctxmode.store.database import Location

M = TypeVar("M")

_SIGNATURES_KEPT = 200_000
_PRIVATE_KEPT = 64
_UNSEEN = "?"


@dataclass(frozen=True)
class Dialect(Generic[M]):
    """How to read one framework's messages."""

    convert: Callable[[M], Message]
    key: Callable[[M], Hashable]
    """Cheap, and different whenever the converted message would be. Never an id alone."""


@dataclass
class Lease:
    """A session for the length of one model call: `with lease as session`."""

    host: Host
    release: Callable[[], None] = lambda: None

    @property
    def session(self) -> Session:
        return self.host.session

    def __enter__(self) -> Session:
        return self.session

    def __exit__(self, *error: object) -> None:
        self.release()


class SessionPool(Generic[M]):
    """`options` are the rest of `Session`'s: llm, embedder, ner and on_event."""

    def __init__(
        self,
        dialect: Dialect[M],
        *,
        policy: Policy | None = None,
        store: Store | Location = None,
        **options: Any,
    ) -> None:
        self.policy = policy
        self.store = open_store(store)
        self._dialect = dialect
        self._options = options
        self._signatures: dict[int, str] = {}
        self._private_store: Store | None = None
        self._idle: OrderedDict[str, list[int]] = OrderedDict()
        self._lock = threading.Lock()
        self.session(None)  # Refuses a wrong option now, not in the first turn.

    def __deepcopy__(self, memo: object) -> "SessionPool[M]":
        return self

    def session(
        self, session_id: str | None, user: str | None = None, policy: Policy | None = None
    ) -> Session:
        policy = policy or self.policy
        return Session(session_id, policy=policy, store=self.store, user=user, **self._options)

    def reconcile(self, session: Session, messages: Sequence[M], *, resume: bool = False) -> None:
        """As `Session.reconcile`, but a message that was seen before is not converted again."""
        self._synced(session, messages, self._keys(messages), resume)

    def lease(
        self,
        messages: Sequence[M],
        session_id: str | None,
        user: str | None = None,
        policy: Policy | None = None,
        *,
        resume: bool = False,
        listing: Listing | None = None,
    ) -> Lease:
        """The session whose log ends as this list does.

        A caller without a session id gets one in memory that knows only what is in its list.
        """
        keys = self._keys(messages)
        if session_id is not None:
            session = self.session(session_id, user, policy)
            return Lease(self._synced(session, messages, keys, resume, listing))
        session = self._private(keys, policy or self.policy)
        try:
            host = self._synced(session, messages, keys, resume=False)
        except BaseException:
            session.clear()
            raise
        return Lease(host, lambda: self._put_back(session.id, keys))

    areconcile = twin(reconcile)
    alease = twin(lease)

    def _keys(self, messages: Sequence[M]) -> list[int]:
        return list(map(hash, map(self._dialect.key, messages)))

    def _synced(
        self,
        session: Session,
        messages: Sequence[M],
        keys: list[int],
        resume: bool,
        listing: Listing | None = None,
    ) -> Host:
        @cache
        def message_at(place: int) -> Message:
            return checked(self._dialect.convert(messages[place]), f"Message {place + 1}")

        if len(self._signatures) > _SIGNATURES_KEPT + len(keys):
            self._signatures = {}
        known = self._signatures
        signatures = list(map(known.get, keys, repeat(_UNSEEN)))
        for place in list(compress(count(), map(is_, signatures, repeat(_UNSEEN)))):
            signatures[place] = known[keys[place]] = syncing.signature(message_at(place))
        host = Host(session)
        host.sync(signatures, message_at, resume, listing)
        return host

    def _private(self, keys: list[int], policy: Policy | None) -> Session:
        """An idle session is taken up again only by a list that holds all it was ever given."""
        with self._lock:
            store = self._private_store = self._private_store or Store()
            begun = [name for name, seen in self._idle.items() if seen == keys[: len(seen)]]
            name = max(begun, key=lambda name: len(self._idle[name]), default=None)
            if name is not None:
                del self._idle[name]
            excess = len(self._idle) - _PRIVATE_KEPT
            dropped = [self._idle.popitem(last=False)[0] for _ in range(excess)]
        for old in dropped:
            store.forget(session=old)
        return Session(name, policy=policy, store=store, **self._options)

    def _put_back(self, name: str, keys: list[int]) -> None:
        with self._lock:
            self._idle[name] = keys

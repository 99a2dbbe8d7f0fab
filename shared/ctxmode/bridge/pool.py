"""One adapter object, many conversations, each given as a framework's whole list of messages."""

import threading
import uuid
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from cachetools import LRUCache

from ctxmode.assembly.report import Prompt
from ctxmode.bridge.hosting import Host
from ctxmode.bridge.lists import Dialect, ListReader, ReadList
from ctxmode.history.syncing import ListSource
from ctxmode.policy import Policy
from ctxmode.records import Fact
from ctxmode.runtime.threads import twin
from ctxmode.session import Session
from ctxmode.store.database import Location
from ctxmode.stores import Store, open_store

M = TypeVar("M")

_PRIVATE_KEPT = 64
_PROMPTS_KEPT = 64
_SCOPES = ("agent", "shared", "learn", "on_fact")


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


class _Private(NamedTuple):
    """What a session without an id was made from."""

    signatures: list[str]
    user: str | None
    facts: list[Fact]


class _Sent(NamedTuple):
    session: Session
    prompt: Prompt
    private: _Private | None
    deletions: Hashable


class SessionPool(Generic[M]):
    """`options` are the rest of `Session`'s, other than the user."""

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
        self.last_session: str | None = None
        self._reader = ListReader(dialect)
        self._options = options
        self._unwritten = uuid.uuid4().hex
        self._private_store: Store | None = None
        self._idle: OrderedDict[str, _Private] = OrderedDict()
        self._leased: dict[str, _Private] = {}
        self._sent: LRUCache[str, _Sent] = LRUCache(_PROMPTS_KEPT)
        self._lock = threading.Lock()
        self.session(None)  # Refuses a wrong option now, not in the first turn.

    def __deepcopy__(self, memo: object) -> "SessionPool[M]":
        return self

    def session(
        self,
        session_id: str | None,
        user: str | None = None,
        policy: Policy | None = None,
        **options: Any,
    ) -> Session:
        policy, options = policy or self.policy, self._options | options
        return Session(session_id, policy=policy, store=self.store, user=user, **options)

    def opened(self, session_id: str, user: str | None) -> Session:
        """For the application itself: as its owner, and under the policy of its last prompt."""
        with self._lock:
            sent = self._sent.get(session_id)
        given = {"user": user, "policy": sent.session.policy if sent else self.policy}
        options = {
            key: value for key, value in (self._options | given).items() if value is not None
        }
        return self.store.session(session_id, **options)

    def reconcile(self, session: Session, messages: Sequence[M], *, resume: bool = False) -> None:
        """As `Session.reconcile`, but a message that was seen before is not converted again."""
        _synced(session, self._reader.read(messages, session.id), resume, None)

    def lease(
        self,
        messages: Sequence[M],
        session_id: str | None,
        user: str | None = None,
        policy: Policy | None = None,
        *,
        resume: bool = False,
        source: ListSource | None = None,
        **options: Any,
    ) -> Lease:
        """The session whose log ends as this list does.

        A caller without a session id gets one in memory, which knows what is in its list and what
        holds for its user. It teaches nobody.
        """
        given = self._reader.read(messages, session_id)
        if session_id is not None:
            session = self.session(session_id, user, policy, **options)
            return Lease(_synced(session, given, resume, source))
        made_from = _Private(given.signatures, user, self._facts_of(user))
        session = self._private(made_from, policy or self.policy, options)
        try:
            _synced(session, given, False, None)
        except BaseException:
            self._leased.pop(session.id)
            session.clear()
            raise
        return Lease(Host(session), lambda: self._put_back(session.id))

    areconcile = twin(reconcile)
    alease = twin(lease)

    def remember(self, session: Session, prompt: Prompt) -> None:
        """For `last_prompt`. Call it while the lease is held."""
        sent = _Sent(session, prompt, self._leased.get(session.id), Host(session).deletions())
        with self._lock:
            self._sent[session.id] = sent
            self.last_session = session.id

    def last_prompt(self, session_id: str | None = None) -> Prompt | None:
        """Of a recently active session, or of any. None once text in it may have been deleted."""
        with self._lock:
            sent = self._sent.get(name := session_id or self.last_session or "")
        if sent is None:
            return None
        if sent.private is None and sent.deletions == Host(sent.session).deletions():
            return sent.prompt
        if sent.private and sent.private.facts == self._facts_of(sent.private.user):
            return sent.prompt
        with self._lock:
            self._sent.pop(name, None)
        return None

    def _facts_of(self, user: str | None) -> list[Fact]:
        """What a new conversation of this user would know."""
        reads = user is not None or self._options.get("shared")
        return self.session(self._unwritten, user).facts() if reads else []

    def _private(self, new: _Private, policy: Policy | None, options: dict[str, Any]) -> Session:
        """An idle session is taken up again only by a list that holds all it was ever given."""

        def is_begun(old: _Private) -> bool:
            return old[1:] == new[1:] and old.signatures == new.signatures[: len(old.signatures)]

        with self._lock:
            store = self._private_store = self._private_store or Store()
            begun = [name for name, old in self._idle.items() if is_begun(old)]
            name = max(begun, key=lambda name: len(self._idle[name].signatures), default=None)
            if name is not None:
                del self._idle[name]
            excess = len(self._idle) - _PRIVATE_KEPT
            dropped = [self._idle.popitem(last=False)[0] for _ in range(excess)]
        for old in dropped:
            Session(old, store=store).clear()
        options = {k: v for k, v in (self._options | options).items() if k not in _SCOPES}
        session = Session(name, policy=policy, store=store, user=new.user, learn=False, **options)
        if name is None and new.facts:
            Host(session).inherit(new.facts)
        self._leased[session.id] = new
        return session

    def _put_back(self, name: str) -> None:
        with self._lock:
            self._idle[name] = self._leased.pop(name)


def _synced(session: Session, given: ReadList, resume: bool, source: ListSource | None) -> Host:
    host = Host(session, lambda: given.last_turn(bool(source and source.summarised)))
    host.sync(given.signatures, given.message_at, resume, source)
    return host

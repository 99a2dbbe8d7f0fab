"""All that an adapter needs of one conversation, beyond the public `Session`."""

import threading
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from sqlalchemy import URL

from ctxmode.assembly.material import Request
from ctxmode.assembly.report import Prompt
from ctxmode.bridge.unseen import Unseen, unseen_room
from ctxmode.errors import StoreError
from ctxmode.history import syncing
from ctxmode.history.rewriting import Version, awaits_reply
from ctxmode.history.syncing import ListSource
from ctxmode.languages import detect
from ctxmode.messages import Message, role_of, text_of
from ctxmode.records import Fact
from ctxmode.runtime import calibration, prompting, writing
from ctxmode.runtime.threads import twin
from ctxmode.runtime.turn_input import logged_system
from ctxmode.session import Session
from ctxmode.store import facts, log
from ctxmode.stores import Store
from ctxmode.tokens import Counter

T = TypeVar("T")
Given = Mapping[str, Any]

_RACES_TRIED = 8
_locks: "WeakValueDictionary[tuple[Store, str], threading.RLock]" = WeakValueDictionary()
_locking = threading.Lock()


class Host:
    """A session as a framework's adapter sees it. It is cheap to make.

    `asked` is the question that the caller is working on, with what has come of it so far, or a
    function that gives them. Prompts are then for that turn, whatever other requests write.
    """

    def __init__(
        self, session: Session, asked: Sequence[Given] | Callable[[], Sequence[Given]] = ()
    ) -> None:
        self.session = session
        self._context = session._context
        self._asked = asked
        self._version: Version | None = None
        self.traced: Callable[[Session, Callable[[], Prompt]], Prompt] = lambda _, build: build()
        """Called around the building of each prompt that is to be sent."""

    @property
    def counter(self) -> Counter:
        return self._context.counter

    def last_said(self) -> Message | None:
        """The current task's last message, other than a system message."""
        with self._context.reading() as (db, head):
            entries = log.backward(db, head.id, 0, head.length, log.STORED_COUNTS, head.state.task)
            return next((entry.message for entry in entries if entry.role != "system"), None)

    def awaits_reply(self) -> bool:
        """Whether the current task ends on a question, a tool call or a tool result."""
        last = self.last_said()
        return last is not None and awaits_reply(last)

    def system_prompt(self) -> str:
        """The log's own. The layout "history" counts it, and leaves it to the caller to send."""
        with self._context.read_view() as view:
            return logged_system(view)

    def language(self) -> str:
        """The policy's, or that of the opening question, so that it stays put between turns."""
        if self.session.policy.language != "auto":
            return self.session.policy.language
        with self._context.reading() as (db, head):
            opening = log.pick(db, head.id, range(min(head.length, 4)))
            asked = [text_of(e.message) for e in opening if role_of(e.message) == "user"]
        return detect(asked[0][:500] if asked else "")

    def limit(self) -> int:
        """The budget, less what the provider's usage figures and overflow errors call for."""
        return calibration.limit_of(self._context, self._context.head())

    def room(self, unseen: Unseen) -> int:
        """What to keep free for text that the framework adds later."""
        return unseen_room(unseen, self.session.policy, self.limit())

    def location(self) -> str | None:
        return location_of(self.session.store)

    def deletions(self) -> Hashable:
        """Differs once text that a prompt of this conversation may have held is deleted."""
        head = self._context.head()
        return head.id, head.created, head.state.erased

    def inherit(self, known: Iterable[Fact]) -> None:
        """Give this conversation facts that another store holds."""
        with self._context.writing() as (db, head):
            facts.append(db, head, (replace(fact, position=None) for fact in known))

    def sync(
        self,
        signatures: list[str],
        message_at: Callable[[int], Message],
        resume: bool,
        source: ListSource | None,
    ) -> None:
        """As `Session.reconcile`, for a pool that has the signatures of a framework's list."""
        with self._lock():
            self._version = syncing.sync(self._context, signatures, message_at, resume, source)

    def ask(self, question: Given) -> None:
        """Make this the last turn. A question that still waits for its answer is stored once."""
        with self._lock():
            syncing.ask(self._context, *writing.flattened([question]))

    def answer(self, asked: Iterable[Given], messages: Iterable[Given]) -> None:
        """Store messages with their own question: `asked` is that, or its turn so far."""
        before, new = writing.flattened([asked]), writing.flattened([messages])
        with self._lock():
            version = syncing.answer(self._context, before, new)
        self._version = None if new else version

    def finish(self, messages: Iterable[Given]) -> None:
        """As `answer`, for this host's own turn."""
        self.answer(self._turn(), messages)

    def merge(self, messages: Iterable[Given]) -> int:
        """Import a conversation, less what the log has of it. Returns how many were new."""
        with self._lock():
            return syncing.merge(self._context, writing.flattened([messages]))

    def set_aside(self) -> None:
        """Start afresh without deleting: the whole log becomes a branch. Pins stay."""
        with self._context.amending() as (db, head):
            if head is not None:
                writing.rewind(db, head, 0)

    def assemble(self, **request: Any) -> Prompt:
        """As `Session.assemble`."""
        build = partial(self.session.assemble, **request)
        return self.traced(self.session, lambda: self._for_own_turn(build))

    def preview(
        self, question: str | Given | None = None, *, compact: bool, **request: Any
    ) -> Prompt:
        """As `assemble`, for a list that may never be sent: no report is kept."""
        given = Request(**{name: value for name, value in request.items() if value is not None})
        arguments = self._context, prompting.question_of(question), prompting.check(given)
        if compact:
            return self._for_own_turn(lambda: prompting.assemble(*arguments, record=False))
        return self._for_own_turn(lambda: prompting.glance(*arguments))

    def send(
        self,
        send: Callable[[Prompt], T],
        reply_of: Callable[[T], object] | None = None,
        **request: Any,
    ) -> tuple[Prompt, T]:
        """The prompt that was accepted, and what `send` returned. One too long is made smaller.

        `reply_of` finds the provider's reply in that, to learn from. Leave it out if the user has
        seen the reply already, and call `learn_from`.
        """
        retries = self.session.policy.overflow_retries
        while True:
            prompt, retries = self.assemble(**request), retries - 1
            try:
                result = send(prompt)
            except Exception as error:
                if not self.session.record_overflow(prompt, error) or retries < 0:
                    raise
                continue
            if not (reply_of and self.learn_from(prompt, reply_of(result))) or retries < 0:
                return prompt, result

    async def asend(
        self,
        send: Callable[[Prompt], Awaitable[T]],
        reply_of: Callable[[T], object] | None = None,
        **request: Any,
    ) -> tuple[Prompt, T]:
        retries = self.session.policy.overflow_retries
        while True:
            prompt, retries = await twin(self.assemble)(**request), retries - 1
            try:
                result = await send(prompt)
            except Exception as error:
                if not await self.session.arecord_overflow(prompt, error) or retries < 0:
                    raise
                continue
            cut = reply_of and await twin(self.learn_from)(prompt, reply_of(result))
            if not cut or retries < 0:
                return prompt, result

    def learn_from(self, prompt: Prompt, reply: object) -> bool:
        """Take in the provider's count. True if it shows that the server cut the prompt."""
        return calibration.learn_from(self._context, prompt, reply)

    def _for_own_turn(self, build: Callable[[], Prompt]) -> Prompt:
        if not self._asked:
            return build()
        if self._version is not None:
            prompt = build()
            if self._is_unchanged():
                return prompt
        asked = self._turn()
        # The lock keeps this process's requests out. Another process's may still come between.
        with self._lock():
            for _ in range(_RACES_TRIED):
                self.answer(asked, [])
                prompt = build()
                if self._is_unchanged():
                    return prompt
        raise StoreError(f"Other requests keep writing to the session {self.session.id!r}.")

    def _turn(self) -> Sequence[Given]:
        return self._asked() if callable(self._asked) else self._asked

    def _is_unchanged(self) -> bool:
        head = self._context.head()
        return self._version == (head.epoch, head.length)

    def _lock(self) -> "threading.RLock":
        with _locking:
            return _locks.setdefault((self.session.store, self.session.id), threading.RLock())


def location_of(store: Store) -> str | None:
    """A path or URL that opens the store again, without its password. None for one in memory."""
    url = store._url
    if url.get_backend_name() == "sqlite":
        return url.database
    query = {name: value for name, value in url.query.items() if "password" not in name}
    return str(
        URL.create("postgresql", url.username, None, url.host, url.port, url.database, query)
    )

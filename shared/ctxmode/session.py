"""The public face of one conversation. Each method hands over to the module named for its job."""

import os
import uuid
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import deepcopy
from functools import wraps
from itertools import groupby
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from ctxmode import explain
from ctxmode.assembly.handoff import Handoff
from ctxmode.assembly.material import Layout, Request
from ctxmode.assembly.references import GivenReference, references_of
from ctxmode.assembly.report import Prompt
from ctxmode.errors import CtxModeError, InputError, PolicyError
from ctxmode.explain import Explanation, PastPrompt
from ctxmode.history import (
    forgetting,
    handoffs,
    pinning,
    restoring,
    retention,
    snapshot_format,
    snapshots,
    syncing,
)
from ctxmode.history.snapshots import SnapshotInfo
from ctxmode.ledger import Ledger
from ctxmode.messages import Message, check_name
from ctxmode.policy import Policy
from ctxmode.records import Fact, Hit, Summary
from ctxmode.runtime import (
    background,
    calibration,
    damage,
    ledgers,
    prompting,
    recalling,
    rederiving,
    writing,
)
from ctxmode.runtime.books import scope_of
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.events import OnEvent
from ctxmode.runtime.models import LLM, NER, Allowance, Embedder, Models, OnFact
from ctxmode.runtime.search_filters import Names, When
from ctxmode.runtime.threads import twin
from ctxmode.store import log, summaries
from ctxmode.store.database import Location
from ctxmode.stores import Store, open_store

P = ParamSpec("P")
T = TypeVar("T")
Given = Mapping[str, Any] | Iterable[Mapping[str, Any]]


def _diagnosed(
    method: Callable[Concatenate["Session", P], T],
) -> Callable[Concatenate["Session", P], T]:
    """A damaged record can make any code fail. The caller is then told of the damage."""

    @wraps(method)
    def run(session: "Session", /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return method(session, *args, **kwargs)
        except damage.UNFORESEEN as error:
            if not isinstance(error, CtxModeError):
                damage.check(session.store._reader, session.id, session.user)
            raise

    return run


def _line(session: "Session") -> Hashable:
    """A session's writes land in the order in which they were called."""
    return session.store, session.id


class Session:
    """One conversation: a log that only grows, and the prompts built from it.

    The object holds no state of its own, so it is cheap to make and safe to share between threads.
    Each method has an async twin whose name starts with `a`.

    With a `user` it reads what is remembered about them, and unless `learn` is False adds to that.
    Without one it has this conversation alone. Rules said to one `agent` stay with it. `shared`
    names memories that the application keeps. `on_fact` is given each fact before it is kept, and
    returns it, a changed copy, or None to refuse it.
    """

    def __init__(
        self,
        session_id: str | None = None,
        *,
        policy: Policy | None = None,
        store: Store | Location = None,
        user: str | None = None,
        agent: str | None = None,
        shared: Iterable[str] = (),
        learn: bool = True,
        llm: LLM | None = None,
        embedder: Embedder | None = None,
        ner: NER | None = None,
        on_event: OnEvent | None = None,
        on_fact: OnFact | None = None,
    ) -> None:
        if not isinstance(policy, Policy | None):
            raise PolicyError(f"policy must be a Policy; got {type(policy).__name__}.")
        self.id = uuid.uuid4().hex if session_id is None else check_name("session id", session_id)
        self.user = None if user is None else check_name("user", user)
        self.policy = policy or _DEFAULT_POLICY
        models = Models(llm, embedder, ner, self.policy.model_timeout, on_fact)
        scope = scope_of(self.user, agent, shared, learn)
        self.store = open_store(store)
        self._context = SessionContext(self.id, scope, self.policy, self.store, models, on_event)

    def __repr__(self) -> str:
        return f"Session({self.id!r}, store={self.store!r})"

    @_diagnosed
    def add(self, *messages: Given) -> None:
        """Append messages, or lists of them: all of them or none."""
        if batch := writing.flattened(messages):
            writing.add(self._context, batch)

    @_diagnosed
    def reconcile(self, messages: Iterable[Mapping[str, Any]], *, resume: bool = False) -> None:
        """Make the log end as this list does. What the list has changed is set aside, not deleted.

        With `resume`, a list that holds only a question goes on from the end of the log.
        """
        given = writing.flattened([messages])
        syncing.sync(self._context, [*map(syncing.signature, given)], given.__getitem__, resume)

    @_diagnosed
    def assemble(
        self,
        question: str | Mapping[str, Any] | None = None,
        *,
        system: str | None = None,
        tools: Sequence[dict[str, Any]] | None = None,
        references: Iterable[GivenReference] | None = None,
        examples: Sequence[str] | None = None,
        reserve: int = 0,
        layout: Layout = "system",
    ) -> Prompt:
        """The prompt for the log's last question, or for one that is not added to the log.

        `reserve` keeps tokens free for text that the caller adds afterwards.
        """
        documents = references_of(references)
        request = Request(system, tools or (), documents, examples or (), reserve, layout)
        asked = prompting.question_of(question)
        return prompting.assemble(self._context, asked, prompting.check(request))

    def record_usage(self, prompt: Prompt, input_tokens: Any) -> bool:
        """Pass on the provider's count of a prompt, or the client's reply that holds it.

        If it is higher than ours, later prompts allow for it. True if it shows that the server cut
        the prompt: the next one is then smaller, so ask again.
        """
        if isinstance(input_tokens, int | float | str | None):
            return calibration.record_usage(self._context, prompt, input_tokens)  # type: ignore[arg-type]
        return calibration.learn_from(self._context, prompt, input_tokens)

    def record_overflow(self, prompt: Prompt, error: BaseException) -> bool:
        """True if the error says that the prompt was too long. The next one is then smaller."""
        return calibration.record_overflow(self._context, prompt, error)

    @_diagnosed
    def messages(self) -> list[Message]:
        """The whole transcript, as it was given."""
        with self._context.reading() as (db, head):
            return [entry.message for entry in log.forward(db, head.id, 0, head.length)]

    @_diagnosed
    def branches(self) -> list[list[Message]]:
        """The tails that edits and rollbacks have set aside, oldest first."""
        with self._context.reading() as (db, head):
            rows = (row for row in log.every_row(db, head) if row.branch and row.body)
            return [[row.body for row in tail] for _, tail in groupby(rows, lambda r: r.branch)]

    @_diagnosed
    def search(
        self,
        query: str,
        k: int = 5,
        *,
        since: When = None,
        until: When = None,
        session: Names = None,
        speaker: Names = None,
        task: str | None = None,
    ) -> list[Hit]:
        """Passages from the current task, in this session and the user's others, best first.

        The keywords narrow it to a time, to some sessions or speakers, or to another task.
        """
        return recalling.search(
            self._context,
            query,
            k,
            since=since,
            until=until,
            session=session,
            speaker=speaker,
            task=task,
        )

    @_diagnosed
    def expand(self, start: int | Summary | Hit, end: int | None = None) -> list[Message]:
        """The messages behind a summary or a hit, at a position, or from one up to another."""
        return recalling.expand(self._context, start, end, self.id)

    @_diagnosed
    def why(self, text: str, number: int | None = None) -> Explanation:
        """What became of some words in the last prompt, or in the one with this number."""
        return explain.why(self._context, text, number)

    @_diagnosed
    def past_prompt(self, number: int | None = None) -> PastPrompt:
        """A prompt as it was sent, counting from 1. By default the last."""
        return explain.past_prompt(self._context, number)

    @_diagnosed
    def summaries(self, *, all: bool = False) -> list[Summary]:
        """The current task's top summaries, oldest first; or those of all levels and tasks."""
        with self._context.read_view() as view:
            return summaries.every(view.db, view.head) if all else deepcopy(view.top())

    @_diagnosed
    def pin(
        self, key: str, value: Any, *, expires: pinning.Expiry = None, task_only: bool = False
    ) -> None:
        """Put a fact in every prompt from now on, in place of any other with that key."""
        pinning.pin(self._context, key, value, expires, task_only)

    @_diagnosed
    def unpin(self, key: str) -> bool:
        """Retire the fact or rule with this key, into the history. False if there is none."""
        return pinning.unpin(self._context, key)

    @_diagnosed
    def facts(self, *, history: bool = False) -> list[Fact]:
        """The facts that hold now, oldest first; with `history`, also those that were replaced."""
        rederiving.for_session(self._context)
        with self._context.read_view() as view:
            return (view.book.history if history else view.book.current)(view.occasion())

    @_diagnosed
    def profile(self) -> list[Fact]:
        """Who the user is: where they live and work, their family, their health and the like."""
        rederiving.for_session(self._context)
        with self._context.read_view() as view:
            return view.book.profile(view.occasion())

    @_diagnosed
    def mentions(self, entity: str) -> list[Fact]:
        """Each time that an identifier or name was stated, with its position and its sentence."""
        with self._context.read_view() as view:
            return view.mentions(recalling.checked_query(entity))

    @_diagnosed
    def ledger(self) -> Ledger:
        """What the agent has been asked, planned, found and done in the current task."""
        with self._context.read_view() as view:
            return ledgers.current(self._context, view)

    @property
    def task(self) -> str | None:
        with self._context.reading() as (_, head):
            return head.state.task or None

    def switch_task(self, task: str | None) -> None:
        """Go on in another task, with its own turns and state. None is the one that came first."""
        name = "" if task is None else check_name("task", task)
        with self._context.writing() as (_, head):
            head.state.task = name

    @_diagnosed
    def handoff(
        self, tokens: int = 500, *, intent: str | None = None, pending: str | None = None
    ) -> Handoff:
        """What another agent needs to carry on, in at most this many tokens."""
        return handoffs.handoff(self._context, tokens, intent, pending)

    def receive(self, handoff: Handoff) -> None:
        """Take over from another agent: its constraints become rules, and the rest task state."""
        handoffs.receive(self._context, handoff)

    @_diagnosed
    def snapshot(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        compact: bool = False,
        at: int | None = None,
    ) -> dict[str, Any]:
        """The session as JSON-ready data, also written to `path` if one is given.

        A compact snapshot has facts, summaries and the last turns. `at` is the number of an
        automatic snapshot to take in place of the present.
        """
        data = snapshots.snapshot(self._context, compact, at)
        if path is not None:
            snapshot_format.write(data, path)
        return data

    @classmethod
    def restore(
        cls,
        data: snapshot_format.Source,
        session_id: str | None = None,
        *,
        replace: bool = False,
        **options: Any,
    ) -> Self:
        """A session from a snapshot or its file. `options` are those of `Session`.

        The id, user and policy are the snapshot's unless given. An existing conversation is
        refused, or with `replace` set aside.
        """
        saved = snapshot_format.read(data)
        options["policy"] = options.get("policy") or Policy(**saved.policy)
        options.setdefault("user", saved.user)
        session = cls(session_id or saved.session, **options)
        restoring.restore(session._context, saved, replace)
        return session

    @classmethod
    async def arestore(cls, *args: Any, **options: Any) -> Self:
        return await twin(cls.restore)(*args, **options)

    def snapshots(self) -> list[SnapshotInfo]:
        """The automatic snapshots that are kept, oldest first."""
        return snapshots.automatic(self._context)

    @_diagnosed
    def rollback(self, number: int | None = None) -> None:
        """Go back to an automatic snapshot, by default the last. Later messages are set aside."""
        snapshots.rollback(self._context, number)

    def recover(self, text: str) -> list[Fact]:
        """Take the task's state from text that holds a `[STATE_UPDATE]`, and return it."""
        return snapshots.recover(self._context, text)

    @_diagnosed
    def forget(
        self, *, message: int | None = None, fact: str | None = None, text: str | None = None
    ) -> int:
        """Delete the message at a position, the fact with a key, or a text wherever it stands.

        Returns how many messages and facts were changed or deleted.
        """
        match message, fact, text:
            case int(), None, None:
                return forgetting.forget_message(self._context, message)
            case None, str(), None:
                return forgetting.forget_fact(self._context, fact)
            case None, None, str():
                return forgetting.forget_text(self._context, text)
        raise InputError("forget takes one of message= (a position), fact= (a key) and text=.")

    def clear(self) -> None:
        """Delete the session from every table."""
        self._context.head()  # Refuses another user's session.
        retention.clear(self.store, self.id)

    def flush(self) -> None:
        """Have the model do all its outstanding work now. Stops at the first call that fails."""
        background.wait(self._context, stop=False)
        rederiving.for_session(self._context, bounded=False)
        background.everything(self._context, Allowance(self._context.models, None))

    def close(self) -> None:
        """Let background work finish the piece in hand, if it soon does. The rest can wait."""
        background.wait(self._context, stop=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()

    aadd = twin(add, _line)
    areconcile = twin(reconcile, _line)
    aassemble = twin(assemble)
    arecord_usage = twin(record_usage)
    arecord_overflow = twin(record_overflow)
    amessages = twin(messages)
    abranches = twin(branches)
    asearch = twin(search)
    awhy = twin(why)
    apast_prompt = twin(past_prompt)
    aexpand = twin(expand)
    asummaries = twin(summaries)
    apin = twin(pin, _line)
    aunpin = twin(unpin, _line)
    afacts = twin(facts)
    aledger = twin(ledger)
    aprofile = twin(profile)
    amentions = twin(mentions)
    aswitch_task = twin(switch_task, _line)
    ahandoff = twin(handoff)
    areceive = twin(receive, _line)
    asnapshot = twin(snapshot)
    asnapshots = twin(snapshots)
    arollback = twin(rollback, _line)
    arecover = twin(recover, _line)
    aforget = twin(forget, _line)
    aclear = twin(clear, _line)
    aflush = twin(flush)
    aclose = twin(close)


_DEFAULT_POLICY = Policy()

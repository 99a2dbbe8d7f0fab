"""For code that keeps its own list of messages: a list in, a prompt out."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.llms import LLM
from llama_index.core.schema import NodeWithScore

from ctxmode import InputError, Policy, Prompt, Session
from ctxmode.assembly.references import GivenReference
from ctxmode.bridge import Lease, policy_for, twin
from ctxmode_llamaindex.messages import GivenMessage
from ctxmode_llamaindex.models import GivenTool, definitions, spec_of
from ctxmode_llamaindex.retrieval import reference_of
from ctxmode_llamaindex.text_tool_calls import as_calls
from ctxmode_llamaindex.tracing import traced
from ctxmode_llamaindex.turns import User, user_of
from ctxmode_llamaindex.views import (
    checked_examples,
    pool_of,
    prompt_messages,
    respelling,
    with_room_for,
)


class CtxModeTrimmer:
    """Makes a whole conversation into a prompt that fits, and keeps its rules and its gist.

    With a session id, here or in each call, the conversation is also stored. Without one, the
    result depends on the list and its user. `model` is the one that will be called, for its window.
    The other keywords are those of `CtxModeMemory`.
    """

    def __init__(
        self,
        session_id: str | None = None,
        *,
        policy: Policy | None = None,
        user: User = None,
        model: LLM | None = None,
        examples: Sequence[str] = (),
        trace_text: bool = False,
        **options: Any,
    ) -> None:
        self._session_id, self._user = session_id, user
        self._examples, self._trace_text = checked_examples(examples), trace_text
        if not isinstance(model, LLM | None):
            raise InputError(f"model must be a LlamaIndex LLM; got {type(model).__name__}.")
        summariser = spec_of(options.get("llm"))
        policy = policy_for(policy, spec_of(model) or summariser, summariser)
        self._pool = pool_of(policy=policy, **options)
        self._model = model

    @property
    def last_prompt(self) -> Prompt | None:
        """The latest prompt of any caller, with its report. None after a deletion."""
        return self._pool.last_prompt()

    def session(self, session_id: str | None = None, user: str | None = None) -> Session:
        """A stored conversation: its transcript, facts, pins, snapshots and handoff."""
        name = self._session_id if session_id is None else session_id
        if name is None:
            raise InputError("Without a session_id, the trimmer stores no conversation.")
        return self._pool.session(name, user_of(self._user, name) if user is None else user)

    def trim(
        self,
        messages: Sequence[GivenMessage],
        *,
        session_id: str | None = None,
        user: str | None = None,
        tools: Iterable[GivenTool] = (),
        references: Iterable[NodeWithScore | GivenReference] = (),
        reserve: int | None = None,
    ) -> list[ChatMessage]:
        """The prompt for the list's last question. `tools` are counted; `references` are added.

        `reserve` keeps tokens free for what the caller adds. A list that ends on a reply comes back
        as a history, by default with a quarter of the budget free for the question.
        """
        if not messages:
            return []
        documents = [reference_of(r) if isinstance(r, NodeWithScore) else r for r in references]
        lease = self._lease(messages, session_id, user)
        with lease as session:
            host = lease.host
            complete = host.awaits_reply()
            if reserve is None:
                reserve = 0 if complete else host.room("template")
            request = {
                "tools": definitions(tools),
                "references": documents,
                "examples": self._examples,
                "reserve": reserve,
                "layout": "system" if complete else "history",
            }
            host.traced = partial(traced, text=self._trace_text)
            prompt = with_room_for(respelling, host, host.assemble, request)
            self._pool.remember(session, prompt)
            system = "" if complete else host.system_prompt()
        trimmed = prompt_messages(prompt, self._model)
        return [ChatMessage(system, role="system"), *trimmed] if system else trimmed

    def record(
        self,
        messages: Sequence[GivenMessage],
        *,
        session_id: str | None = None,
        user: str | None = None,
    ) -> None:
        """Store the list as it stands, so that the last reply need not wait for the next `trim`."""
        self._pool.reconcile(self.session(session_id, user), _listed(messages), resume=True)

    __call__ = trim
    atrim = twin(trim)
    arecord = twin(record)

    def _lease(
        self, messages: Sequence[GivenMessage], session_id: str | None, user: str | None
    ) -> Lease:
        name = self._session_id if session_id is None else session_id
        owner = user_of(self._user, name) if user is None else user
        return self._pool.lease(_listed(messages), name, owner, resume=True)


def _listed(messages: Sequence[GivenMessage]) -> list[GivenMessage]:
    if not isinstance(messages, list | tuple):
        raise InputError(f"Expected a list of messages; got {type(messages).__name__}.")
    return as_calls(messages)

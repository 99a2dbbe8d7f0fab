"""The memory for chat engines and agents.

A host tells a memory little about the prompt it is building, so `get` goes by how it is called:

    SimpleChatEngine    get(initial_token_count=n)   the question is in the log, n tokens precede it
    the other engines   get(input=question)          they add instructions, nodes and the question
    an agent            get(), then get(input=...)   the question is in the log; it adds its tools
"""

import uuid
from collections.abc import Callable, Iterable, Sequence, Sized
from functools import partial
from inspect import signature
from typing import Any, Self
from weakref import WeakValueDictionary

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.constants import DEFAULT_CHUNK_SIZE, DEFAULT_SIMILARITY_TOP_K
from llama_index.core.memory import BaseMemory
from llama_index.core.workflow import Context
from pydantic import PrivateAttr

from ctxmode import InputError, Policy, Prompt, Session, Store
from ctxmode.bridge import (
    awaits_reply,
    check_keywords,
    check_reserve,
    current_limit,
    last_said,
    preview,
    reference_room,
    set_aside,
    twin,
)
from ctxmode.messages import check_name, checked, digest, role_of, text_of
from ctxmode.runtime.events import OnEvent
from ctxmode.runtime.models import NER
from ctxmode.store.database import Location
from ctxmode.tokens import MESSAGE_OVERHEAD, counter_for
from ctxmode_llamaindex.messages import GivenMessage, to_dict
from ctxmode_llamaindex.models import limited, policy_for
from ctxmode_llamaindex.saving import Binding
from ctxmode_llamaindex.text_tool_calls import as_calls
from ctxmode_llamaindex.views import View, for_any_client, from_dicts, to_dicts

_INSTRUCTIONS = 400
"""Room for an engine's template and a short system prompt."""
_PREFIX_MESSAGES = 16
_saved: WeakValueDictionary[str, Any] = WeakValueDictionary()


class CtxModeMemory(BaseMemory):
    """One conversation. `get` gives a prompt within the budget, and `get_all` the transcript.

    `token_limit` is the budget of the whole prompt. `reserve` is the part of it to keep free for
    what a host adds unseen: instructions, retrieved nodes and tool definitions. The other keywords
    are those of `ctxmode.Session`; `llm` and `embedder` may also be LlamaIndex's own objects.
    """

    _binding: Binding = PrivateAttr()
    _reserve: int | None = PrivateAttr()
    _view: View | None = PrivateAttr(default=None)
    _last_prompt: Prompt | None = PrivateAttr(default=None)
    _run: str | None = PrivateAttr(default=None)
    """The question that an agent is working on."""
    _superseded: bool = PrivateAttr(default=False)
    """The last view was not sent, because one of our agents or `CtxModeLLM` built the prompt."""
    _between_rounds: bool = PrivateAttr(default=False)
    """The next view is for one of our agents, which will not read it."""
    _next_reserve: int | None = PrivateAttr(default=None)
    """What the call that the next view is for will add, as one of our agents has measured it."""
    _tried: bool = PrivateAttr(default=False)
    """A prompt was made for the log's last message, and nothing has come of it yet."""

    def __init__(
        self,
        session_id: str | None = None,
        *,
        policy: Policy | None = None,
        store: Store | Location = None,
        user: str | None = None,
        llm: Any = None,
        embedder: Any = None,
        ner: NER | None = None,
        on_event: OnEvent | None = None,
        token_limit: int | None = None,
        tokenizer_fn: Callable[[str], Sized] | None = None,
        reserve: int | None = None,
    ) -> None:
        super().__init__()
        check_reserve(reserve)
        name = uuid.uuid4().hex if session_id is None else check_name("session id", session_id)
        models = {"llm": llm, "embedder": embedder, "ner": ner, "on_event": on_event}
        policy = limited(policy_for(llm, policy), token_limit, tokenizer_fn)
        options = {"policy": policy, "store": store, "user": user, **models}
        self._binding, self._reserve = Binding(name, options), reserve
        _ = self.session  # Refuses a wrong option now, not in the first turn.

    @classmethod
    def class_name(cls) -> str:
        return "CtxModeMemory"

    @classmethod
    def from_defaults(
        cls,
        session_id: str | None = None,
        chat_history: Iterable[GivenMessage] | None = None,
        *,
        chat_store_key: str | None = None,
        **options: Any,
    ) -> Self:
        """Imports `chat_history`. A stored conversation that begins with it is left as it is."""
        if "chat_store" in options:
            raise InputError(
                "CtxModeMemory keeps messages in store= (a path or a database URL). To import a "
                "chat store's, pass chat_history=chat_store.get_messages(key)."
            )
        check_keywords(options.keys() - signature(cls.__init__).parameters.keys())
        memory = cls(chat_store_key if session_id is None else session_id, **options)
        if given := list(chat_history or ()):
            memory._import(given)
        return memory

    def _import(self, history: list[GivenMessage]) -> None:
        given = [checked(m, f"Message {n}") for n, m in enumerate(to_dicts(history), 1)]
        logged = self.session.messages()
        new, old = ([digest(m) for m in one if role_of(m) != "system"] for one in (given, logged))
        if old and old[: len(new)] == new:
            given = [*logged, *(message for message in given if role_of(message) == "system")]
        self.session.reconcile(given)

    @property
    def session(self) -> Session:
        """For pins, search, snapshots, handoff and `clear`."""
        return self._binding.session

    @property
    def session_id(self) -> str:
        return self._binding.session_id

    @property
    def token_limit(self) -> int:
        return self.session.policy.budget

    @property
    def last_prompt(self) -> Prompt | None:
        """What this object last gave a model to answer, with its report."""
        return self._last_prompt

    def tokenizer_fn(self, text: str) -> Sized:
        """`SimpleChatEngine` measures its system prompt with this."""
        return range(counter_for(self.session.policy).text(text))

    def get(
        self, input: str | None = None, initial_token_count: int | None = None, **kwargs: Any
    ) -> list[ChatMessage]:
        """The messages for the next prompt. They are a view of the log, and are never stored."""
        unread, self._between_rounds = self._between_rounds, False
        if unread and self._view and input is not None and input == self._run:
            return list(self._view.messages)
        session, waiting = self.session, awaits_reply(self.session)
        request = self._request(input, initial_token_count, waiting)
        for_model, self._tried = waiting or input is not None, waiting
        if for_model and not self._superseded:
            prompt = for_any_client(session, session.assemble, request)
        else:
            glance = partial(preview, session, compact=not self._superseded)
            prompt = for_any_client(session, glance, request)
        if for_model:
            self._last_prompt, self._superseded = prompt, False
        if waiting and input is None and initial_token_count is None:
            asked = [source for source in prompt.sources if source and source["role"] == "user"]
            self._run = text_of(asked[-1]) if asked else ""
        self._view = view = View.of(session, request, prompt, any_client=True)
        return list(view.messages)

    def _request(self, question: str | None, prefix: int | None, waiting: bool) -> dict[str, Any]:
        measured, self._next_reserve = self._next_reserve, None
        if not waiting or question not in (None, self._run):
            reserve = max(measured or self._unseen(), prefix or 0)
            return {"question": question, "layout": "history", "reserve": reserve}
        if prefix is None:
            return {"layout": "user", "reserve": self._unseen()}
        if not prefix:
            return {"layout": "system", "reserve": 0}
        # The engine counts its prefix as one text, and does not say how many messages it is.
        frames = MESSAGE_OVERHEAD * min(1 + prefix // 4, _PREFIX_MESSAGES)
        return {"layout": "user", "system": "", "reserve": prefix + frames}

    def _unseen(self) -> int:
        """Unless told: what a retriever returns by default, where that leaves half the budget."""
        if self._reserve is not None:
            return self._reserve
        policy = self.session.policy
        if policy.mode == "direct" and self._superseded:
            return 0  # A guess must not refuse a conversation that is about to be measured.
        limit = current_limit(self.session)
        usual = min(DEFAULT_SIMILARITY_TOP_K * DEFAULT_CHUNK_SIZE + _INSTRUCTIONS, limit // 2)
        share = reference_room(policy) + min(_INSTRUCTIONS, limit // 4)
        return max(usual, min(share, limit * 3 // 4))

    def _sent_instead(self, prompt: Prompt) -> None:
        self._last_prompt, self._superseded = prompt, True

    def get_all(self) -> list[ChatMessage]:
        """The whole transcript."""
        return from_dicts(self.session.messages())

    def put(self, message: GivenMessage) -> None:
        """Append it, unless it is a second try at a question whose model call failed."""
        if self._tried and self._is_last_question(message):
            self._tried, self._run = False, None
        else:
            self.put_messages([message])

    def _is_last_question(self, message: GivenMessage) -> bool:
        stored = to_dict(message)
        return stored.get("role") == "user" and stored == last_said(self.session)

    def put_messages(self, messages: Sequence[GivenMessage]) -> None:
        """Append all of them, or none."""
        stored = [to_dict(message) for message in self._as_logged(messages)]
        self.session.add(stored)
        self._tried = False
        self._binding.revision += 1
        if any(message.get("role") == "user" for message in stored):
            self._run = None

    def set(self, messages: Sequence[GivenMessage]) -> None:
        """Make the log end as this list does. What differs is set aside, not deleted."""
        if not messages:
            return self.reset()
        self._run, self._tried = None, False
        self._binding.revision += 1
        return self._binding.pool.reconcile(self.session, self._as_logged(messages))

    def _as_logged(self, messages: Sequence[GivenMessage]) -> list[GivenMessage]:
        return as_calls(self._view.as_logged(messages) if self._view else messages)

    def reset(self) -> None:
        """Start afresh. Pins stay, and the old messages are in `session.branches()`.

        Only `session.clear()` deletes.
        """
        set_aside(self.session)
        self._binding.revision += 1
        self._view = self._last_prompt = self._run = None

    async def aget(self, input: str | None = None, **kwargs: Any) -> list[ChatMessage]:
        return await twin(self.get)(input, **kwargs)

    async def aget_all(self) -> list[ChatMessage]:
        return await twin(self.get_all)()

    async def aput(self, message: GivenMessage) -> None:
        await twin(self.put)(message)

    async def aput_messages(self, messages: Sequence[GivenMessage]) -> None:
        await twin(self.put_messages)(messages)

    async def aset(self, messages: Sequence[GivenMessage]) -> None:
        await twin(self.set)(messages)

    async def areset(self) -> None:
        await twin(self.reset)()

    def to_dict(self, **kwargs: Any) -> dict[str, Any]:
        """Names the store, without its password. A conversation held in memory goes in whole."""
        _saved[self._binding.token] = self
        own = {"class_name": self.class_name(), "reserve": self._reserve, "run": self._run}
        return self._binding.saved() | own

    @classmethod
    def from_dict(cls, data: dict[str, Any], **options: Any) -> Self:
        """`options` give back what JSON cannot hold: models, a store's password, functions."""
        origin: Self | None = _saved.get(data.get("token", ""))
        if origin and not options and origin._binding.claim(data):
            return origin
        memory = cls.model_construct()
        memory._binding = Binding.restored(data, origin._binding if origin else None)
        memory._reserve, memory._run = data["reserve"], data["run"]
        if options:
            memory._reattach(options)
        return memory

    @classmethod
    async def from_context(cls, ctx: Context, **options: Any) -> Self:
        """The memory that an agent's context holds, given `options` as in `from_dict`."""
        memory = await ctx.store.get("memory", default=None)
        if not isinstance(memory, cls):
            raise InputError("This context holds no CtxModeMemory. Pass memory= to its first run.")
        if options:
            await twin(memory._reattach)(options)
        return memory

    def _reattach(self, options: dict[str, Any]) -> None:
        self._binding = self._binding.with_options(options)

    def __deepcopy__(self, memo: object = None) -> Self:
        # Workflows copy their state. A copy is the same conversation, and must keep its models.
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_dict, (self.to_dict(),)

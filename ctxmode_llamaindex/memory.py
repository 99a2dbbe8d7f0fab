"""The memory for chat engines and agents."""

import uuid
from collections.abc import Callable, Iterable, Sequence, Sized
from functools import partial
from typing import Any, Self
from weakref import WeakValueDictionary

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import BaseMemory
from llama_index.core.workflow import Context
from pydantic import PrivateAttr

from ctxmode import InputError, Policy, Prompt, Session, Store
from ctxmode.bridge import Host, check_reserve, twin
from ctxmode.messages import Message, check_name, checked, digest, role_of
from ctxmode.store.database import Location
from ctxmode_llamaindex import callers, internals, storing
from ctxmode_llamaindex.markers import Markers, as_shown
from ctxmode_llamaindex.messages import GivenMessage, to_dict
from ctxmode_llamaindex.models import Wrapper, limited
from ctxmode_llamaindex.saving import Binding
from ctxmode_llamaindex.text_tool_calls import as_calls
from ctxmode_llamaindex.tracing import traced
from ctxmode_llamaindex.turns import Exchange, Turn, User, current, current_turn
from ctxmode_llamaindex.views import (
    View,
    checked_examples,
    from_dicts,
    respelling,
    to_dicts,
    with_room_for,
)

_saved: WeakValueDictionary[str, Any] = WeakValueDictionary()


class CtxModeMemory(BaseMemory):
    """One conversation. `get` gives a prompt within the budget, and `get_all` the transcript.

    `token_limit` is the budget of the whole prompt. `reserve` is the part of it to keep free for
    what an engine adds unseen: instructions, retrieved nodes and tool definitions. Of `examples`,
    those most like the question are sent. `trace_text` puts the prompt's text in its trace. The
    other keywords are those of `ctxmode.Session`; `llm` and `embedder` may also be LlamaIndex's own
    objects, and `user` a function of the run.
    """

    _binding: Binding = PrivateAttr()
    _reserve: int | None = PrivateAttr()
    _examples: list[str] = PrivateAttr()
    _trace_text: bool = PrivateAttr()
    _own_turn: Turn = PrivateAttr(default_factory=lambda: Turn("application"))
    """For calls that no engine or agent makes."""

    def __init__(
        self,
        session_id: str | None = None,
        *,
        policy: Policy | None = None,
        store: Store | Location = None,
        user: User = None,
        token_limit: int | None = None,
        tokenizer_fn: Callable[[str], Sized] | None = None,
        reserve: int | None = None,
        examples: Sequence[str] = (),
        trace_text: bool = False,
        **options: Any,
    ) -> None:
        super().__init__()
        check_reserve(reserve)
        name = uuid.uuid4().hex if session_id is None else check_name("session id", session_id)
        policy = limited(policy, token_limit, tokenizer_fn)
        options |= {"policy": policy, "store": store, "user": user}
        self._binding, self._reserve = Binding(name, options).open(), reserve
        self._examples, self._trace_text = checked_examples(examples), trace_text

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
                "chat store's, call import_chat_store(chat_store, store=...) once."
            )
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
        return self._binding.session(current_turn().llm)

    @property
    def session_id(self) -> str:
        return self._binding.session_id

    @property
    def token_limit(self) -> int:
        return self.session.policy.budget

    @property
    def last_prompt(self) -> Prompt | None:
        """What this object last gave a model to answer, with its report. None after a deletion."""
        return self._binding.pool.last_prompt()

    def tokenizer_fn(self, text: str) -> Sized:
        """`SimpleChatEngine` measures its system prompt with this."""
        return range(Host(self.session).counter.text(text))

    def _exchange(self, turn: Turn) -> Exchange:
        exchanges = (self._own_turn if turn.kind == "application" else turn).exchanges
        if (exchange := exchanges.get(self.session_id)) is None:
            given = turn.keywords.get("memory")
            ours = isinstance(given, CtxModeMemory)
            if given is not None and not (ours and self._binding.is_same(given._binding)):
                # LlamaIndex would ignore `memory=`, and show one user another's conversation.
                raise InputError(
                    "This context holds another conversation than memory= does. "
                    "Give each conversation a Context of its own."
                )
            markers = Markers() if self._binding.options["policy"].state_protocol else None
            exchange = exchanges[self.session_id] = Exchange(markers)
        return exchange

    def _host(self, llm: object = None, asked: Message | None = None) -> Host:
        host = Host(self._binding.session(llm), [asked] if asked else [])
        host.traced = partial(traced, text=self._trace_text)
        return host

    def _sending(self, host: Host, prompt: Prompt) -> None:
        self._exchange(current_turn()).sent = prompt
        self._binding.pool.remember(host.session, prompt)

    def get(
        self, input: str | None = None, initial_token_count: int | None = None, **kwargs: Any
    ) -> list[ChatMessage]:
        """The messages for the next prompt. They are a view of the log, and are never stored."""
        turn = current_turn()
        exchange, host = self._exchange(turn), self._host(turn.llm)
        if turn.kind == "agent" and not turn.language:
            turn.language = host.language()
        running = callers.is_running(turn, exchange, host, input)
        if running and isinstance(turn.agent, internals.HookedAgent):
            return [ChatMessage("")]  # It builds its own prompt. The workflow needs one message.
        # With `CtxModeLLM` the view only holds a place, and the prompt is made at the call.
        remade = isinstance(llm := turn.llm, Wrapper) and llm._memory is self
        guess = host.room("documents") if self._reserve is None else self._reserve
        unseen = 0 if remade else guess
        if running:
            host = self._host(llm, exchange.asked)
            request = callers.for_running_turn(initial_token_count, unseen)
        else:
            request = callers.for_history(turn, host, input, max(unseen, initial_token_count or 0))
        for_model = running or input is not None
        request["examples"] = self._examples if for_model else []
        if for_model and not remade:
            prompt = with_room_for(partial(callers.surplus, turn), host, host.assemble, request)
            self._sending(host, prompt)
        else:
            glance = partial(host.preview, compact=turn.kind == "application")
            prompt = with_room_for(respelling, host, glance, request)
        exchange.view = view = View.of(host, request, prompt, llm)
        return list(view.messages)

    def get_all(self) -> list[ChatMessage]:
        """The whole transcript, as the user saw it."""
        return from_dicts(map(as_shown, self.session.messages()))

    def put(self, message: GivenMessage) -> None:
        """Append it. A question that still waits for its answer is not stored again."""
        self.put_messages([message])

    def put_messages(self, messages: Sequence[GivenMessage]) -> None:
        """Append all of them, or none. Replies go with the question that this caller asked."""
        exchange = self._exchange(turn := current_turn())
        if markers := exchange.markers:
            messages = [markers.restored(m) if isinstance(m, ChatMessage) else m for m in messages]
        stored = [checked(to_dict(m), "The message") for m in self._as_logged(messages)]
        storing.put(stored, turn, exchange, self._host(turn.llm), self._binding.pool)
        self._binding.revision += 1

    def set(self, messages: Sequence[GivenMessage]) -> None:
        """Make the log end as this list does. What differs is set aside, not deleted."""
        if not messages:
            return self.reset()
        exchange, logged = self._exchange(current_turn()), self._as_logged(messages)
        self._binding.pool.reconcile(self.session, logged)
        self._binding.revision += 1
        # An agent may be given its question as the end of the list.
        last = to_dict(logged[-1]) if logged and current_turn().kind == "agent" else {}
        exchange.asked = last if last.get("role") == "user" else None
        return None

    def _as_logged(self, messages: Sequence[GivenMessage]) -> list[GivenMessage]:
        view = self._exchange(self._own_turn).view
        return as_calls(view.as_logged(messages) if view else messages)

    def reset(self) -> None:
        """Start afresh. Pins stay, and the old messages are in `session.branches()`.

        Only `session.clear()` deletes.
        """
        self._host().set_aside()
        self._binding.revision += 1
        self._own_turn, self._binding.pool.last_session = Turn("application"), None

    async def aget(self, input: str | None = None, **kwargs: Any) -> list[ChatMessage]:
        if (call := current.get()) and call.ctx and not call.aside:
            name = await call.ctx.store.get(internals.CURRENT_AGENT, default=None)
            call.turn.agent = getattr(call.turn.runner, "agents", {}).get(name, call.turn.agent)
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
        return self._binding.saved() | {
            "class_name": self.class_name(),
            "reserve": self._reserve,
            "examples": self._examples,
            "trace_text": self._trace_text,
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any], **options: Any) -> Self:
        """`options` give back what JSON cannot hold: models, a store's password, functions."""
        origin: Self | None = _saved.get(data.get("token", ""))
        if origin and not options and origin._binding.claim(data):
            return origin
        memory = cls.model_construct()
        memory._binding = Binding.restored(data, origin._binding if origin else None)
        memory._reserve, memory._examples = data["reserve"], data.get("examples", [])
        memory._trace_text = data.get("trace_text", False)
        if options:
            memory._reattach(options)
        return memory

    @classmethod
    async def from_context(cls, ctx: Context, **options: Any) -> Self:
        """The memory that an agent's context holds, given `options` as in `from_dict`."""
        memory = await ctx.store.get(internals.MEMORY, default=None)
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

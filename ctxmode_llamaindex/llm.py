"""A model for chat and query engines that sees the finished prompt, and so can complete it."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from llama_index.core.base.llms.types import (
    ChatMessage,
    ChatResponse,
    ChatResponseAsyncGen,
    ChatResponseGen,
    CompletionResponse,
    CompletionResponseAsyncGen,
    CompletionResponseGen,
    LLMMetadata,
)
from llama_index.core.llms import LLM
from pydantic import PrivateAttr

from ctxmode import BudgetError, CtxModeError, InputError, Prompt
from ctxmode.bridge import twin
from ctxmode.bridge.server_history import server_keeps_history
from ctxmode.bridge.unseen import packing_room
from ctxmode_llamaindex.fitting import Plan, keep_query, owner_of, plan_for
from ctxmode_llamaindex.markers import Markers, R
from ctxmode_llamaindex.memory import CtxModeMemory
from ctxmode_llamaindex.models import Wrapper
from ctxmode_llamaindex.splicing import Given
from ctxmode_llamaindex.turns import Call, Turn, current, current_turn

T = TypeVar("T")
Learn = Callable[[object], object]

_NO_LIMIT = 2**31
_SHARED = (
    "callback_manager",
    "system_prompt",
    "messages_to_prompt",
    "completion_to_prompt",
    "output_parser",
    "pydantic_program_mode",
    "query_wrapper_prompt",
)


class CtxModeLLM(Wrapper):
    """Give it to a query engine in place of `llm`, or to a chat engine together with `memory`.

    It gives a query's answering calls the rules and the history, and stores the query with its
    answer. It fits a chat engine's history and nodes into one call. It passes on the provider's
    token counts, and tries a smaller prompt after an overflow error. Other calls pass through.
    """

    _memory: CtxModeMemory = PrivateAttr()

    def __init__(self, llm: LLM, memory: CtxModeMemory) -> None:
        if not isinstance(llm, LLM) or not isinstance(memory, CtxModeMemory):
            given = f"{type(llm).__name__} and {type(memory).__name__}"
            raise InputError(f"CtxModeLLM takes a model, then a CtxModeMemory; got {given}.")
        super().__init__(**{name: getattr(llm, name) for name in _SHARED})
        self._llm, self._memory = llm, memory
        memory._binding.see(llm)

    @classmethod
    def class_name(cls) -> str:
        return "CtxModeLLM"

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "callback_manager":
            self._llm.callback_manager = value

    @property
    def metadata(self) -> LLMMetadata:
        """Engines split their nodes into as many calls as this window needs."""
        policy, turn = self._memory._binding.see(self._llm), current_turn()
        # A chat engine would count the history in its own way. It is fitted here, in one call.
        chatting = turn.kind == "chat engine" and self._memory.session_id in turn.exchanges
        room = _NO_LIMIT if chatting else packing_room(policy.budget)
        sizes = {
            "context_window": room + policy.output_reserve,
            "num_output": policy.output_reserve,
        }
        return self._llm.metadata.model_copy(update=sizes | {"is_function_calling_model": False})

    def join(self, turn: Turn) -> None:
        memory = self._memory
        if turn.kind == "query engine":
            memory._exchange(turn)
            if owner_of(turn, memory) is None:
                turn.keepers[memory.session_id] = partial(keep_query, turn, memory)

    def _plan(self, given: Given) -> Plan | None:
        call = current.get()
        call = call if call and not call.aside else Call(Turn("application"))
        self.join(call.turn)
        if call.turn.kind != "application" and self._memory.session_id not in call.turn.exchanges:
            return None
        try:
            return plan_for(given, call, self._llm, self._memory)
        except InputError as error:
            # A synthesizer takes any ValueError for a bad reply, and answers "Empty Response".
            raise CtxModeError(str(error)) from error

    def _markers(self) -> Markers | None:
        turn = current_turn()
        # The chat engine or agent around a query is the one that stores the reply.
        owner = owner_of(turn, self._memory)
        return self._memory._exchange(owner or turn).markers

    @property
    def _learns(self) -> bool:
        return not server_keeps_history([self._llm])

    def _remade(self, plan: Plan, prompt: Prompt) -> Given:
        self._memory._sending(plan.host, prompt)
        return plan.remade(prompt)

    def _sent(self, given: Given, send: Callable[[Any], T], whole: bool) -> tuple[T, Learn | None]:
        """The reply, and unless it is `whole`, what is to learn from its last chunk."""
        if (plan := self._plan(given)) is None:
            return send(given), None
        if not plan.is_turn:
            return send(plan.remade(plan.host.preview(compact=False, **plan.request))), None
        try:
            prompt, reply = plan.host.send(
                lambda prompt: send(self._remade(plan, prompt)),
                _itself if whole and self._learns else None,
                **plan.request,
            )
        except BudgetError:
            if plan.host.limit() >= plan.limit:
                raise
            return self._sent(given, send, whole)  # The nodes must be cut to the smaller window.
        return reply, partial(plan.host.learn_from, prompt) if self._learns else None

    async def _asent(
        self, given: Given, send: Callable[[Any], Awaitable[T]], whole: bool
    ) -> tuple[T, Learn | None]:
        if (plan := await twin(self._plan)(given)) is None:
            return await send(given), None
        if not plan.is_turn:
            glance = await twin(plan.host.preview)(compact=False, **plan.request)
            return await send(await twin(plan.remade)(glance)), None

        async def send_remade(prompt: Prompt) -> T:
            return await send(await twin(self._remade)(plan, prompt))

        try:
            reply_of = _itself if whole and self._learns else None
            prompt, reply = await plan.host.asend(send_remade, reply_of, **plan.request)
        except BudgetError:
            if await twin(plan.host.limit)() >= plan.limit:
                raise
            return await self._asent(given, send, whole)
        return reply, partial(plan.host.learn_from, prompt) if self._learns else None

    def _call(self, method: Callable[..., R], given: Given, **kwargs: Any) -> R:
        reply, _ = self._sent(given, lambda fitted: method(fitted, **kwargs), whole=True)
        return markers.reply(reply) if (markers := self._markers()) else reply

    async def _acall(self, method: Callable[..., Awaitable[R]], given: Given, **kwargs: Any) -> R:
        reply, _ = await self._asent(given, lambda fitted: method(fitted, **kwargs), whole=True)
        return markers.reply(reply) if (markers := self._markers()) else reply

    def _stream(
        self, method: Callable[..., Iterator[R]], given: Given, **kwargs: Any
    ) -> Generator[R, None, None]:
        def begin(fitted: Given) -> Iterator[R]:
            # A refusal shows only when the first chunk is asked for.
            chunks = iter(method(fitted, **kwargs))
            return chain(list(islice(chunks, 1)), chunks)

        chunks, learn = self._sent(given, begin, whole=False)

        def relay() -> Generator[R, None, None]:
            chunk = None
            for chunk in chunks:
                yield chunk
            if learn:
                learn(chunk)

        return markers.stream(relay()) if (markers := self._markers()) else relay()

    async def _astream(
        self, method: Callable[..., Awaitable[AsyncGenerator[R, None]]], given: Given, **kwargs: Any
    ) -> AsyncGenerator[R, None]:
        async def begin(fitted: Given) -> tuple[R | None, AsyncGenerator[R, None]]:
            chunks = await method(fitted, **kwargs)
            return await anext(chunks, None), chunks

        (first, chunks), learn = await self._asent(given, begin, whole=False)

        async def relay() -> AsyncGenerator[R, None]:
            if (chunk := first) is not None:
                yield chunk
            async for chunk in chunks:
                yield chunk
            if learn:
                await twin(learn)(chunk)

        return markers.astream(relay()) if (markers := self._markers()) else relay()

    def chat(self, messages: Sequence[ChatMessage], **kwargs: Any) -> ChatResponse:
        return self._call(self._llm.chat, messages, **kwargs)

    async def achat(self, messages: Sequence[ChatMessage], **kwargs: Any) -> ChatResponse:
        return await self._acall(self._llm.achat, messages, **kwargs)

    def stream_chat(self, messages: Sequence[ChatMessage], **kwargs: Any) -> ChatResponseGen:
        return self._stream(self._llm.stream_chat, messages, **kwargs)

    async def astream_chat(
        self, messages: Sequence[ChatMessage], **kwargs: Any
    ) -> ChatResponseAsyncGen:
        return await self._astream(self._llm.astream_chat, messages, **kwargs)

    def complete(self, prompt: str, formatted: bool = False, **kwargs: Any) -> CompletionResponse:
        return self._call(self._llm.complete, prompt, formatted=formatted, **kwargs)

    async def acomplete(
        self, prompt: str, formatted: bool = False, **kwargs: Any
    ) -> CompletionResponse:
        return await self._acall(self._llm.acomplete, prompt, formatted=formatted, **kwargs)

    def stream_complete(
        self, prompt: str, formatted: bool = False, **kwargs: Any
    ) -> CompletionResponseGen:
        return self._stream(self._llm.stream_complete, prompt, formatted=formatted, **kwargs)

    async def astream_complete(
        self, prompt: str, formatted: bool = False, **kwargs: Any
    ) -> CompletionResponseAsyncGen:
        method = self._llm.astream_complete
        return await self._astream(method, prompt, formatted=formatted, **kwargs)


def _itself(reply: T) -> T:
    return reply

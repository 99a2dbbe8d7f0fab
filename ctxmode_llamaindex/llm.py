"""A model for chat engines that sees the finished prompt, and so can correct it."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeVar

from llama_index.core.base.llms.generic_utils import messages_to_history_str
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

from ctxmode import InputError, Prompt
from ctxmode.bridge import asent, sent, twin
from ctxmode.tokens import counter_for
from ctxmode_llamaindex.anthropic import for_model
from ctxmode_llamaindex.memory import CtxModeMemory
from ctxmode_llamaindex.messages import to_dict
from ctxmode_llamaindex.models import input_tokens
from ctxmode_llamaindex.views import View

T = TypeVar("T")
Given = str | Sequence[ChatMessage]

_SHARED = (
    "callback_manager",
    "system_prompt",
    "messages_to_prompt",
    "completion_to_prompt",
    "output_parser",
    "pydantic_program_mode",
    "query_wrapper_prompt",
)


@dataclass(frozen=True)
class _Splice:
    """Where the memory's view stands in an engine's prompt."""

    around: list[ChatMessage]
    """The rest of the prompt."""
    join: Callable[[list[ChatMessage]], Given]
    """The prompt with another view in its place."""


def _splice(given: Given, view: list[ChatMessage]) -> _Splice | None:
    if isinstance(given, str):
        before, found, after = given.partition(messages_to_history_str(view))
        rest = [ChatMessage(before + after)]
        splice = _Splice(rest, lambda new: before + messages_to_history_str(new) + after)
        return splice if found else None
    messages = list(given)
    starts = (n for n in range(len(messages)) if messages[n : n + len(view)] == view)
    if (start := next(starts, None)) is not None:
        head, tail = messages[:start], messages[start + len(view) :]
        return _Splice([*head, *tail], lambda new: [*head, *new, *tail])
    # The engines that rephrase a question write the history into one message.
    if messages and (inner := _splice(messages[-1].content or "", view)):
        head, role = messages[:-1], messages[-1].role
        return _Splice(
            [*head, *inner.around], lambda new: [*head, ChatMessage(inner.join(new), role=role)]
        )
    return None


class CtxModeLLM(LLM):
    """Give it to a chat engine in place of `llm`, together with `memory`.

    It fits the history to what the engine really added, passes on the provider's token counts, and
    tries a smaller prompt after an overflow error. Other calls pass through.
    """

    _llm: LLM = PrivateAttr()
    _memory: CtxModeMemory = PrivateAttr()

    def __init__(self, llm: LLM, memory: CtxModeMemory) -> None:
        if not isinstance(llm, LLM) or not isinstance(memory, CtxModeMemory):
            given = f"{type(llm).__name__} and {type(memory).__name__}"
            raise InputError(f"CtxModeLLM takes a model, then a CtxModeMemory; got {given}.")
        super().__init__(**{name: getattr(llm, name) for name in _SHARED})
        self._llm, self._memory = llm, memory

    @classmethod
    def class_name(cls) -> str:
        return "CtxModeLLM"

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "callback_manager":
            self._llm.callback_manager = value

    @property
    def metadata(self) -> LLMMetadata:
        """With the policy's window, so that engines cut retrieved text to it."""
        policy, view = self._memory.session.policy, self._memory._view
        limit = policy.budget - (view.prompt.report.corrected if view else 0)
        # An engine counts in its own way, so it is not told of the last tenth.
        window = limit * 9 // 10 + policy.output_reserve
        sizes = {"context_window": window, "num_output": policy.output_reserve}
        return self._llm.metadata.model_copy(update=sizes | {"is_function_calling_model": False})

    def _plan(self, given: Given) -> tuple[dict[str, Any], Callable[[Prompt], Given]] | None:
        memory, view = self._memory, self._memory._view
        splice = _splice(given, view.messages) if view and view.messages else None
        if view is None or splice is None:
            return None
        counter = counter_for(memory.session.policy)
        added = sum(counter.message(to_dict(message)) for message in splice.around)
        # The question is counted in any case.
        added -= counter.text(view.request.get("question") or "")
        request = view.request | {"reserve": max(added, 0)}

        def remade(prompt: Prompt) -> Given:
            memory._sent_instead(prompt)
            messages = View.of(memory.session, request, prompt).messages
            # The other engines put each question's nodes first, so nothing would be read again.
            cached = request["layout"] != "history"
            return splice.join(for_model(self._llm, messages, cached=cached))

        return request, remade

    def _sent(self, given: Given, send: Callable[[Any], T]) -> tuple[Prompt | None, T]:
        if (plan := self._plan(given)) is None:
            return None, send(given)
        request, remade = plan
        return sent(self._memory.session, lambda prompt: send(remade(prompt)), **request)

    async def _asent(
        self, given: Given, send: Callable[[Any], Awaitable[T]]
    ) -> tuple[Prompt | None, T]:
        if (plan := await twin(self._plan)(given)) is None:
            return None, await send(given)
        request, remade = plan

        async def send_remade(prompt: Prompt) -> T:
            return await send(await twin(remade)(prompt))

        return await asent(self._memory.session, send_remade, **request)

    def _learn(self, prompt: Prompt | None, reply: Any) -> None:
        if prompt and reply and (used := input_tokens(reply.raw)):
            self._memory.session.record_usage(prompt, used)

    def _call(self, method: Callable[..., T], given: Given, **kwargs: Any) -> T:
        prompt, reply = self._sent(given, lambda fitted: method(fitted, **kwargs))
        self._learn(prompt, reply)
        return reply

    async def _acall(self, method: Callable[..., Awaitable[T]], given: Given, **kwargs: Any) -> T:
        prompt, reply = await self._asent(given, lambda fitted: method(fitted, **kwargs))
        await twin(self._learn)(prompt, reply)
        return reply

    def _stream(
        self, method: Callable[..., Iterator[T]], given: Given, **kwargs: Any
    ) -> Generator[T, None, None]:
        def begin(fitted: Given) -> Iterator[T]:
            # A refusal shows only when the first chunk is asked for.
            chunks = iter(method(fitted, **kwargs))
            return chain(list(islice(chunks, 1)), chunks)

        def relay(prompt: Prompt | None, chunks: Iterator[T]) -> Generator[T, None, None]:
            chunk = None
            for chunk in chunks:
                yield chunk
            self._learn(prompt, chunk)

        return relay(*self._sent(given, begin))

    async def _astream(
        self, method: Callable[..., Awaitable[AsyncGenerator[T, None]]], given: Given, **kwargs: Any
    ) -> AsyncGenerator[T, None]:
        async def begin(fitted: Given) -> tuple[T | None, AsyncGenerator[T, None]]:
            chunks = await method(fitted, **kwargs)
            return await anext(chunks, None), chunks

        prompt, (first, chunks) = await self._asent(given, begin)

        async def relay() -> AsyncGenerator[T, None]:
            if (chunk := first) is not None:
                yield chunk
            async for chunk in chunks:
                yield chunk
            await twin(self._learn)(prompt, chunk)

        return relay()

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

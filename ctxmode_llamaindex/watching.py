"""A span handler that follows LlamaIndex's engines and agents, and keeps `turns.current` true.

It opens no span and records nothing. It changes a response only in a turn that uses ctxmode.
"""

from collections.abc import AsyncGenerator, Generator, Iterable
from contextvars import Token
from dataclasses import replace
from inspect import BoundArguments
from typing import Any, TypeVar

from llama_index.core.agent.workflow import AgentWorkflow, BaseWorkflowAgent
from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.base_selector import BaseSelector
from llama_index.core.base.response.schema import AsyncStreamingResponse, StreamingResponse
from llama_index.core.chat_engine.types import (
    AgentChatResponse,
    BaseChatEngine,
    StreamingAgentChatResponse,
)
from llama_index.core.indices.query.query_transform.base import BaseQueryTransform
from llama_index.core.instrumentation.span_handlers import NullSpanHandler
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.question_gen.types import BaseQuestionGenerator
from llama_index.core.response_synthesizers import BaseSynthesizer
from llama_index_instrumentation import get_dispatcher

from ctxmode import CtxModeError
from ctxmode.bridge import twin
from ctxmode.runtime.events import logger
from ctxmode_llamaindex import internals
from ctxmode_llamaindex.models import Wrapper
from ctxmode_llamaindex.turns import Call, Turn, current, inside

T = TypeVar("T")

_HELPERS = (
    BaseRetriever,
    BaseNodePostprocessor,
    BaseSelector,
    BaseQueryTransform,
    BaseQuestionGenerator,
)
_CHATS = ("chat", "achat", "stream_chat", "astream_chat")
_QUERIES = ("query", "aquery")

_entered: dict[str, tuple[Token[Call | None], Turn | None]] = {}
"""By span: how to leave it, and the turn that it began."""


class _Watcher(NullSpanHandler):
    def span_enter(
        self,
        id_: str,
        bound_args: BoundArguments,
        instance: Any = None,
        parent_id: str | None = None,
        tags: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        method, outer = id_.partition("-")[0].rpartition(".")[2], current.get()
        call: Call | None
        if method == "run" and isinstance(instance, BaseWorkflowAgent | AgentWorkflow):
            call = Call(Turn("agent", instance, outer.turn if outer else None, span=id_))
        elif outer and parent_id and outer.turn.span == parent_id:
            call = _step(outer.turn, method, bound_args.arguments)
        else:
            call = _call(outer, instance, method, bound_args.arguments)
        if call:
            begins = outer is None or call.turn is not outer.turn
            _entered[id_] = current.set(call), call.turn if begins else None

    def span_exit(
        self,
        id_: str,
        bound_args: BoundArguments,
        instance: Any = None,
        result: Any = None,
        **kwargs: Any,
    ) -> None:
        if (turn := _leave(id_)) and turn.exchanges:
            _answered(turn, result)

    def span_drop(self, id_: str, *args: Any, **kwargs: Any) -> None:
        _leave(id_)


def watch() -> None:
    get_dispatcher().add_span_handler(_Watcher())


def _leave(span: str) -> Turn | None:
    token, turn = _entered.pop(span, (None, None))
    if token:
        current.reset(token)
    return turn


def _step(run: Turn, step: str, arguments: dict[str, Any]) -> Call:
    event: Any = arguments.get("ev")
    if step == internals.FIRST_STEP:
        run.keywords = dict(event.items())
    elif step == internals.RESULTS_STEP and event.tool_output.is_error:
        run.failed_calls.add(event.tool_id)
    elif step == internals.RESULTS_STEP:
        run.failed_calls.discard(event.tool_id)  # Gemini's client uses a tool's name as the id.
    if isinstance(run.runner, BaseWorkflowAgent):
        run.agent = run.runner
    return Call(run, aside=step not in internals.STEPS, ctx=arguments.get("ctx"))


def _call(outer: Call | None, instance: Any, method: str, arguments: dict[str, Any]) -> Call | None:
    """Where a span leads. None if it changes nothing."""
    turn, first = outer.turn if outer else None, next(iter(arguments.values()), "")
    if method in _CHATS and isinstance(instance, BaseChatEngine):
        again = turn and turn.runner is instance
        return None if again else Call(Turn("chat engine", instance, turn, str(first)))
    if method in _QUERIES and isinstance(instance, BaseQueryEngine):
        # A router's or a sub-question's query is part of the one that the user made.
        if outer and (outer.turn.kind == "query engine" or (outer.aside and outer.ctx is None)):
            return None
        return Call(Turn("query engine", instance, turn, str(first)))
    synthesizes = isinstance(instance, BaseSynthesizer) and "nodes" in arguments
    if outer is None and synthesizes:  # A hand-built pipeline has no engine around it.
        outer = Call(Turn("query engine", question=str(first)))
    if outer is None or outer.aside:
        return None
    if isinstance(instance, _HELPERS):
        return Call(outer.turn, aside=True)
    if synthesizes:
        outer.turn.nodes = arguments["nodes"]
        if isinstance(llm := internals.model_of(instance), Wrapper):
            llm.join(outer.turn)  # A stream calls the model only after the query has returned.
        return outer
    if isinstance(instance, Wrapper) and (filled := arguments.get("prompt_args")):
        documents = filled.get("context_str") or filled.get("context_msg", "")
        return replace(outer, documents=str(documents))
    if isinstance(instance, StreamingAgentChatResponse):
        _hide_in_stream(outer.turn, instance)
    return None


def _hide_in_stream(turn: Turn, response: StreamingAgentChatResponse) -> None:
    for markers in filter(None, (exchange.markers for exchange in turn.exchanges.values())):
        if response.chat_stream:
            response.chat_stream = markers.stream(response.chat_stream)
        if response.achat_stream:
            response.achat_stream = markers.astream(response.achat_stream)


def _answered(turn: Turn, result: Any) -> None:
    if isinstance(result, AgentChatResponse):
        for markers in filter(None, (exchange.markers for exchange in turn.exchanges.values())):
            result.response = markers.hidden(result.response)
    elif isinstance(result, StreamingAgentChatResponse) and not result.is_writing_to_memory:
        # No thread of the engine's reads this stream, so the turn goes on as the caller does.
        result.chat_stream = result.chat_stream and _within(turn, result.chat_stream)
        result.achat_stream = result.achat_stream and _awithin(turn, result.achat_stream)
        _hide_in_stream(turn, result)
    elif turn.kind != "query engine":
        return
    elif isinstance(result, StreamingResponse):
        result.response_gen = _relayed(turn, result.response_gen)
    elif isinstance(result, AsyncStreamingResponse):
        result.response_gen = _arelayed(turn, result.response_gen)
    else:
        try:
            _keep(turn, str(result))
        except CtxModeError:
            # The dispatcher discards what a handler raises.
            logger.exception("A query was answered, but could not be stored.")


def _keep(turn: Turn, answer: str | None) -> None:
    with inside(Call(turn)):
        for keep in turn.keepers.values():
            keep(answer)


def _within(turn: Turn, chunks: Iterable[T]) -> Generator[T, None, None]:
    """Each chunk is made as part of the turn. The reader's own code, between them, is not."""
    rest = iter(chunks)
    while True:
        with inside(Call(turn)):
            if (chunk := next(rest, None)) is None:
                return
        yield chunk


async def _awithin(turn: Turn, chunks: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
    while True:
        with inside(Call(turn)):
            if (chunk := await anext(chunks, None)) is None:
                return
        yield chunk


def _relayed(turn: Turn, tokens: Iterable[str]) -> Generator[str, None, None]:
    said, answer = [], None
    try:
        for token in _within(turn, tokens):
            said.append(token)
            yield token
        answer = "".join(said)
    finally:
        _keep(turn, answer)


async def _arelayed(turn: Turn, tokens: AsyncGenerator[str, None]) -> AsyncGenerator[str, None]:
    said, answer = [], None
    try:
        async for token in _awithin(turn, tokens):
            said.append(token)
            yield token
        answer = "".join(said)
    finally:
        await twin(_keep)(turn, answer)

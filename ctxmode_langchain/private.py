"""All that rests on parts of LangChain and LangGraph which they do not promise to keep.

`tests/langchain_adapter/test_private.py` fails when one of them changes.
"""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, Protocol

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver

Saver = BaseCheckpointSaver[Any]


def checkpointer_of(config: RunnableConfig) -> Saver | None:
    saver = (config.get("configurable") or {}).get("__pregel_checkpointer")
    return saver if isinstance(saver, BaseCheckpointSaver) else None


def enclosing_nodes(config: RunnableConfig) -> list[str]:
    """The graph nodes that a call runs in, outermost first."""
    namespace = (config.get("configurable") or {}).get("checkpoint_ns") or ""
    return [part.partition(":")[0] for part in namespace.split("|") if part and not part.isdigit()]


def node_kind(tags: Sequence[str], metadata: Mapping[str, Any]) -> Literal["node", "sent"] | None:
    """None for a run that is not a graph's node."""
    if not any(str(tag).startswith("graph:step:") for tag in tags):
        return None
    return "sent" if "__pregel_push" in metadata.get("langgraph_path", ())[:1] else "node"


def latest_checkpoint(saver: Saver, thread: Any) -> str | None:
    """The id of a thread's newest checkpoint. In memory, found without reading the state."""
    if type(saver) is InMemorySaver:
        return max(saver.storage.get(thread, {}).get("", ()), default=None)
    found = saver.get_tuple({"configurable": {"thread_id": thread}})
    return found.checkpoint["id"] if found else None


def is_streamed(config: RunnableConfig) -> bool:
    """Whether a model's tokens go to the application as they come."""
    handlers = getattr(config.get("callbacks"), "handlers", ())
    return any(hasattr(handler, "tap_output_iter") for handler in handlers)


def kind_of(model: object) -> str | None:
    return getattr(model, "_llm_type", None)


def rebuilt(model: Any, change: Callable[[BaseChatModel], BaseChatModel]) -> Any:
    """A model changed inside `bind`, `with_retry` and `with_fallbacks`."""
    if isinstance(model, BaseChatModel):
        return change(model)
    fields = getattr(model, "__dict__", {})
    inner = {
        name: rebuilt(fields[name], change) for name in ("bound", "runnable") if name in fields
    }
    if "fallbacks" in fields:
        inner["fallbacks"] = [rebuilt(other, change) for other in fields["fallbacks"]]
    return model.model_copy(update=inner) if inner else model


def unstreamed(model: BaseChatModel) -> BaseChatModel:
    """The same model, of which no listener to the run gets tokens."""
    copy = model.model_copy(update={"disable_streaming": True})
    vars(copy)["_generate"] = lambda messages, stop=None, **kwargs: model._generate(
        messages, stop=stop, **kwargs
    )
    return copy


class ReplyFilter(Protocol):
    def whole(self, reply: BaseMessage) -> BaseMessage: ...

    def chunk(self, chunk: ChatGenerationChunk) -> ChatGenerationChunk: ...

    def rest(self) -> Iterator[ChatGenerationChunk]: ...


def filtered(model: BaseChatModel, new_filter: Callable[[], ReplyFilter]) -> BaseChatModel:
    """The same model, with its output changed before any callback or stream is given it.

    The inner model gets no run manager, through which it would report the unchanged tokens.
    """

    def changed(result: ChatResult) -> ChatResult:
        generations = [
            type(one)(message=new_filter().whole(one.message), generation_info=one.generation_info)
            for one in result.generations
        ]
        return result.model_copy(update={"generations": generations})

    def generate(messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any) -> Any:
        return changed(model._generate(messages, stop=stop, **kwargs))

    async def agenerate(
        messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> Any:
        return changed(await model._agenerate(messages, stop=stop, **kwargs))

    def stream(
        messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        own = new_filter()
        yield from map(own.chunk, model._stream(messages, stop=stop, **kwargs))
        yield from own.rest()

    async def astream(
        messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        own = new_filter()
        async for chunk in model._astream(messages, stop=stop, **kwargs):
            yield own.chunk(chunk)
        for chunk in own.rest():
            yield chunk

    copy = model.model_copy()
    vars(copy).update(_generate=generate, _agenerate=agenerate, _stream=stream, _astream=astream)
    # Without a provider's own events, LangChain makes them from the chunks.
    vars(copy).update(_stream_chat_model_events=None, _astream_chat_model_events=None)
    return copy

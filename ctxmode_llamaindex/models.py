"""LlamaIndex's model objects as the callables that the core takes, and their sizes."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from contextvars import copy_context
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from llama_index.core import Settings
from llama_index.core.base.embeddings.base import BaseEmbedding
from llama_index.core.base.llms.base import BaseLLM
from llama_index.core.constants import DEFAULT_CONTEXT_WINDOW
from llama_index.core.llms import LLM
from llama_index.core.tools import BaseTool, FunctionTool
from pydantic import PrivateAttr

from ctxmode import InputError, Policy
from ctxmode.bridge import ModelSpec, callers_context, policy_for
from ctxmode.messages import Message
from ctxmode_llamaindex import internals
from ctxmode_llamaindex.messages import sendable_message

GivenTool = BaseTool | Callable[..., Any] | dict[str, Any]


class Wrapper(LLM):
    """`CtxModeLLM`, as the modules that it imports know it."""

    _llm: LLM = PrivateAttr()
    _memory: Any = PrivateAttr()

    @abstractmethod
    def join(self, turn: Any) -> None:
        """Take part in a turn that this model is about to answer."""


def unwrapped(llm: object) -> object:
    return unwrapped(llm._llm) if isinstance(llm, Wrapper) else llm


@dataclass(frozen=True)
class _Writer:
    llm: BaseLLM

    def __call__(self, messages: list[Message]) -> str:
        # In the turn's own context, so that traces and callbacks show the call as part of it.
        context = (callers_context.get() or copy_context()).copy()
        reply = context.run(self.llm.chat, [sendable_message(m, None) for m in messages])
        return reply.message.content or ""


@dataclass(frozen=True)
class _Embedder:
    model: BaseEmbedding

    @property
    def model_name(self) -> str:
        name = self.model.model_name
        return type(self.model).__qualname__ if name == "unknown" else name

    def __call__(self, texts: list[str]) -> list[list[float]]:
        return self.model.get_text_embedding_batch(texts)

    def embed_query(self, text: str) -> list[float]:
        return self.model.get_query_embedding(text)


def core_models(llm: Any, embedder: Any) -> dict[str, Any]:
    """The `llm` and `embedder` keywords of `Session`."""
    if isinstance(llm := unwrapped(llm), BaseLLM) and not llm.callback_manager.handlers:
        llm.callback_manager = Settings.callback_manager  # As LlamaIndex does for an engine's.
    return {
        "llm": _Writer(llm) if isinstance(llm, BaseLLM) else llm,
        "embedder": _Embedder(embedder) if isinstance(embedder, BaseEmbedding) else embedder,
    }


def spec_of(llm: object) -> ModelSpec | None:
    if not isinstance(llm := unwrapped(llm), BaseLLM):
        return None
    try:
        said = llm.metadata
    except ValueError:
        return None  # OpenAI's and Anthropic's clients raise it for a name that is new to them.
    # Ollama's client sends these options in place of its own `context_window`.
    options = getattr(llm, "additional_kwargs", None) or {}
    window = options.get("num_ctx", said.context_window)
    tokenizer = vars(llm).get("tokenizer") or internals.loaded_tokenizer(llm)
    encode = getattr(tokenizer, "encode_ordinary", None) or getattr(tokenizer, "encode", None)
    return ModelSpec(
        window,
        options.get("num_predict", said.num_output),
        said.model_name,
        _same(encode) if encode and not isinstance(tokenizer, str) else None,
        assumed=window == DEFAULT_CONTEXT_WINDOW,
    )


@lru_cache(maxsize=16)
def _same(method: Callable[[str], Any]) -> Callable[[str], Any]:
    """A bound method is a new object each time that it is looked up."""
    return method


def limited(policy: Policy | None, token_limit: int | None, tokenizer: object = None) -> Policy:
    """The policy with the built-in memories' two settings."""
    policy = policy_for(policy, None)
    if token_limit is not None:
        if not isinstance(token_limit, int) or token_limit < 1:
            raise InputError(f"token_limit must be a number above 0; got {token_limit!r:.40}.")
        reply = min(policy.output_reserve, token_limit // 4)
        policy = policy.replace(window=token_limit + reply, output_reserve=reply)
    return policy if tokenizer is None else policy.replace(tokenizer=tokenizer)


def definitions(tools: Iterable[GivenTool]) -> list[dict[str, Any]]:
    """Tools as OpenAI's client sends them, which is the longest of the providers' forms."""
    return [tool if isinstance(tool, dict) else _definition(tool) for tool in tools]


def _definition(given: BaseTool | Callable[..., Any]) -> dict[str, Any]:
    tool = given if isinstance(given, BaseTool) else FunctionTool.from_defaults(given)
    function = tool.metadata.to_openai_tool(skip_length_check=True)["function"]
    parameters = function["parameters"] | {"additionalProperties": False}
    return {"type": "function", "function": function | {"parameters": parameters, "strict": False}}

"""LlamaIndex's model objects as the callables that the core takes, and what their replies say."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from llama_index.core.base.embeddings.base import BaseEmbedding
from llama_index.core.base.llms.base import BaseLLM
from llama_index.core.tools import BaseTool, FunctionTool
from pydantic import BaseModel

from ctxmode import InputError, Policy, PolicyError
from ctxmode.messages import Message
from ctxmode_llamaindex.messages import sendable_message

GivenTool = BaseTool | Callable[..., Any] | dict[str, Any]


@dataclass(frozen=True)
class _Writer:
    llm: BaseLLM

    def __call__(self, messages: list[Message]) -> str:
        reply = self.llm.chat([sendable_message(message, None) for message in messages])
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
    return {
        "llm": _Writer(llm) if isinstance(llm, BaseLLM) else llm,
        "embedder": _Embedder(embedder) if isinstance(embedder, BaseEmbedding) else embedder,
    }


def policy_for(llm: Any, policy: Policy | None = None) -> Policy:
    """The policy, with the model's window and reply length unless it gives them itself."""
    if not isinstance(policy, Policy | None):
        raise PolicyError(f"policy must be a Policy; got {type(policy).__name__}.")
    policy = policy or Policy()
    given = policy.model_fields_set
    if "window" in given or not isinstance(llm, BaseLLM) or llm.metadata.context_window <= 0:
        return policy
    policy, reply = policy.replace(window=llm.metadata.context_window), llm.metadata.num_output
    longer = "output_reserve" not in given and policy.output_reserve < reply < policy.window
    return policy.replace(output_reserve=reply) if longer else policy


def limited(policy: Policy, token_limit: int | None, tokenizer: object = None) -> Policy:
    """The policy with the built-in memories' two settings."""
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


def input_tokens(raw: Any) -> int:
    """The provider's count of a prompt, from a response's `raw`. 0 if it gives none."""
    fields = _fields(raw)
    usage = _fields(fields.get("usage") or fields.get("usage_metadata"))
    # Anthropic counts cached input apart from the rest.
    parts = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    count = (
        usage.get("prompt_tokens")
        or usage.get("prompt_token_count")
        or sum(usage[part] for part in parts if isinstance(usage.get(part), int))
    )
    return count if isinstance(count, int) else 0


def _fields(value: Any) -> Mapping[str, Any]:
    return dict(value) if isinstance(value, BaseModel | Mapping) else {}

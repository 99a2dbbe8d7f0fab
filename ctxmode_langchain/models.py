"""LangChain's models and tools, in the terms that the core takes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypedDict

from langchain_core.embeddings import Embeddings
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableParallel, RunnableSequence
from langchain_core.utils.function_calling import convert_to_openai_tool

from ctxmode import Policy, Store
from ctxmode.bridge import check_keywords
from ctxmode.messages import Message
from ctxmode.runtime.events import OnEvent
from ctxmode.runtime.models import LLM, NER, Embedder
from ctxmode.store.database import Location
from ctxmode_langchain.messages import storable


class Options(TypedDict, total=False):
    """The keywords of `Session`, which every adapter takes."""

    policy: Policy | None
    store: Store | Location
    user: str | None
    llm: LLM | Runnable[Any, Any] | None
    embedder: Embedder | Embeddings | None
    ner: NER | None
    on_event: OnEvent | None


@dataclass(frozen=True)
class _Writer:
    model: Runnable[Any, Any]

    def __call__(self, messages: list[Message]) -> Any:
        reply = self.model.invoke(messages, {"tags": ["nostream"], "run_name": "ctxmode"})
        return str(reply.text) if isinstance(reply, BaseMessage) else reply


@dataclass(frozen=True)
class _Vectors:
    embeddings: Embeddings

    def __call__(self, texts: list[str]) -> list[list[float]]:
        return self.embeddings.embed_documents(texts)

    def embed_query(self, text: str) -> list[float]:
        return self.embeddings.embed_query(text)

    @property
    def model_name(self) -> str:
        """Stored vectors are tied to this, so it has all that is known to change them."""
        names = ("model", "model_name", "model_id", "deployment", "dimensions", "size")
        values = (getattr(self.embeddings, name, None) for name in names)
        settings = [str(value) for value in values if isinstance(value, str | int)]
        return "/".join([type(self.embeddings).__name__, *settings])


def core_options(options: Options) -> dict[str, Any]:
    check_keywords(options)
    plain: dict[str, Any] = dict(options)
    if isinstance(llm := options.get("llm"), Runnable):
        plain["llm"] = _Writer(llm)
    if isinstance(embedder := options.get("embedder"), Embeddings):
        plain["embedder"] = _Vectors(embedder)
    return plain


def _layers(model: Any) -> Iterator[Any]:
    """Inwards through `bind_tools`, `with_structured_output`, `with_retry` and `with_fallbacks`."""
    while model is not None:
        yield model
        if isinstance(model, RunnableSequence):
            model = model.first
        elif isinstance(model, RunnableParallel):
            model = model.steps__.get("raw")
        elif isinstance(model, Runnable):
            model = vars(model).get("bound", vars(model).get("runnable"))
        else:
            return


def _unwrapped(model: Any) -> Any:
    return [None, *_layers(model)][-1]


def bound_to(model: object) -> tuple[list[Any], list[Any]]:
    """The tools that are bound to a model, and the schema of its reply if it has one."""
    settings: dict[str, Any] = {}
    for layer in _layers(model):
        settings = getattr(layer, "kwargs", {}) | settings
    schema = settings.get("response_format") or settings.get("output_config", {}).get("format")
    return list(settings.get("tools", ())), [schema] if schema else []


def is_anthropic(model: object) -> bool:
    return getattr(_unwrapped(model), "_llm_type", None) == "anthropic-chat"


def policy_for(policy: Policy | None, model: object) -> Policy | None:
    """The policy, with the model's window unless it gives one itself."""
    given = policy.model_fields_set if policy else set()
    if model is None or "window" in given:
        return policy
    model = _unwrapped(model)
    window = (getattr(model, "profile", None) or {}).get("max_input_tokens")
    if not window:
        return policy
    sized = policy.replace(window=window) if policy else Policy(window=window)
    output = getattr(model, "max_tokens", None)
    if "output_reserve" not in given and isinstance(output, int) and output > sized.output_reserve:
        return sized.replace(output_reserve=min(output, window // 2))
    return sized


def definitions(tools: Iterable[Any]) -> list[dict[str, Any]]:
    """What the provider is told of each tool. A dict may be a provider's own, so it is kept."""
    return [storable(t if isinstance(t, dict) else convert_to_openai_tool(t)) for t in tools]

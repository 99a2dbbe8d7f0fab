"""LangChain's models and tools, in the terms that the core takes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, cast

from langchain_core.embeddings import Embeddings
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableParallel, RunnableSequence
from langchain_core.utils.function_calling import convert_to_openai_tool

from ctxmode import Fact, Policy, Store
from ctxmode.bridge import ModelSpec, check_keywords, policy_for
from ctxmode.bridge.server_history import server_keeps_history
from ctxmode.messages import Message
from ctxmode.runtime.events import OnEvent
from ctxmode.runtime.models import LLM, NER, Embedder
from ctxmode.store.database import Location
from ctxmode_langchain import private
from ctxmode_langchain.messages import storable
from ctxmode_langchain.tracing import callers_callbacks


class SharedOptions(TypedDict, total=False):
    policy: Policy | None
    store: Store | Location
    agent: str | None
    shared: Sequence[str]
    learn: bool
    llm: LLM | Runnable[Any, Any] | None
    embedder: Embedder | Embeddings | None
    ner: NER | None
    on_fact: Callable[[Fact], Any] | None
    on_event: OnEvent | None


class Options(SharedOptions, total=False):
    """The keywords of `Session`, which every adapter takes."""

    user: str | None


class RunOptions(SharedOptions, total=False):
    """The same, for an object that serves many runs."""

    user: str | Callable[[RunnableConfig], Any] | None


@dataclass(frozen=True)
class Writer:
    """The summariser. The run's callbacks are told of its calls, but get none of its tokens."""

    model: Runnable[Any, Any]

    def __call__(self, messages: list[Message]) -> Any:
        callbacks = callers_callbacks()
        model = private.rebuilt(self.model, private.unstreamed) if callbacks else self.model
        config = {"tags": ["nostream"], "run_name": "ctxmode summariser", "callbacks": callbacks}
        reply = model.invoke(messages, cast(RunnableConfig, config))
        return str(reply.text) if isinstance(reply, BaseMessage) else reply

    @property
    def model_name(self) -> str:
        inner = _unwrapped(self.model)
        return _name(inner) or type(inner).__name__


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


def core_options(options: SharedOptions) -> dict[str, Any]:
    check_keywords(options)
    plain: dict[str, Any] = dict(options)
    if isinstance(llm := options.get("llm"), Runnable):
        plain["llm"] = Writer(llm)
        plain["policy"] = policy_for(options.get("policy"), None, spec_of(llm))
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


def _bound(model: object) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for layer in _layers(model):
        settings = getattr(layer, "kwargs", {}) | settings
    return settings


def bound_to(model: object) -> tuple[list[Any], list[Any]]:
    """The tools that are bound to a model, and the schema of its reply if it has one."""
    settings = _bound(model)
    schema = settings.get("response_format") or settings.get("output_config", {}).get("format")
    schema = schema or settings.get("output_format")
    return list(settings.get("tools", ())), [schema] if schema else []


def keeps_history(model: object, settings: object = None) -> bool:
    """Whether the provider adds a history of its own, which is then logged once."""
    return server_keeps_history([*_layers(model), settings])


def own_settings(model: object) -> dict[str, Any]:
    """What the model adds to each of its requests."""
    return dict(getattr(_unwrapped(model), "model_kwargs", None) or {})


def is_anthropic(model: object) -> bool:
    return private.kind_of(_unwrapped(model)) == "anthropic-chat"


def spec_of(model: object) -> ModelSpec:
    """What a model says of its window. A local server's setting outranks the model's profile."""
    inner, bound = _unwrapped(model), _bound(model)
    settings = bound | bound["options"] if isinstance(bound.get("options"), dict) else bound

    def setting(*names: str) -> Any:
        values = (settings.get(name) or getattr(inner, name, None) for name in names)
        return next((value for value in values if isinstance(value, int) and value > 0), None)

    profile = getattr(inner, "profile", None) or {}
    return ModelSpec(
        window=setting("num_ctx", "n_ctx") or profile.get("max_input_tokens"),
        reply=setting("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict"),
        name=_name(inner),
        tokenizer=getattr(inner, "custom_get_token_ids", None),
    )


def _name(model: object) -> str | None:
    names = (getattr(model, key, None) for key in ("model_name", "model", "model_id"))
    return next((name for name in names if isinstance(name, str)), None)


def definitions(tools: Iterable[Any]) -> list[dict[str, Any]]:
    """What the provider is told of each tool. A dict may be a provider's own, so it is kept."""
    return [storable(t if isinstance(t, dict) else convert_to_openai_tool(t)) for t in tools]

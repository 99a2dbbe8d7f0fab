"""Calling the application's models. Whatever they do, the answer is a result or a `Failure`."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ctxmode.errors import InputError
from ctxmode.messages import Message, sendable
from ctxmode.records import Fact
from ctxmode.runtime.model_names import name_of
from ctxmode.runtime.threads import within
from ctxmode.steps import Failure, Steps

T = TypeVar("T")

LLM = Callable[[list[Message]], str | Awaitable[str]]
Embedder = Callable[[list[str]], Any]
NER = Callable[[str], Iterable[Mapping[str, Any]]]
OnFact = Callable[[Fact], Fact | bool | Awaitable[Fact | bool | None] | None]


@dataclass(frozen=True)
class Models:
    llm: LLM | None
    embedder: Embedder | None
    ner: NER | None
    timeout: float
    on_fact: OnFact | None = None

    def __post_init__(self) -> None:
        shapes = {"llm": "chat dicts to text", "embedder": "texts to vectors", "ner": "a text"}
        for name, shape in (shapes | {"on_fact": "a Fact"}).items():
            if (model := getattr(self, name)) is not None and not callable(model):
                raise InputError(
                    f"{name} must be a callable that takes {shape}; got {type(model).__name__}. "
                    "A framework's own model objects go to that framework's adapter."
                )

    def call(self, name: str, model: Any, argument: object) -> Any:
        try:
            return within(self.timeout, model, argument)
        except TimeoutError as error:
            return Failure(f"the {name} did not answer within {self.timeout:g} seconds", error)
        except Exception as error:  # noqa: BLE001 - the model is the application's
            # Not the error's text, which can hold a key or the conversation, and would be stored.
            return Failure(f"the {name} raised {type(error).__name__}", error)

    def ask(self, messages: list[Message]) -> str | Failure:
        encodable = [message | {"content": sendable(message["content"])} for message in messages]
        reply = self.call("model", self.llm, encodable)
        if isinstance(reply, str | Failure):
            return reply
        return Failure(f"the model returned {type(reply).__name__}, not text")

    name_of = staticmethod(name_of)

    @property
    def embedder_name(self) -> str:
        return name_of(self.embedder)

    def embed(self, texts: list[str]) -> NDArray[np.float32] | Failure:
        """A unit vector for each text."""
        reply = self.call("embedder", self.embedder, [sendable(text) for text in texts])
        return _unit_rows(reply, len(texts))

    def embed_question(self, text: str) -> NDArray[np.float32] | Failure:
        """One row. Some models embed a question differently from a passage."""
        if not hasattr(self.embedder, "embed_query"):
            return self.embed([text])
        reply = self.call("embedder", self.embedder.embed_query, sendable(text))  # type: ignore[union-attr]
        return _unit_rows(reply if isinstance(reply, Failure) else [reply], 1)


def _unit_rows(reply: Any, count: int) -> NDArray[np.float32] | Failure:
    if isinstance(reply, Failure):
        return reply
    wrong = Failure("the embedder did not return one vector of numbers for each text")
    try:
        rows = np.asarray(reply, np.float32)
    except (TypeError, ValueError):
        return wrong
    if rows.ndim != 2 or len(rows) != count or not rows.size or not np.isfinite(rows).all():
        return wrong
    unit: NDArray[np.float32] = rows / np.maximum(
        np.linalg.norm(rows, axis=1, keepdims=True), 1e-12
    )
    return unit


class Allowance:
    """Carries out strategies' requests for the model, and knows when to start no more of them."""

    def __init__(self, models: Models, calls: int | None) -> None:
        self._models = models
        self._calls = calls
        self._made = 0
        self.failure: Failure | None = None
        self.stopped = False

    @property
    def error(self) -> Exception | None:
        return self.failure.error if self.failure else None

    @property
    def left(self) -> int | None:
        """None where there is no limit."""
        return None if self._calls is None else self._calls - self._made

    @property
    def spent(self) -> bool:
        return self.left == 0 or self.stopped or self.failure is not None

    def run(self, steps: Steps[T]) -> T:
        answer: str | Failure | None = None
        while True:
            try:
                request = steps.send(answer)
            except StopIteration as finished:
                result: T = finished.value
                return result
            if self.left == 0:
                answer = Failure("the text needs more calls than model_calls allows")
            else:
                self._made += 1
                answer = self._models.ask(request.messages)
            if isinstance(answer, Failure):
                self.failure = answer

"""Choosing the documents and examples that a template puts in its prompt."""

from collections.abc import Iterable, Sequence
from typing import Any

from langchain_core.callbacks import Callbacks
from langchain_core.documents import BaseDocumentCompressor, Document
from langchain_core.embeddings import Embeddings
from langchain_core.example_selectors import BaseExampleSelector
from pydantic import ConfigDict, Field

from ctxmode import Policy
from ctxmode.bridge import chosen_references
from ctxmode.recall import select_examples
from ctxmode.runtime.models import Embedder
from ctxmode_langchain.models import core_options
from ctxmode_langchain.references import references_of


class CtxModeCompressor(BaseDocumentCompressor):
    """Keeps the best documents that fit in `tokens`, best first and without repeats.

    `tokens` is by default the room that `CtxModeMemory` leaves for documents under this policy.
    """

    model_config = ConfigDict(extra="forbid")

    policy: Policy = Field(default_factory=Policy)
    tokens: int | None = Field(default=None, gt=0)

    def compress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks | None = None
    ) -> Sequence[Document]:
        references = references_of(documents)
        return [
            documents[index].model_copy(update={"page_content": reference.text})
            for index, reference in chosen_references(query, references, self.policy, self.tokens)
        ]


class CtxModeExampleSelector(BaseExampleSelector):
    """The `k` examples most like the input: the best first, and the second best last.

    `input_keys` names the fields to compare; by default, those that the input has.
    """

    def __init__(
        self,
        examples: Iterable[dict[str, Any]] = (),
        *,
        k: int | None = None,
        input_keys: Sequence[str] | None = None,
        policy: Policy | None = None,
        embedder: Embedder | Embeddings | None = None,
    ) -> None:
        self.examples = list(examples)
        self.k = (policy or Policy()).examples if k is None else k
        self.input_keys = input_keys
        self._embedder = core_options({"embedder": embedder})["embedder"]
        self._vectors: dict[str, Any] = {}

    def add_example(self, example: dict[str, str]) -> None:
        self.examples.append(example)

    def select_examples(self, input_variables: dict[str, str]) -> list[dict[str, Any]]:
        examples = list(self.examples)
        shared = [key for key in input_variables if any(key in example for example in examples)]
        question = _text(input_variables, self.input_keys or shared)
        texts = [_text(example, self.input_keys or shared) for example in examples]
        chosen = select_examples(question, texts, self.k, *self._embedded(texts, question))
        return [examples[index] for index in chosen]

    def _embedded(self, texts: list[str], question: str) -> tuple[Any, Any]:
        embedder = self._embedder
        if embedder is None or not texts:
            return None, None
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new, embedder(new), strict=True))
        asks = hasattr(embedder, "embed_query")
        vector = embedder.embed_query(question) if asks else embedder([question])[0]
        return [self._vectors[text] for text in texts], vector


def _text(fields: dict[str, Any], keys: Sequence[str]) -> str:
    return " ".join(str(fields[key]) for key in keys or fields if key in fields)

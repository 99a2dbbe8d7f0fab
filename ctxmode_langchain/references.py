"""An application's documents as references: text to answer from, never the user's words."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, SupportsFloat, TypeAlias

from langchain.agents.middleware import ModelRequest
from langchain_core.documents import Document
from langchain_core.messages import HumanMessage
from langchain_core.runnables import Runnable, RunnableLambda, ensure_config

from ctxmode import InputError, Reference
from ctxmode.assembly import references
from ctxmode_langchain.runs import run_of

# In quotes, because the older releases of LangChain cannot subscript it.
Request: TypeAlias = "ModelRequest[Any]"
GivenDocument = Document | tuple[Document, float] | references.GivenReference

_SCORE_KEYS = ("relevance_score", "score")


def references_of(documents: Iterable[GivenDocument] | None) -> list[Reference]:
    if not isinstance(documents, Iterable | None) or isinstance(
        documents, str | Mapping | Document
    ):
        raise InputError(f"references must be a list of documents; got {type(documents).__name__}.")
    return list(references.references_of([*map(_reference, documents or ())]))


def _reference(given: Any) -> Any:
    """A score beside a document may be a distance, so it is not heeded."""
    document = given[0] if isinstance(given, tuple) and given else given
    if not isinstance(document, Document):
        return given
    scores = (document.metadata.get(key) for key in _SCORE_KEYS)
    score = next((float(score) for score in scores if isinstance(score, SupportsFloat)), None)
    return Reference(document.page_content, str(document.metadata.get("source") or ""), score)


class Supplier:
    """Fetches a question's documents once, however many rounds its answer takes."""

    def __init__(self, source: Runnable[str, Any] | Callable[[Request], Any] | None):
        self._by_text = isinstance(source, Runnable)
        self._source: Runnable[Any, Any] | None
        if source is None or isinstance(source, Runnable):
            self._source = source
        elif callable(source):
            self._source = RunnableLambda(source, name="references")
        else:
            raise InputError("references must be a retriever, or a function of the model request.")

    def documents(self, request: Request) -> list[Reference]:
        if self._source is None:
            return []
        fetched, question = self._fetched(request)
        if question not in fetched:
            found = self._source.invoke(question if self._by_text else request)
            fetched[question] = references_of(found)
        return fetched[question]

    async def adocuments(self, request: Request) -> list[Reference]:
        if self._source is None:
            return []
        fetched, question = self._fetched(request)
        if question not in fetched:
            found = await self._source.ainvoke(question if self._by_text else request)
            fetched[question] = references_of(found)
        return fetched[question]

    def _fetched(self, request: Request) -> tuple[dict[str, list[Reference]], str]:
        graph = (run := run_of(ensure_config())) and run.graph
        messages = request.state["messages"] if request.state else request.messages
        asked = (str(m.text) for m in reversed(messages) if isinstance(m, HumanMessage))
        return graph.notes.setdefault(self, {}) if graph else {}, next(asked, "")

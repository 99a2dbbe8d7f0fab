"""A conversation's past as a LangChain retriever."""

from dataclasses import asdict
from typing import Any, Unpack

from langchain_core.callbacks import (
    AsyncCallbackManagerForRetrieverRun,
    CallbackManagerForRetrieverRun,
)
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig, ensure_config
from pydantic import PrivateAttr

from ctxmode import Hit, Session
from ctxmode_langchain.callers import Caller, Callers, SessionId
from ctxmode_langchain.models import Options


class CtxModeRetriever(BaseRetriever):
    """Passages from a session and its user's other sessions, best first.

    The session and user are found as `CtxModeMiddleware` finds them; a user alone is enough. The
    other keywords are those of `Session`.
    """

    k: int = 5
    _callers: Callers = PrivateAttr()

    def __init__(
        self,
        session_id: SessionId = None,
        *,
        k: int = 5,
        name: str | None = None,
        tags: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(name=name, tags=tags, metadata=metadata)
        self.k = k
        self._callers = Callers(session_id, options)

    # The base class keeps the config from the methods below, so the caller is handed on by name.
    def invoke(
        self, input: str, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        caller = self._callers.of(ensure_config(config))
        return super().invoke(input, config, caller=caller, **kwargs)

    async def ainvoke(
        self, input: str, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        caller = self._callers.of(ensure_config(config))
        return await super().ainvoke(input, config, caller=caller, **kwargs)

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        hits = self._session(kwargs["caller"]).search(query, kwargs.get("k", self.k))
        return [_document(hit) for hit in hits]

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        hits = await self._session(kwargs["caller"]).asearch(query, kwargs.get("k", self.k))
        return [_document(hit) for hit in hits]

    def _session(self, caller: Caller) -> Session:
        return self._callers.pool.session(*caller)


def _document(hit: Hit) -> Document:
    metadata = asdict(hit) | {"source": f"{hit.session}#{hit.position}"}
    return Document(metadata.pop("text"), metadata=metadata)

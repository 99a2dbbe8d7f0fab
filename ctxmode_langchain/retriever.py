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

from ctxmode import Hit, InputError, Session
from ctxmode.bridge import SessionPool
from ctxmode_langchain.callers import Caller, Callers, Named
from ctxmode_langchain.messages import DIALECT
from ctxmode_langchain.models import RunOptions, core_options

_FILTERS = ("since", "until", "session", "speaker", "task")


class CtxModeRetriever(BaseRetriever):
    """Passages from a session and its user's other sessions, best first.

    The session and user are found as `CtxModeMiddleware` finds them; a user alone is enough.
    `filter`, here or in `invoke`, holds keywords of `Session.search`, such as `since`. The
    other keywords are those of `Session`.
    """

    k: int = 5
    filter: dict[str, Any] | None = None
    _callers: Callers = PrivateAttr()
    _pool: SessionPool[Any] = PrivateAttr()

    def __init__(
        self,
        session_id: Named = None,
        *,
        k: int = 5,
        filter: dict[str, Any] | None = None,
        name: str | None = None,
        tags: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> None:
        super().__init__(name=name, tags=tags, metadata=metadata)
        self.k, self.filter = k, _checked(filter)
        plain = core_options(options)
        user = plain.pop("user", None)
        self._pool = SessionPool(DIALECT, **plain)
        self._callers = Callers(session_id, user, self._pool.store)

    # The base class keeps the config from the methods below, so the caller is handed on by name.
    def invoke(
        self, input: str, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        caller = self._callers.named(ensure_config(config))
        return super().invoke(input, config, caller=caller, **kwargs)

    async def ainvoke(
        self, input: str, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        caller = self._callers.named(ensure_config(config))
        return await super().ainvoke(input, config, caller=caller, **kwargs)

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        hits = self._session(kwargs["caller"]).search(query, **self._asked(kwargs))
        return [_document(hit) for hit in hits]

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        hits = await self._session(kwargs["caller"]).asearch(query, **self._asked(kwargs))
        return [_document(hit) for hit in hits]

    def _session(self, caller: Caller) -> Session:
        return self._pool.session(caller.session_id, caller.user)

    def _asked(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        return {
            "k": kwargs.get("k", self.k),
            **_checked(self.filter),
            **_checked(kwargs.get("filter")),
        }


def _checked(filter: object) -> dict[str, Any]:
    if filter is not None and not (isinstance(filter, dict) and filter.keys() <= set(_FILTERS)):
        raise InputError(f"filter must be a dict with some of the keys {', '.join(_FILTERS)}.")
    return filter or {}


def _document(hit: Hit) -> Document:
    metadata = asdict(hit) | {"source": f"{hit.session}#{hit.position}"}
    return Document(metadata.pop("text"), metadata=metadata)

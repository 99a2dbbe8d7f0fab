"""ctxmode for LangChain agents, chains and retrievers."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ctxmode import MissingExtraError


@contextmanager
def _needing_the_extra(feature: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        if not (error.name or "").startswith(("langchain", "langgraph")):
            raise
        raise MissingExtraError(feature, "langchain") from error


with _needing_the_extra("ctxmode_langchain"):
    from ctxmode_langchain.documents import CtxModeCompressor, CtxModeExampleSelector
    from ctxmode_langchain.importing import aimport_threads, import_history, import_threads
    from ctxmode_langchain.messages import from_dicts, to_dicts
    from ctxmode_langchain.middleware import CtxModeMiddleware
    from ctxmode_langchain.retriever import CtxModeRetriever
    from ctxmode_langchain.store import CtxModeStore
    from ctxmode_langchain.tools import memory_tools
    from ctxmode_langchain.trimmer import CtxModeTrimmer

if TYPE_CHECKING:
    from ctxmode_langchain.history import CtxModeChatMessageHistory
    from ctxmode_langchain.memory import CtxModeMemory

__all__ = [
    "CtxModeChatMessageHistory",
    "CtxModeCompressor",
    "CtxModeExampleSelector",
    "CtxModeMemory",
    "CtxModeMiddleware",
    "CtxModeRetriever",
    "CtxModeStore",
    "CtxModeTrimmer",
    "aimport_threads",
    "from_dicts",
    "import_history",
    "import_threads",
    "memory_tools",
    "to_dicts",
]

_ON_DEPRECATED_BASES = {"CtxModeChatMessageHistory": "history", "CtxModeMemory": "memory"}


def __getattr__(name: str) -> Any:
    if name not in _ON_DEPRECATED_BASES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with _needing_the_extra(name):
        return getattr(import_module(f"{__name__}.{_ON_DEPRECATED_BASES[name]}"), name)

"""ctxmode for LlamaIndex chat engines, query engines, agents and retrievers."""

from ctxmode import MissingExtraError

try:
    from ctxmode_llamaindex.agents import (
        CtxModeCodeActAgent,
        CtxModeFunctionAgent,
        CtxModeReActAgent,
    )
    from ctxmode_llamaindex.importing import aimport_chat_store, import_chat_store
    from ctxmode_llamaindex.llm import CtxModeLLM
    from ctxmode_llamaindex.memory import CtxModeMemory
    from ctxmode_llamaindex.memory_block import CtxModeMemoryBlock
    from ctxmode_llamaindex.retrieval import CtxModeNodePostprocessor, CtxModeRetriever
    from ctxmode_llamaindex.tools import memory_tools
    from ctxmode_llamaindex.tracing import CtxModeTurnEvent
    from ctxmode_llamaindex.trimmer import CtxModeTrimmer
    from ctxmode_llamaindex.views import from_dicts, to_dicts
    from ctxmode_llamaindex.watching import watch
except ImportError as error:
    if not (error.name or "").startswith("llama_index"):
        raise
    raise MissingExtraError("ctxmode_llamaindex", "llamaindex") from error

watch()

__all__ = [
    "CtxModeCodeActAgent",
    "CtxModeFunctionAgent",
    "CtxModeLLM",
    "CtxModeMemory",
    "CtxModeMemoryBlock",
    "CtxModeNodePostprocessor",
    "CtxModeReActAgent",
    "CtxModeRetriever",
    "CtxModeTrimmer",
    "CtxModeTurnEvent",
    "aimport_chat_store",
    "from_dicts",
    "import_chat_store",
    "memory_tools",
    "to_dicts",
]

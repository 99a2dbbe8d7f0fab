"""ctxmode for LangChain agents, chains and retrievers."""

from ctxmode import MissingExtraError

try:
    from ctxmode_langchain.messages import from_dicts, to_dicts
    from ctxmode_langchain.middleware import CtxModeMiddleware
    from ctxmode_langchain.tools import memory_tools
    from ctxmode_langchain.trimmer import CtxModeTrimmer
except ImportError as error:
    if not (error.name or "").startswith(("langchain", "langgraph")):
        raise
    raise MissingExtraError("ctxmode_langchain", "langchain") from error

__all__ = ["CtxModeMiddleware", "CtxModeTrimmer", "from_dicts", "memory_tools", "to_dicts"]

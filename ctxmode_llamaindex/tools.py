"""Tools with which an agent looks into its own past."""

from collections.abc import Callable
from typing import Any

from llama_index.core.tools import FunctionTool
from llama_index.core.workflow import Context

from ctxmode import InputError, Session
from ctxmode.bridge import MemoryTools, tool_description
from ctxmode_llamaindex.memory import CtxModeMemory


def memory_tools(session: Session | None = None) -> list[FunctionTool]:
    """`search_memory` and `expand_message`, which reach one session and its user's others.

    Without a session they take that of each run's memory, so that one agent can serve everyone.
    """
    if session is None:
        return [_tool(search_memory, "en"), _tool(expand_message, "en")]
    if not isinstance(session, Session):
        raise InputError("memory_tools takes a Session, such as memory.session, or nothing.")
    bound, language = MemoryTools(session), session.policy.language
    return [_tool(bound.search_memory, language), _tool(bound.expand_message, language)]


def _tool(function: Callable[..., Any], language: str) -> FunctionTool:
    name = function.__name__
    return FunctionTool.from_defaults(function, name, tool_description(name, language))


async def search_memory(ctx: Context, query: str) -> str:
    memory = await CtxModeMemory.from_context(ctx)
    return await MemoryTools(memory.session).asearch_memory(query)


async def expand_message(
    ctx: Context, position: int, offset: int = 0, session: str | None = None
) -> str:
    memory = await CtxModeMemory.from_context(ctx)
    return await MemoryTools(memory.session).aexpand_message(position, offset, session)

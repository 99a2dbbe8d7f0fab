"""Tools with which an agent looks into its own past."""

from collections.abc import Callable
from dataclasses import replace

from llama_index.core.tools import FunctionTool, ToolMetadata
from llama_index.core.workflow import Context

from ctxmode import InputError, Session
from ctxmode.bridge import Host, MemoryTools, tool_description
from ctxmode_llamaindex.memory import CtxModeMemory
from ctxmode_llamaindex.turns import current_turn


def memory_tools(session: Session | None = None) -> list[FunctionTool]:
    """`search_memory` and `expand_message`, which reach one session and its user's others.

    Without a session they take that of each run's memory, so that one agent can serve everyone.
    """
    if not isinstance(session, Session | None):
        raise InputError("memory_tools takes a Session, such as memory.session, or nothing.")
    functions: list[Callable[..., object]] = [search_memory, expand_message]
    if session:
        functions = [MemoryTools(session).search_memory, MemoryTools(session).expand_message]
    return [_Tool.of(function, session) for function in functions]


class _Tool(FunctionTool):
    """Describes itself in the language of the conversation that it is offered in."""

    _session: Session | None = None

    @classmethod
    def of(cls, function: Callable[..., object], session: Session | None) -> FunctionTool:
        name = function.__name__
        tool = cls.from_defaults(function, name, tool_description(name))
        assert isinstance(tool, cls)
        tool._session = session
        return tool

    @property
    def metadata(self) -> ToolMetadata:
        english, turn = super().metadata, current_turn()
        language = turn.language or (Host(self._session).language() if self._session else "en")
        return replace(english, description=tool_description(english.get_name(), language))


async def search_memory(ctx: Context, query: str) -> str:
    memory = await CtxModeMemory.from_context(ctx)
    return await MemoryTools(memory.session).asearch_memory(query)


async def expand_message(
    ctx: Context, position: int, offset: int = 0, session: str | None = None
) -> str:
    memory = await CtxModeMemory.from_context(ctx)
    return await MemoryTools(memory.session).aexpand_message(position, offset, session)

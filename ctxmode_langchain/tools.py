"""Tools with which an agent looks into its own past."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Any

from langchain_core.tools import BaseTool, StructuredTool
from langgraph.prebuilt import InjectedState

from ctxmode import Session
from ctxmode.bridge import MemoryTools, tool_description, twin

State = Annotated[Any, InjectedState]
SEARCH = "search_memory"


def memory_tools(session: Session) -> list[BaseTool]:
    """`search_memory` and `expand_message`, which reach this session and its user's others."""
    return tools_over(lambda state, own: nullcontext(session), session.policy.language)


def tools_over(
    opened: Callable[[Any, bool], AbstractContextManager[Session]],
    language: str,
    search: str = SEARCH,
) -> list[BaseTool]:
    """`opened` finds the caller's session from the agent's state, which the model cannot set.

    It is also told whether the run's own messages are wanted, rather than all of the user's.
    """

    def search_memory(query: str, state: State = None) -> str:
        with opened(state, False) as own:
            return MemoryTools(own).search_memory(query)

    def expand_message(
        position: int, offset: int = 0, session: str | None = None, state: State = None
    ) -> str:
        with opened(state, session is None) as own:
            return MemoryTools(own).expand_message(position, offset, session)

    functions: list[tuple[str, Callable[..., str]]] = [
        (search, search_memory),
        ("expand_message", expand_message),
    ]
    return [
        StructuredTool.from_function(
            function,
            twin(function),
            name,
            description=tool_description(function.__name__, language),
        )
        for name, function in functions
    ]

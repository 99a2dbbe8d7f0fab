"""All that this package takes from LlamaIndex beyond its public interface.

`tests/llamaindex_adapter/test_internals.py` fails when one of these changes.
"""

import inspect
from abc import abstractmethod
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from llama_index.core.agent.workflow import BaseWorkflowAgent, CodeActAgent
from llama_index.core.agent.workflow.workflow_events import AgentWorkflowStartEvent
from llama_index.core.base.llms.base import BaseLLM
from llama_index.core.base.llms.types import ChatMessage, ChatResponse
from llama_index.core.llms import LLM
from llama_index.core.memory import BaseMemory, Memory
from llama_index.core.storage.chat_store.sql import SQLAlchemyChatStore
from llama_index.core.tools import BaseTool
from llama_index.core.workflow import Context
from sqlalchemy import select

# What agents keep in their context.
MEMORY = "memory"
STATE = "state"
CURRENT_AGENT = "current_agent_name"
ITERATIONS = "num_iterations"
MOST_ITERATIONS = "max_iterations"
EARLY_STOPPING = "early_stopping_method"

# The steps in which agents use their memory or their model.
FIRST_STEP = "init_run"
RESULTS_STEP = "aggregate_tool_results"
STEPS = (FIRST_STEP, "run_agent_step", "parse_agent_output", RESULTS_STEP)

_FRAMES_TO_MEMORY = 8


class HookedAgent(BaseWorkflowAgent):
    @abstractmethod
    def default_memory(self) -> BaseMemory:
        """For a run that is given none."""

    async def _init_context(self, ctx: Context, ev: AgentWorkflowStartEvent) -> None:
        if not await ctx.store.get(MEMORY, default=None) and not ev.get("memory", default=None):
            await ctx.store.set(MEMORY, self.default_memory())
        await super()._init_context(ctx, ev)


async def plain_reply(
    agent: BaseWorkflowAgent, ctx: Any, messages: list[ChatMessage]
) -> ChatResponse:
    """A model call without tools, streamed if the agent streams."""
    return await agent._get_llm_response(ctx, messages)


def described_as_code(agent: CodeActAgent, tools: Sequence[BaseTool]) -> str:
    return agent._get_tool_descriptions(tools)


def model_of(engine: object) -> LLM | None:
    """That of a chat engine or a response synthesizer."""
    llm = getattr(engine, "_llm", None)
    return llm if isinstance(llm, LLM) else None


def memory_of(engine: object) -> object:
    return getattr(engine, "_memory", None)


def loaded_tokenizer(llm: BaseLLM) -> object:
    """A local model's. Not the property of that name, which downloads or asks a server."""
    return (llm.__pydantic_private__ or {}).get("_tokenizer")


def asking_memory() -> Memory | None:
    """The `Memory` that is asking a block for its content. It passes no more than its id."""
    frame = inspect.currentframe()
    for _ in range(_FRAMES_TO_MEMORY):
        if not (frame := frame and frame.f_back):
            break
        if frame.f_code.co_name == "_get_memory_blocks_content":
            memory: Memory = frame.f_locals["self"]
            return memory
    return None


def outlives_process(memory: Memory) -> bool:
    """Whether a `Memory` that has been read keeps its messages in a file or on a server."""
    engine = getattr(memory.sql_store, "_async_engine", None)
    return engine is None or engine.url.database not in (None, "", ":memory:")


async def times_of(chat_store: SQLAlchemyChatStore, key: str) -> list[datetime]:
    """When each of a key's messages was stored. The store keeps that, and does not give it out."""
    connect, table = await chat_store._initialize()
    query = select(table.c.timestamp).where(table.c.key == key)
    async with connect() as db:
        rows = await db.execute(query.order_by(table.c.timestamp, table.c.id))
        return [datetime.fromtimestamp(nanoseconds / 1e9, UTC) for (nanoseconds,) in rows]

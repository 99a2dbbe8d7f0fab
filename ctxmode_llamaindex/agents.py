"""LlamaIndex's agents, with the tool loop inside the budget.

The built-in agents keep a run's steps beside the memory and send them all. These write each round
to the log as it happens, and build every prompt from the log.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, cast

from llama_index.core.agent.workflow import (
    AgentOutput,
    BaseWorkflowAgent,
    CodeActAgent,
    FunctionAgent,
    ReActAgent,
    ToolCallResult,
)
from llama_index.core.agent.workflow.agent_context import AgentContext
from llama_index.core.agent.workflow.codeact_agent import EXECUTE_TOOL_NAME
from llama_index.core.agent.workflow.prompts import DEFAULT_EARLY_STOPPING_PROMPT
from llama_index.core.agent.workflow.workflow_events import AgentWorkflowStartEvent
from llama_index.core.base.llms.types import ChatMessage, ChatResponse, TextBlock, ToolCallBlock
from llama_index.core.memory import BaseMemory
from llama_index.core.tools import BaseTool
from llama_index.core.workflow import Context

from ctxmode import InputError, Prompt
from ctxmode.bridge import asent, system_prompt, twin
from ctxmode_llamaindex.anthropic import for_model
from ctxmode_llamaindex.memory import CtxModeMemory
from ctxmode_llamaindex.messages import GivenMessage
from ctxmode_llamaindex.models import definitions, input_tokens, policy_for
from ctxmode_llamaindex.structured import output_reserve
from ctxmode_llamaindex.text_tool_calls import CODE_RESULT, OBSERVATION, spoken_call
from ctxmode_llamaindex.views import prompt_messages

_HANDOFF = "handoff"
_STATE_FRAME = "ctxmode_state_frame"


class _Budgeted(BaseWorkflowAgent):
    @property
    @abstractmethod
    def _notes_key(self) -> str:
        """Where in the context the built-in agent keeps a run's steps."""

    @abstractmethod
    def _request(self, tools: Sequence[BaseTool]) -> dict[str, Any]:
        """What the agent adds to the conversation, as keywords of `Session.assemble`."""

    @abstractmethod
    async def _round(self, ctx: AgentContext, output: AgentOutput) -> list[GivenMessage]:
        """A step that is not the last, as it is to be logged."""

    async def _init_context(self, ctx: Context, ev: AgentWorkflowStartEvent) -> None:
        held, given = await ctx.store.get("memory", default=None), ev.get("memory", default=None)
        ours = _ours(held or given or CtxModeMemory(policy=policy_for(self.llm)))
        if given and _ours(given).session_id != ours.session_id:
            raise InputError(
                "This context holds another conversation than memory= does. "
                "Give each conversation a Context of its own."
            )
        ours._superseded = True
        await ctx.store.set("memory", ours)
        await super()._init_context(ctx, ev)

    async def take_step(
        self,
        ctx: AgentContext,
        llm_input: list[ChatMessage],
        tools: Sequence[Any],
        memory: BaseMemory,
    ) -> AgentOutput:
        ours, step = _ours(memory), super().take_step  # type: ignore[safe-super]
        await ctx.store.set(self._notes_key, [])  # A run that was cut short leaves some.
        ours._run = None  # If this step fails, the next to ask may be a chat engine.
        if most := await _exhausted(ctx):
            return await self._last_step(ctx, ours, most)
        before, after = await _state_frame(ctx, llm_input, ours)
        request = self._request(tools)
        own = request["system"] or ""
        request["system"] = await twin(_instructions)(ours, own)

        async def send(prompt: Prompt) -> AgentOutput:
            ours._sent_instead(prompt)
            messages = for_model(self.llm, prompt_messages(prompt))
            if request.get("layout") == "user" and (more := request["system"].removeprefix(own)):
                # These agents write the system message anew, so the rest goes in the first turn.
                messages[1].blocks.insert(0, TextBlock(text=f"{more.lstrip()}\n\n"))
            if before or after:
                # Spoken results have the user's role too, so go by the prompt's own roles.
                rounds = [message["role"] for message in prompt.messages[::-1]].index("user")
                question = messages[-1 - rounds]
                framed = [TextBlock(text=before), *question.blocks, TextBlock(text=after)]
                question.blocks = [block for block in framed if block != TextBlock(text="")]
            return await step(ctx, messages, tools, memory)

        reserve = len(ours.tokenizer_fn(before + after)) + 4 if before or after else 0
        prompt, output = await asent(ours.session, send, reserve=reserve, **request)
        if used := input_tokens(output.raw):
            await ours.session.arecord_usage(prompt, used)
        if output.tool_calls or output.retry_messages:
            await ours.aput_messages(await self._round(ctx, output))
            await ctx.store.set(self._notes_key, [])
        return output

    async def handle_tool_call_results(
        self, ctx: Context, results: list[ToolCallResult], memory: BaseMemory
    ) -> None:
        messages = [
            ChatMessage(
                role="tool",
                blocks=result.tool_output.blocks,
                additional_kwargs={"tool_call_id": result.tool_id},
            )
            for result in results
        ]
        direct = [r for r in results if r.return_direct and not r.tool_output.is_error]
        if direct and direct[0].tool_name != _HANDOFF:
            messages.append(ChatMessage(direct[0].tool_output.content, role="assistant"))
        ours = _ours(memory)
        await ours.aput_messages(messages)
        ours._run = await ctx.store.get("user_msg_str", default=None)
        # After a handoff the next agent may be a built-in one, which sends what the memory gives.
        handed_over = bool(await ctx.store.get("next_agent", default=None))
        ours._superseded, ours._between_rounds = not handed_over, not handed_over and not direct

    async def finalize(self, ctx: Context, output: AgentOutput, memory: BaseMemory) -> AgentOutput:
        output = await super().finalize(ctx, output, memory)  # type: ignore[safe-super]
        if self.output_cls and not output.tool_calls:
            ours = _ours(memory)
            room = twin(output_reserve)(ours.session, self.system_prompt, self.output_cls)
            ours._next_reserve = await room
        return output

    async def _last_step(self, ctx: AgentContext, memory: CtxModeMemory, most: int) -> AgentOutput:
        """The answer of a run that is out of iterations.

        A workflow would discard this step and make a call of its own, unmeasured and with a second
        system message. So the step is that call, and is not counted.
        """
        closing = DEFAULT_EARLY_STOPPING_PROMPT.format(max_iterations=most)
        system = await twin(_instructions)(memory, self.system_prompt)

        async def send(prompt: Prompt) -> ChatResponse:
            memory._sent_instead(prompt)
            messages = for_model(self.llm, prompt_messages(prompt))
            return await self._get_llm_response(cast(Context, ctx), messages)

        _, reply = await asent(memory.session, send, system=f"{system}\n\n{closing}".lstrip())
        await memory.aput(reply.message)
        await ctx.store.set("num_iterations", most - 2)
        return AgentOutput(response=reply.message, raw=reply.raw, current_agent_name=self.name)


async def _exhausted(ctx: AgentContext) -> int:
    """The limit on iterations, if this one reaches it and an answer is wanted all the same."""
    if await ctx.store.get("early_stopping_method", default=None) != "generate":
        return 0
    most: int = await ctx.store.get("max_iterations")
    return most if await ctx.store.get("num_iterations", default=0) + 1 >= most else 0


def _instructions(memory: CtxModeMemory, own: str | None) -> str:
    """The agent's system prompt, then that of a history that it was given."""
    own, given = own or "", system_prompt(memory.session)
    return own if given in own else "\n\n".join(filter(None, [own, given]))


def _ours(memory: BaseMemory) -> CtxModeMemory:
    if not isinstance(memory, CtxModeMemory):
        raise InputError(
            f"A ctxmode agent needs a CtxModeMemory; this run has a {type(memory).__name__}. "
            "Pass memory=CtxModeMemory.from_defaults() to run()."
        )
    return memory


async def _state_frame(
    ctx: AgentContext, llm_input: list[ChatMessage], memory: CtxModeMemory
) -> list[str]:
    """The text that a workflow with a state has put before and after the question."""
    if not await ctx.store.get("state", default=None):
        return ["", ""]
    if not await ctx.store.get("num_iterations", default=0):
        plain = _last_text(prompt_messages(memory._view.prompt)) if memory._view else ""
        before, found, after = _last_text(llm_input).rpartition(plain or "\0")
        await ctx.store.set(_STATE_FRAME, [before, after] if found else ["", ""])
    return list(await ctx.store.get(_STATE_FRAME, default=["", ""]))


def _last_text(messages: list[ChatMessage]) -> str:
    blocks = messages[-1].blocks[::-1] if messages else []
    return next((block.text for block in blocks if isinstance(block, TextBlock)), "")


class CtxModeFunctionAgent(_Budgeted, FunctionAgent):
    """`FunctionAgent`, with every call of its tool loop within the memory's budget."""

    @property
    def _notes_key(self) -> str:
        return self.scratchpad_key

    def _request(self, tools: Sequence[BaseTool]) -> dict[str, Any]:
        return {"system": self.system_prompt, "tools": definitions(tools)}

    async def _round(self, ctx: AgentContext, output: AgentOutput) -> list[GivenMessage]:
        return [output.response]


class CtxModeReActAgent(_Budgeted, ReActAgent):
    """`ReActAgent`, with every call of its tool loop within the memory's budget."""

    @property
    def _notes_key(self) -> str:
        return self.reasoning_key

    def _request(self, tools: Sequence[BaseTool]) -> dict[str, Any]:
        header = "\n".join(message.content or "" for message in self.formatter.format(tools, []))
        return {"system": header, "layout": "user"}

    async def _round(self, ctx: AgentContext, output: AgentOutput) -> list[GivenMessage]:
        if output.retry_messages:
            reply, complaint = (message.content or "" for message in output.retry_messages)
            return [spoken_call(reply, {"": "parse"}, ""), {"role": "tool", "content": complaint}]
        step = (await ctx.store.get(self.reasoning_key))[-1]
        calls = {call.tool_id: call.tool_name for call in output.tool_calls}
        return [spoken_call(step.get_content(), calls, OBSERVATION)]


class CtxModeCodeActAgent(_Budgeted, CodeActAgent):
    """`CodeActAgent`, with every call of its tool loop within the memory's budget."""

    @property
    def _notes_key(self) -> str:
        return self.scratchpad_key

    def _request(self, tools: Sequence[BaseTool]) -> dict[str, Any]:
        described = self._get_tool_descriptions(tools)
        header = self.code_act_system_prompt.format(tool_descriptions=described)
        handoff = definitions([tool for tool in tools if tool.metadata.name == _HANDOFF])
        return {"system": header, "tools": handoff, "layout": "user"}

    async def _round(self, ctx: AgentContext, output: AgentOutput) -> list[GivenMessage]:
        calls = {call.tool_id: call.tool_name for call in output.tool_calls}
        if EXECUTE_TOOL_NAME in calls.values():
            return [spoken_call(output.response.content or "", calls, CODE_RESULT)]
        blocks = [
            ToolCallBlock(tool_call_id=c.tool_id, tool_name=c.tool_name, tool_kwargs=c.tool_kwargs)
            for c in output.tool_calls
        ]
        return [ChatMessage(role="assistant", blocks=[*output.response.blocks, *blocks])]

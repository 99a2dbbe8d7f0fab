"""LlamaIndex's agents, with the tool loop inside the budget.

The built-in agents keep a run's steps beside the memory and send them all. These write each round
to the log as it happens, and build every prompt from the log.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from llama_index.core.agent.workflow import (
    AgentOutput,
    CodeActAgent,
    FunctionAgent,
    ReActAgent,
    ToolCallResult,
)
from llama_index.core.agent.workflow.agent_context import AgentContext
from llama_index.core.agent.workflow.codeact_agent import EXECUTE_TOOL_NAME
from llama_index.core.agent.workflow.prompts import DEFAULT_EARLY_STOPPING_PROMPT
from llama_index.core.base.llms.types import ChatMessage, ChatResponse, TextBlock, ToolCallBlock
from llama_index.core.memory import BaseMemory
from llama_index.core.tools import BaseTool
from llama_index.core.workflow import Context

from ctxmode import InputError, Prompt, strip_state
from ctxmode.bridge import Host, twin
from ctxmode.bridge.server_history import server_keeps_history
from ctxmode_llamaindex import internals
from ctxmode_llamaindex.markers import Markers, filtered, with_text
from ctxmode_llamaindex.memory import CtxModeMemory
from ctxmode_llamaindex.messages import GivenMessage
from ctxmode_llamaindex.models import definitions
from ctxmode_llamaindex.text_tool_calls import CODE_RESULT, OBSERVATION, spoken_call
from ctxmode_llamaindex.turns import current_turn
from ctxmode_llamaindex.views import prompt_messages

_HANDOFF = "handoff"
_STATE_FRAME = "ctxmode_state_frame"


class _Budgeted(internals.HookedAgent):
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

    def default_memory(self) -> BaseMemory:
        return CtxModeMemory()

    async def take_step(
        self,
        ctx: AgentContext,
        llm_input: list[ChatMessage],
        tools: Sequence[Any],
        memory: BaseMemory,
    ) -> AgentOutput:
        ours, step, turn = _ours(memory), super().take_step, current_turn()  # type: ignore[safe-super]
        exchange = ours._exchange(turn)
        host = await twin(ours._host)(self.llm, exchange.asked)
        if most := await _exhausted(ctx):
            return await self._last_step(ctx, ours, host, most)
        before, after = await _state_frame(ctx, (turn.runner or self).state_prompt)
        request: dict[str, Any] = self._request(tools) | {"examples": ours._examples}
        own = request["system"] or ""
        request["system"] = await twin(_instructions)(host, own)

        async def send(prompt: Prompt) -> AgentOutput:
            await ctx.store.set(self._notes_key, [])  # An earlier try, or run, may have left some.
            ours._sending(host, prompt)
            messages = prompt_messages(prompt, self.llm, cached=True)
            if request.get("layout") == "user" and (more := request["system"].removeprefix(own)):
                # These agents write the system message anew, so the rest goes in the first turn.
                messages[1].blocks.insert(0, TextBlock(text=f"{more.lstrip()}\n\n"))
            if before or after:
                # Spoken results have the user's role too, so go by the prompt's own roles.
                rounds = [message["role"] for message in prompt.messages[::-1]].index("user")
                question = messages[-1 - rounds]
                framed = [TextBlock(text=before), *question.blocks, TextBlock(text=after)]
                question.blocks = [block for block in framed if block != TextBlock(text="")]
            with filtered(ctx, exchange.markers) as shown:
                return await step(shown, messages, tools, memory)

        reserve = host.counter.text(before + after) + 4 if before or after else 0
        learns = not server_keeps_history([self.llm])
        reply_of = (lambda output: output) if learns and not self.streaming else None
        prompt, output = await host.asend(send, reply_of, reserve=reserve, **request)
        if learns and self.streaming:
            await twin(host.learn_from)(prompt, output)
        if output.tool_calls or output.retry_messages:
            await ours.aput_messages(await self._round(ctx, output))
            await ctx.store.set(self._notes_key, [])
        return _as_shown(output, exchange.markers)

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
        await memory.aput_messages(messages)

    async def _last_step(
        self, ctx: AgentContext, memory: CtxModeMemory, host: Host, most: int
    ) -> AgentOutput:
        """The answer of a run that is out of iterations.

        A workflow would discard this step and make a call of its own, unmeasured and with a second
        system message. So the step is that call, and is not counted.
        """
        closing = DEFAULT_EARLY_STOPPING_PROMPT.format(max_iterations=most)
        system = await twin(_instructions)(host, self.system_prompt)
        markers = memory._exchange(current_turn()).markers

        async def send(prompt: Prompt) -> ChatResponse:
            memory._sending(host, prompt)
            messages = prompt_messages(prompt, self.llm, cached=True)
            with filtered(ctx, markers) as shown:
                return await internals.plain_reply(self, shown, messages)

        _, reply = await host.asend(send, system=f"{system}\n\n{closing}".lstrip())
        await memory.aput(reply.message)
        await ctx.store.set(self._notes_key, [])
        await ctx.store.set(internals.ITERATIONS, most - 2)
        output = AgentOutput(response=reply.message, raw=reply.raw, current_agent_name=self.name)
        return _as_shown(output, markers)


def _as_shown(output: AgentOutput, markers: Markers | None) -> AgentOutput:
    written = output.response.content or ""
    if markers and (shown := strip_state(written)) != written:
        output.response = with_text(output.response, shown)
    return output


async def _exhausted(ctx: AgentContext) -> int:
    """The limit on iterations, if this one reaches it and an answer is wanted all the same."""
    if await ctx.store.get(internals.EARLY_STOPPING, default=None) != "generate":
        return 0
    most: int = await ctx.store.get(internals.MOST_ITERATIONS)
    return most if await ctx.store.get(internals.ITERATIONS, default=0) + 1 >= most else 0


def _instructions(host: Host, own: str | None) -> str:
    """The agent's system prompt, then that of a history that it was given."""
    own, given = own or "", host.system_prompt()
    return own if given in own else "\n\n".join(filter(None, [own, given]))


def _ours(memory: BaseMemory) -> CtxModeMemory:
    if not isinstance(memory, CtxModeMemory):
        raise InputError(
            f"A ctxmode agent needs a CtxModeMemory; this run has a {type(memory).__name__}. "
            "Pass memory=CtxModeMemory.from_defaults() to run()."
        )
    return memory


async def _state_frame(ctx: AgentContext, template: Any) -> list[str]:
    """The text that shows a workflow's state, as it was at the start, around the question."""
    if not (state := await ctx.store.get(internals.STATE, default=None)):
        return ["", ""]
    if not await ctx.store.get(internals.ITERATIONS, default=0):
        before, _, after = template.format(state=state, msg="\0").rpartition("\0")
        await ctx.store.set(_STATE_FRAME, [before, after])
    return list(await ctx.store.get(_STATE_FRAME, default=["", ""]))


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
        described = internals.described_as_code(self, tools)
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

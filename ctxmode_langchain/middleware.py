"""The seam for `create_agent`. It changes what the model sees, and never the agent's state."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Unpack, cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ToolCallRequest
from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import ensure_config
from langgraph.types import Command

from ctxmode import Prompt, Session
from ctxmode.bridge import Host, Lease, asent, check_reserve, sent, twin
from ctxmode_langchain.callers import Caller, Callers, SessionId, enclosing_nodes
from ctxmode_langchain.messages import to_dict
from ctxmode_langchain.models import Options, definitions, is_anthropic, policy_for
from ctxmode_langchain.prompts import (
    is_system,
    messages_of,
    system_of,
    system_text,
    with_breakpoint,
)
from ctxmode_langchain.tools import tools_over

Request = ModelRequest[Any]
Response = ModelResponse[Any]
ToolResult = ToolMessage | Command[Any]


@dataclass(frozen=True)
class _Call:
    """One model call, with the log brought up to date."""

    request: Request
    lease: Lease
    stored: bool
    system: BaseMessage | None
    assembly: dict[str, Any]
    """The keywords for `Session.assemble`."""


class CtxModeMiddleware(AgentMiddleware[Any, Any, Any]):
    """Builds each of an agent's prompts within the budget. Put it last among the middleware.

    The session is `session_id` (text, or a function of the run's config) or else the thread id. The
    user is `user_id` in the run's context or config, or else `user`. A caller without a session
    has only the messages of its own run.

    `memory_tools` gives the agent `search_memory` and `expand_message`. `reserve` keeps tokens free
    for what later middleware adds. The other keywords are those of `Session`.
    """

    def __init__(
        self,
        session_id: SessionId = None,
        *,
        memory_tools: bool = False,
        reserve: int = 0,
        cache_breakpoints: bool = True,
        **options: Unpack[Options],
    ) -> None:
        check_reserve(reserve)
        self._callers = Callers(session_id, options)
        self._reserve = reserve
        self._cache_breakpoints = cache_breakpoints
        policy = self._callers.pool.policy
        language = policy.language if policy else "auto"
        self.tools = tools_over(self._for_tools, language) if memory_tools else []

    def session(self, session_id: str | None = None, user: str | None = None) -> Session:
        """The session of a thread: its transcript, facts, pins, snapshots and handoff."""
        return self._callers.session(session_id, user)

    def last_prompt(self, session_id: str | None = None) -> Prompt | None:
        """The latest prompt of a recently active session, or with no id, of any caller."""
        return self._callers.last_prompt(session_id)

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        call = self._begin(request)
        with call.lease as session:
            prompt, response = sent(
                session, lambda prompt: handler(self._request(call, prompt)), **call.assembly
            )
            self._end(call, prompt, response)
        return response

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        call = await twin(self._begin)(request)
        with call.lease as session:
            prompt, response = await asent(
                session, lambda prompt: handler(self._request(call, prompt)), **call.assembly
            )
            await twin(self._end)(call, prompt, response)
        return response

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        with self._callers.in_a_tool(self._caller(), ensure_config()):
            result = handler(request)
        if request.tool and request.tool.return_direct:
            self._keep(result)
        return result

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        with self._callers.in_a_tool(self._caller(), ensure_config()):
            result = await handler(request)
        if request.tool and request.tool.return_direct:
            await twin(self._keep)(result)
        return result

    def _caller(self) -> Caller:
        config = ensure_config()
        return self._callers.of(config, nested=len(enclosing_nodes(config)) > 1)

    def _begin(self, request: Request) -> _Call:
        pool, caller = self._callers.pool, self._caller()
        system = system_of(request.messages, request.system_message)
        assembly = {
            "system": None if system is None else system_text(system),
            "tools": definitions([*request.tools, *_output_schemas(request.response_format)]),
            "reserve": self._reserve,
        }
        policy = policy_for(pool.policy, request.model)
        lease = pool.lease(request.messages, *caller, policy, resume=True)
        return _Call(request, lease, caller.session_id is not None, system, assembly)

    def _request(self, call: _Call, prompt: Prompt) -> Request:
        self._callers.remember(call.lease.session, prompt)
        request, messages = call.request, messages_of(prompt, call.system)
        if self._cache_breakpoints and is_anthropic(request.model):
            settings = request.model_settings
            tools = [tool if isinstance(tool, dict) else tool.extras for tool in request.tools]
            control = settings.get("cache_control")
            messages = with_breakpoint(messages, prompt.stable, control, [settings, tools])
        system = messages.pop(0) if is_system(messages[0]) else None
        return request.override(system_message=cast(Any, system), messages=cast(Any, messages))

    def _end(self, call: _Call, prompt: Prompt, response: Response) -> None:
        session = call.lease.session
        if call.stored:
            session.add(map(to_dict, response.result))
        reply = next(iter(response.result), None)
        if isinstance(reply, AIMessage) and reply.usage_metadata:
            session.record_usage(prompt, reply.usage_metadata["input_tokens"])

    def _keep(self, result: ToolResult) -> None:
        """A result that ends the run is seen by no later model call."""
        caller = self._caller()
        if caller.session_id is not None and isinstance(result, ToolMessage):
            self._callers.session(*caller).add(to_dict(result))

    def _for_tools(self, state: Any) -> Lease:
        caller = self._caller()
        if caller.session_id is not None:
            return Lease(Host(self._callers.session(*caller)))
        return self._callers.pool.lease(state["messages"] if state else [], None)


def _output_schemas(response_format: Any) -> list[dict[str, Any]]:
    """The agent adds the schema of a structured reply after all middleware, so count it here."""
    if response_format is None:
        return []
    if isinstance(response_format, ProviderStrategy):
        specs = [response_format.schema_spec]
    elif isinstance(response_format, ToolStrategy):
        specs = response_format.schema_specs
    else:
        automatic = isinstance(response_format, AutoStrategy)
        specs = ToolStrategy(response_format.schema if automatic else response_format).schema_specs
    return [
        {
            "type": "function",
            "function": {"name": s.name, "description": s.description, "parameters": s.json_schema},
        }
        for s in specs
    ]

"""The middleware for `create_agent`. It changes what the model sees, not the agent's history."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, Unpack, cast

from langchain.agents.middleware import AgentMiddleware, ModelResponse
from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, ensure_config
from langchain_core.tools import BaseTool

from ctxmode import InputError, Prompt, Session
from ctxmode.bridge import Lease, check_reserve, twin
from ctxmode_langchain import private
from ctxmode_langchain.callers import Named
from ctxmode_langchain.conversations import Conversations, store
from ctxmode_langchain.insertions import Insertions, separated
from ctxmode_langchain.markers import hiding_state, without_state
from ctxmode_langchain.messages import to_dict
from ctxmode_langchain.models import (
    RunOptions,
    definitions,
    is_anthropic,
    keeps_history,
    own_settings,
)
from ctxmode_langchain.prompts import (
    is_system,
    messages_of,
    refuses_breakpoint,
    system_of,
    system_text,
    with_breakpoint,
)
from ctxmode_langchain.references import GivenDocument, Request, Supplier, references_of
from ctxmode_langchain.tools import SEARCH, tools_over

# In quotes, because the older releases of LangChain cannot subscript it.
Response: TypeAlias = "ModelResponse[Any]"


@dataclass(frozen=True)
class _Call:
    """One model call, with the log brought up to date."""

    request: Request
    lease: Lease
    system: BaseMessage | None
    inserted: Insertions
    assembly: dict[str, Any]
    """The keywords for `Session.assemble`."""
    stores_at_once: bool
    replies: list[BaseMessage]
    streamed: bool

    def reply_of(self, response: Response) -> BaseMessage | None:
        """None where the provider's count is of more than the prompt."""
        whole = not keeps_history(self.request.model, self.request.model_settings)
        return next(iter(response.result), None) if whole else None

    @property
    def judge(self) -> Callable[[Response], BaseMessage | None] | None:
        """A reply that the user has seen is not asked for again, even if its prompt was cut."""
        return None if self.streamed else self.reply_of


class CtxModeMiddleware(AgentMiddleware[Any, Any]):
    """Builds each of an agent's prompts within the budget. Put it last among the middleware.

    The session is `session_id` or else the thread id. The user is `user_id` in the run's context or
    config, or else `user`. Both keywords also take a function of the run's config.

    `references` is a retriever, or a function of the model request, that gives documents for the
    question. `memory_tools` gives the agent `search_memory` and `expand_message`; a text names the
    first otherwise. `reserve` keeps tokens free for what later middleware adds. `trace_text` puts
    words into the run's trace beside the figures. The other keywords are those of `Session`.
    """

    def __init__(
        self,
        session_id: Named = None,
        *,
        references: Runnable[str, Any] | Callable[[Request], Any] | None = None,
        memory_tools: bool | str = False,
        reserve: int = 0,
        cache_breakpoints: bool = True,
        trace_text: bool = False,
        **options: Unpack[RunOptions],
    ) -> None:
        check_reserve(reserve)
        self._conversations = Conversations(session_id, options, trace_text)
        self._supplier = Supplier(references)
        self._reserve = reserve
        self._cache_breakpoints = cache_breakpoints
        language = self._conversations.policy(None).language
        search = memory_tools if isinstance(memory_tools, str) else SEARCH
        self.tools = tools_over(self._for_tools, language, search) if memory_tools else []

    def session(self, session_id: str | None = None, user: str | None = None) -> Session:
        """The session of a thread: its transcript, facts, pins, snapshots and handoff."""
        return self._conversations.session(session_id, user)

    def last_prompt(self, session_id: str | None = None) -> Prompt | None:
        """The latest prompt of a recently active session, or with no id, of any caller."""
        return self._conversations.last_prompt(session_id)

    def delete_thread(self, thread_id: str, checkpointer: Any) -> None:
        """Delete a thread from the store and from its checkpointer, or that of an agent."""
        self._conversations.delete_thread(thread_id, checkpointer)

    adelete_thread = twin(delete_thread)

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        def send(prompt: Prompt) -> Response:
            try:
                return handler(self._request(call, prompt))
            except Exception as error:
                if not self._gives_up_breakpoints(error):
                    raise
            return handler(self._request(call, prompt))

        call = self._begin(request, self._supplier.documents(request))
        with call.lease:
            prompt, response = call.lease.host.send(send, call.judge, **call.assembly)
            return self._end(call, prompt, response)

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        async def send(prompt: Prompt) -> Response:
            try:
                return await handler(await twin(self._request)(call, prompt))
            except Exception as error:
                if not self._gives_up_breakpoints(error):
                    raise
            return await handler(await twin(self._request)(call, prompt))

        call = await twin(self._begin)(request, await self._supplier.adocuments(request))
        with call.lease:
            prompt, response = await call.lease.host.asend(send, call.judge, **call.assembly)
            return await twin(self._end)(call, prompt, response)

    def _gives_up_breakpoints(self, error: Exception) -> bool:
        """Later middleware, which is not seen from here, may set some that ours conflicts with."""
        if refused := refuses_breakpoint(error):
            self._cache_breakpoints = False
        return refused

    def _begin(self, request: Request, documents: Iterable[GivenDocument]) -> _Call:
        self._check_tools(request)
        conversations, config = self._conversations, ensure_config()
        state = request.state.get("messages", []) if request.state else []
        messages, inserted = cast(list[BaseMessage], request.messages), Insertions()
        if messages is not state and messages != state:
            messages, inserted = separated(messages, state)
        system = system_of(messages, request.system_message)
        caller, policy = (
            conversations.callers.of(config, state),
            conversations.policy(request.model),
        )
        tools = definitions([*request.tools, *_output_schemas(request.response_format)])
        references = references_of(documents)
        lease = conversations.open(caller, messages, config, policy, state)
        room = sum(lease.host.counter.message(to_dict(message)) for message in inserted.messages)
        if room and room > lease.host.limit() // 2:
            references += references_of(message.text for message in inserted.messages)
            room, inserted = 0, Insertions()
        assembly = {
            "system": None if system is None else system_text(system),
            "tools": tools,
            "references": references,
            "reserve": self._reserve + room,
        }
        replies: list[BaseMessage] = []
        at_once = caller.session_id is not None and not conversations.store_at_end(
            lease, state, config, replies, _direct(request)
        )
        return _Call(
            request,
            lease,
            system,
            inserted,
            assembly,
            at_once,
            replies,
            private.is_streamed(config),
        )

    def _check_tools(self, request: Request) -> None:
        """Of two tools with one name, `create_agent` keeps the application's without a word."""
        ours = {tool.name: tool for tool in self.tools}
        for tool in request.tools if ours else ():
            if isinstance(tool, BaseTool) and tool.name in ours:
                if getattr(tool, "func", None) is getattr(ours[tool.name], "func", None):
                    continue
                raise InputError(
                    f"The agent has its own tool named {tool.name!r}, which hides ctxmode's. "
                    'Rename it, or rename the search with memory_tools="search_conversations".'
                )

    def _request(self, call: _Call, prompt: Prompt) -> Request:
        request, session = call.request, call.lease.session
        self._conversations.pool.remember(session, prompt)
        messages = messages_of(prompt, call.system)
        if self._cache_breakpoints and is_anthropic(request.model):
            settings = own_settings(request.model) | request.model_settings
            tools = [tool if isinstance(tool, dict) else tool.extras for tool in request.tools]
            control = settings.get("cache_control")
            messages = with_breakpoint(messages, prompt.stable, control, [settings, tools])
        system = messages.pop(0) if is_system(messages[0]) else None
        return request.override(
            model=hiding_state(request.model) if session.policy.state_protocol else request.model,
            system_message=cast(Any, system),
            messages=cast(Any, call.inserted.put_into(messages)),
        )

    def _end(self, call: _Call, prompt: Prompt, response: Response) -> Response:
        if call.streamed:
            call.lease.host.learn_from(prompt, call.reply_of(response))
        if call.lease.session.policy.state_protocol:
            shown = [without_state(m) if m.type == "ai" else m for m in response.result]
            response = replace(response, result=shown)
        call.replies.extend(response.result)
        if call.stores_at_once:
            store(call.lease, response.result, _direct(call.request))
        return response

    def _for_tools(self, state: Any, own: bool) -> AbstractContextManager[Session]:
        """A run that is not stored has its messages in one place, and its user's in another."""
        pool, caller = (
            self._conversations.pool,
            self._conversations.callers.of_agent(ensure_config()),
        )
        if caller.session_id is None and (own or caller.user is None):
            return pool.lease(state["messages"] if state else [], None, caller.user)
        return nullcontext(pool.session(caller.session_id, caller.user))


def _direct(request: Request) -> set[str]:
    """The tools whose result ends the run."""
    names = {
        tool.name for tool in request.tools if isinstance(tool, BaseTool) and tool.return_direct
    }
    return names | {one["function"]["name"] for one in _output_schemas(request.response_format)}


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

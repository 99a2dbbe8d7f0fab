"""The seam for chains and hand-built graph nodes: messages in, messages out."""

from collections.abc import Sequence
from typing import Any, Unpack

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config

from ctxmode import InputError, Prompt, Session
from ctxmode.assembly.material import Layout
from ctxmode.bridge import Host, Lease, check_reserve, current_limit, twin
from ctxmode.messages import Message
from ctxmode_langchain.callers import Caller, Callers, SessionId, enclosing_nodes
from ctxmode_langchain.messages import Messages, listed, to_dict
from ctxmode_langchain.models import Options, bound_to, definitions, is_anthropic, policy_for
from ctxmode_langchain.prompts import (
    is_system,
    messages_of,
    system_of,
    system_text,
    with_breakpoint,
)
from ctxmode_langchain.views import Viewed, unmarked, unseen_room


class CtxModeTrimmer(Runnable[Messages, list[BaseMessage]]):
    """Goes wherever `trim_messages` does, and keeps the rules and the gist of what it cuts.

    With no `session_id`, `store` or `user`, the result depends on the given list alone. With one
    of them, sessions and users are found as `CtxModeMiddleware` finds them.

    `model` is the one that will be called, for its window and its cache; `tools` are those bound to
    it. `reserve` keeps tokens free for what is added afterwards: by default a tenth of the budget
    if the list has no system message, and a quarter if it has no question. The other keywords are
    those of `Session`.
    """

    def __init__(
        self,
        session_id: SessionId = None,
        *,
        model: Runnable[Any, Any] | None = None,
        tools: Sequence[Any] = (),
        reserve: int | None = None,
        cache_breakpoints: bool = True,
        **options: Unpack[Options],
    ) -> None:
        check_reserve(reserve)
        if not isinstance(model, Runnable | None):
            raise InputError(f"model must be a chat model; got {type(model).__name__}.")
        self._callers = Callers(session_id, options)
        self._remembers = any(
            given is not None for given in (session_id, options.get("store"), options.get("user"))
        )
        self._policy = policy_for(self._callers.pool.policy, model)
        bound, schemas = bound_to(model)
        self._tools = definitions([*(tools or bound), *schemas])
        self._reserve = reserve
        self._marks_cache = cache_breakpoints and is_anthropic(model)

    def session(self, session_id: str | None = None, user: str | None = None) -> Session:
        """The session of a thread: its transcript, facts, pins, snapshots and handoff."""
        return self._callers.session(session_id, user)

    def last_prompt(self, session_id: str | None = None) -> Prompt | None:
        """The latest prompt of a recently active session, or with no id, of any caller."""
        return self._callers.last_prompt(session_id)

    def invoke(
        self, input: Messages, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[BaseMessage]:
        config = ensure_config(config)
        return self._call_with_config(lambda given: self._trim(given, config), input, config)

    async def ainvoke(
        self, input: Messages, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[BaseMessage]:
        config = ensure_config(config)
        trim = twin(lambda given: self._trim(given, config))
        return await self._acall_with_config(trim, input, config)

    def __call__(self, messages: Messages) -> list[BaseMessage]:
        return self.invoke(messages)

    def _trim(self, given: Messages, config: RunnableConfig) -> list[BaseMessage]:
        messages = listed(given)
        system = system_of(messages)
        last = next((message for message in reversed(messages) if not is_system(message)), None)
        if last is None:
            return [system] if system else []
        # A list without a system message or a question may be given them by a template, later.
        layout: Layout = "system" if system else "user"
        if isinstance(last, AIMessage):
            layout = "history"
        lease, question = self._lease(messages, config)
        with lease as session:
            prompt = session.assemble(
                question,
                system=system_text(system),
                tools=self._tools,
                reserve=self._room(layout, session),
                layout=layout,
            )
            self._callers.remember(session, prompt)
        trimmed = messages_of(prompt, system)
        if self._marks_cache and trimmed:
            trimmed = with_breakpoint(trimmed, prompt.stable, None, self._tools)
        return [system, *trimmed] if system and layout == "history" else trimmed

    def _room(self, layout: Layout, session: Session) -> int:
        if self._reserve is not None:
            return self._reserve
        if layout == "history":
            return unseen_room(session)
        return current_limit(session) // 10 if layout == "user" else 0

    def _lease(
        self, messages: list[BaseMessage], config: RunnableConfig
    ) -> tuple[Lease, Message | None]:
        """The session, and the question if that is not to be added to it."""
        caller = Caller(None, None)
        history = (config.get("configurable") or {}).get("message_history")
        if isinstance(history, Viewed):
            # The history stores the turn. Its view was made blind, so the prompt is made anew.
            new = [message for message in unmarked(messages) if not is_system(message)]
            agreed = self._policy in (None, history.session.policy)
            if agreed and [message.type for message in new] == ["human"]:
                return Lease(Host(history.session)), to_dict(new[0])
        elif self._remembers:
            nodes = enclosing_nodes(config)
            caller = self._callers.of(config, nested=len(nodes) > 1 or "tools" in nodes)
        return self._callers.pool.lease(messages, *caller, self._policy, resume=True), None

"""The trimmer for chains and hand-built graph nodes: messages in, messages out."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Unpack

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config

from ctxmode import InputError, Prompt, Session
from ctxmode.assembly.material import Layout
from ctxmode.bridge import Host, Lease, check_reserve, twin
from ctxmode.messages import Message
from ctxmode_langchain.callers import Caller, Named
from ctxmode_langchain.conversations import Conversations, node_state
from ctxmode_langchain.messages import Messages, listed, to_dict
from ctxmode_langchain.models import RunOptions, bound_to, definitions, is_anthropic, keeps_history
from ctxmode_langchain.prompts import (
    is_system,
    messages_of,
    system_of,
    system_text,
    with_breakpoint,
)
from ctxmode_langchain.references import GivenDocument, references_of
from ctxmode_langchain.runs import run_of
from ctxmode_langchain.views import Viewed, unmarked

Input = Messages | Mapping[str, Any]
Documents = Iterable[GivenDocument] | None


class CtxModeTrimmer(Runnable[Input, list[BaseMessage]]):
    """Goes wherever `trim_messages` does, and keeps the rules and the gist of what it cuts.

    It also takes `{"messages": ..., "references": documents}`. With no `session_id`, `store` or
    `user`, the result depends on its input alone. With one of them, sessions and users are found as
    `CtxModeMiddleware` finds them.

    `model` is the one that will be called, for its window and its cache; `tools` are those bound to
    it. `reserve` keeps tokens free for what is added afterwards: by default a tenth of the budget
    if the list has no system message, and a quarter if it has no question. The other keywords are
    those of the middleware and of `Session`.
    """

    def __init__(
        self,
        session_id: Named = None,
        *,
        model: Runnable[Any, Any] | None = None,
        tools: Sequence[Any] = (),
        reserve: int | None = None,
        cache_breakpoints: bool = True,
        trace_text: bool = False,
        **options: Unpack[RunOptions],
    ) -> None:
        check_reserve(reserve)
        if not isinstance(model, Runnable | None):
            raise InputError(f"model must be a chat model; got {type(model).__name__}.")
        self._conversations = Conversations(session_id, options, trace_text)
        self._remembers = any(
            given is not None for given in (session_id, options.get("store"), options.get("user"))
        )
        self._given_policy = options.get("policy")
        self._policy = self._conversations.policy(model)
        keeps_history(model)
        bound, schemas = bound_to(model)
        self._tools = definitions([*(tools or bound), *schemas])
        self._reserve = reserve
        self._marks_cache = cache_breakpoints and is_anthropic(model)

    def session(self, session_id: str | None = None, user: str | None = None) -> Session:
        """The session of a thread: its transcript, facts, pins, snapshots and handoff."""
        return self._conversations.session(session_id, user)

    def last_prompt(self, session_id: str | None = None) -> Prompt | None:
        """The latest prompt of a recently active session, or with no id, of any caller."""
        return self._conversations.last_prompt(session_id)

    def delete_thread(self, thread_id: str, checkpointer: Any) -> None:
        """Delete a thread from the store and from its checkpointer, or that of a graph."""
        self._conversations.delete_thread(thread_id, checkpointer)

    adelete_thread = twin(delete_thread)

    def invoke(
        self, input: Input, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[BaseMessage]:
        trim = partial(self._trim, kwargs.get("references"))
        return self._call_with_config(trim, input, ensure_config(config))

    async def ainvoke(
        self, input: Input, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[BaseMessage]:
        trim = twin(lambda given: self._trim(kwargs.get("references"), given))
        return await self._acall_with_config(trim, input, ensure_config(config))

    def __call__(self, messages: Input, *, references: Documents = None) -> list[BaseMessage]:
        return self.invoke(messages, references=references)

    def _trim(self, documents: Documents, given: Input) -> list[BaseMessage]:
        references = references_of(documents)
        if isinstance(given, Mapping) and "messages" in given:
            references += references_of(given.get("references"))
            given = given["messages"]
        messages = listed(given)
        system = system_of(messages)
        last = next((message for message in reversed(messages) if not is_system(message)), None)
        if last is None:
            return [system] if system else []
        # A list without a system message or a question may be given them by a template, later.
        layout: Layout = "system" if system else "user"
        if isinstance(last, AIMessage):
            layout = "history"
        lease, question = self._lease(messages, ensure_config())
        with lease as session:
            prompt = lease.host.assemble(
                question=question,
                system=system_text(system),
                tools=self._tools,
                references=references,
                reserve=self._room(layout, lease.host),
                layout=layout,
            )
            self._conversations.pool.remember(session, prompt)
        trimmed = messages_of(prompt, system)
        if self._marks_cache and trimmed:
            trimmed = with_breakpoint(trimmed, prompt.stable, None, self._tools)
        return [system, *trimmed] if system and layout == "history" else trimmed

    def _room(self, layout: Layout, host: Host) -> int:
        if self._reserve is not None or layout == "system":
            return self._reserve or 0
        return host.room("template" if layout == "history" else "instructions")

    def _lease(
        self, messages: list[BaseMessage], config: RunnableConfig
    ) -> tuple[Lease, Message | None]:
        """The session, and the question if that is not to be added to it."""
        conversations, caller = self._conversations, Caller(None, None)
        history = (config.get("configurable") or {}).get("message_history")
        if isinstance(history, Viewed):
            # The history stores the turn. Its view was made blind, so the prompt is made anew.
            new = [message for message in unmarked(messages) if not is_system(message)]
            session, sized = history.session, "window" in self._policy.model_fields_set
            fits = not sized or self._policy.budget >= session.policy.budget
            agreed = fits and self._given_policy in (None, session.policy)
            if agreed and [message.type for message in new] == ["human"]:
                return Lease(Host(session)), to_dict(new[0])
        elif self._remembers:
            caller = conversations.callers.of(config, messages)
        lease = conversations.open(caller, messages, config, self._policy)
        if caller.session_id is not None and messages[-1].type != "ai":
            conversations.store_at_end(lease, node_state(run_of(config)), config)
        return lease, None

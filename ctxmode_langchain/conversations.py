"""What the middleware and the trimmer do alike: find a call's session, and store its reply."""

from collections.abc import Collection, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, cast

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver

from ctxmode import InputError, Policy, Prompt, Session
from ctxmode.bridge import ENDS_TURN, Dialect, Lease, SessionPool, policy_for
from ctxmode.messages import Message
from ctxmode_langchain import private
from ctxmode_langchain.authorship import attributed, messages_in
from ctxmode_langchain.callers import Caller, Callers, Named, name_of
from ctxmode_langchain.checkpoints import is_summary
from ctxmode_langchain.markers import with_state
from ctxmode_langchain.messages import DIALECT, to_dict
from ctxmode_langchain.models import RunOptions, core_options, spec_of
from ctxmode_langchain.prompts import is_system
from ctxmode_langchain.runs import Run, at_end, run_of
from ctxmode_langchain.threads import Threads
from ctxmode_langchain.tracing import traced

_STRUCTURED = "Returning structured response"


def logged(message: BaseMessage) -> Message:
    """As `to_dict`, with what LangChain's own conventions say of the message."""
    stored = with_state(to_dict(message), message)
    if message.type == "human" and (
        "lc_source" in message.additional_kwargs or is_summary(message)
    ):
        return stored | {"own_words": False}
    if isinstance(message, ToolMessage) and message.text.startswith(_STRUCTURED):
        return stored | {ENDS_TURN: True}
    return stored


def _is_plain(message: BaseMessage) -> bool:
    if type(message) not in (HumanMessage, AIMessage) or type(message.content) is not str:
        return False
    calls = (vars(message).get(name) for name in ("tool_calls", "invalid_tool_calls"))
    return not any(calls) and not any(message.additional_kwargs.values())


_DIALECT = Dialect(logged, DIALECT.key, attrgetter("content"), _is_plain)


class Conversations:
    def __init__(self, session_id: Named, options: RunOptions, trace_text: bool) -> None:
        plain = core_options(options)
        user = plain.pop("user", None)
        self.pool = SessionPool(_DIALECT, **plain)
        self.callers = Callers(session_id, user, self.pool.store)
        self._threads = Threads(self.pool, mirrors=plain.get("store") is None)
        self._summariser = spec_of(options.get("llm"))
        self._policy = options.get("policy")
        self._trace_text = trace_text

    def __deepcopy__(self, memo: object) -> "Conversations":
        return self

    def policy(self, model: object) -> Policy:
        return policy_for(self._policy, spec_of(model), self._summariser)

    def session(self, session_id: object, user: object) -> Session:
        name, reader = self.callers.chosen(session_id, user)
        self._threads.catch_up(name, reader)
        return self.pool.opened(name, reader)

    def last_prompt(self, session_id: object) -> Prompt | None:
        name = name_of(session_id)
        self._threads.catch_up(name or self.pool.last_session, None)
        return self.pool.last_prompt(name)

    def delete_thread(self, thread_id: object, checkpointer: Any) -> None:
        saver = getattr(checkpointer, "checkpointer", checkpointer)
        if (
            not isinstance(saver, BaseCheckpointSaver | None)
            or (name := name_of(thread_id)) is None
        ):
            raise InputError("delete_thread takes a thread id, and its checkpointer or agent.")
        self.pool.store.forget(session=self.callers.session_of(name))
        self._threads.forget(name)
        if saver is not None:
            saver.delete_thread(name)

    def open(
        self,
        caller: Caller,
        messages: list[BaseMessage],
        config: RunnableConfig,
        policy: Policy,
        state: Sequence[BaseMessage] | None = None,
    ) -> Lease:
        """The caller's session, with these messages in its log.

        `state` is the agent's own list, where middleware may have made `messages` from that.
        """
        run, name = run_of(config), caller.session_id
        graph = run and run.graph
        if graph is None or self not in graph.notes:
            self._threads.catch_up(name, caller.user, config)
        if graph is not None:
            graph.notes[self] = True
            self.callers.enter(graph, caller)
        verbatim = state is not None and (messages is state or messages == state)
        verbatim = verbatim and len(private.enclosing_nodes(config)) < 2
        source = None
        if name is not None:
            messages = self._threads.with_times(name, messages, config)
            from_start = not caller.subagent and _begins_alike(messages, state, run)
            source = self._threads.source(
                name, messages, config, whole=verbatim, from_start=from_start
            )
        options: dict[str, Any] = {"learn": False} if caller.subagent else {}
        given = attributed(messages, run)
        lease = self.pool.lease(
            given, name, caller.user, policy, resume=True, source=source, **options
        )
        lease.host.traced = partial(traced, config, self._trace_text)
        if name is not None and graph is not None:
            ended = self._threads.begin(name, caller.user, config, verbatim=verbatim)
            at_end(graph, (self, name, "thread"), lambda _: ended())
        return lease

    def store_at_end(
        self,
        lease: Lease,
        seen: Sequence[BaseMessage],
        config: RunnableConfig,
        replies: Sequence[BaseMessage] = (),
        direct: Collection[str] = (),
    ) -> bool:
        """Store what the graph adds after `seen`, as it stands once every hook has had its say.

        `replies` will be the model's, for a run that its reader leaves. `direct` is as for `store`.
        False outside a graph's run.
        """
        graph = (run := run_of(config)) and run.graph
        if not graph or not seen or (last := seen[-1].id) is None:
            return False

        def ending(outcome: Any) -> None:
            if isinstance(outcome, GeneratorExit):
                store(lease, replies, direct)
            elif not isinstance(outcome, BaseException):
                store(lease, _after(messages_in(outcome), last, replies), direct)

        at_end(graph, (self, lease.session.id), ending)
        return True


def store(lease: Lease, messages: Sequence[BaseMessage], direct: Collection[str]) -> None:
    """What came of a question. `direct` names the tools whose result is itself the answer."""
    if new := [logged(message) for message in messages if not is_system(message)]:
        if new[-1]["role"] == "tool" and new[-1].get("name") in direct:
            new[-1] |= {ENDS_TURN: True}
        lease.host.finish(new)


def node_state(run: Run | None) -> list[BaseMessage]:
    """The messages that the nearest graph node was given."""
    nodes = (one for one in (run.outwards() if run else ()) if one.kind in ("node", "sent"))
    given = messages_in(next((node.inputs for node in nodes), None))
    return cast(list[BaseMessage], given) if given and isinstance(given[-1], BaseMessage) else []


def _after(state: Sequence[Any], last: str, replies: Sequence[BaseMessage]) -> list[BaseMessage]:
    first = replies[0].id if replies else None
    for place in reversed(range(len(state))):
        if not isinstance(state[place], BaseMessage):
            break
        if (name := state[place].id) and name in (last, first):
            return list(state[place + (name == last) :])
    return []


def _begins_alike(
    messages: Sequence[BaseMessage], state: Sequence[Any] | None, run: Run | None
) -> bool:
    """Whether the list has the state's first message: one that was only cut is no removal."""
    if state is None:
        state = node_state(run)
    ours, theirs = (
        next((m for m in one if isinstance(m, BaseMessage) and not is_system(m)), None)
        for one in (messages, state)
    )
    return ours is not None and theirs is not None and ours.id == theirs.id

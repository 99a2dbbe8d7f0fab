"""Reading a thread's past from its checkpoints: when each message came, and what a summary cut."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver

from ctxmode_langchain.prompts import is_system

_SUMMARY = "Here is a summary of the conversation to date:"


class Checkpoint(NamedTuple):
    id: str
    parent: str | None
    time: str
    metadata: Mapping[str, Any]
    messages: list[BaseMessage] | None
    """None where the checkpoint does not hold them itself."""


class Arrival(NamedTuple):
    time: str
    user: Any


def checkpoints_of(source: Any, thread: Any, limit: int | None = None) -> Iterator[Checkpoint]:
    """Newest first, from a checkpointer or from a graph, which can read any kind of channel."""
    config: RunnableConfig = {"configurable": {"thread_id": thread, "checkpoint_ns": ""}}
    if isinstance(source, BaseCheckpointSaver):
        for saved in source.list(config, limit=limit):
            yield _checkpoint(saved, saved.checkpoint["ts"], saved.checkpoint["channel_values"])
    else:
        for state in source.get_state_history(config, limit=limit):
            yield _checkpoint(state, state.created_at, state.values)


def _checkpoint(saved: Any, time: str, values: Any) -> Checkpoint:
    ids = [c and c["configurable"]["checkpoint_id"] for c in (saved.config, saved.parent_config)]
    held = values.get("messages") if isinstance(values, Mapping) else None
    readable = isinstance(held, list) and all(isinstance(m, BaseMessage) for m in held)
    return Checkpoint(ids[0], ids[1], time, saved.metadata or {}, held if readable else None)


def is_summary(message: BaseMessage) -> bool:
    """`SummarizationMiddleware` puts this in place of what it cuts."""
    if message.additional_kwargs.get("lc_source") == "summarization":
        return True
    # Older releases do not mark it, nor does a client that resends only the text.
    return message.type == "human" and message.content[: len(_SUMMARY)] == _SUMMARY


def is_summarised(messages: Sequence[BaseMessage]) -> bool:
    return next((is_summary(message) for message in messages if not is_system(message)), False)


def history_of(checkpoints: Iterable[Checkpoint]) -> tuple[list[BaseMessage], dict[Any, Arrival]]:
    """The thread as it stands, with what summaries replaced put back; and by id, when each came.

    Only the newest checkpoint's ancestors count. The others are abandoned forks.
    """
    whole: list[BaseMessage] | None = None
    arrivals: dict[Any, Arrival] = {}
    wanted = None
    for number, checkpoint in enumerate(checkpoints):
        if number and checkpoint.id != wanted:
            continue
        wanted = checkpoint.parent
        if (held := checkpoint.messages) is None:
            continue
        arrival = Arrival(checkpoint.time, checkpoint.metadata.get("user_id"))
        arrivals.update(dict.fromkeys((message.id for message in held), arrival))
        if whole is None:
            whole = held
        elif held and whole and is_summary(whole[0]) and held[0].id != whole[0].id:
            kept = {message.id for message in whole}
            cut = next((n for n, message in enumerate(held) if message.id in kept), len(held))
            whole = [*held[:cut], *whole[1:]] if cut else whole
    return whole or [], arrivals


def dated(messages: Iterable[BaseMessage], arrivals: Mapping[Any, Arrival]) -> list[BaseMessage]:
    """A time that a message has of its own stays."""
    return [
        m.model_copy(update={"additional_kwargs": {"created_at": at.time} | m.additional_kwargs})
        if (at := arrivals.get(m.id))
        else m
        for m in messages
    ]

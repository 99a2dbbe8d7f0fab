"""A prompt as the messages that a LangChain model is given."""

from collections.abc import Sequence
from itertools import compress, count
from typing import Any

from langchain_core.messages import BaseMessage, ChatMessage, SystemMessage

from ctxmode import Prompt
from ctxmode.messages import ROLES, blocks_of, is_text, sendable, text_of
from ctxmode_langchain.rounds import native_messages

_MOST_BREAKPOINTS = 4


def is_system(message: BaseMessage) -> bool:
    if isinstance(message, ChatMessage):
        return ROLES.get(message.role) == "system"
    return isinstance(message, SystemMessage)


def system_of(
    messages: Sequence[BaseMessage], own: BaseMessage | None = None
) -> BaseMessage | None:
    """The operator's instructions as one message: the host's own, then the list's latest.

    System messages that stand together count as one, as templates split them.
    """
    kinds = list(map(type, messages))
    possible = {kind for kind in set(kinds) if issubclass(kind, SystemMessage | ChatMessage)}
    candidates = compress(count(), map(possible.__contains__, kinds)) if possible else ()
    places = [place for place in candidates if is_system(messages[place])]
    latest = [place for back, place in enumerate(reversed(places)) if place == places[-1] - back]
    found = [*([own] if own else []), *(messages[place] for place in reversed(latest))]
    found = list({message.text: message for message in found}.values())
    if len(found) < 2:
        return next(iter(found), None)
    if all(isinstance(message.content, str) for message in found):
        return SystemMessage("\n\n".join(message.text for message in found))
    return SystemMessage([block for m in found for block in blocks_of({"content": m.content})])


def system_text(system: BaseMessage | None) -> str:
    return "" if system is None else sendable(text_of({"content": system.content}))


def messages_of(prompt: Prompt, system: BaseMessage | None = None) -> list[BaseMessage]:
    """`system` is the message whose text the prompt was assembled with."""
    messages = native_messages(prompt)
    if system is not None and messages and messages[0].type == "system":
        content: Any = messages[0].content
        if isinstance(system.content, list):
            # Its blocks can hold breakpoints and other settings, so memory follows in its own.
            memory = content.removeprefix(system_text(system)).strip()
            content = [*system.content, *([{"type": "text", "text": memory}] if memory else [])]
        messages[0] = system.model_copy(update={"content": content})
    return messages


def with_breakpoint(
    messages: list[BaseMessage], stable: int, control: dict[str, str] | None, others: object
) -> list[BaseMessage]:
    """Mark the end of what the next call will repeat, for Anthropic's cache.

    Only one of the four breakpoints is used, since LangChain's caching middleware takes three.
    `others` is whatever else in the request may hold some.
    """
    contents = [message.content for message in messages]
    if len(_breakpoints([others, contents])) >= _MOST_BREAKPOINTS:
        return messages
    place = stable - 1 if stable and messages[-1].type != "tool" else len(messages) - 1
    content = blocks_of({"content": contents[place]})
    if not content or not is_text(content[-1]):
        return messages
    # A one-hour breakpoint may not follow a five-minute one, so ours lasts as long as the next.
    later = _breakpoints(contents[place + 1 :])
    ours = next(iter(later), control) or {"type": "ephemeral"}
    content[-1] = {"cache_control": ours} | content[-1]
    marked = messages[place].model_copy(update={"content": content})
    return [*messages[:place], marked, *messages[place + 1 :]]


def refuses_breakpoint(error: Exception) -> bool:
    """Whether Anthropic found a one-hour breakpoint after ours. Later middleware can add one."""
    return "cache_control block must not come after" in str(error)


def _breakpoints(value: object) -> list[Any]:
    if isinstance(value, dict):
        own = [value["cache_control"]] if value.get("cache_control") else []
        return own + _breakpoints(list(value.values()))
    return (
        [found for item in value for found in _breakpoints(item)] if isinstance(value, list) else []
    )

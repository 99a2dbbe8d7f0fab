"""A prompt as the messages that a LangChain model is given."""

from collections.abc import Sequence
from itertools import compress, count
from typing import Any

from langchain_core.messages import BaseMessage, ChatMessage, SystemMessage

from ctxmode import Prompt
from ctxmode.messages import REASONING_KEYS, ROLES, Message, blocks_of, is_text, sendable, text_of
from ctxmode_langchain.messages import DETAILS, from_dict

_SENT_KEYS = ("content", "tool_calls", "tool_call_id", *REASONING_KEYS)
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
    messages = list(map(_message, prompt.messages, prompt.sources))
    if system is not None and messages and messages[0].type == "system":
        content: Any = messages[0].content
        if isinstance(system.content, list):
            # Its blocks can hold breakpoints and other settings, so memory follows in its own.
            memory = content.removeprefix(system_text(system)).strip()
            content = [*system.content, *([{"type": "text", "text": memory}] if memory else [])]
        messages[0] = system.model_copy(update={"content": content})
    return messages


def _message(sent: Message, source: Message | None) -> BaseMessage:
    """The source's details go with it as far as they are still true of what is sent."""
    if source is None:
        return from_dict(sent)
    details = dict(source.get(DETAILS) or {})
    for name in ("artifact", "type", "invalid_tool_calls"):
        details.pop(name, None)
    if all((sent.get(key) or None) == (source.get(key) or None) for key in _SENT_KEYS):
        named = {"id": source["id"]} if "id" in source else {}
        return from_dict(sent | named | {DETAILS: details})
    details.pop("blocks", None)
    kwargs = details.get("additional_kwargs", {})
    details["additional_kwargs"] = {key: kwargs[key] for key in kwargs if key != "tool_calls"}
    if isinstance(sent["content"], list):
        # With an item's id, OpenAI's Responses API asks for the reasoning that came with it.
        sent = sent | {"content": [_without_id(block) for block in sent["content"]]}
    return from_dict(sent | {DETAILS: details})


def _without_id(block: dict[str, Any]) -> dict[str, Any]:
    return {key: block[key] for key in block if key != "id"} if is_text(block) else block


def with_breakpoint(
    messages: list[BaseMessage], stable: int, control: dict[str, str] | None, others: object
) -> list[BaseMessage]:
    """Mark the end of what the next call will repeat, for Anthropic's cache.

    Only one of the four breakpoints is used, since LangChain's caching middleware takes three.
    `others` is whatever else in the request may hold some.
    """
    if _breakpoints([others, [message.content for message in messages]]) >= _MOST_BREAKPOINTS:
        return messages
    place = stable - 1 if stable and messages[-1].type != "tool" else len(messages) - 1
    content = blocks_of({"content": messages[place].content})
    if not content or not is_text(content[-1]):
        return messages
    content[-1] = {"cache_control": control or {"type": "ephemeral"}} | content[-1]
    marked = messages[place].model_copy(update={"content": content})
    return [*messages[:place], marked, *messages[place + 1 :]]


def _breakpoints(value: object) -> int:
    if isinstance(value, dict):
        return bool(value.get("cache_control")) + _breakpoints(list(value.values()))
    return sum(map(_breakpoints, value)) if isinstance(value, list) else 0

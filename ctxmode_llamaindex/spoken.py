"""Tool rounds that are spoken: ReAct and CodeAct call tools in text, and hear results as the user.

The log keeps them as real calls and results, so that a result folds, is never taken for the user's
question, and never becomes a rule. The call notes the words that lead its results in.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from llama_index.core.base.llms.types import ChatMessage, MessageRole

from ctxmode.messages import Message, calls_of, role_of, text_of
from ctxmode_llamaindex.messages import OWN, GivenMessage, to_dict

CODE_RESULT = "Result of executing the code given:\n\n"
OBSERVATION = "Observation: "

_LEAD = "spoken"
_ROUND = "ctxmode_round"


def spoken_call(text: str, tools: Mapping[str, str], lead: str) -> Message:
    """`tools` are by call id. The arguments are in the text, and are not paid for twice."""
    calls = [
        {"id": id_, "type": "function", "function": {"name": tool, "arguments": "{}"}}
        for id_, tool in tools.items()
    ]
    return {"role": "assistant", "content": text, "tool_calls": calls, OWN: {_LEAD: lead}}


def as_spoken(
    messages: Sequence[Message], sources: Sequence[Message | None]
) -> Iterator[tuple[Message, bool]]:
    """Each message as the model is to hear it, and whether that is another form than its own."""
    lead: str | None = None
    for message, source in zip(messages, sources, strict=True):
        if role_of(message) != "tool":
            lead = ((source or {}).get(OWN) or {}).get(_LEAD)
        if lead is None:
            yield message, False
        elif role_of(message) == "tool":
            yield {"role": "user", "content": lead + text_of(message)}, True
        else:
            names = " ".join(call["function"]["name"] for call in calls_of(message))
            yield {"role": "assistant", "content": text_of(message) or names}, True


def noting_origin(heard: Message, stored: Message) -> ChatMessage:
    """A spoken message of the transcript, which `as_calls` can turn back."""
    origin = {_ROUND: stored}
    return ChatMessage(role=heard["role"], content=heard["content"], additional_kwargs=origin)


def as_calls(messages: Sequence[GivenMessage]) -> list[GivenMessage]:
    """The list with its spoken rounds as calls: ours, and those of the built-in CodeAct agent."""
    found: list[Any] = list(messages)
    for place, message in enumerate(found):
        if not isinstance(message, ChatMessage):
            continue
        if stored := message.additional_kwargs.get(_ROUND):
            if (message.content or "").endswith(text_of(stored)) or not text_of(stored):
                found[place] = stored
        elif place and _is_code_result(message) and _runs_code(before := to_dict(found[place - 1])):
            result = (message.content or "").removeprefix(CODE_RESULT)
            found[place - 1] = spoken_call(text_of(before), {"": "execute"}, CODE_RESULT)
            found[place] = {"role": "tool", "content": result}
    return found


def _is_code_result(message: ChatMessage) -> bool:
    return message.role == MessageRole.USER and (message.content or "").startswith(CODE_RESULT)


def _runs_code(message: Message) -> bool:
    return message.get("role") == "assistant" and "</execute>" in text_of(message)

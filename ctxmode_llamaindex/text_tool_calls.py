"""Tool rounds that are spoken: ReAct and CodeAct call tools in text, and hear results as the user.

The log keeps them as real calls and results, so that a result folds, is never taken for the user's
question, and never becomes a rule. The call notes the words that lead its results in.
"""

from collections.abc import Iterator, Mapping, Sequence

from llama_index.core.base.llms.types import ChatMessage

from ctxmode.messages import Message, calls_of, role_of, text_of
from ctxmode_llamaindex.messages import OWN, GivenMessage, from_dict, to_dict

CODE_RESULT = "Result of executing the code given:\n\n"
OBSERVATION = "Observation: "

_LEAD = "spoken"
_ROUND = "ctxmode_round"
_THOUGHT, _ACTION = "Thought: ", "\nAction: "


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


def as_transcript(stored: Sequence[Message]) -> Iterator[ChatMessage]:
    """Stored messages as the agents had them. `as_calls` turns them back."""
    heard = list(as_spoken(stored, stored))
    place = 0
    while place < len(stored):
        message, spoken = heard[place]
        parts = [text_of(part) for part, _ in heard[place : place + 3]]
        if spoken and _parted(whole := "\n".join(parts)) == stored[place : place + 3]:
            yield ChatMessage(whole, role="assistant")
            place += 2
        elif spoken:
            origin = {_ROUND: stored[place]}
            yield ChatMessage(message["content"], role=message["role"], additional_kwargs=origin)
        else:
            yield from_dict(message)
        place += 1


def as_calls(messages: Sequence[GivenMessage]) -> list[GivenMessage]:
    """The list with its spoken rounds as calls: ours, and those of the built-in agents."""
    found: list[GivenMessage] = []
    for message in messages:
        if not isinstance(message, ChatMessage):
            found.append(message)
            continue
        text, kwargs = message.content or "", message.additional_kwargs
        if (stored := kwargs.get(_ROUND)) and text.endswith(text_of(stored)):
            found.append(stored)
        elif text.startswith(CODE_RESULT) and message.role == "user" and _ends_on_code(found):
            found[-1] = spoken_call(text_of(to_dict(found[-1])), {"": "execute"}, CODE_RESULT)
            found.append({"role": "tool", "content": text.removeprefix(CODE_RESULT)})
        elif text.startswith(_THOUGHT) and message == ChatMessage(text, role="assistant"):
            found += _parted(text) or [message]
        else:
            found.append(message)
    return found


def _ends_on_code(messages: list[GivenMessage]) -> bool:
    last = to_dict(messages[-1]) if messages else {}
    return last.get("role") == "assistant" and "</execute>" in text_of(last)


def _parted(run: str) -> list[Message]:
    """The built-in ReAct agent stores a whole run as one reply.

    A result can imitate any step, so all between the first call and the last thought is one result.
    """
    first, _, rest = run.partition("\n" + OBSERVATION)
    results, answered, answer = rest.rpartition("\n" + _THOUGHT)
    if not answered or _ACTION not in first or not first.startswith(_THOUGHT):
        return []
    call = spoken_call(first, {"": first.partition(_ACTION)[2].partition("\n")[0]}, OBSERVATION)
    result = {"role": "tool", "content": results}
    return [call, result, {"role": "assistant", "content": _THOUGHT + answer}]

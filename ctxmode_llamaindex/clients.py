"""What each of LlamaIndex's clients needs of a prompt, where the model can be seen."""

import json
from collections.abc import Callable, Iterator

from llama_index.core.base.llms.types import (
    CacheControl,
    CachePoint,
    ChatMessage,
    ThinkingBlock,
    ToolCallBlock,
)
from llama_index.core.llms import LLM

from ctxmode.dialects.llamaindex import SIGNATURES
from ctxmode.messages import Message, calls_of, detail, fingerprint, new_call

_ANTHROPIC, _BEDROCK, _GEMINI = "Anthropic_LLM", "Bedrock_Converse_LLM", "GenAI"
_TAKE_DICTS = (_ANTHROPIC, _BEDROCK, _GEMINI, "Ollama_llm")


def for_model(llm: LLM, messages: list[ChatMessage], *, cached: bool = True) -> list[ChatMessage]:
    """The prompt, changed in place for the model's client.

    With `cached`, one breakpoint for Anthropic marks the latest reply or call, up to which the next
    prompt repeats this one.
    """
    client = llm.class_name()
    replies = [message for message in messages if message.role == "assistant"]
    _rename_calls(messages, _as_gemini_knows_it if client == _GEMINI else _unique)
    for reply in replies:
        if client in (_ANTHROPIC, _BEDROCK):
            reply.blocks = [block for block in reply.blocks if not _is_foreign_thinking(block)]
        if client in _TAKE_DICTS:
            for call in _calls(reply):
                if isinstance(call.tool_kwargs, str):
                    call.tool_kwargs = json.loads(call.tool_kwargs)
        elif _wants_reasoning_back(llm):
            _pass_reasoning_back(reply)
    # With `cache_idx`, the client places the breakpoints itself.
    if client == _ANTHROPIC and cached and replies and getattr(llm, "cache_idx", None) is None:
        # The request's own breakpoint comes after ours, and may not be the longer-lived.
        ttl = detail(getattr(llm, "additional_kwargs", None), "cache_control", "ttl") or "5m"
        replies[-1].blocks.append(CachePoint(cache_control=CacheControl(type="ephemeral", ttl=ttl)))
    return messages


def _calls(message: ChatMessage) -> Iterator[ToolCallBlock]:
    return (block for block in message.blocks if isinstance(block, ToolCallBlock))


def _rename_calls(
    messages: list[ChatMessage], new_id: Callable[[ChatMessage, ToolCallBlock, int], str | None]
) -> None:
    """`new_id` is also given the place of the call's result."""
    for index, reply in enumerate(messages):
        for place, call in enumerate(_calls(reply), index + 1):
            answered = place < len(messages) and messages[place].role == "tool"
            if answered and (id_ := new_id(reply, call, place)) != call.tool_call_id:
                call.tool_call_id = messages[place].additional_kwargs["tool_call_id"] = id_


def _as_gemini_knows_it(reply: ChatMessage, call: ToolCallBlock, place: int) -> str | None:
    """Vertex refuses an id that it did not give. For a call named by its tool, none is sent."""
    return call.tool_call_id if SIGNATURES in reply.additional_kwargs else call.tool_name


def _unique(reply: ChatMessage, call: ToolCallBlock, place: int) -> str | None:
    named_by_tool = SIGNATURES in reply.additional_kwargs and call.tool_call_id == call.tool_name
    return fingerprint(f"{call.tool_name} {place}")[:9] if named_by_tool else call.tool_call_id


def _is_foreign_thinking(block: object) -> bool:
    """Another provider's reasoning, which would be refused."""
    return isinstance(block, ThinkingBlock) and not (
        block.additional_information.keys() & {"signature", "data"}
    )


def _wants_reasoning_back(llm: LLM) -> bool:
    client, model = llm.class_name(), str(getattr(llm, "model", "")).lower()
    return client in ("DeepSeek", "OpenRouter_LLM") or (
        client == "OpenAILike" and "deepseek" in model
    )


def _pass_reasoning_back(reply: ChatMessage) -> None:
    """The client drops thinking blocks, but sends `additional_kwargs` that hold the calls."""
    if not (calls := list(_calls(reply))):
        return
    thoughts = [b.content or "" for b in reply.blocks if isinstance(b, ThinkingBlock)]
    details = reply.additional_kwargs.get("reasoning_details")
    reply.blocks = [block for block in reply.blocks if not isinstance(block, ToolCallBlock)]
    reply.additional_kwargs = {
        "tool_calls": [new_call(c.tool_call_id, c.tool_name, c.tool_kwargs) for c in calls],
        "reasoning_content": "\n".join(thoughts),
        **({"reasoning_details": details} if details else {}),
    }


def with_geminis_ids(
    messages: list[ChatMessage], sources: list[Message | None]
) -> list[ChatMessage]:
    """Where Gemini gave a call no id, its client uses the tool's name, and needs that back.

    The prompt has made such ids unique, which the client would take for ids that Gemini gave.
    """
    names = {
        place: call["id"]
        for index, source in enumerate(sources)
        if source and SIGNATURES in messages[index].additional_kwargs
        for place, call in enumerate(calls_of(source), index + 1)
        if call["id"] == call["function"]["name"]
    }
    _rename_calls(messages, lambda _, call, place: names.get(place, call.tool_call_id))
    return messages

"""What LlamaIndex's Anthropic client needs of a prompt, where a seam knows the model."""

import json

from llama_index.core.base.llms.types import (
    CacheControl,
    CachePoint,
    ChatMessage,
    ContentBlock,
    ThinkingBlock,
    ToolCallBlock,
)
from llama_index.core.llms import LLM


def for_model(llm: LLM, messages: list[ChatMessage], *, cached: bool = True) -> list[ChatMessage]:
    """The prompt, changed in place if the model is Anthropic's.

    One breakpoint marks the latest reply or call, up to which the next prompt repeats this one.
    """
    if llm.class_name() != "Anthropic_LLM":
        return messages
    replies = [message for message in messages if message.role == "assistant"]
    for reply in replies:
        reply.blocks = [_with_parsed_input(b) for b in reply.blocks if not _is_unsigned(b)]
    # With `cache_idx`, the client places the breakpoints itself.
    if cached and replies and getattr(llm, "cache_idx", None) is None:
        replies[-1].blocks.append(CachePoint(cache_control=CacheControl(type="ephemeral")))
    return messages


def _is_unsigned(block: ContentBlock) -> bool:
    """Another provider's reasoning, which would be refused."""
    return isinstance(block, ThinkingBlock) and not block.additional_information


def _with_parsed_input(block: ContentBlock) -> ContentBlock:
    if isinstance(block, ToolCallBlock) and isinstance(block.tool_kwargs, str):
        block.tool_kwargs = json.loads(block.tool_kwargs)
    return block

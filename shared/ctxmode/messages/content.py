"""What a message says, and the marks on it."""

from typing import Any

from ctxmode.blocks import Block, is_text, kind_of, type_of, unwrapped

Message = dict[str, Any]

ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
REASONING_KEYS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
"""Where providers put a reply's reasoning, other than in its content."""


def role_of(message: Message) -> str:
    """One of system, user, assistant and tool."""
    return ROLES[message["role"]]


def blocks_of(message: Message) -> list[Block]:
    """The content as a list of blocks, however it was given."""
    content = message.get("content")
    if not isinstance(content, str):
        return [_block(part) for part in content or ()]
    if is_screenshot(message):
        return [{"type": "image_url", "image_url": {"url": content}}]
    return [{"type": "text", "text": content}]


def _block(part: str | Block) -> Block:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if type_of(part) == "custom_tool_call_output":
        output = unwrapped(part).get("output") or ""
        return {"type": "text", "text": output} if isinstance(output, str) else part
    return part


def is_screenshot(message: Message) -> bool:
    """Whether it answers a computer-use call. LangChain gives the picture's URL as its content."""
    return "langchain" in message and (
        detail(message, "langchain", "additional_kwargs", "type") == "computer_call_output"
    )


def detail(value: Any, *keys: str) -> Any:
    """What stands under these nested keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_of(message: Message) -> str:
    """What was said: no reasoning, media or tool calls."""
    content = message.get("content")
    if isinstance(content, str) and not is_screenshot(message):
        return content
    return "\n".join(block["text"] for block in blocks_of(message) if is_text(block))


def media_of(message: Message) -> list[Block]:
    """Its images, recordings, films and files."""
    return [block for block in blocks_of(message) if kind_of(block) == "media"]


def marked_failed(message: Message) -> bool:
    """Whether a tool result is marked as a failure, which `"status": "error"` does."""
    status = message.get("status") or detail(message, "langchain", "status")
    return status == "error" or bool(message.get("is_error"))


def is_own_words(message: Message) -> bool:
    """False for what an application wrote in the user's role, which teaches nothing."""
    return message.get("own_words") is not False


def sendable(text: str) -> str:
    """The text with lone surrogates, which UTF-8 cannot encode, replaced."""
    if text.isascii():
        return text
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text

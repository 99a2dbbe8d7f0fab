"""What kind of thing a content block is, in any provider's shape. Nothing else needs to know."""

from collections.abc import Iterator
from typing import Any, Literal

Block = dict[str, Any]
Kind = Literal["text", "media", "reasoning", "call", "hosted", "opaque"]
"""A call is run by the application. A hosted call, or its result, was run by the provider."""
MediaType = Literal["image", "audio", "video", "file"]

SEALED_KEYS = frozenset(
    {"signature", "thought_signature", "redacted_content", "redactedContent"}
    | {"encrypted_content", "encrypted_index", "encrypted_stdout"}
)
"""Their values can be read by the provider alone."""
PAYLOAD_KEYS = frozenset({"data", "base64", "file_data", "bytes", "result"})
"""In a media block, their values are base64."""
ADDRESS_KEYS = frozenset({"url", "image_url", "file_url", "audio_url", "video_url", "file_id"})
MIME_KEYS = ("mime_type", "media_type", "mimeType")

_TEXT = frozenset({"text", "input_text", "output_text"})
_GENERATED_IMAGE = "image_generation_call"
_MEDIA: dict[str, MediaType] = {
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), "image"),
    **dict.fromkeys(("audio", "audio_url", "input_audio"), "audio"),
    **dict.fromkeys(("video", "video_url", "input_video"), "video"),
    **dict.fromkeys(("file", "file_url", "input_file", "document", "media"), "file"),
}
_REASONING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content", "reasoningContent")
_CALLS = (
    *("tool_use", "toolUse", "tool_call", "invalid_tool_call", "function_call"),
    *("custom_tool_call", "computer_call"),
)
_HOSTED_USES = ("server_tool_use", "mcp_tool_use")
_HOSTED = (
    *_HOSTED_USES,
    *("server_tool_call", "executable_code", "code_execution_result", _GENERATED_IMAGE),
    *("web_search_call", "file_search_call", "code_interpreter_call", "mcp_call", "mcp_list_tools"),
)
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(_TEXT, "text"),
    **dict.fromkeys(_MEDIA, "media"),
    **dict.fromkeys(_REASONING, "reasoning"),
    **dict.fromkeys(_CALLS, "call"),
    **dict.fromkeys(_HOSTED, "hosted"),
}
# Bedrock Converse gives a block no type, and names it by its only key.
_CONVERSE = frozenset(
    {"text", "image", "audio", "video", "document", "reasoningContent", "toolUse"}
)


def unwrapped(block: Block) -> Block:
    """The provider's own block, where LangChain has put one inside a `non_standard` block."""
    inner = block.get("value") if block.get("type") == "non_standard" else None
    return inner if isinstance(inner, dict) else block


def type_of(block: Block) -> str:
    block = unwrapped(block)
    if isinstance(name := block.get("type"), str):
        return name
    if len(block) == 1 and (key := next(iter(block))) in _CONVERSE:
        return key if isinstance(block[key], str if key == "text" else dict) else ""
    return ""


def kind_of(block: Block) -> Kind:
    name = type_of(block)
    if name in _TEXT and "value" in block and "text" not in block:
        return "opaque"
    return _KINDS.get(name) or ("hosted" if name.endswith("_tool_result") else "opaque")


def is_text(block: Block) -> bool:
    """If so, its words are `block["text"]`."""
    return block.get("type") == "text" or kind_of(block) == "text"


def media_type(block: Block) -> MediaType | None:
    """What a model sees in the block, if that is media. A hosted tool's picture counts too."""
    name = type_of(block)
    if name == _GENERATED_IMAGE:
        return "image"
    if (found := _MEDIA.get(name)) != "file":
        return found
    given = dict(fields_of(block))
    labels = (str(given.get(key))[:20] for key in (*MIME_KEYS, "file_data", "url"))
    return "image" if any(s.startswith(("image/", "data:image/")) for s in labels) else found


def fields_of(block: Block) -> Iterator[tuple[str, Any]]:
    """Every key and value, however deep: providers nest the same few fields differently."""
    for key, value in block.items():
        if isinstance(value, dict):
            yield from fields_of(value)
        else:
            yield key, value


def is_signed(block: Block) -> bool:
    """Whether it is reasoning in Claude's manner: signed, or redacted altogether."""
    seals = ("signature", "data", "redacted_content", "redactedContent")
    return kind_of(block) == "reasoning" and any(k in seals and v for k, v in fields_of(block))


def call_id(block: Block) -> Any:
    """The id by which a result answers a call block."""
    block = unwrapped(block)
    return block.get("call_id", block.get("id"))


def hosted_link(block: Block) -> tuple[str, bool] | None:
    """For Anthropic's hosted calls and results: the id that pairs them, and whether it is the call.

    The result can come a message later than its call.
    """
    block = unwrapped(block)
    if block.get("type") in _HOSTED_USES:
        return str(block.get("id")), True
    if "tool_use_id" in block and kind_of(block) == "hosted":
        return str(block["tool_use_id"]), False
    return None

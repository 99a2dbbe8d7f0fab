"""What a provider needs back of its own replies.

While a turn is running, a reply with reasoning, signatures or hosted calls is sent as it came or
not at all. Once the turn is over, those can go, but only together: OpenAI refuses a hosted call
without the reasoning before it, and Anthropic a citation without its search result.
"""

import re
from collections.abc import Sequence

from ctxmode.blocks import is_signed, is_text, kind_of, unwrapped
from ctxmode.messages import REASONING_KEYS, Message, blocks_of, detail, text_of
from ctxmode.records import Entry
from ctxmode.text import reasoning

_SIGNED_KEYS = (*REASONING_KEYS, "extra_content")
# Anthropic began to check what precedes a thinking block with a later generation than these.
_UNBOUND_MODELS = re.compile(r"claude-(?:[a-z]+-)?[34](?!\d)")


def is_atomic(message: Message) -> bool:
    if message["role"] != "assistant":
        return False
    content = message["content"]
    return (
        any(map(message.get, _SIGNED_KEYS))
        or any("extra_content" in call for call in message.get("tool_calls", ()))
        or (
            isinstance(content, list)
            and any(kind_of(b) in ("reasoning", "hosted") for b in content)
        )
    )


def is_claudes(message: Message, entries: Sequence[Entry]) -> bool:
    """Whether a reply has Claude's signed thinking. LangChain gives Gemini's the same shape."""
    if any(str(_metadata(entry, "model_provider")).startswith("google_genai") for entry in entries):
        return False
    return bool(message.get("thinking_blocks")) or any(map(is_signed, blocks_of(message)))


def is_bound(entry: Entry) -> bool:
    """Whether its thinking may be refused once anything before it changes. In doubt, it may."""
    names = (entry.message.get("model"), _metadata(entry, "model_name"))
    return not any(isinstance(name, str) and _UNBOUND_MODELS.search(name) for name in names)


def _metadata(entry: Entry, key: str) -> object:
    return detail(entry.message, "langchain", "response_metadata", key)


def without_reasoning(message: Message) -> Message:
    plain = {key: value for key, value in message.items() if key not in REASONING_KEYS}
    if "reasoning_content" in message and "tool_calls" in message:
        # DeepSeek refuses a call without the key, in any turn.
        plain["reasoning_content"] = ""
    if message["role"] == "assistant" and isinstance(plain["content"], list):
        plain["content"] = [b for b in plain["content"] if kind_of(b) != "reasoning"] or None
    return plain


def finished(message: Message, *, signatures: bool = False) -> Message:
    """The reply's words and calls. With `signatures`, the calls keep Gemini's."""
    blocks = blocks_of(message)
    if any(kind_of(block) == "opaque" and "id" in unwrapped(block) for block in blocks):
        # An item that we do not know may be answered later, and may need its reasoning.
        return message
    plain = without_reasoning(message)
    if isinstance(plain["content"], list):
        kept = (block for block in plain["content"] if kind_of(block) != "hosted")
        bare = [{"type": "text", "text": b["text"]} if is_text(b) else b for b in kept]
        plain["content"] = bare or None
    if not signatures:
        plain.pop("extra_content", None)
        if "tool_calls" in plain:
            calls = plain["tool_calls"]
            plain["tool_calls"] = [{k: c[k] for k in c if k != "extra_content"} for c in calls]
    return plain


def thinks_aloud(message: Message) -> bool:
    if message["role"] != "assistant":
        return False
    text = text_of(message)
    return reasoning.answer_span(text) != (0, len(text))


def without_thoughts(message: Message) -> Message:
    answer = reasoning.without_reasoning(text_of(message))
    others = [block for block in blocks_of(message) if not is_text(block)]
    said = [{"type": "text", "text": answer}] if answer else []
    return message | {"content": [*others, *said] if others else answer or None}

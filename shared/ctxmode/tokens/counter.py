"""The price in tokens of a text, a message and a list of tools."""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from ctxmode.blocks import SEALED_KEYS, Block, is_text, kind_of, media_type
from ctxmode.memo import remembering
from ctxmode.messages import REASONING_KEYS, Message, blocks_of, is_screenshot
from ctxmode.policy import Policy
from ctxmode.tokens.media import media_tokens
from ctxmode.tokens.tokenizers import Tokenizer, tokenizer_for

MESSAGE_OVERHEAD = 5
"""The role and the marks around one message."""
PROMPT_OVERHEAD = 5
"""The marks that open the prompt and the reply."""

_CACHED_BYTES = 24_000_000
_TOOLS_OVERHEAD = 12
_TOOL_OVERHEAD = 4
_SEALED_REASONING_KEYS = SEALED_KEYS | {"data"}
# What is sealed is base64 of encrypted text, which the provider opens and counts as text:
# about four bytes a token, so five characters or more of base64.
_SEALED_CHARS = 4
# Part of a counter's name. Raise it with any change of price, so that stored counts are redone.
_PRICES_VERSION = 2


class Counter:
    """Counts with one tokenizer and one set of media prices. Safe to share between threads."""

    text: Callable[[str], int]
    """The tokens of a text."""

    def __init__(self, tokenizer: Tokenizer, image_price: int, media_price: int) -> None:
        self.name = (
            tokenizer.name and f"{tokenizer.name}/{image_price}/{media_price}/{_PRICES_VERSION}"
        )
        """The same in every process. None for a user's callable, which may change unseen."""
        self.exact = tokenizer.exact
        self.text = remembering(tokenizer.count, _CACHED_BYTES)
        self._image_price = image_price
        self._media_price = media_price

    def message(self, message: Message) -> int:
        """Everything of a message that a model is sent, its overhead included."""
        content = message.get("content")
        if isinstance(content, str) and not is_screenshot(message):
            tokens = MESSAGE_OVERHEAD + self.text(content)
            if len(message) == 2:
                return tokens
        else:
            tokens = MESSAGE_OVERHEAD + self._blocks(blocks_of(message))
        for key in ("name", "tool_call_id", "refusal"):
            if value := message.get(key):
                tokens += self._value(value) + 1
        if calls := message.get("tool_calls"):
            tokens += self._calls(calls)
        elif call := message.get("function_call"):
            tokens += self._calls([{"id": "", "type": "function", "function": call}])
        for key in REASONING_KEYS:
            if value := message.get(key):
                tokens += self._reasoning(value) + 2
        if message.get("audio"):
            tokens += self._media_price
        return tokens

    def tools(self, tools: Sequence[dict[str, Any]] | None) -> int:
        """Tool definitions, as the JSON that chat templates print."""
        if not tools:
            return 0
        return _TOOLS_OVERHEAD + sum(self._value(tool) + _TOOL_OVERHEAD for tool in tools)

    def _value(self, value: object) -> int:
        if isinstance(value, str):
            return self.text(value)
        return self.text(json.dumps(value, ensure_ascii=False, default=str))

    def _calls(self, calls: Sequence[dict[str, Any]]) -> int:
        # Providers print calls in different ways; escaping usually costs more, but not always.
        tools = [call.get("function") or call["custom"] for call in calls]
        plain = sum(
            self._value(tool["name"])
            + self._value(tool.get("arguments") or tool.get("input") or "{}")
            + self._value(call.get("id") or "")
            + MESSAGE_OVERHEAD
            for call, tool in zip(calls, tools, strict=True)
        )
        return max(plain, self._structure(calls) + len(calls))

    def _blocks(self, blocks: Sequence[Block]) -> int:
        separators = max(len(blocks) - 1, 0)
        return separators + sum(map(self._block, blocks))

    def _block(self, block: Block) -> int:
        if is_text(block):
            return self._value(block.get("text", ""))
        if kind_of(block) == "reasoning":
            return self._reasoning(block) + 2
        if media_type(block):
            return media_tokens(block, self._image_price, self._media_price, self.text)
        return self._structure(block)

    def _structure(self, value: object) -> int:
        """As JSON, but for the media and the sealed values inside it."""
        media: list[Block] = []
        sealed: list[str] = []
        rest = _readable(value, media, sealed)
        seals = sum(map(len, sealed)) // _SEALED_CHARS
        return self._value(rest) + sum(map(self._block, media)) + seals

    def _reasoning(self, value: object) -> int:
        """The greater of the readable text and its seal: a seal holds that same text, or more."""
        if isinstance(value, list | tuple):
            return sum(self._reasoning(item) + 1 for item in value)
        readable, sealed = self._opened(value)
        return max(readable, sealed // _SEALED_CHARS)

    def _opened(self, value: object, key: str = "") -> tuple[int, int]:
        """The tokens of the readable text in a value, and the characters of the sealed."""
        if isinstance(value, str):
            return (0, len(value)) if key in _SEALED_REASONING_KEYS else (self.text(value), 0)
        if isinstance(value, dict):
            parts = [self._opened(item, name) for name, item in value.items()]
        elif isinstance(value, list | tuple):
            parts = [self._opened(item, key) for item in value]
        else:
            parts = []
        return sum(part[0] for part in parts), sum(part[1] for part in parts)


def _readable(value: object, media: list[Block], sealed: list[str], key: str = "") -> object:
    """The value with its media, such as a tool result's screenshot, and its seals moved out."""
    if isinstance(value, str) and key in SEALED_KEYS:
        sealed.append(value)
        return ""
    if isinstance(value, dict):
        if media_type(value):
            media.append(value)
            return None
        return {name: _readable(item, media, sealed, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_readable(item, media, sealed) for item in value]
    return value


def counter_for(policy: Policy) -> Counter:
    """The counter for a policy's tokenizer and media prices. Nearly free after the first call."""
    setting = policy.tokenizer
    return _counter(
        _Identity(setting) if callable(setting) else setting,
        policy.image_tokens,
        policy.media_tokens,
    )


class _Identity:
    """A cache key for a callable, which need not be hashable."""

    def __init__(self, function: Callable[[str], Any]) -> None:
        self.function = function

    def __hash__(self) -> int:
        return id(self.function)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.function is self.function


@lru_cache(maxsize=16)
def _counter(setting: str | Path | _Identity | None, image_price: int, media_price: int) -> Counter:
    tokenizer = tokenizer_for(setting.function if isinstance(setting, _Identity) else setting)
    return Counter(tokenizer, image_price, media_price)

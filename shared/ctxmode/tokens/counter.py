"""The price in tokens of a text, a message and a list of tools."""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from ctxmode.messages import REASONING_BLOCKS, REASONING_KEYS, Block, Message, blocks_of, is_text
from ctxmode.policy import Policy
from ctxmode.tokens.cache import CountCache
from ctxmode.tokens.media import is_media, media_tokens
from ctxmode.tokens.tokenizers import Tokenizer, tokenizer_for

MESSAGE_OVERHEAD = 5
"""The role and the marks around one message."""
PROMPT_OVERHEAD = 5
"""The marks that open the prompt and the reply."""

_TOOLS_OVERHEAD = 12
_TOOL_OVERHEAD = 4
_SEALED_KEYS = frozenset({"signature", "thought_signature", "encrypted_content", "data"})
# Sealed reasoning is base64 of encrypted text, which the provider opens and counts as text:
# about four bytes a token, so five characters or more of base64.
_SEALED_CHARS = 4
# Part of a counter's name. Raise it with any change of price, so that stored counts are redone.
_PRICES_VERSION = 1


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
        self.text = CountCache(tokenizer.count).__getitem__
        self._image_price = image_price
        self._media_price = media_price

    def message(self, message: Message) -> int:
        """Everything of a message that a model is sent, its overhead included."""
        content = message.get("content")
        if isinstance(content, str):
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
        plain = sum(
            self._value(call["function"]["name"])
            + self._value(call["function"].get("arguments") or "{}")
            + self._value(call.get("id") or "")
            + MESSAGE_OVERHEAD
            for call in calls
        )
        return max(plain, self._value(calls) + len(calls))

    def _blocks(self, blocks: Sequence[Block]) -> int:
        separators = max(len(blocks) - 1, 0)
        return separators + sum(map(self._block, blocks))

    def _block(self, block: Block) -> int:
        if is_text(block):
            return self._value(block.get("text", ""))
        if block.get("type") in REASONING_BLOCKS:
            return self._reasoning(block) + 2
        if is_media(block):
            return media_tokens(block, self._image_price, self._media_price, self.text)
        media: list[Block] = []
        rest = _without_media(block, media)
        return self._value(rest) + sum(map(self._block, media))

    def _reasoning(self, value: object) -> int:
        """The greater of the readable text and its seal: a seal holds that same text, or more."""
        if isinstance(value, list | tuple):
            return sum(self._reasoning(item) + 1 for item in value)
        readable, sealed = self._opened(value)
        return max(readable, sealed // _SEALED_CHARS)

    def _opened(self, value: object, key: str = "") -> tuple[int, int]:
        """The tokens of the readable text in a value, and the characters of the sealed."""
        if isinstance(value, str):
            return (0, len(value)) if key in _SEALED_KEYS else (self.text(value), 0)
        if isinstance(value, dict):
            parts = [self._opened(item, name) for name, item in value.items()]
        elif isinstance(value, list | tuple):
            parts = [self._opened(item, key) for item in value]
        else:
            parts = []
        return sum(part[0] for part in parts), sum(part[1] for part in parts)


def _without_media(value: object, media: list[Block]) -> object:
    """Move media out of a block that wraps others, such as a tool result with a screenshot."""
    if isinstance(value, dict):
        if is_media(value):
            media.append(value)
            return None
        return {key: _without_media(item, media) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_media(item, media) for item in value]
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

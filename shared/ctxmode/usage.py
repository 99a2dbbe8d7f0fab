"""A provider's count of a prompt, read from a reply of any client."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from ctxmode.blocks import kind_of

# Each client's names for the parts that add up to the whole prompt. Anthropic and Bedrock count
# cached tokens apart. The others, and LangChain for every provider, include them.
_COUNTS = (
    ("prompt_tokens",),
    ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"),
    ("prompt_token_count",),
    ("promptTokenCount",),
    ("prompt_eval_count",),
)
# Where a framework keeps the client's reply, and where a stream's last event keeps the whole.
_INNER = ("raw", "response", "response_metadata", "metadata", "additional_kwargs")
_USAGE = ("usage_metadata", "usageMetadata", "usage")
_HOSTED_WORK = ("built_in_tool_calls", "tool_outputs")
_DEPTH = 3


def prompt_tokens(reply: object) -> int | None:
    """How long the provider found the prompt, cached tokens included.

    None if it does not say, or if it ran tools of its own: it then reads the prompt once for each
    pass, with the tools' results, and reports the sum.
    """
    layers = list(_layers(reply, _DEPTH))
    usages = [usage for layer in layers for key in _USAGE if (usage := _fields(layer.get(key)))]
    if any(map(_shows_hosted_work, layers)) or any(map(_sums_passes, usages)):
        return None
    for usage in (*usages, *layers):
        for names in _COUNTS:
            if type(usage.get(names[0])) is int:
                return sum(n for n in map(usage.get, names) if type(n) is int and n > 0) or None
    return None


def _fields(value: object) -> Mapping[str, Any]:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, BaseModel):
        return vars(value) | (value.model_extra or {})
    return {}


def _layers(value: object, depth: int) -> Iterator[Mapping[str, Any]]:
    if depth and (fields := _fields(value)):
        yield fields
        for key in _INNER:
            yield from _layers(fields.get(key), depth - 1)


def _shows_hosted_work(layer: Mapping[str, Any]) -> bool:
    lists = (layer.get(key) for key in ("content", "output"))
    blocks = (block for items in lists if isinstance(items, list) for block in items)
    # LangChain's standard blocks show the image tool's work only as an image.
    return (
        any(kind_of(dict(_fields(block))) in ("hosted", "media") for block in blocks)
        or any(map(layer.get, _HOSTED_WORK))
        or any(_fields(layer.get("grounding_metadata")).values())
    )


def _sums_passes(usage: Mapping[str, Any]) -> bool:
    passes = usage.get("iterations")
    return any(_fields(usage.get("server_tool_use")).values()) or (
        isinstance(passes, list) and len(passes) > 1
    )

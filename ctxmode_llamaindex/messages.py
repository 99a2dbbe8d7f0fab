"""LlamaIndex's chat messages as the OpenAI-style dicts that are stored, and back.

Neither way loses anything. What only LlamaIndex knows is stored under the key `llamaindex`; what
only the dict can say rides in `additional_kwargs["ctxmode"]`.
"""

import json
from base64 import b64decode
from collections.abc import Hashable, Mapping
from copy import deepcopy
from typing import Any

from llama_index.core.base.llms.types import (
    CachePoint,
    ChatMessage,
    ContentBlock,
    MessageRole,
    TextBlock,
    ThinkingBlock,
    ToolCallBlock,
)

from ctxmode.dialects.gemini import signature_of
from ctxmode.dialects.llamaindex import SIGNATURES, neutral
from ctxmode.errors import InputError
from ctxmode.messages import ROLES, Message, blocks_of, calls_of, time_in
from ctxmode_llamaindex.blocks import (
    details_of,
    native_block,
    packed,
    plain_fields,
    unpacked,
    with_details,
)

GivenMessage = ChatMessage | Mapping[str, Any]

OWN = "llamaindex"
_ORIGINAL = "ctxmode"
_READ_KEYS = {"role", "content", "tool_calls", "reasoning_content", OWN}
_SENT_KEYS = {*_READ_KEYS, "name", "tool_call_id", "reasoning_details"}


def to_dict(message: GivenMessage) -> Message:
    """A chat message as ctxmode stores it. A dict is taken to be one already."""
    if isinstance(message, Mapping):
        return dict(message)
    if not isinstance(message, ChatMessage):
        raise InputError(f"Expected a ChatMessage or a chat dict; got {type(message).__name__}.")
    stored = _neutral(message)
    original = message.additional_kwargs.get(_ORIGINAL)
    unedited = isinstance(original, dict) and _neutral(_native(original)) == stored
    return deepcopy(original) if original and unedited else stored


def from_dict(message: Message) -> ChatMessage:
    """A stored message as LlamaIndex's own."""
    native = _native(message)
    if _neutral(native) != message:
        native.additional_kwargs[_ORIGINAL] = deepcopy(message)
    return native


def sendable_message(
    message: Message, source: Message | None, *, parse: bool = False
) -> ChatMessage:
    """A prompt's message. While it says what its source does, it keeps the source's own blocks.

    Nothing else of the source goes with it, since only what was counted may be sent. With
    `parse`, the arguments of its calls are dicts, however they were spelled.
    """
    own = (source or {}).get(OWN) or {}
    layout = own.get("blocks", [])
    if source is None or not own or _said(message) != _said(source):
        native = _native({key: message[key] for key in message if key in _SENT_KEYS})
        _sign_calls(native, message, from_gemini=SIGNATURES in own.get("kwargs", {}))
    else:
        signatures = {k: v for k, v in own.get("kwargs", {}).items() if "signature" in k}
        kept = {"kwargs": signatures}
        if layout and sum(place == "call" for place, _ in layout) == len(calls_of(message)):
            kept["blocks"] = layout
        native = _native(message | {"content": source["content"], OWN: kept})
    # A cache point marks the end of one prompt, and some clients refuse it.
    native.blocks = [block for block in native.blocks if not isinstance(block, CachePoint)]
    parse = parse or came_parsed(source)
    for block in native.blocks:
        if isinstance(block, ToolCallBlock) and isinstance(block.tool_kwargs, str):
            # Anthropic's client takes only a dict. OpenAI's spells one in its own way, which can be
            # longer than what was counted.
            parsed = json.loads(block.tool_kwargs)
            if parse or json.dumps(parsed) == block.tool_kwargs:
                block.tool_kwargs = parsed
    return native


def came_parsed(source: Message | None) -> bool:
    """Whether a client gave the arguments of this message's calls as dicts."""
    layout = ((source or {}).get(OWN) or {}).get("blocks", [])
    return any("tool_kwargs" in details for _, details in layout)


def _sign_calls(native: ChatMessage, message: Message, from_gemini: bool) -> None:
    """Gemini's client finds a signature by its block's place, and the calls are the last blocks."""
    signatures = [signature_of(call) for call in calls_of(message)]
    if any(signatures) or from_gemini:
        unsigned = [None] * (len(native.blocks) - len(signatures))
        decoded = [b64decode(text, altchars=b"-_") if text else None for text in signatures]
        native.additional_kwargs[SIGNATURES] = [*unsigned, *decoded]


def _said(message: Message) -> tuple[object, ...]:
    arguments = [call["function"]["arguments"] for call in calls_of(message)]
    return message.get("content") or None, message.get("reasoning_content"), arguments


def key_of(message: GivenMessage) -> Hashable:
    """Cheap, and different whenever the message says something else."""
    if not isinstance(message, ChatMessage):
        return repr(message)
    blocks, kwargs = message.blocks, message.additional_kwargs
    if len(blocks) == 1 and type(blocks[0]) is TextBlock and not kwargs:
        return message.role, blocks[0].text
    fields = (value for block in blocks for value in vars(block).values())
    return message.role, repr(kwargs), *(v if type(v) in (str, bytes) else repr(v) for v in fields)


def _neutral(message: ChatMessage) -> Message:
    role = MessageRole(message.role).value
    # The legacy key `images` has already been turned into blocks.
    kwargs = {k: v for k, v in message.additional_kwargs.items() if k not in (_ORIGINAL, "images")}
    if role in ROLES and not kwargs and [*map(type, message.blocks)] == [TextBlock]:
        return {"role": role, "content": message.content}

    stored, places, kwargs = neutral(role, [*map(plain_fields, message.blocks)], packed(kwargs))
    own: dict[str, Any] = {} if role in ROLES else {"role": role}
    if "tool_calls" in stored and kwargs.get("tool_calls") == stored["tool_calls"]:
        own["calls_in_kwargs"] = bool(kwargs.pop("tool_calls"))
    rebuilt = _by_place(stored)
    if [block for blocks in rebuilt.values() for block in blocks] != message.blocks:
        queues = {place: iter(blocks) for place, blocks in rebuilt.items()}
        own["blocks"] = [
            [place, details_of(block, next(queues[place], None))]
            for place, block in zip(places, message.blocks, strict=True)
        ]
    own |= {"kwargs": kwargs} if kwargs else {}
    return stored | {OWN: own} if own else stored


def _by_place(message: Message) -> dict[str, list[ContentBlock]]:
    reasoning = message.get("reasoning_content")
    thought = isinstance(reasoning, str) and reasoning
    return {
        "reasoning": [ThinkingBlock(content=reasoning)] if thought else [],
        "content": [native_block(block) for block in blocks_of(message)],
        "call": [
            ToolCallBlock(
                tool_call_id=call["id"],
                tool_name=call["function"]["name"],
                tool_kwargs=call["function"]["arguments"],
            )
            for call in calls_of(message)
        ],
        "own": [],
    }


def _native(message: Message) -> ChatMessage:
    own = message.get(OWN) or {}
    rebuilt = _by_place(message)
    blocks = [block for blocks in rebuilt.values() for block in blocks]
    if "blocks" in own:
        queues = {place: iter(blocks) for place, blocks in rebuilt.items()}
        blocks = [with_details(next(queues[place], None), more) for place, more in own["blocks"]]
    kwargs = {key: deepcopy(value) for key, value in message.items() if key not in _READ_KEYS}
    rest = unpacked(own.get("kwargs", {}))
    if (time := time_in(rest)) and kwargs.get("created_at") == time:
        del kwargs["created_at"]
    kwargs |= rest
    if own.get("calls_in_kwargs"):
        kwargs["tool_calls"] = calls_of(message)
    native = ChatMessage(role=own.get("role", message["role"]), blocks=blocks)
    # Not through the constructor, which would read a key named `images` as LlamaIndex's own.
    native.additional_kwargs = kwargs
    return native

"""A prompt's messages with what LangChain's clients need to send each of them back as it came.

The core gives every call as an entry of `tool_calls`. OpenAI's Responses API has other kinds of
call, and ties a reply's items together by their ids: an item with an id must come with the
reasoning that led to it, and reasoning with the item that followed it.
"""

import json
from typing import Any

from langchain_core.messages import BaseMessage

from ctxmode import Prompt
from ctxmode.assembly.replies import finished
from ctxmode.blocks import Block, call_id, is_text, kind_of, type_of, unwrapped
from ctxmode.dialects.langchain import DETAILS
from ctxmode.messages import (
    REASONING_KEYS,
    Call,
    Message,
    blocks_of,
    is_screenshot,
    marked_failed,
    media_of,
    text_of,
)
from ctxmode_langchain.blocks import restored
from ctxmode_langchain.messages import from_dict

_SENT_KEYS = ("content", "tool_calls", "tool_call_id", *REASONING_KEYS)
_NOT_SENT = ("artifact", "type", "invalid_tool_calls")
_TIED_KWARGS = ("tool_outputs", "__openai_function_call_ids__")
"""Where `output_version="v0"` keeps hosted calls and the ids of items."""


def native_messages(prompt: Prompt) -> list[BaseMessage]:
    messages: list[BaseMessage] = []
    custom: set[str] = set()
    pictured = {
        sent["tool_call_id"]
        for sent, source in zip(prompt.messages, prompt.sources, strict=True)
        if sent["role"] == "tool" and source and is_screenshot(source) and media_of(sent)
    }
    for sent, source in zip(prompt.messages, prompt.sources, strict=True):
        details = {
            k: v for k, v in ((source or {}).get(DETAILS) or {}).items() if k not in _NOT_SENT
        }
        if sent["role"] == "tool":
            sent = _result(sent, source, details, custom, pictured)
        custom.update(call["id"] for call in sent.get("tool_calls", ()) if "custom" in call)
        if source is not None and _is_unchanged(sent, source):
            sent = sent | ({"id": source["id"]} if "id" in source else {})
        else:
            details.pop("blocks", None)
            _forget_kwargs(details, "tool_calls", *() if "reasoning" in sent else _TIED_KWARGS)
            if source is not None and sent["role"] == "assistant":
                sent = _changed_reply(sent, source, pictured)
        messages.append(from_dict(sent | {DETAILS: details}))
    return messages


def _is_unchanged(sent: Message, source: Message) -> bool:
    return all((sent.get(key) or None) == (source.get(key) or None) for key in _SENT_KEYS)


def _forget_kwargs(details: dict[str, Any], *names: str) -> None:
    kwargs = details.get("additional_kwargs", {})
    details["additional_kwargs"] = {key: kwargs[key] for key in kwargs if key not in names}


def _result(
    sent: Message,
    source: Message | None,
    details: dict[str, Any],
    custom: set[str],
    pictured: set[str],
) -> Message:
    if source is not None and marked_failed(source):
        sent = sent | {"status": "error"}
    if sent["tool_call_id"] in custom:
        return sent | {"content": [{"type": "custom_tool_call_output", "output": text_of(sent)}]}
    if sent["tool_call_id"] in pictured:
        return sent | {"content": [_as_input_image(media_of(sent)[0])]}
    if source is not None and is_screenshot(source):
        _forget_kwargs(details, "type")
    return sent


def _as_input_image(block: Block) -> Block:
    """The one shape in which the client finds a screenshot."""
    if isinstance(link := block.get("image_url"), dict):
        return {"type": "input_image", "image_url": link.get("url")}
    return block | {"type": "input_image"}


def _changed_reply(sent: Message, source: Message, pictured: set[str]) -> Message:
    originals = _call_blocks(source)
    computer = {id_ for id_, (_, block) in originals.items() if type_of(block) == "computer_call"}
    if computer - pictured:
        # Only a picture may answer a computer call. With a stub, it goes as a function's call.
        sent = finished(sent)
    content, calls = blocks_of(sent), sent.get("tool_calls", [])
    tied = any(kind_of(block) == "reasoning" for block in content)
    for call in calls:
        if call["id"] in originals and (tied or call["id"] in pictured):
            place, block = originals[call["id"]]
            content.insert(place, _as_sent(block, call))
    if not tied and "reasoning" not in sent:
        content = [_without_id(block) for block in content]
    if computer & pictured:
        sent = sent | {"tool_calls": [call for call in calls if call["id"] not in pictured]}
    return sent if content == blocks_of(sent) else sent | {"content": content}


def _call_blocks(source: Message) -> dict[str, tuple[int, Block]]:
    """By the id of each call, the block that made it and that block's place."""
    stored = source.get("content")
    originals = (source.get(DETAILS) or {}).get("blocks") or {}
    given = restored(list(stored) if isinstance(stored, list) else [], originals)
    return {
        str(call_id(block)): (place, block)
        for place, block in enumerate(given)
        if isinstance(block, dict) and kind_of(block) == "call"
    }


def _as_sent(block: Block, call: Call) -> Block:
    """A call's block with the arguments that were counted."""
    if type_of(block) == "function_call":
        return block | {"arguments": call["function"]["arguments"]}
    if type_of(block) == "custom_tool_call":
        return unwrapped(block) | dict(call["custom"])
    if type_of(block) == "computer_call":
        return block
    arguments = json.loads(call["function"]["arguments"])
    return block | {key: arguments for key in ("input", "args") if key in block}


def _without_id(block: Block) -> Block:
    if is_text(block) or kind_of(block) == "call":
        return {key: value for key, value in unwrapped(block).items() if key != "id"}
    return block

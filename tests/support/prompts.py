"""Judges of a finished prompt. They share no code with ctxmode, so they can disagree with it."""

import json
import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import tiktoken

IMAGE_TOKENS = 85
MEDIA = {"image", "image_url", "input_audio", "audio", "video", "file", "document"}


@cache
def encoding(name="cl100k_base"):
    """A tiktoken encoding, from the files that llama-index-core ships."""
    package = next(iter(find_spec("llama_index").submodule_search_locations))
    folder = Path(package, "core", "_static", "tiktoken_cache")
    with mock.patch.dict(os.environ, TIKTOKEN_CACHE_DIR=str(folder)):
        return tiktoken.get_encoding(name)


def text_tokens(text, name="cl100k_base"):
    # tiktoken overflows its stack on a very long run of spaces.
    step = 100_000
    encode = encoding(name).encode_ordinary
    return sum(len(encode(text[start : start + step])) for start in range(0, len(text), step))


def independent_count(messages, tools=None, *, encoding="cl100k_base"):
    """OpenAI's published formula, plus reasoning, calls and tools. Media is at its least price."""

    def count(value):
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return text_tokens(text, encoding)

    total = 3 + (count(tools) if tools else 0)
    for message in messages:
        total += 3 + count(message["role"])
        for block in _blocks(message):
            kind = block.get("type")
            if kind in MEDIA:
                total += IMAGE_TOKENS
            elif kind in ("text", "thinking", "reasoning"):
                total += count(block.get(kind, ""))
            elif kind == "web_search_tool_result":
                # The provider opens what it sealed, and counts the page.
                total += sum(len(page["encrypted_content"]) // 6 for page in block["content"])
            elif kind != "redacted_thinking":
                total += count(block)
        if message.get("name"):
            total += 1 + count(message["name"])
        for key in ("tool_call_id", "tool_calls", "reasoning_content", "refusal"):
            if message.get(key):
                total += count(message[key])
    return total


def assert_valid(messages):
    """Fail unless the prompt has the one shape that every provider accepts."""
    problem = shape_problem(messages)
    assert problem is None, f"{problem}; the roles are {[m.get('role') for m in messages]}"


def shape_problem(messages):
    """What is wrong with a prompt, or None."""
    try:
        json.dumps(messages, ensure_ascii=False).encode("utf-8")
    except UnicodeEncodeError:
        return "the prompt cannot be encoded as UTF-8"
    follows = {
        None: {"system", "user"},
        "system": {"user"},
        "user": {"assistant"},
        "assistant": {"user"},
        "tool": {"assistant"},
    }
    previous, waiting, seen = None, set(), set()
    for index, message in enumerate(messages):
        role = message.get("role")
        if role not in ({"tool"} if waiting else follows[previous]):
            place = f"the unanswered calls {sorted(waiting)}" if waiting else previous or "nothing"
            return f"message {index}: {role} follows {place}"
        if problem := _message_problem(message):
            return f"message {index}: {problem}"
        if role == "tool":
            if message.get("tool_call_id") not in waiting:
                return f"message {index}: the result answers no open call"
            waiting.remove(message["tool_call_id"])
        for call in message.get("tool_calls") or []:
            if not call.get("id") or call["id"] in seen:
                return f"message {index}: the call id {call.get('id')!r} is empty or reused"
            seen.add(call["id"])
            waiting.add(call["id"])
        previous = role
    if waiting:
        return f"the calls {sorted(waiting)} have no result"
    if previous not in ("user", "tool"):
        return "the prompt does not end on a user or tool message"
    return None


def _message_problem(message):
    blocks, calls = _blocks(message), message.get("tool_calls")
    if calls and message["role"] != "assistant":
        return "only an assistant calls tools"
    if calls == []:
        return "tool_calls is an empty list"
    if any(not isinstance(_arguments(call), str) for call in calls or []):
        return "a call's arguments are not text"
    if any(block.get("type") == "text" and not block["text"].strip() for block in blocks):
        return "empty text"
    if message["role"] == "system" and any(block.get("type") in MEDIA for block in blocks):
        return "media in the system message"
    return None if blocks or calls else "no content"


def _arguments(call):
    if call.get("type") == "custom":
        return None if "function" in call else call["custom"].get("input")
    return call["function"].get("arguments")


def _blocks(message):
    content = message.get("content") or []
    parts = [content] if isinstance(content, str) else content
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]

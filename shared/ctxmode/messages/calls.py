"""An assistant's tool calls, in one form."""

import json
from typing import Any

from ctxmode.blocks import Block, call_id, unwrapped
from ctxmode.messages.content import Message, blocks_of

Call = dict[str, Any]


def new_call(id_: object, name: object, arguments: object) -> Call:
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments or {}, ensure_ascii=False)
    return {"id": id_ or "", "type": "function", "function": {"name": name, "arguments": arguments}}


def calls_of(message: Message) -> list[Call]:
    """An assistant's tool calls as `{id, type, function: {name, arguments}}`, arguments as text.

    A custom tool takes free text. Its call has that under `custom`, and as the argument `input`.
    """
    if message["role"] != "assistant":
        return []
    calls = [as_function(call) for call in given_calls(message)]
    if isinstance(message.get("content"), list):
        found = (_call_in(unwrapped(block)) for block in blocks_of(message))
        special = {call["id"]: call for call in found if call}
        calls = [special.pop(call["id"], call) for call in calls] + [*special.values()]
    return calls


def given_calls(message: Message) -> Any:
    legacy = message.get("function_call")
    return message.get("tool_calls") or ([{"function": legacy}] if legacy else [])


def as_function(call: Call) -> Call:
    if "function" in call:
        name, arguments = call["function"]["name"], call["function"].get("arguments")
    else:
        name, arguments = call["custom"]["name"], {"input": call["custom"].get("input") or ""}
    return call | new_call(call.get("id"), name, arguments or "{}")


def _call_in(block: Block) -> Call | None:
    """The calls of OpenAI's Responses API that a function call cannot stand for."""
    if block.get("type") == "custom_tool_call":
        custom = {"name": str(block.get("name")), "input": str(block.get("input") or "")}
        return as_function({"id": str(call_id(block)), "custom": custom})
    if block.get("type") == "computer_call":
        actions = {key: block[key] for key in ("action", "actions") if key in block}
        return new_call(str(call_id(block)), "computer", actions)
    return None

"""LangChain's messages as the OpenAI chat dicts that ctxmode stores, and back.

What only LangChain understands is stored under the key `langchain`. Keys of a dict that LangChain
has no place for travel in `additional_kwargs["ctxmode"]`.
"""

import json
import reprlib
from base64 import b64encode
from collections.abc import Hashable, Iterable, Mapping
from copy import deepcopy
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    MessageLikeRepresentation,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
    message_chunk_to_message,
)
from langchain_core.prompt_values import PromptValue
from pydantic import BaseModel

from ctxmode import InputError
from ctxmode.bridge import Dialect
from ctxmode.dialects.gemini import signature_of
from ctxmode.dialects.langchain import CARRIED, DETAILS, DEVELOPER, LIFTED, SIGNATURES, neutral
from ctxmode.messages import Message, calls_of, check_json, checked, time_in
from ctxmode_langchain import blocks

Messages = Iterable[MessageLikeRepresentation] | PromptValue

_NO_REFUSAL = {"refusal": None}
"""What `ChatOpenAI` puts on an ordinary reply."""
_CLASSES: dict[str, type[BaseMessage]] = {
    "user": HumanMessage,
    "assistant": AIMessage,
    "system": SystemMessage,
    "developer": SystemMessage,
    "tool": ToolMessage,
    "function": FunctionMessage,
}
_PLACED = {"role", "content", "name", "id", "tool_calls", "tool_call_id", "created_at", DETAILS}


def to_dicts(messages: Messages) -> list[Message]:
    """Chat dicts for `Session.add`, from anything that LangChain takes as messages."""
    return [to_dict(message) for message in listed(messages)]


def from_dicts(messages: Iterable[Mapping[str, Any]]) -> list[BaseMessage]:
    """LangChain's messages, from chat dicts such as those of `Session.messages`."""
    return [from_dict(checked(m, f"Message {number}")) for number, m in enumerate(messages, 1)]


def listed(messages: Messages) -> list[BaseMessage]:
    if isinstance(messages, str | Mapping | BaseMessage):
        raise InputError(f"Expected a list of messages; got one {type(messages).__name__}.")
    if type(messages) is list and all(issubclass(k, BaseMessage) for k in set(map(type, messages))):
        return messages
    try:
        return convert_to_messages(messages)
    except (ValueError, TypeError, KeyError, NotImplementedError) as error:
        raise InputError(f"LangChain cannot read these as messages: {error!s:.300}") from error


def to_dict(given: BaseMessage) -> Message:
    message = message_chunk_to_message(given)
    fields = vars(message) | (message.model_extra or {})
    if "artifact" in fields:
        fields["artifact"] = _artifact(fields["artifact"])
    return neutral({name: storable(value) for name, value in fields.items()})


def from_dict(stored: Message) -> BaseMessage:
    message: Message = {k: v if isinstance(v, str) else deepcopy(v) for k, v in stored.items()}
    role, fields = message["role"], message.get(DETAILS) or {}
    content = message.get("content")
    if isinstance(content, list) or "blocks" in fields:
        content = blocks.restored(list(content or []), fields.pop("blocks", {}))
    kwargs = fields.pop("additional_kwargs", {})
    kwargs |= {name: message[name] for name in LIFTED if name in message}
    if "created_at" in message and message["created_at"] != time_in(kwargs):
        kwargs["created_at"] = message["created_at"]
    if role == "tool" and message.get("status") == "error":
        fields["status"] = message.pop("status")
    carried = {k: v for k, v in message.items() if k not in _PLACED and k not in LIFTED}
    fields["id"] = message["id"] if isinstance(message.get("id"), str) else None
    if "id" in message and fields["id"] is None:
        carried["id"] = message["id"]
    if carried:
        kwargs[CARRIED] = carried

    kind, name = _CLASSES[role], message.get("name")
    if fields.pop("type", None) == "chat":
        kind, fields["role"] = ChatMessage, role
    elif role == "developer":
        kwargs[DEVELOPER] = role
    elif role == "tool":
        fields["tool_call_id"] = message.get("tool_call_id") or ""
    elif role == "function":
        name = name or ""
    elif role == "assistant" and message.get("tool_calls"):
        fields |= _calls(message, fields.get("invalid_tool_calls", []))
        signed = ((call.get("id"), signature_of(call)) for call in message["tool_calls"])
        if signatures := {id_: signature for id_, signature in signed if signature}:
            kwargs[SIGNATURES] = signatures
        content = blocks.with_custom_calls(content, message["tool_calls"])
    content = "" if content is None else content
    return kind(content=content, name=name, additional_kwargs=kwargs, **fields)


def _calls(message: Message, known_invalid: list[Any]) -> dict[str, list[Any]]:
    valid, invalid = [], []
    # Those that LangChain found invalid come last, and were stored with its reasons.
    unjudged = message["tool_calls"][: len(message["tool_calls"]) - len(known_invalid)]
    for given, call in zip(unjudged, calls_of(message | {"content": None}), strict=False):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        try:
            parsed = (
                {"__arg1": given["custom"].get("input") or ""}
                if "custom" in given
                else json.loads(arguments)
            )
        except (ValueError, RecursionError):
            parsed = None
        found = {"name": name, "id": given.get("id")}
        if isinstance(parsed, dict):
            valid.append(found | {"args": parsed})
        else:
            invalid.append(found | {"args": arguments, "error": None})
    return {"tool_calls": valid, "invalid_tool_calls": invalid + known_invalid}


def storable(value: Any) -> Any:
    """As JSON. An object that JSON cannot hold, such as a tool's artifact, is described."""
    if value is None or isinstance(value, str):
        return value
    if type(value) in (dict, list) and not value:
        return type(value)()
    return json.loads(json.dumps(value, ensure_ascii=False, skipkeys=True, default=_described))


def _artifact(value: object) -> object:
    """No model is sent an artifact, so one that cannot be stored must not end the run."""
    try:
        plain = storable(value)
        check_json({DETAILS: {"artifact": plain}}, "An artifact")
    except (ValueError, RecursionError):
        return reprlib.repr(value)
    return plain


def _described(value: object) -> object:
    if isinstance(value, BaseModel):
        return dict(value)
    return b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _key(message: BaseMessage) -> Hashable:
    """Runs for every message of every call. The id is left out: it can change on each call."""
    fields = message.__dict__
    content, kwargs, kind = fields["content"], fields["additional_kwargs"], type(message)
    if type(content) is str and not fields["name"] and (not kwargs or kwargs == _NO_REFUSAL):
        if kind is HumanMessage:
            return content
        if kind is AIMessage and not (fields["tool_calls"] or fields["invalid_tool_calls"]):
            return (content,)
    calls = fields.get("tool_calls"), fields.get("invalid_tool_calls")
    return (
        fields.get("role") or fields["type"],
        content if type(content) is str else _frozen(content),
        repr(calls) if calls[0] or calls[1] else fields.get("tool_call_id"),
        fields["name"],
        _frozen(kwargs) if kwargs and kwargs != _NO_REFUSAL else None,
    )


def _frozen(value: object) -> Hashable:
    """Not `repr`: a string remembers its hash, so a large image is read only once."""
    if isinstance(value, str) or value is None:
        return value
    if isinstance(value, dict):
        return tuple([(name, _frozen(item)) for name, item in value.items()])
    return tuple(map(_frozen, value)) if isinstance(value, list) else repr(value)


DIALECT = Dialect(to_dict, _key)

"""LangChain's messages as the OpenAI chat dicts that ctxmode stores, and back.

What only LangChain understands is stored under the key `langchain`. Keys of a dict that LangChain
has no place for travel in `additional_kwargs["ctxmode"]`.
"""

import json
import reprlib
from base64 import b64encode
from collections.abc import Hashable, Iterable, Mapping
from copy import deepcopy
from functools import cache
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
from ctxmode.messages import REASONING_KEYS, Message, calls_of, check_json, checked, moment
from ctxmode_langchain import blocks

Messages = Iterable[MessageLikeRepresentation] | PromptValue

DETAILS = "langchain"
_CARRIED = "ctxmode"
_DEVELOPER = "__openai_role__"
_NO_REFUSAL = {"refusal": None}
"""What `ChatOpenAI` puts on an ordinary reply."""
_ROLES = {"human": "user", "ai": "assistant"}
_CLASSES: dict[str, type[BaseMessage]] = {
    "user": HumanMessage,
    "assistant": AIMessage,
    "system": SystemMessage,
    "developer": SystemMessage,
    "tool": ToolMessage,
    "function": FunctionMessage,
}
_NEUTRAL_KWARGS = (*REASONING_KEYS, "refusal", "audio", "extra_content", "function_call")
_PLACED = {"role", "content", "name", "id", "tool_calls", "tool_call_id", "created_at", DETAILS}
_OWN_FIELDS = {"type", "role", "content", "name", "id", "tool_call_id", "additional_kwargs"}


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
    kwargs = dict(message.additional_kwargs)
    details = {
        name: value
        for name, value in (vars(message) | (message.model_extra or {})).items()
        if name not in _OWN_FIELDS and not _is_default(message, name, value)
    }
    result: Message = {"role": _ROLES.get(message.type, message.type), "content": message.content}
    if isinstance(message, ChatMessage):
        result["role"], details["type"] = message.role, "chat"
    elif isinstance(message, SystemMessage) and kwargs.get(_DEVELOPER) == "developer":
        result["role"] = kwargs.pop(_DEVELOPER)
    for name in ("name", "id", "tool_call_id"):
        if (value := getattr(message, name, None)) is not None:
            result[name] = value
    result |= {name: kwargs.pop(name) for name in _NEUTRAL_KWARGS if name in kwargs}
    if _is_time(kwargs.get("created_at")):
        result["created_at"] = kwargs.pop("created_at")
    if isinstance(kwargs.get(_CARRIED), dict):
        result = kwargs.pop(_CARRIED) | result

    valid, invalid = details.pop("tool_calls", []), details.get("invalid_tool_calls", [])
    calls = [_call(call, _json(call["args"])) for call in valid]
    calls += [_call(call, call["args"] or "") for call in invalid]
    if calls:
        result["tool_calls"] = calls
    if isinstance(message.content, list):
        ids = {call["id"] for call in calls}
        result["content"], originals = blocks.neutral(message.content, ids)
        if originals:
            details["blocks"] = originals
    if "artifact" in details:
        details["artifact"] = _artifact(details["artifact"])
    if kwargs:
        details["additional_kwargs"] = kwargs
    if details:
        result[DETAILS] = details
    return {name: storable(value) for name, value in result.items()}


def from_dict(stored: Message) -> BaseMessage:
    message: Message = {k: v if isinstance(v, str) else deepcopy(v) for k, v in stored.items()}
    role, fields = message["role"], message.get(DETAILS) or {}
    content = message.get("content")
    if originals := fields.pop("blocks", None):
        content = blocks.restored(list(content or []), originals)
    kwargs = fields.pop("additional_kwargs", {})
    kwargs |= {name: message[name] for name in (*_NEUTRAL_KWARGS, "created_at") if name in message}
    carried = {k: v for k, v in message.items() if k not in _PLACED and k not in _NEUTRAL_KWARGS}
    fields["id"] = message["id"] if isinstance(message.get("id"), str) else None
    if "id" in message and fields["id"] is None:
        carried["id"] = message["id"]
    if carried:
        kwargs[_CARRIED] = carried

    kind, name = _CLASSES[role], message.get("name")
    if fields.pop("type", None) == "chat":
        kind, fields["role"] = ChatMessage, role
    elif role == "developer":
        kwargs[_DEVELOPER] = role
    elif role == "tool":
        fields["tool_call_id"] = message.get("tool_call_id") or ""
    elif role == "function":
        name = name or ""
    elif role == "assistant" and message.get("tool_calls"):
        fields |= _calls(message, fields.get("invalid_tool_calls", []))
    content = "" if content is None else content
    return kind(content=content, name=name, additional_kwargs=kwargs, **fields)


def _is_default(message: BaseMessage, name: str, value: object) -> bool:
    defaults = _defaults(message.__class__)
    # The type first: an artifact may be an array, whose comparison is no truth value.
    return name in defaults and type(value) is type(defaults[name]) and value == defaults[name]


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    fields = kind.model_fields.items()
    return {name: field.get_default(call_default_factory=True) for name, field in fields}


def _is_time(value: object) -> bool:
    try:
        return isinstance(value, str) and bool(moment(value))
    except ValueError:
        return False


def _call(call: Mapping[str, Any], arguments: str) -> dict[str, Any]:
    function = {"name": call["name"] or "", "arguments": arguments}
    return {"id": call["id"], "type": "function", "function": function}


def _calls(message: Message, known_invalid: list[Any]) -> dict[str, list[Any]]:
    valid, invalid = [], []
    # Those that LangChain found invalid come last, and were stored with its reasons.
    unjudged = message["tool_calls"][: len(message["tool_calls"]) - len(known_invalid)]
    for given, call in zip(unjudged, calls_of(message), strict=False):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        try:
            parsed = json.loads(arguments)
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
    return value if isinstance(value, str) else json.loads(_json(value))


def _artifact(value: object) -> object:
    """No model is sent an artifact, so one that cannot be stored must not end the run."""
    try:
        plain = storable(value)
        check_json({DETAILS: {"artifact": plain}}, "An artifact")
    except (ValueError, RecursionError):
        return reprlib.repr(value)
    return plain


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, skipkeys=True, default=_described)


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

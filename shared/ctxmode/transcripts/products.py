"""One conversation of an export from ChatGPT, Claude or Open WebUI, as the person last saw it.

Each keeps edits and regenerated replies as a tree, of which one path is read. Reasoning is left
out, and so are pictures and files, except for a mark and any text that was taken from them.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from ctxmode.errors import InputError
from ctxmode.messages import Message, check_name, checked, time_in

Record = Mapping[str, Any]

_CITATION = re.compile("\ue200[^\ue201]{0,500}\ue201")
_WORKINGS = re.compile(
    r'<details type="(?:reasoning|tool_calls|code_interpreter)".*?(?:</details>\s*|\Z)', re.DOTALL
)
_UNSEEN = ("thoughts", "reasoning_recap", "user_editable_context", "model_editable_context")


class Exported(NamedTuple):
    id: str | None
    messages: list[Message]
    user: str | None


def is_exported(record: object) -> bool:
    return _reader_of(record) is not None


def title_of(record: object) -> str:
    fields = record if isinstance(record, dict) else {}
    titles = (fields.get(key) for key in ("title", "name", "id", "uuid"))
    return next((f" {title!r:.60}" for title in titles if title), "")


def exported(record: Any) -> Exported:
    """Raises `InputError` with the cause if the conversation cannot be read."""
    if (reader := _reader_of(record)) is None:
        raise InputError("it is not a conversation as ChatGPT, Claude or Open WebUI export it.")
    try:
        name, given, user = reader(record)
    except KeyError as error:
        raise InputError(f"it lacks {error!s:.60}.") from None
    except (AttributeError, TypeError):
        raise InputError("a field of it has another type than the format gives it.") from None
    return Exported(
        check_name("its id", name) if name else None,
        [checked(message, f"message {number}") for number, message in enumerate(given, 1)],
        check_name("its user", user) if user else None,
    )


def _reader_of(record: object) -> Callable[[Record], Exported] | None:
    if not isinstance(record, dict):
        return None
    if isinstance(record.get("mapping"), dict):
        return _from_chatgpt
    if isinstance(record.get("chat_messages"), list):
        return _from_claude
    chat = record.get("chat", record)
    history = chat.get("history") if isinstance(chat, dict) else None
    return _from_open_webui if isinstance(history, dict) and "messages" in history else None


def _path(nodes: Mapping[str, Record], leaf: str | None, parent: str) -> list[Record]:
    """From the root to `leaf`, or if none is named, to the last node that has no child."""
    if not leaf:
        parents = {node.get(parent) for node in nodes.values()}
        leaf = next((name for name in reversed(list(nodes)) if name not in parents), None)
    if leaf and leaf not in nodes:
        raise InputError(f"its last message, {leaf!r:.50}, is not among its messages.")
    path: list[Record] = []
    while leaf is not None and leaf in nodes:
        path.append(nodes[leaf])
        leaf = path[-1].get(parent)
        if len(path) > len(nodes):
            raise InputError("its messages answer one another in a circle.")
    return path[::-1]


class _Clock:
    """A message without a time has that of the one before it, or of its conversation."""

    def __init__(self, began: object) -> None:
        self._time: str | None = None
        self.at(began)

    def at(self, given: object) -> dict[str, str]:
        if given:
            self._time = time_in({"created_at": float(given) if type(given) is Decimal else given})
            if self._time is None:
                raise InputError(f"{given!r:.40} is not a time.")
        return {"created_at": self._time} if self._time else {}


def _call(name: str, call_id: str, arguments: object) -> Message:
    function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False, default=float)}
    call = {"id": call_id, "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def _round(name: str | None, number: int, arguments: object, result: str) -> list[Message]:
    """Neither product's tool ids and names are ones that a provider takes."""
    plain, call_id = re.sub(r"[^\w-]", "_", name or "tool", flags=re.ASCII), f"call{number:05}"
    answer = {"role": "tool", "tool_call_id": call_id, "content": result}
    return [_call(plain[:64], call_id, arguments), answer]


def _from_chatgpt(record: Record) -> Exported:
    clock, messages, asked = _Clock(record.get("create_time")), list[Message](), ""
    for node in _path(record["mapping"], record.get("current_node"), "parent"):
        if not (message := node.get("message")):
            continue
        role, content = message["author"]["role"], message.get("content") or {}
        hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        text = "" if content.get("content_type") in _UNSEEN else _chatgpt_text(content)
        if not text.strip() or (hidden and role != "tool"):
            continue
        time = clock.at(message.get("create_time"))
        if role == "tool":
            arguments, asked = {"input": asked} if asked else {}, ""
            made = _round(message["author"].get("name"), len(messages), arguments, text)
            messages += [one | time for one in made]
        elif role == "assistant" and message.get("recipient") not in (None, "all"):
            asked = text
        else:
            messages.append({"role": role, "content": text} | time)
    return Exported(record.get("conversation_id") or record.get("id"), messages, None)


def _chatgpt_text(content: Record) -> str:
    def said(part: Any) -> str:
        if isinstance(part, str):
            return part
        is_image = part.get("content_type") == "image_asset_pointer"
        return str(part.get("text") or "[image]" * is_image)

    parts = content.get("parts") or [content.get("text") or content.get("result")]
    parts = [parts] if isinstance(parts, str) else parts
    return _CITATION.sub("", "\n".join(filter(None, map(said, filter(None, parts)))))


def _from_claude(record: Record) -> Exported:
    path = record["chat_messages"]
    if all(message.get("parent_message_uuid") for message in path[1:]) and len(path) > 1:
        nodes = {message["uuid"]: message for message in path}
        path = _path(nodes, record.get("current_leaf_message_uuid"), "parent_message_uuid")
    clock, messages = _Clock(record.get("created_at")), list[Message]()
    for message in path:
        time = clock.at(message.get("created_at"))
        messages += [one | time for one in _claude_messages(message, len(messages))]
    return Exported(record.get("uuid"), messages, (record.get("account") or {}).get("uuid"))


def _claude_messages(message: Record, number: int) -> Iterator[Message]:
    role = {"human": "user"}.get(sender := message["sender"].lower(), sender)
    for file in message.get("attachments") or ():
        if text := file.get("extracted_content"):
            named = f"[{file.get('file_name') or 'pasted'}]\n{text}"
            yield {"role": "user", "content": named, "own_words": False}
    said: list[str] = []
    asked: Record = {}
    for block in message.get("content") or [{"type": "text", "text": message.get("text")}]:
        if block.get("type") == "tool_use":
            asked = block.get("input") or {}
        elif block.get("type") == "tool_result":
            given = block.get("content") or ""
            texts = [given] if isinstance(given, str) else [one.get("text") for one in given]
            result, number = "\n".join(filter(None, texts)), number + 2
            call, answer = _round(block.get("name"), number, asked, result)
            yield call | {"content": "\n\n".join(said) or None}
            yield answer | ({"status": "error"} if block.get("is_error") else {})
            said, asked = [], {}
        elif (block.get("text") or "").strip():
            said.append(block["text"].strip())
    if said or (role == "user" and message.get("files") and not message.get("attachments")):
        yield {"role": role, "content": "\n\n".join(said) or "[file]"}


def _from_open_webui(record: Record) -> Exported:
    chat = record.get("chat", record)
    history = chat["history"]
    clock = _Clock(record.get("created_at") or chat.get("timestamp"))
    messages = []
    for node in _path(history["messages"], history.get("currentId"), "parentId"):
        role, text = node["role"], node.get("content") or ""
        text = _WORKINGS.sub("", text) if role == "assistant" else text
        if text.strip() or (role == "user" and node.get("files")):
            time = clock.at(node.get("timestamp"))
            messages.append({"role": role, "content": text or "[file]"} | time)
    return Exported(record.get("id") or chat.get("id"), messages, record.get("user_id"))

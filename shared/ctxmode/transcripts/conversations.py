"""Finding the conversations in a file."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ctxmode.errors import InputError
from ctxmode.messages import Message, check_json
from ctxmode.transcripts.dialects import embedded_json, is_message, to_messages
from ctxmode.transcripts.files import Document, Route, read_documents

_MESSAGES_KEYS = ("messages", "conversations", "conversation", "chat_history")
_SESSION_KEYS = ("session_id", "conversation_id", "thread_id")
# Where a LlamaIndex memory, a LangChain `dumpd` and a classic LangChain memory keep the rest.
_WRAPPER_KEYS = ("chat_store", "primary_memory", "kwargs", "chat_memory")


class Transcript(NamedTuple):
    id: str | None
    messages: list[Message]
    tools: list[dict[str, Any]] | None = None


class _Part(NamedTuple):
    """A value, and where in its file it is."""

    value: Any
    document: Document
    route: Route = ()

    def at(self, step: str | int) -> "_Part":
        return _Part(self.value[step], self.document, (*self.route, step))

    def items(self) -> list["_Part"]:
        return [self.at(index) for index in range(len(self.value))]

    def error(self, problem: object, kind: type[InputError] = InputError) -> InputError:
        return kind(f"{self.document.place(self.route)}: {problem}")


def read_transcripts(path: str | os.PathLike[str]) -> list[Transcript]:
    """Every conversation in a JSON or JSON Lines file, as OpenAI chat dicts.

    Raises `InputError`, naming the line and the cause, unless the whole file can be read.
    """
    return transcripts_in(read_documents(Path(path)), Path(path))


def transcripts_in(documents: list[Document], path: Path) -> list[Transcript]:
    parts = [_Part(document.value, document) for document in documents]
    if len(parts) == 1 and isinstance(parts[0].value, list):
        parts = parts[0].items()
    if parts and _is_message(parts[0]):
        transcripts = _by_session(parts)
    else:
        transcripts = [found for part in parts for found in _conversations(part)]
    if not any(transcript.messages for transcript in transcripts):
        raise InputError(f"{path} holds no messages.")
    return transcripts


def _is_message(part: _Part) -> bool:
    return is_message(part.value) and not _message_lists(part.value)


def _message_lists(record: dict[str, Any]) -> list[str]:
    return [key for key in _MESSAGES_KEYS if isinstance(record.get(key), list)]


def _by_session(parts: list[_Part]) -> list[Transcript]:
    """Bare messages are one conversation, unless they name theirs, as a table's rows do."""
    messages = [_read(part, number) for number, part in enumerate(parts, 1)]
    names = [_name(part.value, _SESSION_KEYS) for part in parts]
    if None in names:
        if len(set(names)) > 2:
            raise parts[names.index(None)].error("others name their session, but not this message.")
        names = [None] * len(parts)
    sessions: dict[str | None, list[Message]] = {}
    for name, found in zip(names, messages, strict=True):
        sessions.setdefault(name, []).extend(found)
    return [Transcript(name, found) for name, found in sessions.items()]


def _conversations(part: _Part) -> Iterator[Transcript]:
    record = part.value
    if isinstance(record, list):
        yield Transcript(None, _messages(part.items()))
    elif not isinstance(record, dict):
        raise part.error(f"expected a message or a conversation, but found {record!r:.40}.")
    elif record.get("format") == "ctxmode.snapshot":
        raise part.error(
            "this is a snapshot, not a transcript. `ctxmode import` restores it, and "
            "`ctxmode export --transcript` writes its messages."
        )
    elif keys := _message_lists(record):
        if len(keys) > 1:
            raise part.error(f'both "{keys[0]}" and "{keys[1]}" hold messages. Keep one.')
        name = _name(record, ("id", *_SESSION_KEYS))
        yield Transcript(name, _system(part) + _messages(part.at(keys[0]).items()), _tools(part))
    elif is_message(record):
        raise part.error("a single message stands among whole conversations.")
    elif isinstance(record.get("store"), dict):
        yield from _chat_store(part.at("store"))
    elif wrapper := next((key for key in _WRAPPER_KEYS if isinstance(record.get(key), dict)), None):
        yield from _conversations(part.at(wrapper))
    elif "token_flush_size" in record:
        raise part.error(
            "a LlamaIndex Memory saves its settings but not its messages. "
            'Save [m.model_dump(mode="json") for m in memory.get_all()].'
        )
    else:
        raise part.error(
            'not a transcript: expected a message with a "role", or an object with a list of '
            f'"messages", but found the keys {list(record)!r:.80}.'
        )


def _chat_store(store: _Part) -> Iterator[Transcript]:
    for name, messages in store.value.items():
        if not isinstance(messages, list):
            raise store.at(name).error(f"{name!r:.40} in the chat store is not a list of messages.")
        yield Transcript(name, _messages(store.at(name).items()))


def _name(record: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((str(record[key]) for key in keys if isinstance(record.get(key), str | int)), None)


def _messages(parts: list[_Part]) -> list[Message]:
    return [message for number, part in enumerate(parts, 1) for message in _read(part, number)]


def _read(part: _Part, number: int) -> list[Message]:
    if isinstance(part.value, dict) and _message_lists(part.value):
        raise part.error("a whole conversation stands among single messages.")
    try:
        return to_messages(part.value, f"message {number}")
    except InputError as error:
        raise part.error(error, type(error)) from None


def _system(conversation: _Part) -> list[Message]:
    """ShareGPT files and Anthropic requests keep the system prompt beside the messages."""
    if not (system := conversation.value.get("system")):
        return []
    return _messages(
        [conversation.at("system")._replace(value={"role": "system", "content": system})]
    )


def _tools(conversation: _Part) -> list[dict[str, Any]] | None:
    key = "tools" if conversation.value.get("tools") else "functions"
    if not (tools := conversation.value.get(key)):
        return None
    tools = embedded_json(tools)
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise conversation.at(key).error(f'"{key}" is not a list of tool definitions.')
    try:
        check_json(tools, "the list of tools")
    except InputError as error:
        raise conversation.at(key).error(error, type(error)) from None
    return [_tool(tool) for tool in tools] or None


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    if "type" in tool:
        return tool
    function = {"parameters" if key == "input_schema" else key: tool[key] for key in tool}
    return {"type": "function", "function": function}

"""Finding the conversations in a file."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ctxmode.errors import InputError
from ctxmode.messages import Message, check_json, role_of
from ctxmode.transcripts.dialects import embedded_json, is_message, to_messages
from ctxmode.transcripts.exports import Transcript, conversations_of, is_export
from ctxmode.transcripts.files import WHAT_IS_READ, Document, Route, read_documents, sources_of
from ctxmode.transcripts.products import exported, is_exported

_MESSAGES_KEYS = ("messages", "conversations", "conversation", "chat_history")
_SESSION_KEYS = (
    "session_id",
    "conversation_id",
    "thread_id",
    "chat_id",
    "dialog_id",
    "dialogue_id",
)
_USER_KEYS = ("user_id", "user")
# Where a LlamaIndex memory, a LangChain `dumpd` and a classic LangChain memory keep the rest.
_WRAPPER_KEYS = ("chat_store", "primary_memory", "kwargs", "chat_memory")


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


def read_transcripts(
    path: str | os.PathLike[str], on_skip: Callable[[str], None] | None = None
) -> list[Transcript]:
    """Every conversation in a JSON or JSON Lines file or an export, as OpenAI chat dicts.

    Raises `InputError`, naming the place and the cause, unless the whole file can be read. With
    `on_skip`, a conversation of an export that cannot be read is described to it and left out.
    """
    if not is_export(sources := sources_of(Path(path))):
        return transcripts_in(read_documents(Path(path)), Path(path))
    if not (transcripts := list(conversations_of(sources, on_skip or _refuse))):
        raise InputError(f"{path} holds no messages.")
    return transcripts


def _refuse(problem: str) -> None:
    raise InputError(problem)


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
    rows: dict[str | None, list[_Row]] = {}
    for name, part, found in zip(names, parts, messages, strict=True):
        rows.setdefault(name, []).append(_Row(_name(part.value, _USER_KEYS), found))
    return [one for name, own in rows.items() for one in _by_user(name, own, parts[0])]


class _Row(NamedTuple):
    user: str | None
    messages: list[Message]


def _by_user(name: str | None, rows: list[_Row], first: _Part) -> Iterator[Transcript]:
    """Some tables number each user's chats from 1, and some have no chats, only users."""
    asking = (row for row in rows if any(role_of(one) == "user" for one in row.messages))
    users: dict[str | None, list[Message]] = {row.user: [] for row in asking}
    if len(users) > 1 and all(row.user in users for row in rows):
        for row in rows:
            users[row.user] += row.messages
        for user, messages in users.items():
            yield Transcript("-".join(filter(None, [user, name])) or None, messages, user=user)
    elif len(users) > 1 and name is None:
        raise first.error('the messages are several users\'. Give each a "chat_id" or a "user_id".')
    else:
        # A chat among several people is none of theirs.
        owner = next(iter(users)) if len(users) == 1 else None
        yield Transcript(name, [one for row in rows for one in row.messages], user=owner)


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
    elif record.get("format") == "ctxmode.memory":
        raise part.error("this is a user's memory, which `ctxmode memory import` reads.")
    elif is_exported(record):
        yield _from_product(part)
    elif keys := _message_lists(record):
        if len(keys) > 1:
            raise part.error(f'both "{keys[0]}" and "{keys[1]}" hold messages. Keep one.')
        name = _name(record, ("id", *_SESSION_KEYS))
        messages = _system(part) + _messages(part.at(keys[0]).items())
        yield Transcript(name, messages, _tools(part), _name(record, _USER_KEYS))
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
            f'"messages", but found the keys {list(record)!r:.80}. {WHAT_IS_READ}'
        )


def _from_product(part: _Part) -> Transcript:
    try:
        name, messages, user = exported(part.value)
    except InputError as error:
        raise part.error(error, type(error)) from None
    return Transcript(name, messages, user=user)


def _chat_store(store: _Part) -> Iterator[Transcript]:
    for name, messages in store.value.items():
        if not isinstance(messages, list):
            raise store.at(name).error(f"{name!r:.40} in the chat store is not a list of messages.")
        yield Transcript(name, _messages(store.at(name).items()))


def _name(record: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    """The keys may be written in any style: chat_id, chatId or "Chat ID"."""
    given = {_spelling(key): value for key, value in record.items()}
    return next(filter(None, (_as_name(given.get(_spelling(key))) for key in keys)), None)


def _as_name(value: object) -> str:
    # pandas writes a column of whole numbers that has a gap as 1.0, 2.0.
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip() if type(value) in (str, int, float) else ""


def _spelling(key: str) -> str:
    return "".join(filter(str.isalnum, key.lower()))


def _messages(parts: list[_Part]) -> list[Message]:
    return [message for number, part in enumerate(parts, 1) for message in _read(part, number)]


def _read(part: _Part, number: int) -> list[Message]:
    if isinstance(part.value, dict) and _message_lists(part.value):
        raise part.error("a whole conversation stands among single messages.")
    try:
        return to_messages(part.value, f"message {number}")
    except InputError as error:
        # Where the first message is of no known shape, the file is likely another product's.
        hint = f" {WHAT_IS_READ}" if number == 1 and not _is_familiar(part.value) else ""
        raise part.error(f"{error}{hint}", type(error)) from None


def _is_familiar(record: object) -> bool:
    return isinstance(record, dict) and "role" in record and "content" in record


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

"""Keeping the state protocol's marker out of what the application gets, and in the log."""

import json
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk

from ctxmode import StateFilter
from ctxmode.facts.state import state_updates
from ctxmode.messages import Message, blocks_of, is_text, text_of
from ctxmode_langchain import private

_UPDATES = "ctxmode_state"
"""The key in a reply's `response_metadata` under which its updates travel, as data."""


def hiding_state(model: Any) -> Any:
    return private.rebuilt(model, lambda inner: private.filtered(inner, _Hider))


def without_state(reply: BaseMessage) -> BaseMessage:
    """For a model that `hiding_state` could not see into."""
    return _Hider().whole(reply)


def with_state(stored: Message, reply: BaseMessage) -> Message:
    """A converted reply with its marker put back."""
    if not (updates := reply.response_metadata.get(_UPDATES)):
        return stored
    markers = "\n".join(f"[STATE_UPDATE] {json.dumps(u, ensure_ascii=False)}" for u in updates)
    content: Any = stored["content"]
    if isinstance(content, str):
        content = f"{content}\n{markers}"
    else:
        content = [*blocks_of(stored), {"type": "text", "text": markers}]
    return stored | {"content": content, "shown_as": text_of(stored)}


class _Hider:
    def __init__(self) -> None:
        self._filter = StateFilter()
        self._heard: list[str] = []
        self._block: dict[str, Any] | None = None
        """The last text block, where the content comes in blocks."""

    def whole(self, reply: BaseMessage) -> BaseMessage:
        content = self._shown(reply.content, whole=True)
        if content == reply.content:
            return reply
        metadata = reply.response_metadata | self._updates()
        return reply.model_copy(update={"content": content, "response_metadata": metadata})

    def chunk(self, chunk: ChatGenerationChunk) -> ChatGenerationChunk:
        last = getattr(chunk.message, "chunk_position", None) == "last"
        content = self._shown(chunk.message.content, whole=False)
        # What was held back has yet to come, so no chunk before it may say that it is the last.
        changes = {"content": content} | ({"chunk_position": None} if last else {})
        message = chunk.message.model_copy(update=changes)
        return ChatGenerationChunk(message=message, generation_info=chunk.generation_info)

    def rest(self) -> Iterator[ChatGenerationChunk]:
        content: Any = self._filter.close()
        if self._block is not None:
            place = {"index": self._block["index"]} if "index" in self._block else {}
            content = [{"type": "text", "text": content, **place}] if content else []
        last = AIMessageChunk(
            content=content, response_metadata=self._updates(), chunk_position="last"
        )
        yield ChatGenerationChunk(message=last)

    def _updates(self) -> dict[str, Any]:
        updates = state_updates("".join(self._heard))
        return {_UPDATES: updates} if updates else {}

    def _shown(self, content: Any, whole: bool) -> Any:
        if isinstance(content, str):
            self._heard.append(content)
            return self._filter.feed(content) + (self._filter.close() if whole else "")
        shown = []
        for block in content:
            if isinstance(block, str):
                block = self._shown(block, whole)
            elif is_text(block) and block.get("text"):
                self._block = block = block | {"text": self._shown(block["text"], whole)}
                if whole and not block["text"]:
                    continue
            shown.append(block)
        return shown

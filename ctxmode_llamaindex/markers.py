"""Keeping `[STATE_UPDATE]` from the user's eyes, while the log gets the reply as it was written."""

from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from llama_index.core.agent.workflow import AgentStream
from llama_index.core.base.llms.types import (
    ChatMessage,
    ChatResponse,
    CompletionResponse,
    TextBlock,
)

from ctxmode import StateFilter, strip_state
from ctxmode.messages import Message, text_of

R = TypeVar("R", ChatResponse, CompletionResponse)


@dataclass
class Markers:
    """Remembers the last reply that had a marker, because an engine stores what it was shown."""

    shown: str = ""
    written: str = ""

    def hidden(self, written: str) -> str:
        if (shown := strip_state(written)) != written:
            self.shown, self.written = shown.strip(), written.strip()
        return shown

    def restored(self, message: ChatMessage) -> ChatMessage:
        """The engine's copy of that reply, with the marker back in it."""
        text = message.content or ""
        if not self.written or message.role != "assistant" or self.shown not in text:
            return message
        written, self.written = self.written, ""
        start = text.rindex(self.shown)
        whole = text[:start] + written + text[start + len(self.shown) :]
        return message if written in text else with_text(message, whole)

    def reply(self, reply: R) -> R:
        written = (reply.message.content if isinstance(reply, ChatResponse) else reply.text) or ""
        shown = self.hidden(written)
        return reply if shown == written else _saying(reply, shown, reply.delta)

    def stream(self, chunks: Iterable[R]) -> Generator[R, None, None]:
        text, chunk = _Stream(), None
        for chunk in chunks:
            delta = text.feed(chunk.delta)
            yield _saying(chunk, text.shown, delta)
        self.hidden(text.written)
        if chunk and (rest := text.close()):
            yield _saying(chunk, text.shown, rest)

    async def astream(self, chunks: AsyncIterable[R]) -> AsyncGenerator[R, None]:
        text, chunk = _Stream(), None
        async for chunk in chunks:
            delta = text.feed(chunk.delta)
            yield _saying(chunk, text.shown, delta)
        self.hidden(text.written)
        if chunk and (rest := text.close()):
            yield _saying(chunk, text.shown, rest)


@contextmanager
def filtered(ctx: Any, markers: Markers | None) -> Iterator[Any]:
    """An agent's context for one model call, whose `AgentStream` events show no marker."""
    if markers is None:
        yield ctx
    else:
        yield (stand_in := _FilteredContext(ctx))
        stand_in.close()


class _FilteredContext:
    def __init__(self, ctx: Any) -> None:
        self._ctx, self._text = ctx, _Stream()
        self._last: AgentStream | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ctx, name)

    def write_event_to_stream(self, event: Any) -> None:
        if isinstance(event, AgentStream):
            self._last, event = event, self._showing(event, self._text.feed(event.delta))
        self._ctx.write_event_to_stream(event)

    def close(self) -> None:
        if self._last is not None and (rest := self._text.close()):
            self._ctx.write_event_to_stream(self._showing(self._last, rest))

    def _showing(self, event: AgentStream, delta: str) -> AgentStream:
        return event.model_copy(update={"delta": delta, "response": self._text.shown})


class _Stream:
    def __init__(self) -> None:
        self._filter = StateFilter()
        self.shown = self.written = ""

    def feed(self, delta: str | None) -> str:
        self.written += delta or ""
        self.shown += (piece := self._filter.feed(delta or ""))
        return piece

    def close(self) -> str:
        self.shown += (piece := self._filter.close())
        return piece


def with_shown(message: Message) -> Message:
    """A reply that notes what the user saw, so that a history which holds that is no edit."""
    written = text_of(message) if message.get("role") == "assistant" else ""
    shown = strip_state(written)
    return message if shown == written else message | {"shown_as": shown.strip()}


def as_shown(message: Message) -> Message:
    if "shown_as" not in message:
        return message
    rest = {key: value for key, value in message.items() if key != "shown_as"}
    return rest | {"content": message["shown_as"]}


def with_text(message: ChatMessage, text: str) -> ChatMessage:
    """A copy that says this where its first text stood. Reasoning and calls keep their places."""
    kinds = [isinstance(block, TextBlock) for block in message.blocks]
    blocks: list[Any] = [block for block in message.blocks if not isinstance(block, TextBlock)]
    blocks.insert(kinds.index(True) if any(kinds) else len(blocks), TextBlock(text=text))
    return message.model_copy(update={"blocks": blocks})


def _saying(reply: R, text: str, delta: str | None) -> R:
    if isinstance(reply, ChatResponse):
        return reply.model_copy(update={"message": with_text(reply.message, text), "delta": delta})
    return reply.model_copy(update={"text": text, "delta": delta})

"""Each prompt as a span and an event in LlamaIndex's instrumentation."""

from collections.abc import Callable
from typing import Any

from llama_index.core.instrumentation.event_handlers import NullEventHandler
from llama_index.core.instrumentation.events import BaseEvent
from llama_index.core.instrumentation.span_handlers import NullSpanHandler
from llama_index_instrumentation import get_dispatcher

from ctxmode import Prompt, Session
from ctxmode.bridge import trace_of

dispatcher = get_dispatcher("ctxmode")


class CtxModeTurnEvent(BaseEvent):
    """A prompt was built. `data` has tokens by section, and what was recalled, learned, dropped."""

    session: str
    user: str | None
    data: dict[str, Any]

    @classmethod
    def class_name(cls) -> str:
        return "CtxModeTurnEvent"


def traced(session: Session, build: Callable[[], Prompt], *, text: bool) -> Prompt:
    """For `Host.traced`."""
    if not _is_heard():
        return build()
    built: list[Prompt] = []

    # Handlers record a span's arguments and result, so the prompt itself is neither.
    def turn() -> dict[str, Any]:
        built.append(build())
        data = trace_of(session, built[0], text=text)
        dispatcher.event(CtxModeTurnEvent(session=session.id, user=session.user, data=data))
        return data

    turn.__qualname__ = "ctxmode.turn"
    dispatcher.span(turn)()
    return built[0]


def _is_heard() -> bool:
    return any(
        not isinstance(handler, NullEventHandler | NullSpanHandler)
        for one in (dispatcher, dispatcher.root)
        for handler in (*one.event_handlers, *one.span_handlers)
    )

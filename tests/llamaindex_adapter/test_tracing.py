import pytest
from llama_index.core import Settings
from llama_index.core.callbacks import CallbackManager, TokenCountingHandler
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.instrumentation.span_handlers import SimpleSpanHandler
from llama_index.core.llms import ChatMessage

from ctxmode_llamaindex import CtxModeTrimmer, CtxModeTurnEvent
from tests.llamaindex_adapter.talk import POLICY, RULE, engine_of, long_talk, memory_of, turns
from tests.llamaindex_adapter.test_windows import CALLERS

HISTORY = [*turns("The painter of that blue harbour scene is Munthe.", "Noted."), *long_talk()]


@pytest.fixture
def trace(monkeypatch):
    """The turn events, and the finished spans."""
    events, spans, root = [], SimpleSpanHandler(), get_dispatcher()

    class Listener(BaseEventHandler):
        def handle(self, event, **kwargs):
            if isinstance(event, CtxModeTurnEvent):
                events.append(event)

    monkeypatch.setattr(root, "event_handlers", [*root.event_handlers, Listener()])
    monkeypatch.setattr(root, "span_handlers", [*root.span_handlers, spans])
    return events, spans.completed_spans


def ancestry(span_id, spans):
    parents = {span.id_: span.parent_id for span in spans}
    while span_id:
        yield span_id.partition("-")[0]
        span_id = parents.get(span_id)


@pytest.mark.parametrize("caller", CALLERS)
async def test_a_turn_is_a_child_span_with_its_figures_and_no_text(server, trace, caller):
    memory = memory_of(
        "chat", user="ana", chat_history=HISTORY, policy=POLICY.replace(mode="retrieve")
    )
    await CALLERS[caller](server, server.openai_like(), memory)("Who painted the harbour scene?")
    (event,), spans = trace
    line = list(ancestry(event.span_id, spans))
    assert line[0] == "ctxmode.turn" and line[-1].endswith(("chat", "query", "run"))
    assert (event.session, event.user) == ("chat", "ana")
    assert sum(event.data["sections"].values()) == memory.last_prompt.tokens
    assert (
        event.data["dropped"]
        and len(event.data["recalled"]) == len(memory.last_prompt.report.excerpts) > 0
    )
    assert "night" not in event.model_dump_json() and "harbour" not in str(event.data)


def test_what_was_learned_is_traced_and_its_text_on_request(server, trace):
    engine_of("simple", server, memory_of(trace_text=True)).chat(RULE)
    CtxModeTrimmer()([ChatMessage(RULE)])
    asked, plain = (event.data for event in trace[0])
    assert RULE in str(asked["learned"]) and RULE in str(asked["messages"])
    assert len(plain["learned"]) == 1 and RULE not in str(plain)


def test_the_summarisers_calls_are_part_of_the_trace_and_are_counted(server, trace, monkeypatch):
    counted = TokenCountingHandler()
    monkeypatch.setattr(Settings, "_callback_manager", CallbackManager([counted]))
    memory = memory_of(chat_history=long_talk(), llm=server.openai_like(model="summariser"))
    engine_of("simple", server, memory).chat("Well?")
    calls = sum(request.raw["model"] == "summariser" for request in server.requests)
    lines = [list(ancestry(span.id_, trace[1])) for span in trace[1]]
    inner = [line for line in lines if line[1:] == ["ctxmode.turn", "SimpleChatEngine.chat"]]
    assert len(inner) == calls > 0 and len(counted.llm_token_counts) >= calls

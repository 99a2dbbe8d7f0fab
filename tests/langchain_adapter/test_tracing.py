"""What the run's callbacks are told."""

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import HumanMessage
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from ctxmode import Store
from ctxmode_langchain import CtxModeMiddleware, CtxModeTrimmer
from tests.langchain_adapter.fakes import RULE, SMALL, Model, agent_with, chatter, thread

LONG = {"messages": [*chatter(40), HumanMessage(RULE)]}
ANA = thread(user_id="ana")


def named(run, name):
    return [run] * (run.name == name) + [r for child in run.child_runs for r in named(child, name)]


@pytest.mark.parametrize("trace_text", [False, True])
@pytest.mark.parametrize("kind", [CtxModeMiddleware, CtxModeTrimmer])
async def test_a_prompt_is_a_child_run_with_the_summarisers_calls_in_it(kind, trace_text):
    writer, events, collector = Model(), [], RunCollectorCallbackHandler()
    options = {"policy": SMALL, "store": Store(), "llm": writer, "on_event": events.append}
    ours = kind(trace_text=trace_text, **options)
    app = agent_with(ours, Model()) if kind is CtxModeMiddleware else ours | Model()
    await app.ainvoke(LONG, ANA | {"callbacks": [collector]})
    (run,) = named(collector.traced_runs[0], "ctxmode")
    trace = run.outputs
    assert (trace["session"], trace["user"]) == ("t", "ana")
    assert sum(trace["sections"].values()) == trace["tokens"] == ours.last_prompt().tokens
    assert [fact["kind"] for fact in trace["learned"]] == ["rule"]
    assert trace["dropped"]
    assert ("night" in str([run.inputs, trace])) == trace_text
    assert len(named(run, "ctxmode summariser")) == len(writer.prompts) > 0
    assert {(event.session, event.user) for event in events} == {("t", "ana")}


async def test_none_of_the_summarisers_tokens_is_streamed():
    middleware = CtxModeMiddleware(policy=SMALL, llm=FakeListChatModel(responses=["Summary"]))
    agent = agent_with(middleware, FakeListChatModel(responses=["Noted."]))
    events = [event async for event in agent.astream_events(LONG, ANA)]
    assert any(event["name"] == "ctxmode summariser" for event in events)
    chunks = [e["data"]["chunk"] for e in events if e["event"] == "on_chat_model_stream"]
    assert "".join(chunk.text for chunk in chunks) == "Noted."
    chunks = agent.stream(LONG, thread("other"), stream_mode="messages")
    assert "".join(chunk.text for chunk, _ in chunks) == "Noted."

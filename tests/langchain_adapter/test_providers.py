"""The middleware with the real provider clients, against the strict server."""

import json
from itertools import pairwise

import pytest
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from pydantic import BaseModel, Field

from ctxmode import StateFilter
from ctxmode_langchain import CtxModeMiddleware
from tests.langchain_adapter.fakes import RULE, SMALL, agent_with, ask, chatter, said, thread
from tests.support.routes import OVERFLOWS, Refusal
from tests.support.server import ChatServer, Reply


@tool
def fetch(number: int) -> str:
    """Fetch a page."""
    return f"Page {number}. " + "The cabin has a window and two beds. " * 20


def long_input():
    return {"messages": [HumanMessage(RULE), AIMessage("Fine."), *chatter(30), ("user", "So?")]}


def looping(server, rounds, thinking=""):
    def respond(request):
        number = len(server.requests)
        calls = [("fetch", {"number": number})] if number <= rounds else []
        return Reply("" if calls else "Done.", calls, thinking and f"{thinking} {number}")

    server.respond = respond


def test_forty_tool_rounds_keep_the_question_and_the_latest_round():
    with ChatServer() as server:
        looping(server, 40)
        agent = agent_with(CtxModeMiddleware(policy=SMALL), server.chat_openai(), [fetch])
        ask(agent, "Which cabins are free?")
    last = server.requests[-1]
    assert max(request.tokens for request in server.requests) <= SMALL.budget
    assert "Which cabins are free?" in last.text
    assert last.messages[-1]["content"] == fetch.invoke({"number": 40})
    assert fetch.invoke({"number": 1}) not in last.text


@pytest.mark.parametrize("output_version", ["v0", "v1"])
@pytest.mark.parametrize("streaming", [False, True])
def test_signed_thinking_goes_back_unedited_or_not_at_all(streaming, output_version):
    with ChatServer() as server:
        looping(server, 8, "I should look further.")
        model = server.chat_anthropic(streaming=streaming, output_version=output_version)
        agent = agent_with(CtxModeMiddleware(policy=SMALL), model, [fetch])
        ask(agent, "Which cabins are free?")
        ask(agent, "And tomorrow?")
    assert not server.refused
    assert "I should look further. 1" in json.dumps(server.requests[2].raw)
    calls = [m for request in server.requests for m in request.messages if "tool_calls" in m]
    assert any("thinking" not in str(call) for call in calls)


@pytest.mark.parametrize(
    ("stack", "count"),
    [
        (lambda: [CtxModeMiddleware(policy=SMALL)], 1),
        (lambda: [CtxModeMiddleware(policy=SMALL, cache_breakpoints=False)], 0),
        (lambda: [AnthropicPromptCachingMiddleware(), CtxModeMiddleware(policy=SMALL)], 4),
        (lambda: [CtxModeMiddleware(policy=SMALL), AnthropicPromptCachingMiddleware()], 4),
    ],
)
def test_anthropic_gets_a_breakpoint_at_the_end_of_the_stable_part(stack, count):
    with ChatServer() as server:
        agent = agent_with(stack(), server.chat_anthropic(), [fetch], system_prompt="Be brief.")
        state = agent.invoke(long_input(), thread())
    (request,) = server.accepted
    assert json.dumps(request.raw).count("cache_control") == count
    assert ("cache_control" in str(request.raw["messages"][-2])) == bool(count)
    assert "cache_control" not in str(state)
    assert request.text.count("Be brief.") == request.text.count(RULE) == 1


def test_the_start_of_the_prompt_stays_put_between_compactions():
    middleware, compacted = CtxModeMiddleware(policy=SMALL.replace(window=2500)), []
    with ChatServer(lambda request: chatter(1)[1].text) as server:
        agent = agent_with(middleware, server.chat_openai(), system_prompt="Be brief.")
        agent.invoke(long_input(), thread())
        for number in range(12):
            ask(agent, f"What did you say of stop {number}?")
            compacted.append(middleware.last_prompt().report.compacted)
    assert sum(compacted) <= 3
    for (before, after), moved in zip(pairwise(server.requests), compacted, strict=True):
        assert moved or after.messages[: len(before.messages) - 1] == before.messages[:-1]


@pytest.mark.parametrize("provider", OVERFLOWS)
async def test_a_smaller_window_is_learned_from_the_error(provider):
    middleware = CtxModeMiddleware(policy=SMALL.replace(window=50_000))
    with ChatServer(window=1300, provider=provider) as server:
        client = server.chat_anthropic if provider == "anthropic" else server.chat_openai
        agent = agent_with(middleware, client())
        await agent.ainvoke(long_input(), thread())
        ask(agent, "And then?")
    assert len(server.refused) == 1
    assert all(RULE in request.text for request in server.accepted)
    assert said(middleware.session("t"))[-4:] == ["So?", "Noted.", "And then?", "Noted."]


@pytest.mark.parametrize(("body", "tries"), [(OVERFLOWS["no numbers"](0, 0, 0), 3), (None, 1)])
def test_retries_are_bounded_and_only_for_overflow(body, tries):
    def refuse(request):
        raise Refusal("No.", body)

    with ChatServer(refuse) as server, pytest.raises(Exception, match="Error code: 400"):
        agent_with(CtxModeMiddleware(), server.chat_openai()).invoke(long_input(), thread())
    assert len(server.requests) == tries


def test_reported_usage_corrects_the_count():
    middleware = CtxModeMiddleware(policy=SMALL)
    with ChatServer(inflation=1.5) as server:
        agent = agent_with(middleware, server.chat_openai())
        agent.invoke(long_input(), thread())
        ask(agent, "Read this. " + "The cabin has two beds. " * 500)
    assert 0.8 * SMALL.budget < server.requests[-1].tokens * 1.5 <= SMALL.budget


class Trip(BaseModel):
    """A planned trip."""

    city: str = Field(description="The city, written as the ticket office writes it. " * 30)


@pytest.mark.parametrize("form", [Trip, ToolStrategy(Trip), ProviderStrategy(Trip)])
def test_the_schema_of_structured_output_is_counted(form):
    def respond(request):
        return Reply(calls=[("Trip", {"city": "Oslo"})]) if request.tools else '{"city": "Oslo"}'

    middleware = CtxModeMiddleware(policy=SMALL)
    with ChatServer(respond) as server:
        agent = agent_with(middleware, server.chat_openai(), response_format=form)
        for question in ("Plan it.", "Read this. " + "The cabin has two beds. " * 500):
            assert ask(agent, question)["structured_response"] == Trip(city="Oslo")
    assert server.requests[-1].tokens <= SMALL.budget
    assert middleware.last_prompt().report.sections["tools"] > 300


@pytest.mark.parametrize("mode", ["stream", "astream", "events"])
async def test_no_token_of_the_summariser_reaches_the_stream(mode):
    with ChatServer() as server, ChatServer(lambda _: '{"goals": ["SUMMARISER"]}') as other:
        middleware = CtxModeMiddleware(policy=SMALL, llm=other.chat_openai(streaming=True))
        agent, given = agent_with(middleware, server.chat_openai()), (long_input(), thread())
        if mode == "stream":
            chunks = [chunk for chunk, _ in agent.stream(*given, stream_mode="messages")]
        elif mode == "astream":
            chunks = [chunk async for chunk, _ in agent.astream(*given, stream_mode="messages")]
        else:
            events = [event async for event in agent.astream_events(*given)]
            chunks = [e["data"]["chunk"] for e in events if e["event"] == "on_chat_model_stream"]
    assert other.accepted
    assert "".join(chunk.text for chunk in chunks) == "Noted."


def test_a_state_marker_is_stored_and_can_be_kept_from_the_stream():
    middleware = CtxModeMiddleware(policy=SMALL.replace(state_protocol=True))
    with ChatServer(lambda _: 'Booked. [STATE_UPDATE] {"seat": "14C"}') as server:
        agent, hidden = agent_with(middleware, server.chat_openai()), StateFilter()
        chunks = agent.stream({"messages": "Book it."}, thread(), stream_mode="messages")
        shown = "".join(hidden.feed(chunk.text) for chunk, _ in chunks) + hidden.close()
    assert shown == "Booked."
    assert ("seat", "14C") in [(f.key, f.value) for f in middleware.session("t").facts()]

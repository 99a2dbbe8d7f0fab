"""Tool loops that outgrow the window, through each provider's real client in both frameworks."""

import json
from itertools import product

import pytest
from llama_index.core.agent.workflow import FunctionAgent

from ctxmode_llamaindex import CtxModeMemory
from tests.providers.agents import POLICY, QUESTION, LangChain, LlamaIndex, fetch, loop, reading
from tests.support.clients import llamaindex_model
from tests.support.server import Reply

PROVIDERS = ["openai", "responses", "anthropic", "gemini", "bedrock", "ollama", "deepseek"]
ROUNDS = 14
both = pytest.mark.parametrize("framework", [LangChain, LlamaIndex])


def cases():
    for framework in (LangChain, LlamaIndex):
        for provider in PROVIDERS:
            yield framework, provider, False
            if provider in ("anthropic", "gemini", "responses"):
                yield framework, provider, True


def running_replies(request):
    asked = max(n for n, message in enumerate(request.messages) if message["role"] == "user")
    return [message for message in request.messages[asked:] if message["role"] == "assistant"]


@pytest.mark.parametrize(("framework", "provider", "streaming"), list(cases()))
async def test_a_long_loop_and_the_next_turn_are_accepted(server, framework, provider, streaming):
    agent = framework(provider, server, **{"streaming": True} if streaming else {})
    loop(server, *reading(ROUNDS))
    assert await agent.ask(QUESTION) == "Done."
    last = server.requests[-1]
    loop(server, *reading(2))
    assert await agent.ask("And tomorrow?") == "Done."

    assert not server.refused
    assert max(request.tokens for request in server.requests) <= POLICY.budget
    assert QUESTION in last.text
    assert fetch(f"页 {ROUNDS - 1}").strip() in last.text
    assert fetch("页 1").strip() not in last.text
    # These clients send no reasoning back, with or without ctxmode.
    if provider != "openai" and (framework, provider) != (LlamaIndex, "responses"):
        replies = [reply for request in server.requests for reply in running_replies(request)]
        assert len(replies) > ROUNDS // 2
        assert all("Thought" in str(reply) or "'reasoning'" in str(reply) for reply in replies)


@both
@pytest.mark.parametrize("provider", ["anthropic", "bedrock"])
async def test_a_loop_goes_on_when_only_its_first_reply_thinks(server, framework, provider):
    def respond(request):
        number, opens = len(server.requests), request.messages[-1]["role"] == "user"
        calls = [("fetch", {"page": str(number)})] if number <= ROUNDS else []
        return Reply("" if calls else "Done.", calls, "Let me see." if opens else "")

    server.respond = respond
    assert await framework(provider, server).ask(QUESTION) == "Done."
    assert not server.refused


@both
async def test_thinking_that_is_bound_to_its_prompt_ends_the_turn_at_a_fold(server, framework):
    loop(server, *reading(ROUNDS))
    unknown = {"model": "claude-next"} if framework is LangChain else {}
    assert await framework("anthropic", server, **unknown).ask(QUESTION) == "Done."
    resumed = [request for request in server.requests[1:] if not running_replies(request)]
    assert not server.refused
    assert 0 < len(resumed) <= ROUNDS // 2
    assert all(QUESTION in r.text and "Page" in str(r.messages[-3]) for r in resumed)


@both
@pytest.mark.parametrize("provider", ["gemini", "responses", "anthropic", "bedrock", "ollama"])
async def test_a_call_too_large_for_the_window_keeps_its_signature(server, framework, provider):
    calls = [("fetch", {"page": "A cabin! " * 1000}), ("fetch", {"page": "2"})]
    loop(server, Reply(calls=calls, thinking="Both."), *reading(2))
    assert await framework(provider, server).ask(QUESTION) == "Done."
    assert not server.refused
    assert max(request.tokens for request in server.requests) <= POLICY.budget


@pytest.mark.parametrize(
    ("framework", "provider"),
    [*product([LangChain, LlamaIndex], ["gemini", "ollama", "bedrock"]), (FunctionAgent, "ollama")],
)
async def test_another_providers_round_is_sent_in_this_ones_form(server, framework, provider):
    function = {"name": "fetch", "arguments": '{"page":"一"}'}
    history = [
        {"role": "user", "content": "Read."},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "c1", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "c1", "content": "A page."},
        {"role": "assistant", "content": "Done."},
    ]
    if framework is not FunctionAgent:
        await framework(provider, server).ask(*history, "Thanks.")
    else:
        agent = FunctionAgent(llm=llamaindex_model(provider, server), streaming=False)
        await agent.run("Thanks.", memory=CtxModeMemory.from_defaults(chat_history=history))
    (call,) = server.accepted[0].messages[-4]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"page": "一"}


async def test_geminis_rounds_can_be_continued_with_another_model(server):
    agent = LlamaIndex("gemini", server)
    loop(server, *reading(2))
    await agent.ask(QUESTION)
    agent.agent.llm = llamaindex_model("anthropic", server)
    await agent.ask("Thanks.")
    assert not server.refused
    assert sum(message["role"] == "tool" for message in server.requests[-1].messages) == 2

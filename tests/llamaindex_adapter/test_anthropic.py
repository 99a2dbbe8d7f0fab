import json

import pytest
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.anthropic import Anthropic

from ctxmode_llamaindex import CtxModeFunctionAgent, CtxModeLLM
from tests.llamaindex_adapter.talk import BUDGET, LONG, engine_of, long_talk, memory_of, script
from tests.support.server import Reply


@pytest.fixture(autouse=True)
def message_param(monkeypatch):
    """The client (0.12) calls this as a TypedDict, but in anthropic 2.25 it is a union of them."""
    monkeypatch.setattr("llama_index.llms.anthropic.utils.MessageParam", dict)


def claude(server):
    return Anthropic("claude-opus-5", base_url=server.origin, api_key="unused", max_retries=0)


def fetch(page: str) -> str:
    """Fetch a page."""
    return LONG * 2


def calls_in(request):
    blocks = [block for message in request.raw["messages"] for block in message["content"]]
    return [block["input"] for block in blocks if block["type"] == "tool_use"]


@pytest.mark.parametrize("streaming", [False, True])
async def test_signed_thinking_goes_back_until_the_prompt_before_it_changes(server, streaming):
    rounds = [Reply(calls=[("fetch", {"page": f"页 {n}"})], thinking=f"Try {n}.") for n in range(6)]
    script(server, *rounds, "Done.")
    agent = CtxModeFunctionAgent(llm=claude(server), tools=[fetch], streaming=streaming)
    await agent.run("Read on.", memory=memory_of())
    sent = [json.dumps(request.raw) for request in server.requests]
    assert "Try 1." in sent[2] and "Try 1." not in sent[-1]
    assert [text.count("cache_control") for text in sent] == [0] + [1] * 6
    assert calls_in(server.requests[-1])[-1] == {"page": "页 5"}
    assert max(request.tokens for request in server.requests) <= BUDGET
    assert not server.refused


@pytest.mark.parametrize("kind", [FunctionAgent, CtxModeFunctionAgent])
@pytest.mark.parametrize("page", ["one", "一"])
async def test_another_providers_tool_round_is_sent_in_anthropics_form(server, kind, page):
    function = {"name": "fetch", "arguments": f'{{"page":"{page}"}}'}
    history = [
        {"role": "user", "content": "Read."},
        {"role": "assistant", "tool_calls": [{"id": "c1", "function": function}]},
        {"role": "tool", "tool_call_id": "c1", "content": "A page."},
        {"role": "assistant", "content": "Done."},
    ]
    if kind is CtxModeFunctionAgent:
        history[1]["reasoning_content"] = "Unsigned."
    await kind(llm=claude(server)).run("Thanks.", memory=memory_of(chat_history=history))
    assert calls_in(server.requests[0]) == [{"page": page}]
    assert not server.refused


def test_a_chat_engine_gets_a_breakpoint_and_learns_from_usage(server):
    server.inflation = 1.5
    memory = memory_of(chat_history=long_talk())
    engine = engine_of("simple", server, memory, CtxModeLLM(claude(server), memory))
    engine.chat("And then?")
    engine.chat("And after that?")
    *_, reply, _ = server.requests[1].raw["messages"]
    assert reply["content"][-1]["cache_control"]["type"] == "ephemeral"
    assert memory.last_prompt.report.corrected > 0

"""What is learned from each real client's usage figures, and what is not."""

import pytest

from tests.providers.agents import POLICY, LangChain, LlamaIndex, chatter
from tests.support.server import Reply

LARGE = POLICY.replace(window=16_000)
RULE = [
    {"role": "user", "content": "Never book me on a night flight."},
    {"role": "assistant", "content": "Understood."},
]
both = pytest.mark.parametrize("framework", [LangChain, LlamaIndex])
every_provider = pytest.mark.parametrize(
    "provider", ["openai", "responses", "anthropic", "gemini", "bedrock", "ollama", "deepseek"]
)


def limit(agent):
    return agent.session.assemble("So?").report.limit


@both
@every_provider
async def test_a_higher_count_is_allowed_for_even_when_most_is_cached(server, framework, provider):
    server.inflation, server.cached = 1.5, 0.7
    agent = framework(provider, server)
    await agent.ask(*chatter(8), "And then?")
    assert 0.6 * POLICY.budget < limit(agent) < 0.85 * POLICY.budget


@both
@pytest.mark.parametrize("provider", ["anthropic", "bedrock"])
async def test_cached_tokens_are_not_taken_for_a_cut(server, framework, provider):
    server.cached = 0.7
    agent = framework(provider, server, LARGE)
    await agent.ask(*chatter(60), "And then?")
    assert len(server.requests) == 1
    assert limit(agent) == LARGE.budget


@both
@pytest.mark.parametrize("provider", ["responses", "anthropic"])
async def test_usage_that_sums_a_server_tools_passes_teaches_nothing(server, framework, provider):
    search = {"type": "web_search_call", "action": {"type": "search", "query": "x"}}
    use = {"type": "server_tool_use", "id": "srv", "name": "web_search", "input": {"query": "x"}}
    hosted = [search if provider == "responses" else use]
    server.respond = lambda request: Reply("Found.", hosted=hosted)
    agent = framework(provider, server)
    await agent.ask(*chatter(8), "And then?")
    assert limit(agent) == POLICY.budget


@both
async def test_a_prompt_that_ollama_cut_is_sent_again_smaller(server, framework):
    server.window = 2048
    agent = framework("ollama", server, LARGE)
    if framework is LlamaIndex:
        # As if the server had too little memory for the window that it was asked for.
        agent.agent.llm.additional_kwargs = {"num_ctx": None}
    await agent.ask(*RULE, *chatter(90), "And then?")
    for number in range(5):
        await agent.ask(f"And on day {number}?")
    assert [request.cut for request in server.requests] == [True] + [False] * 6
    assert all("night flight" in request.text for request in server.requests)
    assert [m["content"] for m in agent.session.messages()[-12:-10]] == ["And then?", "Noted."]


async def test_ollamas_num_ctx_is_the_window(server):
    await LangChain("ollama", server, None, num_ctx=2048).ask(*chatter(90), "And then?")
    await LlamaIndex("ollama", server, None, context_window=2048).ask(*chatter(90), "And then?")
    assert [request.cut for request in server.requests] == [False, False]


@both
@pytest.mark.parametrize("provider", ["responses", "gemini", "bedrock"])
async def test_an_overflow_is_recognised_through_the_client(server, framework, provider):
    server.window = 1800
    await framework(provider, server, LARGE).ask(*chatter(30), "And then?")
    assert (len(server.refused), len(server.accepted)) == (1, 1)

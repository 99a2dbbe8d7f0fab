"""The providers' own tools and blocks, through the real clients."""

import base64
import json
import logging

import pytest
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_openai import custom_tool
from llama_index.core.llms import ChatMessage, ImageBlock, TextBlock

from ctxmode.bridge import server_history
from ctxmode_langchain import CtxModeTrimmer, to_dicts
from tests.providers.agents import (
    POLICY,
    QUESTION,
    LangChain,
    LlamaIndex,
    chatter,
    fetch,
    loop,
    reading,
)
from tests.support.clients import langchain_model
from tests.support.server import Reply

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 1000
BASE64 = base64.b64encode(PNG).decode()
ROOMY = POLICY.replace(window=6000)
versions = pytest.mark.parametrize("output_version", ["responses/v1", "v1"])


def items(request, kind):
    return [item for item in request.raw["input"] if item.get("type") == kind]


def searched(number, size=600):
    use = {
        "type": "server_tool_use",
        "id": f"srv_{number}",
        "name": "web_search",
        "input": {"query": "x"},
    }
    page = {"type": "web_search_result", "title": "Cabins", "url": "https://example.com"}
    pages = [page | {"encrypted_content": BASE64[:size]}]
    return [use, {"type": "web_search_tool_result", "tool_use_id": use["id"], "content": pages}]


@pytest.mark.parametrize("output_version", ["responses/v1", "v1", "v0"])
async def test_a_hosted_search_keeps_the_reasoning_before_it(server, output_version):
    search = {"type": "web_search_call", "action": {"type": "search", "query": "cabins"}}
    server.respond = lambda request: Reply(fetch("1"), thinking="Search.", hosted=[search])
    agent = LangChain("responses", server, output_version=output_version)
    for number in range(12):
        await agent.ask(f"What is free on day {number}?")
    assert not server.refused
    assert items(server.requests[1], "web_search_call")
    assert agent.middleware.last_prompt().report.limit == POLICY.budget


@versions
async def test_a_generated_image_is_priced_as_an_image(server, output_version):
    picture = {"type": "image_generation_call", "result": BASE64, "output_format": "png"}
    loop(server, Reply("Here.", thinking="Draw.", hosted=[picture]))
    agent = LangChain("responses", server, ROOMY, output_version=output_version)
    await agent.ask("Draw a cabin.")
    await agent.ask("Make it red.")
    assert items(server.accepted[1], "image_generation_call")
    assert 1600 < agent.middleware.last_prompt().tokens < 1900


@versions
@pytest.mark.parametrize("thinking", ["", "Run it."])
async def test_a_custom_tool_takes_free_text(server, thinking, output_version):
    @custom_tool
    def run(code: str) -> str:
        """Run code."""
        return fetch(code)

    programs = [f'print("{n}")' + "\n# note" * (2000 if n == 3 else 0) for n in range(10)]
    loop(server, *(Reply(calls=[("run", code)], thinking=thinking) for code in programs))
    agent = LangChain("responses", server, tools=[run], output_version=output_version)
    assert await agent.ask(QUESTION) == "Done."
    last = server.requests[-1]
    assert not server.refused
    assert not any(items(request, "function_call") for request in server.requests)
    assert items(last, "custom_tool_call")[-1]["input"] == programs[-1]
    assert items(last, "custom_tool_call_output")[-1]["output"] == fetch(programs[-1])
    assert max(request.tokens for request in server.requests) <= POLICY.budget


@pytest.mark.parametrize("shape", ["url", "input_image", "computer_screenshot"])
def test_a_screenshot_answers_a_computer_call(server, shape):
    url = f"data:image/png;base64,{BASE64}"
    content = url if shape == "url" else [{"type": shape, "image_url": url}]
    click = ("computer", {"type": "click", "button": "left", "x": 1, "y": 2})
    server.respond = lambda request: Reply(calls=[click], thinking="Click.")
    chain = CtxModeTrimmer(policy=ROOMY) | langchain_model("responses", server)
    messages = [HumanMessage("Book a cabin.")]
    for _ in range(6):
        messages.append(reply := chain.invoke(messages))
        marks = {"type": "computer_call_output"}
        call_id = reply.content[-1]["call_id"]
        messages.append(ToolMessage(content, tool_call_id=call_id, additional_kwargs=marks))
    for request in server.requests[1:]:
        assert request.raw["input"][-1]["output"]["image_url"] == url
        assert len(items(request, "computer_call_output")) <= 3


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("late", [False, True], ids=["together", "result in the next reply"])
async def test_a_server_tools_use_stays_with_its_result(server, late, streaming):
    rounds = reading(10)
    for number, reply in enumerate(rounds):
        use, result = searched(number)
        reply.hosted = [*searched(number - 1)[1:] * bool(number), use] if late else [use, result]
    loop(server, *rounds, Reply("Done.", hosted=searched(9)[1:] if late else []))
    policy = POLICY.replace(window=3000)
    agent = LangChain("anthropic", server, policy, streaming=streaming)
    await agent.ask(QUESTION)
    await agent.ask("Thanks.")
    assert not server.refused
    folded = [
        json.dumps(r.raw) for r in server.requests[3:11] if '"call_2_0"' not in json.dumps(r.raw)
    ]
    assert any("encrypted_content" in request for request in folded)
    assert agent.middleware.last_prompt().report.limit == policy.budget


@pytest.mark.parametrize("ours_first", [False, True])
async def test_our_breakpoint_lasts_as_long_as_a_later_one(server, ours_first):
    caching = [AnthropicPromptCachingMiddleware(ttl="1h")]
    agent = LangChain("anthropic", server, **{"after" if ours_first else "before": caching})
    await agent.ask(*chatter(3), "So?")
    await agent.ask("And then?")
    # Later middleware cannot be seen, so one refusal teaches ours to leave the breakpoints to it.
    assert len(server.refused) == ours_first
    assert ("1h" in json.dumps(server.accepted[0].raw["messages"][-2])) != ours_first


async def test_our_breakpoint_lasts_as_long_as_the_models_own(server):
    hour = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    await LangChain("anthropic", server, model_kwargs=hour).ask(*chatter(3), "So?")
    await LlamaIndex("anthropic", server, additional_kwargs=hour).ask(*chatter(3), "So?")
    question = HumanMessage([{"type": "text", "text": "So?", **hour}])
    await LangChain("anthropic", server).ask(*chatter(3), question)
    assert ["1h" in json.dumps(r.raw["messages"][-2]) for r in server.accepted] == [True] * 3


@pytest.mark.parametrize(
    "image",
    [
        {"image": {"format": "png", "source": {"bytes": PNG}}},
        {"type": "image", "image": {"format": "png", "source": {"bytes": PNG}}},
        {"type": "image", "base64": BASE64, "mime_type": "image/png"},
    ],
    ids=["converse", "typed", "standard"],
)
async def test_bedrocks_own_blocks_go_back_as_they_came(server, image):
    loop(server, Reply(calls=[("fetch", {"page": "1"})], thinking="A secret."))
    agent = LangChain("bedrock", server, ROOMY)
    await agent.ask(HumanMessage([{"text": "Is this cabin free?"}, image]))
    question, reply, _ = server.accepted[1].messages
    assert [block["type"] for block in question["content"]] == ["text", "image"]
    assert [block["type"] for block in reply["content"]] == ["thinking", "redacted_thinking"]
    assert 1600 < agent.middleware.last_prompt().tokens < 2200
    assert "Is this cabin free?" in str([hit.text for hit in agent.session.search("cabin free")])


async def test_bedrock_gets_llamaindexs_image_encoded_once(server):
    question = ChatMessage([TextBlock(text="Is this cabin free?"), ImageBlock(image=PNG)])
    await LlamaIndex("bedrock", server, ROOMY).ask(question)
    assert (
        server.accepted[0].raw["messages"][0]["content"][-1]["image"]["source"]["bytes"] == BASE64
    )


async def test_a_failed_result_is_still_marked_when_it_is_sent(server):
    loop(server, Reply(calls=[("missing", {})], thinking="Try."))
    agent = LangChain("anthropic", server)
    await agent.ask(QUESTION)
    assert server.requests[1].raw["messages"][-1]["content"][0]["is_error"]
    assert agent.session.messages()[2]["status"] == "error"
    assert "status" not in to_dicts([ToolMessage("Fine.", tool_call_id="a")])[0]


@pytest.mark.parametrize(
    ("framework", "setting"),
    [(LangChain, "use_previous_response_id"), (LlamaIndex, "track_previous_responses")],
)
async def test_a_history_that_the_server_keeps_is_pointed_out_once(
    server, caplog, framework, setting
):
    server_history._say_once.cache_clear()
    server.inflation = 30
    agent = framework("responses", server, **{setting: True})
    with caplog.at_level(logging.WARNING, "ctxmode"):
        for question in ("Hello.", "And then?", "And after that?"):
            await agent.ask(question)
    (warning,) = [record.message for record in caplog.records if record.name == "ctxmode"]
    assert setting in warning
    assert agent.session.assemble("So?").report.limit == POLICY.budget

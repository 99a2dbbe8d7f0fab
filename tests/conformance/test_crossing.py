"""A conversation begun in one framework goes on in the other, from the same store."""

import asyncio

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.agent.workflow import FunctionAgent

from ctxmode import Policy, Session
from ctxmode.messages import calls_of, text_of
from ctxmode_langchain import CtxModeMiddleware
from ctxmode_llamaindex import CtxModeMemory
from tests.support.server import ChatServer, Reply

POLICY = Policy(window=2000, output_reserve=500, tokenizer="cl100k_base")
RULE = "Never book me on a night flight."


def weather(city: str) -> str:
    """The weather in a city."""
    return f"{city} 下雨。"


def respond(request):
    last = request.messages[-1]
    if last["role"] == "tool":
        return Reply(f"Take a coat: {last['content']}", thinking="It is wet.")
    return Reply(calls=[("weather", {"city": "Oslo"})], thinking="I should look.")


def in_langchain(model, store, question):
    middleware = CtxModeMiddleware("chat", policy=POLICY, store=store)
    agent = create_agent(model, [weather], middleware=[middleware], checkpointer=InMemorySaver())
    agent.invoke({"messages": question}, {"configurable": {"thread_id": "new"}})


def in_llamaindex(model, store, question):
    async def run():
        memory = CtxModeMemory.from_defaults(session_id="chat", policy=POLICY, store=store)
        await FunctionAgent(llm=model, tools=[weather]).run(question, memory=memory)

    asyncio.run(run())


@pytest.mark.parametrize(
    "clients",
    [
        ("chat_openai", "openai_like", "chat_openai"),
        ("chat_anthropic", "openai_like", "chat_anthropic"),
        ("openai_like", "chat_anthropic", "openai_like"),
        ("openai_like", "chat_openai", "openai_like"),
    ],
    ids="-".join,
)
def test_there_and_back_with_tool_calls(tmp_path, clients):
    store, questions = tmp_path / "chats.db", [RULE, "And tomorrow?", "And on Sunday?"]
    with ChatServer(respond) as server:
        for client, question in zip(clients, questions, strict=True):
            turn = in_llamaindex if client == "openai_like" else in_langchain
            turn(getattr(server, client)(), store, question)

    assert not server.refused
    assert all(RULE in request.text for request in server.requests)
    one_turn = ["user", "assistant", "tool", "assistant"]
    assert [m["role"] for m in server.requests[-1].messages if m["role"] != "system"] == (
        one_turn * 3
    )[:-1]
    session = Session("chat", store=store)
    log = session.messages()
    assert [message["role"] for message in log] == one_turn * 3
    assert [text_of(message) for message in log[::4]] == questions
    assert {calls_of(message)[0]["function"]["name"] for message in log[1::4]} == {"weather"}
    assert {text_of(message) for message in log[3::4]} == {"Take a coat: Oslo 下雨。"}
    assert not session.branches()

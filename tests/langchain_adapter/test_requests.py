"""Requests as web clients make them: shortened, retried, stopped and overlapping."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from ctxmode import Store
from ctxmode_langchain import CtxModeMiddleware
from tests.langchain_adapter.fakes import RULE, Model, agent_with, ask, calling, said, thread

CLIENTS = pytest.mark.parametrize("client", ["checkpointer", "question only", "whole history"])


@tool
def look(place: str) -> str:
    """Look at a place."""
    return f"Saw {place}"


def question_in(messages):
    return next(m.text for m in reversed(messages) if m.type == "human").splitlines()[-1]


def answering(messages):
    question = question_in(messages)
    if question.startswith("Look") and messages[-1].type != "tool":
        return calling("look", place=question)
    return f"Re: {question}"


class Client:
    def __init__(self, kind, respond=answering, tools=(look,)):
        self.model, self.middleware = Model(respond=respond), CtxModeMiddleware(store=Store())
        saver = InMemorySaver() if kind == "checkpointer" else None
        self.agent = agent_with(self.middleware, self.model, tools, checkpointer=saver)
        self.kind, self.shown = kind, []

    def ask(self, question):
        past = self.shown if self.kind == "whole history" else []
        state = self.agent.invoke({"messages": [*past, ("user", question)]}, thread())
        self.shown = [*past, ("user", question), ("ai", state["messages"][-1].text)]
        return state["messages"][-1].text

    def exchanges(self):
        spoken = [m["content"] for m in self.middleware.session("t").messages() if m["content"]]
        return [text for text in spoken if not text.startswith("Saw")]


def in_pairs(*questions):
    return [text for question in questions for text in (question, f"Re: {question}")]


@pytest.mark.parametrize("resent", [2, 100])
def test_a_client_that_resends_only_text_loses_no_turn(resent):
    client, questions = Client("whole history"), [RULE, *(f"Look at stop {n}" for n in range(11))]
    for question in questions:
        client.shown = client.shown[-resent:]
        client.ask(question)
    assert client.exchanges() == in_pairs(*questions)
    assert client.middleware.session("t").branches() == []
    assert RULE in client.model.seen
    assert "Saw Look at stop 0" in client.model.seen


@CLIENTS
def test_a_message_sent_while_a_tool_runs_stays_with_its_answer(client):
    @tool("look")
    def slow(place: str) -> str:
        """Look at a place."""
        with ThreadPoolExecutor() as elsewhere:
            assert elsewhere.submit(client.ask, RULE).result() == f"Re: {RULE}"
        return "Saw it"

    client = Client(client, tools=[slow])
    client.ask("Hello")
    assert client.ask("Look at Oslo") == "Re: Look at Oslo"
    client.ask("Which flight?")
    assert client.exchanges() == in_pairs("Hello", RULE, "Look at Oslo", "Which flight?")
    assert RULE in client.model.seen


@CLIENTS
def test_two_tabs_each_keep_their_own_answer(client):
    both = threading.Barrier(2, timeout=20)

    def together(messages):
        if question_in(messages).startswith("Tab"):
            both.wait()
        return answering(messages)

    client = Client(client, together)
    client.ask("Hello")
    with ThreadPoolExecutor() as tabs:
        assert list(tabs.map(client.ask, ["Tab 1", "Tab 2"])) == ["Re: Tab 1", "Re: Tab 2"]
    client.ask("Bye")
    orders = (["Tab 1", "Tab 2"], ["Tab 2", "Tab 1"])
    assert client.exchanges() in [in_pairs("Hello", *order, "Bye") for order in orders]


@CLIENTS
@pytest.mark.parametrize("question", ["When is the ferry?", "Look at Oslo"])
def test_a_question_that_failed_twice_is_sent_and_stored_once(client, question):
    failures = [ConnectionError("503")] * 2

    def flaky(messages):
        if (reply := answering(messages)) == f"Re: {question}" and failures:
            raise failures.pop()
        return reply

    client = Client(client, flaky)
    client.ask("Hello")
    for _ in range(2):
        with pytest.raises(ConnectionError):
            client.ask(question)
    client.ask(question)
    assert [m.text for m in client.model.prompts[-1] if m.type == "human"] == ["Hello", question]
    client.ask("Bye")
    assert client.exchanges() == in_pairs("Hello", question, "Bye")


@pytest.mark.parametrize("checkpointer", [InMemorySaver, lambda: None])
async def test_a_request_that_was_stopped_is_not_glued_to_the_next(checkpointer):
    called = asyncio.Event()

    class Hanging(Model):
        async def _agenerate(self, *args, **kwargs):
            called.set()
            await asyncio.Event().wait()

    middleware, model, saver = CtxModeMiddleware(store=Store()), Model(), checkpointer()
    stuck = agent_with(middleware, Hanging(), checkpointer=saver)
    run = asyncio.create_task(stuck.ainvoke({"messages": "Cancel my booking."}, thread()))
    await called.wait()
    run.cancel()
    await asyncio.wait([run])
    ask(agent_with(middleware, model, checkpointer=saver), "When is the ferry?")
    assert model.prompts[-1][-1].text == "When is the ferry?"


def test_a_reply_is_stored_when_its_reader_stops_at_it():
    middleware = CtxModeMiddleware(store=Store())
    updates = agent_with(middleware, Model(), checkpointer=None).stream(
        {"messages": "Hi"}, thread()
    )
    next(updates)
    updates.close()
    assert said(middleware.session("t")) == ["Hi", "Noted."]


def test_a_client_may_edit_its_history():
    client = Client("whole history")
    client.ask("Hello")
    client.ask(RULE)
    client.shown = [HumanMessage("Hello"), AIMessage("Re: Hello")]
    client.ask("Which flight?")
    assert "night" not in client.model.seen

"""Each fails when a part of LangChain or LangGraph that `private.py` rests on changes."""

import asyncio

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.runnables import RunnableLambda, ensure_config
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send

from ctxmode_langchain import private, runs
from ctxmode_langchain.markers import hiding_state
from tests.langchain_adapter.fakes import Model, agent_with, ask, calls_once, thread


def graph_of(name, node, **settings):
    return StateGraph(MessagesState).add_node(name, node).add_edge(START, name).compile(**settings)


def test_a_node_can_tell_its_checkpointer_and_the_runs_around_it():
    seen, saver = [], InMemorySaver()
    inner = graph_of("inner", lambda state: seen.append((c := ensure_config(), runs.run_of(c))))
    outer = StateGraph(MessagesState).add_node("outer", inner)
    outer.add_conditional_edges(START, lambda state: [Send("outer", state)])
    ask(outer.compile(saver), "Hi.")
    ((config, run),) = seen
    assert private.checkpointer_of(config) is saver
    assert private.enclosing_nodes(config) == ["outer", "inner"]
    assert [one.kind for one in run.outwards()] == ["node", "chain", "sent", "chain"]


def test_the_newest_checkpoint_is_found():
    agent = agent_with([], Model())
    ask(agent, "Hi.")
    newest = agent.get_state(thread()).config["configurable"]["checkpoint_id"]
    assert private.latest_checkpoint(agent.checkpointer, "t") == newest
    assert private.latest_checkpoint(agent.checkpointer, "other") is None


async def test_a_wrapped_model_is_changed_on_the_inside():
    fake = FakeListChatModel(responses=['Hi. [STATE_UPDATE] {"a": 1}'])
    model = hiding_state(fake.bind(stop=["x"]).with_fallbacks([fake]))
    assert model.invoke("?").text == (await model.ainvoke("?")).text == "Hi."
    assert "".join(chunk.text for chunk in model.stream("?")) == "Hi."
    assert "".join([chunk.text async for chunk in model.astream("?")]) == "Hi."
    assert len(list(private.unstreamed(fake).stream("?"))) == 1
    assert private.kind_of(fake) == "fake-list-chat-model"


async def test_no_run_is_kept_once_it_has_ended():
    before = set(runs._listener.runs)
    failing = graph_of("node", RunnableLambda(lambda state: 1 / 0))
    with pytest.raises(ZeroDivisionError):
        await failing.ainvoke({"messages": "Hi."})
    ask(agent_with([], Model()), "Hi.")

    @tool
    async def wait() -> str:
        """Never ends."""
        running.cancel()
        await asyncio.Event().wait()

    agent = agent_with([], Model(respond=calls_once("wait")), [wait])
    running = asyncio.create_task(agent.ainvoke({"messages": "Hi."}, thread()))
    await asyncio.wait([running])
    assert set(runs._listener.runs) <= before

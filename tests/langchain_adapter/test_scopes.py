"""Whose memory a run reads, and whom it teaches."""

import pytest
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send
from pydantic import BaseModel

from ctxmode import InputError, Session, Store
from ctxmode_langchain import CtxModeMiddleware, CtxModeTrimmer
from tests.langchain_adapter.fakes import (
    RULE,
    Model,
    agent_with,
    ask,
    calling,
    calls_once,
    said,
    thread,
)

ALLERGY = "I am allergic to peanuts."
BRIEF = "Always answer in French."
ANA = thread(user_id="ana")


@pytest.fixture
def store():
    store = Store()
    Session("old", store=store, user="ana").add({"role": "user", "content": ALLERGY})
    return store


def remembered(store, user="ana"):
    return " ".join(fact.quote or fact.value for fact in store.user(user).facts())


def chained(*nodes, checkpointer=None):
    graph = StateGraph(MessagesState).add_sequence([(f"n{i}", n) for i, n in enumerate(nodes)])
    return graph.add_edge(START, "n0").compile(checkpointer)


def test_a_run_that_names_nobody_gets_one_thread_and_teaches_nobody(store):
    agent = agent_with(CtxModeMiddleware(store=store), model := Model())
    ask(agent, "Hello from Ana.", ANA)
    ask(agent, f"What should I eat? {RULE}", thread())
    assert "Hello from Ana." in model.seen
    assert "peanuts" not in model.seen
    ask(agent, "Which flight is best?", thread("new", user_id="ana"))
    assert "night" not in model.seen


@pytest.mark.parametrize("checkpointer", [InMemorySaver, lambda: None])
def test_a_guests_words_do_not_teach_the_user_who_logs_in(checkpointer):
    store, model = Store(), Model()
    agent = agent_with(CtxModeMiddleware(store=store), model, checkpointer=checkpointer())
    ask(agent, f"My phone number is 415-555-0134. {BRIEF}", thread())
    ask(agent, RULE, thread(user_id="ben"))
    ask(agent, "What is my phone number?", thread("new", user_id="ben"))
    assert RULE in model.seen
    assert "0134" not in model.seen
    assert "French" not in model.seen


def test_a_run_without_a_thread_gets_its_users_rules(store):
    agent = agent_with(CtxModeMiddleware(store=store), model := Model(), checkpointer=None)
    for user in ("ana", "ben", None, "ana"):
        ask(agent, "What should I eat?", {"configurable": {"user_id": user}})
        assert ("peanuts" in model.seen) == (user == "ana")
    assert [info.id for info in store.sessions()] == ["old"]


@pytest.mark.parametrize("own_config", [None, thread("sub")])
async def test_a_subagent_gets_the_users_rules_and_teaches_nothing(store, own_config):
    middleware, inner = CtxModeMiddleware(store=store), Model()
    subagent = agent_with(middleware, inner, checkpointer=None)

    @tool
    async def cook(brief: str) -> str:
        """Plan a meal."""
        return (await subagent.ainvoke({"messages": brief}, own_config))["messages"][-1].text

    outer = agent_with(middleware, Model(respond=calls_once("cook", brief=BRIEF)), [cook])
    await outer.ainvoke({"messages": "Dinner?"}, ANA)
    assert "peanuts" in inner.seen
    assert "French" not in remembered(store)
    assert said(middleware.session("t")) == ["Dinner?", "", "Noted.", "Found: Noted."]


@pytest.mark.parametrize("checkpointer", [InMemorySaver, lambda: None])
def test_an_agent_that_is_a_node_keeps_the_graphs_conversation(store, checkpointer):
    middleware, model = CtxModeMiddleware(store=store), Model()
    graph = chained(agent_with(middleware, model, checkpointer=None), checkpointer=checkpointer())
    for question in (RULE, "Dinner?"):
        ask(graph, question, ANA)
    assert "peanuts" in model.seen
    assert said(middleware.session("t")) == [RULE, "Noted.", "Dinner?", "Noted."]
    assert RULE in remembered(store)


def test_a_supervisors_brief_in_the_state_is_not_the_users(store):
    middleware, model = CtxModeMiddleware(store=store), Model()
    first, second = (agent_with(middleware, model, checkpointer=None) for _ in range(2))
    graph = chained(first, lambda state: {"messages": [HumanMessage(BRIEF)]}, second)
    ask(graph, RULE, ANA)
    assert said(middleware.session("t")) == [RULE, "Noted.", BRIEF, "Noted."]
    assert "French" not in remembered(store)


@pytest.mark.parametrize("how", ["called", "sent"])
def test_a_worker_with_a_brief_of_its_own_is_a_subagent(store, how):
    middleware, model = CtxModeMiddleware(store=store), Model()
    worker, brief = (
        agent_with(middleware, model, checkpointer=None),
        {"messages": [("user", BRIEF)]},
    )
    graph = chained(lambda state: worker.invoke(brief))
    if how == "sent":
        graph = StateGraph(MessagesState).add_node("worker", worker)
        graph = graph.add_conditional_edges(START, lambda state: [Send("worker", brief)]).compile()
    ask(graph, "Dinner?", ANA)
    assert "peanuts" in model.seen
    assert "French" not in remembered(store)
    assert said(middleware.session("t")) == []


@pytest.mark.parametrize("checkpointer", [InMemorySaver, lambda: None])
async def test_a_trimmer_in_a_node_stores_the_last_reply(store, checkpointer):
    trimmer, model = CtxModeTrimmer(store=store), Model()
    graph = chained(
        lambda state: {"messages": [model.invoke(trimmer(state["messages"]))]},
        checkpointer=checkpointer(),
    )
    ask(graph, "Hello.", ANA)
    await graph.ainvoke({"messages": "Dinner?"}, ANA)
    assert said(store.session("t")) == ["Hello.", "Noted.", "Dinner?", "Noted."]


class Choice(BaseModel):
    city: str


@pytest.mark.parametrize("content", [None, "Done."])
def test_a_structured_answer_is_an_answer(content):
    model = Model(respond=lambda _: calling("Choice", city="Oslo"))
    strategy = ToolStrategy(Choice, tool_message_content=content)
    agent = agent_with(middleware := CtxModeMiddleware(), model, response_format=strategy)
    for _ in range(3):
        assert ask(agent, "Pick a city.")["structured_response"] == Choice(city="Oslo")
    assert "No reply" not in model.seen
    assert said(middleware.session("t")).count("Pick a city.") == 3


def test_the_user_may_be_a_function_of_the_run(store):
    middleware = CtxModeMiddleware(store=store, user=lambda c: c["configurable"].get("login"))
    agent = agent_with(middleware, model := Model())
    ask(agent, "Dinner?", thread("one", login="ana"))
    assert "peanuts" in model.seen
    ask(agent, "Dinner?", thread("two", user_id="ana"))
    assert "peanuts" not in model.seen


def test_rules_stay_with_an_agent_and_a_teams_memories_reach_its_members(store):
    store.shared("acme").add("Always book refundable fares.")
    model = Model()
    for name, question in (("travel", RULE), ("food", "Dinner?")):
        agent = agent_with(CtxModeMiddleware(store=store, agent=name, shared=["acme"]), model)
        ask(agent, question, thread(name, user_id="ana"))
    assert "peanuts" in model.seen
    assert "refundable" in model.seen
    assert "night" not in model.seen


@pytest.mark.parametrize("option", [{"learn": False}, {"on_fact": lambda fact: False}])
def test_learning_can_be_turned_off_or_refused(store, option):
    ask(agent_with(CtxModeMiddleware(store=store, **option), model := Model()), RULE, ANA)
    assert "peanuts" in model.seen
    assert "night" not in remembered(store)


def test_the_applications_own_search_tool_does_not_hide_ours(store):
    @tool
    def search_memory(query: str) -> str:
        """The application's."""
        return "Theirs."

    with pytest.raises(InputError, match="search_memory"):
        ask(agent_with(CtxModeMiddleware(memory_tools=True), Model(), [search_memory]), "Hi.")
    middleware = CtxModeMiddleware(store=store, memory_tools="search_chats")
    model = Model(respond=calls_once("search_chats", query="peanuts"))
    state = ask(agent_with(middleware, model, [search_memory]), "Look.", ANA)
    assert ALLERGY in state["messages"][-1].text


def test_runs_without_a_thread_teach_each_other_nothing(store):
    events, config = [], {"configurable": {"user_id": "ana"}}
    middleware = CtxModeMiddleware(store=store, on_event=events.append)
    agent = agent_with(middleware, model := Model(), checkpointer=None)
    ask(agent, RULE, config)
    ask(agent, "Which night flight is best?", config)
    assert RULE not in model.seen
    assert {event.user for event in events} == {"ana"}


def test_a_run_without_a_thread_can_expand_its_own_messages(store):
    model = Model(respond=calls_once("expand_message", position=0))
    agent = agent_with(CtxModeMiddleware(store=store, memory_tools=True), model, checkpointer=None)
    state = ask(agent, "Say this back.", {"configurable": {"user_id": "ana"}})
    assert "Say this back." in state["messages"][-1].text

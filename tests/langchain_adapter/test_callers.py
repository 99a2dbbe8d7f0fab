"""One object, many users."""

import asyncio
import uuid
from dataclasses import dataclass

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from ctxmode import InputError, Session, Store
from ctxmode_langchain import CtxModeMiddleware, CtxModeRetriever, CtxModeTrimmer, memory_tools
from tests.langchain_adapter.fakes import (
    RULE,
    SMALL,
    Model,
    agent_with,
    ask,
    calls_once,
    chatter,
    said,
    text,
    thread,
)

SECRET = "My locker code is zebra-7781."
QUESTION = "What is my locker code?"


@dataclass
class Context:
    user_id: int


@pytest.mark.parametrize(
    "call",
    [
        lambda name, user: {"config": thread(name, user_id=user)},
        lambda name, user: {"config": thread(name), "context": Context(user)},
        lambda name, user: {"config": thread(name), "context": {"user_id": user}},
    ],
)
def test_a_user_is_remembered_across_threads_and_by_nobody_else(call):
    model = Model()
    agent = agent_with(CtxModeMiddleware(), model)
    ask(agent, SECRET, **call("one", 0))
    ask(agent, QUESTION, **call("two", 0))
    assert "zebra" in model.seen
    for name, user in (("three", 1), ("four", None)):
        ask(agent, QUESTION, **call(name, user))
        assert model.seen == QUESTION


def test_another_users_thread_is_refused():
    agent = agent_with(CtxModeMiddleware(), Model(), checkpointer=None)
    ask(agent, SECRET, thread(user_id="ana"))
    with pytest.raises(InputError, match="another user"):
        ask(agent, QUESTION, thread(user_id="ben"))


def test_callers_without_an_id_share_nothing_even_if_they_begin_alike():
    store, model = Store(), Model()
    agent = agent_with(CtxModeMiddleware(policy=SMALL, store=store), model, checkpointer=None)
    for more in ([HumanMessage(f"{RULE} {SECRET}"), AIMessage("Fine.")], []):
        agent.invoke({"messages": [*chatter(2), *more, *chatter(30), HumanMessage(QUESTION)]})
        assert ("zebra" in model.seen) == ("night" in model.seen) == bool(more)
    assert not store.sessions()


@pytest.mark.parametrize("named", [True, False])
async def test_concurrent_callers_get_their_own_prompts(named):
    middleware = CtxModeMiddleware()
    agent = agent_with(middleware, Model(respond=text), checkpointer=None)
    questions = [f"I am caller {number}." for number in range(12)]
    states = await asyncio.gather(
        *(agent.ainvoke({"messages": q}, thread(q) if named else None) for q in questions)
    )
    assert [state["messages"][-1].text for state in states] == questions


def test_a_trimmer_with_a_store_keeps_users_apart():
    trimmer = CtxModeTrimmer(store=Store())
    trimmer.invoke([("user", SECRET)], thread("one", user_id="ana"))
    assert "zebra" in text(trimmer.invoke([("user", QUESTION)], thread("two", user_id="ana")))
    assert text(trimmer.invoke([("user", QUESTION)], thread("three", user_id="ben"))) == QUESTION


@pytest.fixture
def store():
    store = Store()
    Session("old", store=store, user="ana").add({"role": "user", "content": SECRET})
    return store


@pytest.mark.parametrize("user", ["ana", "ben", None])
@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("search_memory", {"query": "locker code"}),
        ("expand_message", {"position": 0, "session": "old"}),
    ],
)
async def test_tools_reach_only_their_own_user(store, user, name, args):
    middleware = CtxModeMiddleware(store=store, memory_tools=True)
    agent = agent_with(middleware, Model(respond=calls_once(name, **args)))
    first = ask(agent, "Look it up.", thread("one", user_id=user))
    second = await agent.ainvoke({"messages": "Look it up."}, thread("two", user_id=user))
    bound = {tool.name: tool for tool in memory_tools(Session(store=store, user=user))}
    for result in (first["messages"][2].text, second["messages"][2].text, bound[name].invoke(args)):
        assert ("zebra" in result) == (user == "ana")


def test_the_model_is_offered_no_argument_for_the_user_or_the_state():
    offered = {t.name: set(t.tool_call_schema.model_fields) for t in memory_tools(Session())}
    assert offered == {
        "search_memory": {"query"},
        "expand_message": {"position", "offset", "session"},
    }


@pytest.mark.parametrize("config", [thread(), None])
def test_the_result_of_a_search_stays_in_the_next_prompt(config):
    middleware = CtxModeMiddleware(policy=SMALL, memory_tools=True)
    model = Model(respond=calls_once("search_memory", query="locker code"))
    given = [HumanMessage(SECRET), AIMessage("Fine."), *chatter(40), HumanMessage("Look it up.")]
    state = agent_with(middleware, model, checkpointer=None).invoke({"messages": given}, config)
    assert SECRET in model.prompts[-1][-1].text == state["messages"][-2].text


@pytest.mark.parametrize("user", ["ana", "ben", None])
async def test_a_retriever_reaches_only_its_callers_user(store, user):
    retriever, config = CtxModeRetriever(store=store), {"configurable": {"user_id": user}}
    for found in (retriever.invoke(QUESTION, config), await retriever.ainvoke(QUESTION, config)):
        assert [document.page_content for document in found] == [SECRET] * (user == "ana")


def test_a_fixed_session_id_wins_over_the_thread():
    middleware = CtxModeMiddleware("fixed")
    ask(agent_with(middleware, Model()), "Hello.")
    assert said(middleware.session()) == ["Hello.", "Noted."]
    with pytest.raises(InputError, match="which session"):
        CtxModeMiddleware().session()


def test_a_thread_id_need_not_be_text():
    middleware, name = CtxModeMiddleware(), uuid.uuid4()
    ask(agent_with(middleware, Model()), "Hello.", thread(name))
    assert said(middleware.session(name)) == ["Hello.", "Noted."]
    assert middleware.last_prompt(name).messages == [{"role": "user", "content": "Hello."}]

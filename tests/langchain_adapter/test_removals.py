"""What the application removes from a thread is in no later prompt."""

from datetime import timedelta

import pytest
from langchain.agents.middleware import (
    PIIMiddleware,
    SummarizationMiddleware,
    after_agent,
    wrap_model_call,
)
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from ctxmode import InputError, Store
from ctxmode_langchain import CtxModeMiddleware
from tests.langchain_adapter.fakes import RULE, Model, agent_with, ask, said, thread

ANA = thread(user_id="ana")
ELSEWHERE = thread("other", user_id="ana")


@pytest.fixture(params=["no store", "store"])
def middleware(request):
    return CtxModeMiddleware(store=Store() if request.param == "store" else None)


def begun(middleware, **settings):
    model = Model()
    agent = agent_with(middleware, model, **settings)
    for question in (RULE, "Where is the ferry?"):
        state = ask(agent, question, ANA)
    return agent, model, state["messages"]


def test_removing_all_messages_starts_afresh(middleware):
    agent, model, _ = begun(middleware)
    agent.update_state(ANA, {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES)]})
    ask(agent, "Which flight is best?", ANA)
    assert model.seen == "Which flight is best?"
    ask(agent, "And which train?", ELSEWHERE)
    assert "night" not in model.seen


def test_another_process_sees_that_all_messages_were_removed():
    store, saver, model = Store(), InMemorySaver(), Model()
    begun(CtxModeMiddleware(store=store), checkpointer=saver)
    agent = agent_with(CtxModeMiddleware(store=store), model, checkpointer=saver)
    agent.invoke({"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), HumanMessage("Hello.")]}, ANA)
    assert model.seen == "Hello."


def test_editing_the_first_message_by_a_fork(middleware):
    agent, model, _ = begun(middleware)
    first = list(agent.get_state_history(ANA))[-1].config["configurable"]
    ask(agent, "Which flight is best?", {"configurable": first | {"user_id": "ana"}})
    assert model.seen == "Which flight is best?"


def test_removing_the_oldest_messages(middleware):
    agent, model, messages = begun(middleware)
    agent.update_state(ANA, {"messages": [RemoveMessage(m.id) for m in messages[:2]]})
    ask(agent, "Which flight is best?", ANA)
    assert "night" not in model.seen
    assert "ferry" in model.seen


def test_middleware_that_only_shortens_the_request_removes_nothing(middleware):
    @wrap_model_call
    def shorten(request, handler):
        return handler(request.override(messages=request.messages[-3:]))

    agent, model, _ = begun([shorten, middleware])
    ask(agent, "Which flight is best?", ANA)
    assert RULE in model.seen


@pytest.mark.parametrize("keep", [1, 2, 3])
def test_what_summarization_middleware_cuts_stays_in_the_log(middleware, keep):
    writer = Model(respond=lambda _: "Always answer in Latin.")
    cutter = SummarizationMiddleware(writer, trigger=("messages", 5), keep=("messages", keep))
    agent, model, _ = begun([cutter, middleware])
    questions = [f"What is at stop {number}?" for number in range(6)]
    for question in questions:
        ask(agent, question, ANA)
    assert writer.prompts
    assert said(middleware.session("t"))[::2] == [RULE, "Where is the ferry?", *questions]
    assert RULE in model.seen
    assert "Latin" not in model.seen


@pytest.mark.parametrize("config", [ANA, ELSEWHERE])
def test_without_a_store_a_deleted_thread_is_gone(config):
    middleware = CtxModeMiddleware()
    agent, model, _ = begun(middleware)
    agent.checkpointer.delete_thread("t")
    ask(agent, "Which flight is best?", config)
    assert model.seen == "Which flight is best?"
    assert middleware.session("t").branches() == []


def test_without_a_store_nothing_of_a_deleted_thread_can_be_read():
    middleware = CtxModeMiddleware()
    agent, _, _ = begun(middleware)
    agent.checkpointer.delete_thread("t")
    assert middleware.last_prompt() is None
    assert middleware.session("t").store.sessions() == []


def test_without_a_store_an_edit_reaches_the_users_other_threads_at_once():
    agent, model, messages = begun(CtxModeMiddleware())
    agent.update_state(ANA, {"messages": [HumanMessage("Hello.", id=messages[0].id)]})
    ask(agent, "Which flight is best?", ELSEWHERE)
    assert "night" not in model.seen


async def test_one_call_deletes_a_thread_from_both(middleware):
    agent, model, _ = begun(middleware)
    with pytest.raises(InputError, match="checkpointer"):
        middleware.delete_thread("t", "saver")
    await middleware.adelete_thread("t", agent)
    assert agent.get_state(ANA).values == {}
    assert middleware.session("t").store.sessions() == []
    assert middleware.last_prompt("t") is None
    ask(agent, RULE, ANA)
    assert model.seen == RULE
    assert said(middleware.session("t")) == [RULE, "Noted."]


@after_agent
def guardrail(state, runtime):
    reply = state["messages"][-1]
    return {"messages": [AIMessage(reply.text.replace("bo@example.com", "***"), id=reply.id)]}


@pytest.mark.parametrize("checkpointer", [InMemorySaver, lambda: None])
@pytest.mark.parametrize("redactor", [PIIMiddleware("email", apply_to_output=True), guardrail])
async def test_a_redacted_reply_is_stored_as_redacted(redactor, checkpointer):
    store, model = Store(), Model(respond=lambda _: "The ferry agent is bo@example.com.")
    middleware = CtxModeMiddleware(store=store)
    agent = agent_with([redactor, middleware], model, checkpointer=checkpointer())
    ask(agent, "Who is the ferry agent?", ANA)
    await agent.ainvoke({"messages": "Who did you say the ferry agent was?"}, ELSEWHERE)
    assert "bo@" not in model.seen
    assert "bo@" not in str(store.user("ana").export())
    assert said(middleware.session("other"))[1].startswith("The ferry agent is")


@pytest.mark.parametrize("how", ["forget", "prune"])
def test_an_old_thread_does_not_bring_back_what_was_deleted(how):
    store = Store()
    middleware = CtxModeMiddleware(store=store)
    agent, model, _ = begun(middleware)
    store.forget(user="ana") if how == "forget" else store.prune(timedelta(0))
    assert middleware.last_prompt("t") is None
    for question in ("Thanks.", "Bye."):
        ask(agent, question, ANA)
        assert "night" not in model.seen
    assert "night" not in str(store.user("ana").export())
    assert said(middleware.session("t")) == ["Thanks.", "Noted.", "Bye.", "Noted."]


def test_a_reply_in_flight_does_not_bring_back_a_forgotten_user():
    store = Store()
    model = Model(respond=lambda _: f"Forgot {store.forget(user='ana')}.")
    ask(agent_with(CtxModeMiddleware(store=store), model), RULE, ANA)
    assert store.sessions() == []


@pytest.mark.parametrize("config", [ELSEWHERE, {"configurable": {"user_id": "ana"}}])
def test_the_last_prompt_goes_when_a_fact_in_it_is_deleted(config):
    store, model = Store(), Model()
    middleware = CtxModeMiddleware(store=store)
    agent = agent_with(middleware, model, checkpointer=None)
    ask(agent, RULE, ANA)
    ask(agent, "Which flight is best?", config)
    assert RULE in str(middleware.last_prompt().messages)
    store.user("ana").delete(store.user("ana").facts()[0].id)
    assert middleware.last_prompt() is None


class PerRequest(InMemorySaver):
    """As a connection to one database, which is closed after each request."""

    closed = False

    def get_tuple(self, config):
        if self.closed:
            raise ConnectionError("closed")
        return super().get_tuple(config)


def test_without_a_store_a_checkpointer_may_be_opened_for_each_request():
    middleware, first, second = CtxModeMiddleware(), PerRequest(), PerRequest()
    begun(middleware, checkpointer=first)
    vars(second).update(vars(first))
    first.closed = True
    assert RULE in said(middleware.session("t"))
    agent = agent_with(middleware, model := Model(), checkpointer=second)
    ask(agent, "Which flight is best?", ELSEWHERE)
    assert RULE in model.seen
    second.delete_thread("t")
    ask(agent, "And now?", ELSEWHERE)
    assert RULE not in model.seen

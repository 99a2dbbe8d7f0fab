"""The middleware among LangChain's own machinery: checkpoints, interrupts and other agents."""

import pytest
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    TodoListMiddleware,
    wrap_model_call,
)
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from ctxmode import Policy, Store
from ctxmode_langchain import CtxModeMiddleware, import_history
from tests.langchain_adapter.fakes import (
    RULE,
    SMALL,
    Model,
    agent_with,
    ask,
    calling,
    calls_once,
    chatter,
    said,
    thread,
)


@tool
def book(city: str) -> str:
    """Book a trip."""
    return f"Booked {city}."


def test_with_no_arguments_a_short_conversation_passes_untouched():
    prompts = []
    for stack in ([], [CtxModeMiddleware()]):
        model = Model(respond=calls_once("book", city="Oslo"))
        agent = agent_with(stack, model, [book], system_prompt="Be brief.", checkpointer=None)
        updates = list(agent.stream({"messages": [("user", "Book it.")]}))
        assert [next(iter(update)) for update in updates] == ["model", "tools", "model"]
        prompts.append([m.model_dump(exclude={"id"}) for m in model.prompts[-1]])
    assert prompts[0] == prompts[1]


def test_the_state_keeps_everything_and_the_last_prompt_is_what_was_sent():
    middleware, model = CtxModeMiddleware(policy=SMALL), Model()
    given = [HumanMessage(RULE), AIMessage("Fine."), *chatter(40), HumanMessage("And now?")]
    state = agent_with(middleware, model).invoke({"messages": given}, thread())
    assert [m.text for m in state["messages"]] == said(middleware.session("t"))
    assert state["messages"][:-1] == given
    assert RULE in model.seen
    assert len(model.prompts[-1]) < 30
    sent = middleware.last_prompt("t").messages
    assert [m["content"] for m in sent] == [m.text for m in model.prompts[-1]]
    assert middleware.last_prompt("other") is None


@pytest.mark.parametrize("checkpointer", [InMemorySaver, lambda: None])
def test_a_new_process_goes_on_from_the_stored_conversation(tmp_path, checkpointer):
    for question in (RULE, "Hello.", "Hello."):
        middleware, model = CtxModeMiddleware(store=tmp_path / "chats.db"), Model()
        agent = agent_with(middleware, model, checkpointer=checkpointer())
        ask(agent, question)
    ask(agent, "Where to?")
    assert said(middleware.session("t"))[::2] == [RULE, "Hello.", "Hello.", "Where to?"]
    assert RULE in model.seen


@pytest.mark.parametrize("place", [0, 2])
def test_nothing_of_an_edited_message_reaches_the_prompt(place):
    middleware, model = CtxModeMiddleware(policy=SMALL), Model()
    agent = agent_with(middleware, model)
    given = [*chatter(place // 2), HumanMessage(RULE), AIMessage("Fine."), *chatter(30)]
    old = agent.invoke({"messages": [*given, HumanMessage("So?")]}, thread())["messages"]
    assert RULE in model.seen
    removed = [RemoveMessage(message.id) for message in old[place + 1 :]]
    edited = HumanMessage("Which flight is best?", id=old[place].id)
    agent.invoke({"messages": [edited, *removed]}, thread())
    assert "night" not in model.seen
    assert said(middleware.session("t"))[place:] == [edited.text, "Noted."]
    assert middleware.session("t").branches()[0][0]["content"] == RULE


def test_a_fork_leaves_the_abandoned_branch_behind():
    middleware, model = CtxModeMiddleware(), Model()
    agent = agent_with(middleware, model)
    ask(agent, "Hello.")
    fork = agent.get_state(thread()).config
    ask(agent, RULE)
    ask(agent, "Which flight is best?", fork)
    assert "night" not in model.seen
    assert not middleware.session("t").facts()


def test_regenerating_the_first_reply_replaces_it():
    replies = iter(["First try.", "Noted.", "Second try."])
    middleware, model = CtxModeMiddleware(), Model(respond=lambda messages: next(replies))
    agent = agent_with(middleware, model)
    ask(agent, "Hello.")
    before = next(state for state in agent.get_state_history(thread()) if state.next == ("model",))
    ask(agent, RULE)
    agent.invoke(None, before.config)
    assert model.seen == "Hello."
    assert said(middleware.session("t")) == ["Hello.", "Second try."]


def test_a_call_edited_at_an_interrupt_is_logged_as_edited():
    middleware, model = CtxModeMiddleware(), Model(respond=calls_once("book", city="Oslo"))
    agent = agent_with([HumanInTheLoopMiddleware({"book": True}), middleware], model, [book])
    assert "__interrupt__" in ask(agent, "Book it.")
    edit = {"type": "edit", "edited_action": {"name": "book", "args": {"city": "Lima"}}}
    state = agent.invoke(Command(resume={"decisions": [edit]}), thread())
    assert "Booked Lima." in model.seen
    assert said(middleware.session("t")) == [message.content for message in state["messages"]]


def test_a_failed_call_that_is_retried_logs_the_question_once():
    def flaky(messages):
        if len(model.prompts) == 1:
            raise ConnectionError
        return "Noted."

    middleware, model = CtxModeMiddleware(), Model(respond=flaky)
    ask(agent_with([ModelRetryMiddleware(initial_delay=0), middleware], model), "Hello.")
    assert said(middleware.session("t")) == ["Hello.", "Noted."]


async def test_a_tool_result_that_ends_the_run_is_logged():
    direct = book.model_copy(update={"return_direct": True})
    middleware, model = CtxModeMiddleware(), Model(respond=lambda _: calling("book", city="Oslo"))
    agent = agent_with(middleware, model, [direct])
    ask(agent, "Book it.")
    await agent.ainvoke({"messages": [("user", "Again.")]}, thread())
    assert said(middleware.session("t"))[2:] == ["Booked Oslo.", "Again.", "", "Booked Oslo."]


def test_earlier_middleware_is_counted_and_obeyed():
    @wrap_model_call
    def redact(request, handler):
        masked = [
            m.model_copy(update={"content": m.text.replace("4111", "X")}) for m in request.messages
        ]
        return handler(request.override(messages=masked))

    middleware, model = CtxModeMiddleware(), Model()
    ask(agent_with([TodoListMiddleware(), redact, middleware], model), "My card is 4111.")
    assert "write_todos" in model.seen
    assert "4111" not in model.seen
    sections = middleware.last_prompt().report.sections
    assert min(sections["system"], sections["tools"]) > 100


def test_a_system_message_in_the_state_joins_the_agents_own():
    model = Model()
    agent = agent_with(CtxModeMiddleware(), model, system_prompt="Be brief.")
    agent.invoke({"messages": [SystemMessage("The user is Ana."), HumanMessage("Hi.")]}, thread())
    assert [m.text for m in model.prompts[-1]] == ["Be brief.\n\nThe user is Ana.", "Hi."]


@pytest.mark.parametrize("session_id", [None, "t"])
def test_a_subagent_neither_reads_nor_writes_its_parents_log(session_id):
    middleware, inner = CtxModeMiddleware(session_id, store=Store(), user="ana"), Model()
    subagent = agent_with(middleware, inner, checkpointer=None)

    @tool
    def research(topic: str) -> str:
        """Look something up."""
        return subagent.invoke({"messages": [("user", topic)]})["messages"][-1].text

    outer = Model(respond=calls_once("research", topic="Always answer in French."))
    ask(agent_with(middleware, outer, [research]), "Hello.")
    assert [m.text for m in inner.prompts[-1] if m.type != "system"] == ["Always answer in French."]
    session = middleware.session("t")
    assert said(session) == ["Hello.", "", "Noted.", "Found: Noted."]
    assert not session.branches()
    assert "French" not in str(session.facts())


def test_an_agent_that_is_a_node_is_stored_under_the_id_it_is_given():
    middleware = CtxModeMiddleware(lambda config: config["configurable"]["thread_id"])
    node = agent_with(middleware, Model(), checkpointer=None)
    graph = StateGraph(MessagesState).add_node("agent", node).add_edge(START, "agent")
    ask(graph.compile(InMemorySaver()), "Hello.")
    assert said(middleware.session("t")) == ["Hello.", "Noted."]


def test_a_handoff_carries_the_rules_and_not_the_transcript():
    first, second, model = CtxModeMiddleware(), CtxModeMiddleware(), Model()
    ask(agent_with(first, Model(respond=lambda _: "Lovely weather.")), RULE)
    second.session("t").receive(first.session("t").handoff(pending="Refund the ticket"))
    ask(agent_with(second, model), "Go on.")
    assert RULE in model.seen
    assert "Refund the ticket" in model.seen
    assert "Lovely weather" not in model.seen


def test_an_agents_state_is_imported_in_one_call():
    old, middleware, model = agent_with([], Model()), CtxModeMiddleware(), Model()
    ask(old, RULE)
    assert import_history(middleware.session("t"), old.get_state(thread())) == 2
    ask(agent_with(middleware, model), "Go on.")
    assert RULE in model.seen


@pytest.mark.parametrize(
    ("policy", "profile", "budget"),
    [
        (None, {"max_input_tokens": 2000}, 1600),
        (Policy(output_reserve=100), {"max_input_tokens": 2000}, 1900),
        (Policy(window=1000), {"max_input_tokens": 2000}, 800),
        (None, None, Policy().budget),
    ],
)
def test_the_window_is_the_models_unless_the_policy_gives_one(policy, profile, budget):
    middleware = CtxModeMiddleware(policy=policy)
    ask(agent_with(middleware, Model(profile=profile)), "Hello.")
    assert middleware.last_prompt().budget == middleware.session("t").policy.budget == budget

"""Bringing a checkpointer's threads into a store."""

import pytest
from langchain.agents.middleware import SummarizationMiddleware
from langgraph.checkpoint.memory import InMemorySaver

from ctxmode import InputError, Store
from ctxmode_langchain import CtxModeMiddleware, import_history, import_threads
from tests.langchain_adapter.fakes import RULE, Model, agent_with, ask, said, thread

QUESTIONS = [RULE, *(f"What is at stop {number}?" for number in range(7))]
ANA = thread(user_id="ana")


def dated(saver, time):
    """As if all that the checkpointer holds had been said then."""
    for saved in list(saver.list(None)):
        parent = saved.parent_config or {
            "configurable": saved.config["configurable"] | {"checkpoint_id": None}
        }
        saver.put(parent, saved.checkpoint | {"ts": time}, saved.metadata, {})


@pytest.fixture
def summarised():
    cutter = SummarizationMiddleware(Model(), trigger=("messages", 5), keep=("messages", 2))
    agent = agent_with(cutter, Model())
    for question in QUESTIONS:
        state = ask(agent, question, ANA)
    assert len(state["messages"]) < 7
    return agent


@pytest.mark.parametrize("source", [lambda agent: agent, lambda agent: agent.checkpointer])
def test_threads_come_whole_with_their_times_and_users_and_only_once(summarised, source):
    store = Store()
    ask(summarised, "Hello.", thread("guest"))
    dated(summarised.checkpointer, "2024-03-05T10:00:00+00:00")
    assert import_threads(source(summarised), store=store) == {"t": 16, "guest": 2}
    assert import_threads(source(summarised), store=store) == {"t": 0, "guest": 0}
    assert {info.id: info.user for info in store.sessions()} == {"t": "ana", "guest": None}
    assert said(store.session("t"))[::2] == QUESTIONS
    assert store.user("ana").facts()[0].time.startswith("2024-03-05")


@pytest.mark.parametrize("imported_first", [True, False])
def test_a_summarised_thread_goes_on_from_the_imported_history(summarised, imported_first):
    store, model, saver = Store(), Model(), summarised.checkpointer
    agent = agent_with(CtxModeMiddleware(store=store), model, checkpointer=saver)
    if not imported_first:
        ask(agent, "Hello again.", ANA)
    import_threads(saver, store=store)
    ask(agent, "Which flight is best?", ANA)
    assert RULE in model.seen
    asked = [*QUESTIONS, *["Hello again."] * (not imported_first), "Which flight is best?"]
    assert said(store.session("t"))[::2] == asked


def test_an_abandoned_fork_is_not_imported():
    agent, store = agent_with([], Model()), Store()
    ask(agent, "Hello.")
    fork = agent.get_state(thread()).config
    ask(agent, RULE)
    ask(agent, "Bye.", fork)
    import_threads(agent, store=store, user=lambda name: f"owner of {name}")
    assert said(store.session("t"))[::2] == ["Hello.", "Bye."]
    assert store.sessions()[0].user == "owner of t"


def test_a_guests_words_teach_nobody_and_a_thread_of_two_users_is_named(caplog):
    agent, store = agent_with([], Model()), Store()
    for config in (thread(), ANA, thread("mixed", user_id="ana"), thread("mixed", user_id="ben")):
        ask(agent, "Hello." if config is ANA else RULE, config)
    assert import_threads(agent, store=store) == {"t": 4}
    assert "'mixed'" in caplog.text
    assert store.user("ana").facts() == []


def test_reopening_an_old_thread_does_not_make_its_rule_the_newest():
    saver, model = InMemorySaver(), Model()
    ask(agent_with([], Model(), checkpointer=saver), "Always answer in French.", ANA)
    dated(saver, "2024-03-05T10:00:00+00:00")
    agent = agent_with(CtxModeMiddleware(store=Store()), model, checkpointer=saver)
    ask(agent, "From now on, always answer in German.", thread("new", user_id="ana"))
    ask(agent, "Thanks.", ANA)
    ask(agent, "Good morning.", thread("newest", user_id="ana"))
    assert "German" in model.seen
    assert "French" not in model.seen


def test_one_history_is_imported_once():
    session = CtxModeMiddleware().session("t")
    history = [("user", "Hello."), ("ai", "Hi.")]
    assert [import_history(session, history) for _ in range(2)] == [2, 0]


@pytest.mark.parametrize(("source", "store"), [(InMemorySaver(), None), ("chats.db", Store())])
def test_an_import_needs_a_checkpointer_and_a_store(source, store):
    with pytest.raises(InputError, match="checkpointer"):
        import_threads(source, store=store)

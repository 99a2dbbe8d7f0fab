"""The window is taken from wherever a model shows it."""

import pytest
from langchain_core.messages import HumanMessage

from ctxmode import Policy
from ctxmode_langchain import CtxModeChatMessageHistory, CtxModeMiddleware, CtxModeTrimmer, to_dicts
from tests.langchain_adapter.fakes import SMALL, Model, agent_with, ask, chatter, thread
from tests.support.clients import langchain_model
from tests.support.prompts import independent_count
from tests.support.server import ChatServer

LONG_QUESTION = " ".join(
    f"Clause {number} of the contract binds the seller." for number in range(1100)
)


@pytest.mark.parametrize("profile", [None, {"max_input_tokens": 128_000}])
def test_a_long_question_is_whole_unless_the_window_is_known_to_be_too_small(profile):
    model = Model(profile=profile)
    ask(agent_with(CtxModeMiddleware(), model), LONG_QUESTION)
    assert independent_count(to_dicts(model.prompts[-1])) > 10_000
    assert model.seen == LONG_QUESTION
    assert CtxModeTrimmer(model=model)([("user", LONG_QUESTION)])[-1].text == LONG_QUESTION


def test_ollamas_own_window_outranks_the_profile():
    pytest.importorskip("langchain_ollama")
    with ChatServer(window=2048) as server:
        settings = {"num_ctx": 2048, "profile": {"max_input_tokens": 128_000}}
        model = langchain_model("ollama", server, **settings)
        agent = agent_with(CtxModeMiddleware(), model)
        agent.invoke({"messages": [*chatter(60), HumanMessage("So?")]}, thread())
    assert [bool(request.cut) for request in server.requests] == [False]
    trimmer = CtxModeTrimmer(model=model.bind(options={"num_ctx": 1000}))
    trimmer([("user", "Hi.")])
    assert trimmer.last_prompt().budget == 800


def test_the_models_own_tokenizer_counts():
    trimmer = CtxModeTrimmer(model=Model(custom_get_token_ids=lambda text: [0] * 3 * len(text)))
    trimmer([("user", "Word. " * 100)])
    assert trimmer.last_prompt().tokens > 1700


@pytest.mark.parametrize("kind", ["middleware", "history"])
def test_the_summarisers_requests_fit_its_own_window(kind):
    writer, given = Model(profile={"max_input_tokens": 1024}), chatter(80)
    policy = SMALL.replace(window=4000)
    if kind == "history":
        history = CtxModeChatMessageHistory(policy=policy, llm=writer)
        history.add_messages(given)
        history.view()
    else:
        agent = agent_with(CtxModeMiddleware(policy=policy, llm=writer), Model())
        agent.invoke({"messages": [*given, HumanMessage("So?")]}, thread())
    assert 0 < max(independent_count(to_dicts(prompt)) for prompt in writer.prompts) <= 1024


@pytest.mark.parametrize("streamed", [False, True])
def test_a_prompt_that_the_server_cut_is_sent_again_unless_the_reply_was_seen(streamed):
    pytest.importorskip("langchain_ollama")
    with ChatServer(window=2048) as server:
        agent = agent_with(
            CtxModeMiddleware(policy=Policy(window=32_000)), langchain_model("ollama", server)
        )
        given = {"messages": [*chatter(90), HumanMessage("So?")]}
        list(agent.stream(given, thread(), stream_mode="messages" if streamed else "values"))
        ask(agent, "And then?")
    assert [bool(r.cut) for r in server.requests] == [True, False, False][: 3 - streamed]

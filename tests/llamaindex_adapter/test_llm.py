import openai
import pytest
from llama_index.core.llms import ChatMessage

from ctxmode import BudgetError
from ctxmode_llamaindex import CtxModeLLM
from tests.conformance.seams_llamaindex import chat_with
from tests.llamaindex_adapter.talk import (
    BUDGET,
    POLICY,
    RULE,
    AsCompletion,
    engine_of,
    long_talk,
    memory_of,
)
from tests.support.routes import OVERFLOWS, Refusal

LARGE = POLICY.replace(window=16000)


def wrapped(kind, server, policy=POLICY, llm=None, **settings):
    memory = memory_of(chat_history=long_talk(), policy=policy)
    llm = CtxModeLLM(llm or server.openai_like(), memory)
    return engine_of(kind, server, memory, llm, **settings), memory


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *(("simple", mode) for mode in ("sync", "async", "stream", "astream")),
        ("context", "stream"),
        ("condense-question", "sync"),
        ("condense-plus-context", "async"),
    ],
)
async def test_a_smaller_window_is_learned_from_the_error(server, kind, mode):
    server.window, server.provider = 1200, "llama.cpp"
    server.respond = lambda request: "At nine."
    engine, memory = wrapped(kind, server, LARGE)
    for question in ("When is the ferry?", "And the bus?"):
        assert await chat_with(engine).say(mode, question) == "At nine."
    assert len(server.refused) == 1
    assert RULE in server.accepted[0].text
    assert len(memory.get_all()) == len(long_talk()) + 4


def test_the_retries_are_bounded(server):
    def refuse(request):
        raise Refusal("overflow", OVERFLOWS["no numbers"](0, 0, 0))

    server.respond = refuse
    engine, _ = wrapped("simple", server, LARGE)
    with pytest.raises(openai.BadRequestError):
        engine.chat("Hello")
    assert len(server.requests) == 1 + LARGE.overflow_retries


def test_another_error_is_not_retried(server):
    def refuse(request):
        raise Refusal("No such model", status=404)

    server.respond = refuse
    with pytest.raises(openai.NotFoundError):
        wrapped("simple", server)[0].chat("Hello")
    assert len(server.requests) == 1


@pytest.mark.parametrize("mode", ["sync", "astream"])
async def test_reported_usage_corrects_the_budget(server, mode):
    server.inflation = 1.6
    llm = server.openai_like(additional_kwargs={"stream_options": {"include_usage": True}})
    engine, memory = wrapped("simple", server, llm=llm)
    for number in range(6):
        await chat_with(engine).say(mode, f"What did you say about the market in town {number}?")
    assert memory.last_prompt.report.corrected > BUDGET // 4
    assert all(request.tokens * 1.6 <= BUDGET for request in server.requests[2:])


@pytest.mark.parametrize("kind", ["context", "condense-plus-context"])
@pytest.mark.parametrize("chat_model", [True, False])
def test_nodes_far_larger_than_the_reserve_still_fit(server, kind, chat_model):
    server.respond = lambda request: "At nine."
    documents = [f"Leaflet {n}. " + "The ferry leaves on the hour. " * 200 for n in range(2)]
    llm = server.openai_like()
    if not chat_model:
        llm = AsCompletion(llm)
    engine, _ = wrapped(kind, server, llm=llm, documents=documents)
    for _ in range(2):
        engine.chat("When is the ferry?")
    assert all(request.tokens <= BUDGET and RULE in request.text for request in server.requests)
    assert not server.refused


def test_a_question_that_no_prompt_can_hold_is_an_error(server):
    with pytest.raises(BudgetError, match="the question"):
        wrapped("context", server)[0].chat("ferry " * 3000)


def test_a_call_without_the_history_passes_through(server):
    memory = memory_of(chat_history=long_talk())
    memory.get("When?")
    CtxModeLLM(server.openai_like(), memory).chat([ChatMessage("Translate this.")])
    assert server.requests[0].messages == [{"role": "user", "content": "Translate this."}]

"""No window is given, so it comes from the model that answers."""

from types import SimpleNamespace

import pytest
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.core.llms import ChatMessage, MockLLM
from llama_index.llms.openai import OpenAI

from ctxmode import Policy
from ctxmode_llamaindex import CtxModeFunctionAgent, CtxModeLLM, CtxModeMemory, CtxModeTrimmer
from tests.conformance.seams_llamaindex import index_of
from tests.llamaindex_adapter.talk import LONG, RULE, engine_of, long_talk, script, turns

ESSAY = " ".join(f"Clause {n} of the lease concerns the roof." for n in range(1100))
CALLERS = {
    "simple": lambda server, llm, memory: engine_of("simple", server, memory, llm).achat,
    "context": lambda server, llm, memory: engine_of("context", server, memory, llm).achat,
    "CtxModeLLM": lambda server, llm, memory: (
        engine_of("context", server, memory, CtxModeLLM(llm, memory)).achat
    ),
    "query": lambda server, llm, memory: (
        index_of(["Leases."]).as_query_engine(llm=CtxModeLLM(llm, memory)).aquery
    ),
    "built-in agent": lambda server, llm, memory: run_of(FunctionAgent(llm=llm), memory),
    "our agent": lambda server, llm, memory: run_of(CtxModeFunctionAgent(llm=llm), memory),
    "workflow": lambda server, llm, memory: run_of(AgentWorkflow([FunctionAgent(llm=llm)]), memory),
}


def run_of(runner, memory):
    return lambda question: runner.run(question, memory=memory)


@pytest.mark.parametrize("caller", CALLERS)
async def test_a_long_question_reaches_a_large_model_whole(server, caller):
    await CALLERS[caller](server, server.openai_like(), CtxModeMemory())(ESSAY)
    (request,) = server.requests
    assert ESSAY in request.text and request.tokens > 10_000


@pytest.mark.parametrize("caller", CALLERS)
async def test_a_long_conversation_fits_a_small_model(server, caller):
    server.window, memory = 2048, CtxModeMemory.from_defaults(chat_history=long_talk(20))
    ask = CALLERS[caller](server, server.openai_like(context_window=2048), memory)
    for number in range(3):
        await ask(f"What was in town {number}?")
    assert not server.refused and len(server.requests) == 3
    assert all(RULE in request.text for request in server.requests)


@pytest.mark.parametrize("caller", ["simple", "our agent", "built-in agent"])
async def test_llamaindexs_default_window_never_cuts_the_question(server, caller):
    memory = CtxModeMemory.from_defaults(chat_history=long_talk(40))
    ask = CALLERS[caller](server, server.openai_like(context_window=3900), memory)
    await ask("And then?")
    await ask(ESSAY)
    assert server.requests[0].tokens < 3900
    assert ESSAY in server.requests[1].text and RULE in server.requests[1].text


def test_where_no_model_is_seen_the_question_stays_whole():
    memory = CtxModeMemory.from_defaults(chat_history=turns(RULE, "Fine."))
    assert RULE in memory.get(input=ESSAY)[0].content
    memory.put(ChatMessage(ESSAY))
    assert ESSAY in memory.get()[-1].content
    assert ESSAY in CtxModeTrimmer()([ChatMessage(ESSAY)])[-1].content


async def test_each_agent_of_a_workflow_gets_its_own_models_window(server):
    script(server, ("handoff", {"to_agent": "small", "reason": "cheaper"}), "Done.")
    agents = [
        CtxModeFunctionAgent(
            name=name, description=name, llm=server.openai_like(context_window=size)
        )
        for name, size in (("large", 128_000), ("small", 2048))
    ]
    memory = CtxModeMemory.from_defaults(chat_history=long_talk(20))
    await AgentWorkflow(agents, root_agent="large").run("Go on.", memory=memory)
    assert server.requests[0].tokens > 3000 and server.requests[1].tokens < 2048


def test_the_summariser_keeps_to_its_own_window_and_does_not_set_the_answerers(server):
    summariser = server.openai_like(model="summariser", context_window=1024)
    memory = CtxModeMemory.from_defaults(chat_history=turns(*[LONG * 6] * 8), llm=summariser)
    engine_of("simple", server, memory, server.openai_like(context_window=6000)).chat("Well?")
    asked = [request.tokens for request in server.requests if request.raw["model"] == "summariser"]
    assert asked and max(asked) < 1024 < server.requests[-1].tokens


def policy_with(llm):
    return CtxModeTrimmer("a", model=llm).session().policy


def test_what_a_client_says_of_its_model(server):
    assert policy_with(server.openai_like(additional_kwargs={"num_ctx": 2048})).window == 2048
    assert policy_with(server.openai_like(context_window=8000, max_tokens=3000)).budget == 5000
    assert policy_with(OpenAI("gpt-4", api_key="unused")).tokenizer == "cl100k_base"
    assert policy_with(OpenAI("not-out-yet", api_key="unused")) == Policy()
    assert policy_with(MockLLM()).window == 3900


def test_a_models_own_tokenizer_counts(server):
    llm, memory = server.openai_like(tokenizer=SimpleNamespace(encode=list)), CtxModeMemory()
    CtxModeLLM(llm, memory)
    assert len(memory.tokenizer_fn("one two")) == 7


CHINESE = "这座城市的老城区值得慢慢逛，河边的集市每天清晨开门，博物馆周一闭馆。"


@pytest.mark.parametrize(("top_k", "wrapped"), [(2, True), (5, True), (2, False)])
def test_a_long_chinese_chat_takes_one_call_a_turn(server, top_k, wrapped):
    server.window, server.respond = 8192, lambda request: CHINESE * 6
    history = turns(*(t for n in range(70) for t in (f"第{n}天去哪里？", CHINESE * 4)))
    memory = CtxModeMemory.from_defaults(chat_history=history)
    llm = server.openai_like(context_window=8192)
    engine = index_of(f"第{n}册。{CHINESE * 19}" for n in range(6)).as_chat_engine(
        chat_mode="context",
        llm=CtxModeLLM(llm, memory) if wrapped else llm,
        memory=memory,
        similarity_top_k=top_k,
    )
    for turn in range(1, 13):
        engine.chat(f"第{turn}天的集市几点开门？")
        assert len(server.requests) == turn
    assert all(request.text.count("册。") == top_k for request in server.requests)
    assert not server.refused


def test_nodes_that_cannot_all_fit_go_from_the_worst(server):
    memory = CtxModeMemory.from_defaults(chat_history=long_talk())
    llm = CtxModeLLM(server.openai_like(context_window=4096), memory)
    index = index_of(f"Leaflet {n}. " + f"Ferry {n} is red. " * 160 for n in range(5))
    reply = index.as_chat_engine("context", llm=llm, memory=memory, similarity_top_k=5).chat(
        "When?"
    )
    (request,) = server.requests
    assert request.tokens <= memory.token_limit and RULE in request.text
    assert reply.source_nodes[0].get_content().strip() in request.text
    assert reply.source_nodes[-1].get_content()[:10] not in request.text
    assert "the nodes" in str(memory.last_prompt.report)

"""With the state protocol on, the log gets each `[STATE_UPDATE]` and the user none."""

import pytest
from llama_index.core.agent.workflow import AgentOutput, AgentStream
from llama_index.core.llms import ChatMessage

from ctxmode_llamaindex import CtxModeLLM
from tests.conformance.seam import MODES
from tests.conformance.seams_llamaindex import ENGINES, chat_with, index_of, query_chat, rephrases
from tests.llamaindex_adapter.talk import POLICY, engine_of, memory_of, script, texts, turns
from tests.llamaindex_adapter.test_agents import FETCH, OURS, WORDING, agent
from tests.support.server import Reply

SHOWN = "Your seat is booked [see the ticket]"
WRITTEN = f'{SHOWN}\n[STATE_UPDATE] {{"seat": "14C"}}'


@pytest.fixture
def memory(server):
    server.respond = lambda request: "Book it." if rephrases(request) else WRITTEN
    return memory_of(policy=POLICY.replace(state_protocol=True, window=3000))


def assert_only_logged(memory):
    assert memory.session.messages()[-1]["content"].endswith(WRITTEN)
    assert [fact.value for fact in memory.session.facts() if "seat" in fact.key] == ["14C"]
    assert "STATE_UPDATE" not in repr(memory.get_all())


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("wrapped", [True, False])
@pytest.mark.parametrize("kind", [kind for kind in ENGINES if kind != "as_chat_engine"])
async def test_in_a_chat_engine(server, memory, kind, wrapped, mode):
    llm = CtxModeLLM(server.openai_like(), memory) if wrapped else server.openai_like()
    answer = await chat_with(engine_of(kind, server, memory, llm)).say(mode, "Book it.")
    assert answer.strip() == SHOWN
    assert_only_logged(memory)


@pytest.mark.parametrize("mode", MODES)
async def test_in_a_query_engine(server, memory, mode):
    llm = CtxModeLLM(server.openai_like(), memory)
    engine = index_of(["Seats."]).as_query_engine(llm=llm, streaming="stream" in mode)
    assert (await query_chat(engine).say(mode, "Book it.")).strip() == SHOWN
    assert_only_logged(memory)


@pytest.mark.parametrize("streaming", [True, False])
@pytest.mark.parametrize("kind", OURS)
async def test_in_an_agent(server, memory, kind, streaming):
    script(server, *map(WORDING[kind], [FETCH, Reply(WRITTEN)]))
    run = agent(kind, server, streaming=streaming).run("Book it.", memory=memory)
    events = [event async for event in run.stream_events()]
    streamed = "".join(event.delta for event in events if isinstance(event, AgentStream))
    assert str(await run).strip() == SHOWN and (SHOWN in streamed) == streaming
    seen = [str(e.response) for e in events if isinstance(e, AgentStream | AgentOutput)]
    assert "STATE" not in streamed + "".join(seen)
    assert memory.session.messages()[-1]["content"].endswith(WRITTEN)


def test_in_a_loop_of_ones_own(server, memory):
    memory.put(ChatMessage("Book it."))
    reply = CtxModeLLM(server.openai_like(), memory).chat(memory.get()).message
    memory.put(reply)
    assert reply.content.strip() == SHOWN
    assert_only_logged(memory)


def test_a_history_as_the_user_saw_it_is_no_edit(server, memory):
    engine = engine_of("simple", server, memory)
    answer = engine.chat("Book it.").response
    engine.chat("Again.", chat_history=turns("Book it.", answer))
    engine.chat("Once more.", chat_history=engine.chat_history)
    assert memory.session.branches() == [] and len(texts(memory.get_all())) == 6

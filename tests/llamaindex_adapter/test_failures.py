"""A model call fails, and the question is asked again."""

import pytest
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.llms import ChatMessage
from openai import InternalServerError

from ctxmode_llamaindex import CtxModeFunctionAgent
from tests.llamaindex_adapter.talk import engine_of, memory_of, texts
from tests.support.routes import Refusal

AGENTS = {"built-in agent": FunctionAgent, "our agent": CtxModeFunctionAgent}


async def ask(host, server, memory):
    if host in AGENTS:
        return await AGENTS[host](llm=server.openai_like()).run("Book it.", memory=memory)
    return await engine_of(host, server, memory).achat("Book it.")


def down(request):
    raise Refusal("Down.", status=500)


@pytest.mark.parametrize(
    ("first", "second"), [*((host, host) for host in ("simple", *AGENTS)), ("our agent", "context")]
)
async def test_the_question_is_sent_and_stored_once(server, first, second):
    memory, server.respond = memory_of(), down
    for _ in range(2):
        with pytest.raises(InternalServerError):
            await ask(first, server, memory)
    server.respond = lambda request: "Booked."
    await ask(second, server, memory)
    assert server.accepted[0].text.count("Book it.") == 1
    assert texts(memory.get_all()) == ["Book it.", "Booked."]
    await ask(second, server, memory)
    assert texts(memory.get_all()) == ["Book it.", "Booked."] * 2


def test_a_message_that_is_only_said_twice_is_stored_twice():
    memory = memory_of()
    for _ in range(2):
        memory.put(ChatMessage("Hello?"))
    assert texts(memory.get_all()) == ["Hello?", "Hello?"]

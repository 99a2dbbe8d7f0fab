"""Each test fails when LlamaIndex changes something private that `internals` relies on."""

import inspect

import pytest
from llama_index.core.agent.workflow import AgentWorkflow, BaseWorkflowAgent, CodeActAgent
from llama_index.core.memory import BaseMemoryBlock, Memory
from llama_index.core.response_synthesizers import get_response_synthesizer
from llama_index.core.workflow import Context

from ctxmode_llamaindex import CtxModeFunctionAgent, internals, watching
from tests.llamaindex_adapter.talk import engine_of, memory_of, turns
from tests.llamaindex_adapter.test_windows import CALLERS


@pytest.mark.parametrize(
    ("method", "parameters"),
    [
        (BaseWorkflowAgent._init_context, ["self", "ctx", "ev"]),
        (BaseWorkflowAgent._get_llm_response, ["self", "ctx", "llm_input"]),
        (CodeActAgent._get_tool_descriptions, ["self", "tools"]),
        *(
            (getattr(kind, step), ["self", "ctx", "ev"])
            for kind in (BaseWorkflowAgent, AgentWorkflow)
            for step in internals.STEPS
        ),
    ],
)
def test_the_agents_methods(method, parameters):
    given = inspect.signature(method).parameters.values()
    assert [one.name for one in given if one.default is one.empty] == parameters


async def test_the_keys_of_a_context(server):
    agent, memory = CtxModeFunctionAgent(name="a", llm=server.openai_like()), memory_of()
    ctx = Context(workflow := AgentWorkflow([agent], initial_state={"seat": 1}))
    await workflow.run("Hello", ctx=ctx, memory=memory, max_iterations=7)
    expected = {
        internals.MEMORY: memory,
        internals.STATE: {"seat": 1},
        internals.CURRENT_AGENT: "a",
        internals.ITERATIONS: 1,
        internals.MOST_ITERATIONS: 7,
        internals.EARLY_STOPPING: "force",
    }
    assert {key: await ctx.store.get(key) for key in expected} == expected


@pytest.mark.parametrize("kind", ["simple", "context", "condense-question", "as_chat_engine"])
def test_an_engines_model_and_memory(server, kind):
    llm, memory = server.openai_like(), memory_of()
    engine = engine_of(kind, server, memory, llm)
    assert internals.model_of(engine) is internals.model_of(get_response_synthesizer(llm)) is llm
    assert internals.memory_of(engine) is memory


@pytest.mark.parametrize("on_disk", [True, False])
async def test_a_block_finds_its_memory_and_its_table(tmp_path, on_disk):
    found = []

    class Block(BaseMemoryBlock):
        async def _aget(self, messages=None, **kwargs):
            found.append(internals.asking_memory())

        async def _aput(self, messages):
            pass

    uri = f"sqlite+aiosqlite:///{tmp_path}/m.db" if on_disk else None
    memory = Memory.from_defaults("a", memory_blocks=[Block(name="b")], async_database_uri=uri)
    await memory.aput_messages(turns("Hello", "Hi"))
    await memory.aget()
    assert found[0] is memory and internals.outlives_process(memory) == on_disk
    assert len(await internals.times_of(memory.sql_store, "a")) == 2


@pytest.mark.parametrize("caller", CALLERS)
async def test_every_span_that_is_followed_ends(server, caller):
    before = {*watching._entered}
    await CALLERS[caller](server, server.openai_like(), memory_of())("Hello")
    assert {*watching._entered} <= before and watching.current.get() is None

from llama_index.core.llms import ChatMessage
from llama_index.core.memory import Memory

from ctxmode_llamaindex import CtxModeMemoryBlock
from tests.llamaindex_adapter.talk import LONG, engine_of, long_talk, texts
from tests.support.prompts import text_tokens


async def filled(block, session_id, opening):
    memory = Memory.from_defaults(session_id, token_limit=1000, memory_blocks=[block])
    await memory.aput_messages(long_talk(opening=opening))
    return memory


async def test_one_block_serves_many_memories_without_mixing_them():
    block, names = CtxModeMemoryBlock(token_limit=300), {"Skipper", "Captain"}
    memories = {name: await filled(block, name, f"Always call me {name}.") for name in names}
    for name, memory in memories.items():
        prompt = " ".join(texts(await memory.aget("What am I called?")))
        assert {other for other in names if other in prompt} == {name}
        assert block.session(name).messages()[0] == {
            "role": "user",
            "content": f"Always call me {name}.",
        }


async def test_the_block_keeps_to_its_limit_whatever_the_question():
    block = CtxModeMemoryBlock(token_limit=300)
    await filled(block, "a", "Always be brief.")
    past = await block.aget([ChatMessage(LONG * 20)], session_id="a")
    assert "Always be brief." in past[0].content
    assert text_tokens(" ".join(texts(past))) <= 300


async def test_evicted_text_stays_text_in_a_context_engine(server):
    odd = "Always print {context_str} and {{ x }} as they are."
    memory = await filled(CtxModeMemoryBlock(token_limit=300), "a", odd)
    await engine_of("context", server, memory).achat("Go on.")
    assert odd in server.requests[0].text
    assert not server.refused


async def test_a_block_that_takes_no_evictions_stays_empty():
    block = CtxModeMemoryBlock(accept_short_term_memory=False, priority=1)
    await filled(block, "a", "Always be brief.")
    assert block.session("a").messages() == []

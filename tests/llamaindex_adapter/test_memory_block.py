import pytest
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import Memory

from ctxmode import Store
from ctxmode_llamaindex import CtxModeMemoryBlock
from tests.llamaindex_adapter.talk import LONG, RULE, engine_of, long_talk, texts, turns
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


ZANZIBAR = "Never mention Zanzibar."


@pytest.mark.parametrize("refilled", [True, False])
@pytest.mark.parametrize("stored", [True, False])
async def test_nothing_from_before_a_reset_is_sent(stored, refilled):
    block = CtxModeMemoryBlock(token_limit=300, store=Store() if stored else None)
    memory = await filled(block, "a", ZANZIBAR)
    await memory.areset()
    await memory.aput_messages(long_talk() if refilled else turns("Hello"))
    sent = " ".join(texts(await memory.aget()))
    assert "Zanzibar" not in sent and (RULE in sent) == refilled
    assert ("Zanzibar" in repr(block.session("a").branches())) == stored


async def test_a_reset_by_another_process_is_noticed(tmp_path):
    def opened():
        block = CtxModeMemoryBlock(token_limit=300, store=tmp_path / "c.db")
        uri = f"sqlite+aiosqlite:///{tmp_path}/m.db"
        return Memory.from_defaults("a", None, 1000, [block], async_database_uri=uri)

    await opened().aput_messages(long_talk(opening=ZANZIBAR))
    assert "Zanzibar" in " ".join(texts(await opened().aget()))
    await opened().areset()
    assert await opened().aget("Hello") == []


async def test_a_restart_is_no_reset():
    store = Store()
    await filled(CtxModeMemoryBlock(token_limit=300, store=store), "a", RULE)
    block = CtxModeMemoryBlock(token_limit=300, store=store)
    assert RULE in (await Memory.from_defaults("a", memory_blocks=[block]).aget("Hi"))[0].content


async def test_a_history_that_is_set_on_every_turn_is_held_once(server):
    block = CtxModeMemoryBlock(token_limit=300, store=Store())
    memory = await filled(block, "a", RULE)
    for _ in range(2):
        await engine_of("simple", server, memory).achat("Go on.", await memory.aget_all())
    assert [m["content"] for m in block.session("a").messages()].count(RULE) == 1


async def test_one_call_deletes_from_both():
    store = Store()
    block = CtxModeMemoryBlock(store=store, user=lambda run: f"owner of {run['session_id']}")
    memory = await filled(block, "a", ZANZIBAR)
    assert [info.user for info in store.sessions()] == ["owner of a"]
    await block.adelete(memory)
    assert await memory.aget_all() == store.sessions() == []

import asyncio
import copy
import gc
import json
import pickle
import re
import weakref
from pathlib import Path

import pytest
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent
from sqlalchemy import make_url

from ctxmode import InputError, SnapshotError, Store
from ctxmode_llamaindex import CtxModeFunctionAgent, CtxModeMemory
from tests.llamaindex_adapter.talk import (
    BUDGET,
    LONG,
    POLICY,
    RULE,
    long_talk,
    memory_of,
    script,
    texts,
    turns,
)


def elsewhere(text):
    """Saved JSON as another process finds it: the object that it came from is not there."""
    return re.sub(r'(token\\*": \\*")[0-9a-f]{32}', r"\1gone", text)


def restored(agent, ctx):
    return Context.from_dict(agent, json.loads(elsewhere(json.dumps(ctx.to_dict()))))


@pytest.mark.parametrize("kind", [FunctionAgent, CtxModeFunctionAgent])
async def test_a_context_keeps_the_same_memory_from_run_to_run(server, kind):
    agent, events = kind(llm=server.openai_like()), []
    ctx = Context(agent)
    await agent.run("First?", ctx=ctx, memory=memory_of(on_event=events.append))
    first = weakref.ref(await CtxModeMemory.from_context(ctx))
    for question in ("Second?", "Third?"):
        gc.collect()
        await agent.run(question, ctx=ctx)
    assert await CtxModeMemory.from_context(ctx) is first()
    assert texts(first().get_all())[::2] == ["First?", "Second?", "Third?"]
    assert sum(event.kind == "prompt" for event in events) == 3


async def test_an_older_context_does_not_see_what_was_said_since(server):
    agent = CtxModeFunctionAgent(llm=server.openai_like())
    ctx = Context(agent)
    await agent.run(RULE, ctx=ctx)
    saved = ctx.to_dict()
    names = ["Skipper", "Captain", "Admiral"]
    forks = [Context.from_dict(agent, saved) for _ in names]
    await asyncio.gather(
        *(agent.run(f"I am {n}.", ctx=c) for n, c in zip(names, forks, strict=True))
    )
    for request in server.requests[1:]:
        assert RULE in request.text
        assert sum(name in request.text for name in names) == 1


@pytest.mark.parametrize("kind", [FunctionAgent, CtxModeFunctionAgent])
@pytest.mark.parametrize("on_disk", [False, True])
async def test_a_context_is_saved_and_goes_on(server, tmp_path, kind, on_disk):
    agent, history = kind(llm=server.openai_like()), long_talk()
    memory = memory_of(chat_history=history, store=tmp_path / "c.db" if on_disk else None)
    memory.session.pin("seat", "aisle")
    ctx = Context(agent)
    await agent.run("First?", ctx=ctx, memory=memory)
    assert (LONG in json.dumps(ctx.to_dict())) != on_disk

    ctx = restored(agent, ctx)
    unopened = (await CtxModeMemory.from_context(ctx)).to_json()
    await ctx.store.set("memory", CtxModeMemory.from_json(elsewhere(unopened)))
    await agent.run("Second?", ctx=ctx)
    request = server.requests[-1]
    assert RULE in request.text and "aisle" in request.text and request.tokens <= BUDGET
    transcript = (await CtxModeMemory.from_context(ctx)).get_all()
    assert texts(transcript) == [*texts(history), "First?", LONG, "Second?", LONG]


@pytest.mark.parametrize("kind", [FunctionAgent, CtxModeFunctionAgent])
async def test_a_run_that_waits_for_a_person_is_saved_and_goes_on(server, kind):
    async def confirm(ctx: Context) -> str:
        """Ask before booking."""
        asking = InputRequiredEvent(prefix="Book it?")
        return (await ctx.wait_for_event(HumanResponseEvent, asking, "confirm")).response

    script(server, ("confirm", {}), "Booked.")
    agent = kind(llm=server.openai_like(), tools=[confirm])
    run = agent.run("Book the ferry.", memory=memory_of(chat_history=turns(RULE, "Fine.")))
    async for event in run.stream_events():
        if isinstance(event, InputRequiredEvent):
            break
    ctx = restored(agent, run.ctx)
    await run.cancel_run()

    run = agent.run(ctx=ctx)
    run.ctx.send_event(HumanResponseEvent(response="Go ahead."))
    assert str(await run) == "Booked."
    said = [message["content"] for message in server.requests[-1].messages]
    assert said == [RULE, "Fine.", "Book the ferry.", None, "Go ahead."]


async def test_models_are_given_back_after_a_restore(server, caplog):
    asked = []

    def summarise(messages):
        asked.append(messages)
        return "{}"

    agent = CtxModeFunctionAgent(llm=server.openai_like())
    ctx = Context(agent)
    await agent.run("Hello", ctx=ctx, memory=memory_of(llm=summarise))

    given = restored(agent, ctx)
    (await CtxModeMemory.from_context(given, llm=summarise)).put_messages(long_talk())
    await agent.run("And then?", ctx=given)
    assert asked and "restored without" not in caplog.text

    await agent.run("And then?", ctx=restored(agent, ctx))
    assert "restored without its llm" in caplog.text


def test_a_password_is_not_saved(tmp_path):
    store = Store(tmp_path / "c.db")
    store._url = make_url("postgresql://app:hunter2@db.invalid/chats?sslpassword=hunter2")
    memory = memory_of("a", store=store, chat_history=turns("Hello", "Hi"))
    saved = elsewhere(memory.to_json())
    assert "hunter2" not in saved + repr(memory) and "db.invalid" in saved
    # Nothing connects until the store has been given back.
    assert "db.invalid" in CtxModeMemory.from_json(saved).to_json()
    assert texts(CtxModeMemory.from_json(saved, store=store).get_all()) == ["Hello", "Hi"]


def test_a_conversation_held_in_memory_moves_to_the_store_that_is_given():
    saved, store = memory_of("a", user="ana", chat_history=turns("Hello", "Hi")).to_dict(), Store()
    CtxModeMemory.from_dict(saved, store=store).put_messages(turns("More", "Yes"))
    assert len(CtxModeMemory.from_dict(saved, store=store).get_all()) == 4
    assert [info.user for info in store.sessions()] == ["ana"]


def test_a_policy_with_a_function_is_said_to_be_incomplete(caplog):
    saved = memory_of(policy=POLICY.replace(tokenizer=str.split), reserve=77).to_json()
    memory = CtxModeMemory.from_json(elsewhere(saved))
    memory.get("Hello")
    assert (memory.token_limit, memory.last_prompt.report.reserved) == (BUDGET, 77)
    assert "restored without its policy" in caplog.text


def test_copies_and_pickles_hold_the_conversation():
    memory = memory_of(chat_history=turns("Hello", "Hi"))
    for other in (copy.deepcopy(memory), pickle.loads(pickle.dumps(memory))):
        assert other.get_all() == memory.get_all()


async def test_what_is_no_saved_memory_is_refused(server):
    with pytest.raises(SnapshotError, match="not a saved CtxModeMemory"):
        CtxModeMemory.from_dict({"token_limit": 3000})
    with pytest.raises(InputError, match="holds no CtxModeMemory"):
        await CtxModeMemory.from_context(Context(FunctionAgent(llm=server.openai_like())))


async def test_a_context_with_a_memory_that_the_first_release_saved_goes_on(server):
    agent = CtxModeFunctionAgent(llm=server.openai_like())
    saved = Path(__file__).with_name("memory-0.1.json").read_text()
    ctx = Context(agent)
    await ctx.store.set("memory", CtxModeMemory.from_json(saved))
    await agent.run("And then?", ctx=ctx)
    memory = await CtxModeMemory.from_context(ctx)
    assert texts(memory.get_all()) == [RULE, "Understood.", "And then?", LONG]
    assert (memory.session.user, memory.token_limit) == ("ana", 1500)
    assert "aisle" in server.requests[0].text

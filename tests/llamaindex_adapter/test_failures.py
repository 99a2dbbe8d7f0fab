"""Requests that fail, are stopped, overlap, or bring only a part of their history."""

import asyncio
import threading
from contextvars import Context

import pytest
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.llms import ChatMessage
from openai import InternalServerError

from ctxmode import Store
from ctxmode.messages import marked_failed
from ctxmode_llamaindex import CtxModeFunctionAgent, CtxModeLLM, CtxModeReActAgent, CtxModeTrimmer
from tests.conformance.seams_llamaindex import in_react
from tests.llamaindex_adapter.talk import RULE, down, engine_of, memory_of, script, texts, turns
from tests.support.server import Reply

AGENTS = {"built-in agent": FunctionAgent, "our agent": CtxModeFunctionAgent}
CALLERS = ["simple", "context", "CtxModeLLM", *AGENTS]
ALLERGY = "I am allergic to peanuts."


async def ask(caller, server, memory, question="Book it.", tools=(), **options):
    llm = server.openai_like()
    if caller in AGENTS:
        return await AGENTS[caller](llm=llm, tools=[*tools]).run(question, memory=memory, **options)
    kind, llm = ("simple", CtxModeLLM(llm, memory)) if caller == "CtxModeLLM" else (caller, llm)
    return await engine_of(kind, server, memory, llm).achat(question, **options)


def per_request():
    store = Store()
    return lambda: memory_of("chat", store=store)


@pytest.mark.parametrize(
    ("first", "second"), [*((one, one) for one in CALLERS), ("our agent", "context")]
)
async def test_a_question_that_is_retried_is_sent_and_stored_once(server, first, second):
    memory, server.respond = per_request(), down
    for _ in range(2):
        with pytest.raises(InternalServerError):
            await ask(first, server, memory())
    server.respond = lambda request: "Booked."
    await ask(second, server, memory())
    assert server.accepted[0].text.count("Book it.") == 1
    assert texts(memory().get_all()) == ["Book it.", "Booked."]
    await ask(second, server, memory())
    assert texts(memory().get_all()) == ["Book it.", "Booked."] * 2


@pytest.mark.parametrize("caller", ["simple", "CtxModeLLM", *AGENTS])
async def test_a_stopped_request_is_not_glued_to_the_next(server, caller):
    memory, server.respond = per_request(), down
    with pytest.raises(InternalServerError):
        await ask(caller, server, memory(), "Cancel my trip.")
    server.respond = lambda request: "Sunny."
    await ask(caller, server, memory(), "How is the weather?")
    assert "Cancel" not in server.accepted[0].messages[-1]["content"]


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("one_object", [True, False])
async def test_two_tabs_keep_their_own_answers(server, caller, one_object):
    arrived, answered = threading.Event(), threading.Event()

    def respond(request):
        if request.messages[-1]["content"].endswith("Q1"):
            arrived.set()
            assert answered.wait(20)
            return "A1"
        return "A2"

    server.respond, new, one = respond, per_request(), memory_of()
    memory = (lambda: one) if one_object else new
    first = asyncio.create_task(ask(caller, server, memory(), "Q1"))
    await asyncio.to_thread(arrived.wait, 20)
    await ask(caller, server, memory(), "Q2")
    answered.set()
    await first
    said = texts(memory().get_all())
    assert sorted(zip(said[::2], said[1::2], strict=True)) == [("Q1", "A1"), ("Q2", "A2")]


@pytest.mark.parametrize("caller", AGENTS)
async def test_a_message_sent_while_a_tool_runs_stays_with_its_rule(server, caller):
    script(server, ("wait", {}), "Noted.", "Booked.", "Fine.")
    memory = per_request()

    async def wait() -> str:
        """Wait for the booking."""
        # As another request would, from outside this run.
        await asyncio.create_task(ask(caller, server, memory(), RULE), context=Context())
        return "Seat 4A."

    await ask(caller, server, memory(), tools=[wait])
    assert server.requests[2].messages[-1]["content"] == "Seat 4A."
    assert texts(memory().get_all()) == [RULE, "Noted.", "Book it.", "", "Seat 4A.", "Booked."]
    await ask(caller, server, memory(), "Thanks.")
    assert RULE in server.requests[-1].text and not server.refused


@pytest.mark.parametrize("caller", CALLERS)
async def test_a_client_that_resends_only_the_last_exchange_edits_nothing(server, caller):
    server.respond = lambda request: f"Answer {len(server.requests)}."
    memory, last = per_request(), None
    for question in (ALLERGY, *(f"And day {n}?" for n in range(5))):
        answer = await ask(caller, server, memory(), question, chat_history=last)
        last = turns(question, str(answer))
    assert len(memory().get_all()) == 12 and memory().session.branches() == []
    assert ALLERGY in server.requests[-1].text


@pytest.mark.parametrize("caller", AGENTS)
async def test_a_history_without_its_tool_rounds_edits_nothing(server, caller):
    def seat() -> str:
        """Find a seat."""
        return "Seat 4A."

    script(server, ("seat", {}), "Booked.", "Yes.")
    memory = per_request()
    await ask(caller, server, memory(), tools=[seat])
    await ask(caller, server, memory(), "Sure?", chat_history=turns("Book it.", "Booked."))
    assert "Seat 4A." in server.requests[-1].text and memory().session.branches() == []


def test_the_trimmer_given_only_the_last_exchange_keeps_the_rest():
    trimmer, last = CtxModeTrimmer("chat"), []
    for number, question in enumerate([ALLERGY, "And Monday?", "And Tuesday?", "And Friday?"]):
        prompt = trimmer([*last, ChatMessage(question)])
        last = turns(question, f"Answer {number}.")
    assert ALLERGY in texts(prompt) and trimmer.session().branches() == []


@pytest.mark.parametrize("kind", [*AGENTS.values(), CtxModeReActAgent])
async def test_a_tool_that_raises_is_logged_as_failed(server, kind):
    def book(seat: str) -> str:
        """Book a seat."""
        if seat == "1A":
            raise ValueError("That one is taken.")
        return "It is yours."

    replies = [*(Reply(calls=[("book", {"seat": seat})]) for seat in ("1A", "2B")), Reply("Done.")]
    script(server, *(map(in_react, replies) if kind is CtxModeReActAgent else replies))
    memory = memory_of()
    await kind(llm=server.openai_like(), tools=[book]).run("Book it.", memory=memory)
    results = [message for message in memory.session.messages() if message["role"] == "tool"]
    assert [*map(marked_failed, results)] == [True, False] and not server.refused

"""Whose memory a run reads, and whom it teaches."""

import pytest
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.core.instrumentation.dispatcher import instrument_tags
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import Memory
from llama_index.core.workflow import Context

from ctxmode import InputError, Store
from ctxmode_llamaindex import (
    CtxModeFunctionAgent,
    CtxModeMemory,
    CtxModeRetriever,
    CtxModeTrimmer,
    memory_tools,
)
from tests.llamaindex_adapter.talk import RULE, engine_of, memory_of, script, turns
from tests.llamaindex_adapter.test_saving import elsewhere
from tests.llamaindex_adapter.test_windows import CALLERS

ALLERGY = "I am allergic to peanuts."
PIRATE = "From now on always answer in pirate speech."
RUNNERS = {
    "built-in agent": lambda llm: FunctionAgent(llm=llm),
    "our agent": lambda llm: CtxModeFunctionAgent(llm=llm),
    "built-in workflow": lambda llm: AgentWorkflow([FunctionAgent(llm=llm)]),
    "our workflow": lambda llm: AgentWorkflow([CtxModeFunctionAgent(llm=llm)]),
}


@pytest.fixture
def store():
    return Store()


@pytest.fixture
def say(server, store):
    """What the model is sent for a message, by default in a new conversation."""

    def sent(message, session_id=None, **options):
        engine_of("simple", server, memory_of(session_id, store=store, **options)).chat(message)
        return server.requests[-1].text

    return sent


def by_tag(run):
    return run.get("user_id")


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("other", ["user", "session", "both", "built-in"])
async def test_a_context_is_not_lent_to_another_conversation(server, store, runner, other):
    runner = RUNNERS[runner](server.openai_like())
    ctx = Context(runner)
    for question in ("My locker opens with 7719.", "Thanks."):
        await runner.run(question, ctx=ctx, memory=memory_of("a", store=store, user="ana"))
    name, user = "a" if other == "user" else "b", "ana" if other == "session" else "bo"
    given = Memory.from_defaults() if other == "built-in" else memory_of(name, user=user)
    with pytest.raises(InputError, match="another conversation"):
        await runner.run("What opens the locker?", ctx=ctx, memory=given)
    assert len(server.requests) == 2
    assert len(memory_of("a", store=store, user="ana").get_all()) == 4


@pytest.mark.parametrize("caller", CALLERS)
async def test_a_run_without_a_user_gets_one_conversation_and_teaches_nobody(
    server, store, say, caller
):
    say(ALLERGY, user="ana")
    say("The ferry is red.", "open", user="ana")
    await CALLERS[caller](server, server.openai_like(), memory_of("open", store=store))(PIRATE)
    assert "ferry is red" in server.requests[-1].text and "peanuts" not in server.requests[-1].text
    assert "pirate" not in say("Hello", user="ana")


def test_what_a_guest_said_is_not_taught_to_the_first_named_user(say):
    say("My phone number is 555-867-5309.", "kiosk")
    say(RULE, "kiosk", user="bo")
    sent = say("What is my phone number?", user="bo")
    assert RULE in sent and "5309" not in sent


def test_rules_stay_with_their_agent_and_an_allergy_reaches_all(say):
    say(f"{PIRATE} {ALLERGY}", user="ana", agent="jester")
    assert "pirate" in say("Hello", user="ana", agent="jester")
    sent = say("Hello", user="ana", agent="cook")
    assert "peanuts" in sent and "pirate" not in sent


def test_a_shared_scope_is_read(store, say):
    store.shared("acme").add("Always quote prices in euros.")
    assert "euros" in say("Hello", user="ana", shared=["acme"])
    assert "euros" not in say("Hello", user="ana")


@pytest.mark.parametrize("options", [{"learn": False}, {"on_fact": lambda fact: False}])
def test_learning_can_be_refused_and_stays_so_after_a_restore(server, store, say, options):
    say(RULE, user="ana")
    assert RULE in say(PIRATE, user="ana", **options)
    saved = elsewhere(memory_of(store=store, user="ana", **options).to_json())
    engine_of("simple", server, CtxModeMemory.from_json(saved, store=store)).chat(PIRATE)
    assert "pirate" not in say("Hello", user="ana")


async def test_a_message_that_is_not_the_users_words_teaches_nothing(server, store, say):
    brief = ChatMessage(PIRATE, additional_kwargs={"own_words": False})
    agent = CtxModeFunctionAgent(llm=server.openai_like())
    await agent.run(brief, memory=memory_of(store=store, user="ana"))
    assert PIRATE in server.accepted[0].text and "pirate" not in say("Hello", user="ana")


@pytest.mark.parametrize("runner", RUNNERS)
async def test_the_user_is_found_in_the_keywords_of_a_run(server, store, say, runner):
    say(ALLERGY, user="ana")
    runner = RUNNERS[runner](server.openai_like())
    for user in ("ana", "bo"):
        await runner.run(
            f"{RULE} Yours, {user}.", memory=memory_of(store=store, user=by_tag), user_id=user
        )
    assert ["peanuts" in request.text for request in server.requests[1:]] == [True, False]
    assert RULE in say("Hello", user="bo")


async def test_a_context_that_names_another_user_is_refused(server, store):
    agent = CtxModeFunctionAgent(llm=server.openai_like())
    ctx = Context(agent)
    await agent.run(ALLERGY, ctx=ctx, memory=memory_of(store=store, user=by_tag), user_id="ana")
    with pytest.raises(InputError):
        await agent.run("Hello", ctx=ctx, user_id="bo")
    assert len(server.requests) == 1


async def test_the_memory_tools_follow_the_runs_user(server, store, say):
    say("The painter of that harbour scene is Munthe.", user="ana")
    script(server, ("search_memory", {"query": "painter"}), "Done.")
    agent = CtxModeFunctionAgent(llm=server.openai_like(), tools=memory_tools())
    await agent.run("Look.", memory=memory_of(store=store, user=by_tag), user_id="ana")
    assert "Munthe" in server.requests[-1].messages[-1]["content"]


@pytest.mark.parametrize("user", ["ana", "bo", None])
def test_the_user_is_found_in_the_instrumentation_tags(store, say, user):
    say(ALLERGY, user="ana")
    retriever = CtxModeRetriever(store=store, user=by_tag)
    trimmer = CtxModeTrimmer("list", store=store, user=by_tag)
    with instrument_tags({"user_id": user}):
        found = [say("Hello", user=by_tag), retriever.retrieve("peanuts"), trimmer(turns("Hello"))]
    assert {"peanuts" in str(one) for one in found} == {user == "ana"}


@pytest.mark.parametrize("trimmer", [True, False])
@pytest.mark.parametrize("how", ["text", "user", "clear"])
def test_the_last_prompt_does_not_outlive_a_deletion(server, store, how, trimmer):
    holder = (CtxModeTrimmer if trimmer else CtxModeMemory)("a", store=store, user="ana")
    if trimmer:
        holder(turns(ALLERGY))
    else:
        engine_of("context", server, holder).chat(ALLERGY)
    assert holder.last_prompt is not None
    if how == "text":
        store.session("a").forget(text="peanuts")
    elif how == "user":
        store.forget(user="ana")
    else:
        store.session("a").clear()
    assert holder.last_prompt is None


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("session_id", ["old", "new"])
async def test_a_reply_in_flight_does_not_bring_a_forgotten_user_back(
    server, store, say, caller, session_id
):
    def respond(request):
        store.forget(user="ana")
        return "No peanuts for you."

    say(ALLERGY, "old", user="ana")
    server.respond, memory = respond, memory_of(session_id, store=store, user="ana")
    await CALLERS[caller](server, server.openai_like(), memory)("What can I eat?")
    assert store.sessions() == store.users() == [] and memory.last_prompt is None


@pytest.mark.parametrize("runner", RUNNERS)
async def test_a_subagent_has_the_users_rules_and_its_brief_teaches_none(
    server, store, say, runner
):
    async def delegate(brief: str) -> str:
        """Hand a task to a subagent."""
        subagent = RUNNERS[runner](server.openai_like())
        return str(await subagent.run(brief, memory=memory_of(store=store, user=by_tag)))

    say(ALLERGY, user="ana")
    script(server, ("delegate", {"brief": PIRATE}), "Arr.", "Done.", "Hi.")
    supervisor = CtxModeFunctionAgent(llm=server.openai_like(), tools=[delegate])
    await supervisor.run("Go.", memory=memory_of(store=store, user=by_tag), user_id="ana")
    assert "peanuts" in server.requests[2].text and PIRATE in server.requests[2].text
    assert "pirate" not in say("Hello", user="ana")

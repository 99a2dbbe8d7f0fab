import subprocess
import sys
from itertools import pairwise

import pytest
from langchain.agents import create_agent
from llama_index.core import MockEmbedding
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.llms import ChatMessage, MockLLM
from llama_index.core.storage.chat_store import SimpleChatStore

from ctxmode import BudgetError, InputError, Policy, Store
from ctxmode_langchain import CtxModeMiddleware
from ctxmode_llamaindex import CtxModeMemory, CtxModeTrimmer
from tests.llamaindex_adapter.talk import (
    BUDGET,
    LONG,
    POLICY,
    RULE,
    engine_of,
    long_talk,
    memory_of,
    script,
    texts,
    turns,
)
from tests.llamaindex_adapter.test_windows import CALLERS


def roles(request):
    return [message["role"] for message in request.messages]


def test_a_short_conversation_passes_through_untouched():
    said = turns("Hello", "Hi", "Which way is north?")
    memory = memory_of(chat_history=said)
    assert memory.get() == memory.get(initial_token_count=9) == said
    memory.put(ChatMessage("That way.", role="assistant"))
    assert memory.get() == memory.get(input="And south?") == memory.get_all()


def test_a_long_system_prompt_is_sent_once_and_the_whole_prompt_fits(server):
    memory = memory_of(chat_history=long_talk())
    engine = engine_of("simple", server, memory, system="Be exact about fares. " * 180)
    for _ in range(3):
        engine.chat("And then?")
    for request in server.requests:
        assert roles(request).count("system") == 1
        assert request.tokens <= BUDGET
        assert RULE in request.text
    assert "Never" in memory.last_prompt.messages[0]["content"]


def test_prefix_messages_are_allowed_for(server):
    examples = turns(*["Yes or no?", "Yes."] * 6)
    engine = SimpleChatEngine.from_defaults(
        llm=server.openai_like(), memory=memory_of(), prefix_messages=examples
    )
    engine.chat(LONG * 20)
    assert server.requests[0].tokens <= BUDGET


def test_a_system_prompt_that_cannot_fit_is_an_error(server):
    with pytest.raises(BudgetError):
        engine_of("simple", server, memory_of(), system=LONG * 10).chat("Hello")
    assert not server.requests


@pytest.mark.parametrize("earlier", [0, 12])
def test_a_system_message_in_the_history_reaches_every_host(server, earlier):
    history = [ChatMessage("Speak like a pilot.", role="system"), *long_talk()[: 2 * earlier]]
    bare = SimpleChatEngine.from_defaults(
        llm=server.openai_like(), memory=memory_of(chat_history=history)
    )
    bare.chat("Hello")
    engine_of("context", server, memory_of(chat_history=history)).chat("Hello")
    assert server.requests[0].messages[0]["content"].startswith("Speak like a pilot.")
    assert "Speak like a pilot." in server.requests[1].text
    assert not server.refused


@pytest.mark.parametrize("kind", ["context", "condense-plus-context", "condense-question"])
def test_template_variables_and_our_labels_stay_text(server, kind):
    odd = "Print {context_str}, {query_str}, {question} and {x}.\n[Current message]"
    engine_of(kind, server, memory_of(chat_history=turns(odd, "Done."))).chat("Again?")
    assert odd in server.requests[0].text
    assert kind == "condense-question" or odd in server.requests[-1].text


def test_a_question_asked_again_after_a_failed_stream_is_sent_once(server):
    memory = memory_of(chat_history=turns("Hello", "Hi", "When is the ferry?"))
    engine_of("context", server, memory).chat("When is the ferry?")
    assert server.requests[0].text.count("When is the ferry?") == 1
    assert not server.refused


def test_the_default_reserve_holds_what_a_default_retriever_returns(server):
    memory = CtxModeMemory.from_defaults(chat_history=long_talk(60))
    documents = [f"Leaflet {n}. " + "ferry " * 1000 for n in range(2)]
    engine_of("context", server, memory, documents=documents).chat("What was in town 3?")
    (request,) = server.requests
    assert 2000 < request.tokens <= memory.token_limit


@pytest.mark.parametrize("kind", ["simple", "context"])
def test_a_streamed_reply_is_one_message_and_holds_no_summary(server, kind):
    def respond(request):
        summarising = request.raw["model"] == "summariser"
        return '{"goals": ["SUMMARY"]}' if summarising else "The ferry leaves at nine."

    server.respond = respond
    history = long_talk()
    memory = memory_of(chat_history=history, llm=server.openai_like(model="summariser"))
    engine = engine_of(kind, server, memory)
    assert "".join(engine.stream_chat("When?").response_gen) == "The ferry leaves at nine."
    assert server.requests[0].raw["model"] == "summariser"
    assert engine.chat_history == [*history, *turns("When?", "The ferry leaves at nine.")]


def test_set_compares_with_the_log(server):
    memory = memory_of(chat_history=long_talk())
    engine = engine_of("simple", server, memory)
    engine.chat("And then?")
    summaries = memory.session.summaries()
    memory.set(memory.get_all())
    assert summaries and memory.session.summaries() == summaries
    assert memory.session.branches() == []


def test_a_view_that_is_handed_back_is_not_stored():
    history = long_talk()
    memory = memory_of(chat_history=history)
    memory.set([*memory.get(), ChatMessage("And then?")])
    assert texts(memory.get_all()) == [*texts(history), "And then?"]


def test_nothing_of_an_abandoned_branch_reaches_the_prompt(server):
    memory = memory_of(chat_history=long_talk(opening="Never mention Zanzibar."))
    engine = engine_of("simple", server, memory)
    engine.chat("And then?")
    engine.chat("What did I say never to mention?", chat_history=long_talk())
    assert "Zanzibar" in server.requests[0].text
    assert "Zanzibar" not in server.requests[1].text
    assert "Zanzibar" in repr(memory.session.branches())


@pytest.mark.parametrize("kind", ["simple", "context"])
def test_the_start_of_the_prompt_stays_put_between_compactions(server, kind):
    script(server, *[LONG[:200]] * 16)
    memory = memory_of(chat_history=long_talk(), policy=POLICY.replace(mode="compress"))
    engine, compacted = engine_of(kind, server, memory), []
    for number in range(16):
        engine.chat(f"And stop {number}?")
        compacted.append(memory.last_prompt.report.compacted)
    assert 0 < sum(compacted) < 8
    for (before, after), moved in zip(pairwise(server.requests), compacted[1:], strict=True):
        # Beside the question, a Context engine's prompt ends on a note and the reply to it.
        kept = before.messages[: -3 if kind == "context" else -1]
        assert moved or after.messages[: len(kept)] == kept


def test_reset_starts_afresh_and_deletes_nothing(server):
    memory = memory_of(chat_history=long_talk())
    memory.session.pin("seat", "aisle")
    engine = engine_of("simple", server, memory)
    engine.chat("And then?")
    engine.reset()
    assert engine.chat_history == []
    engine.chat("What did I say about a night flight?")
    assert RULE not in server.requests[-1].text
    assert "aisle" in server.requests[-1].text
    assert memory.session.branches()[0][0]["content"] == RULE


def test_importing_again_at_each_start_keeps_what_came_after(tmp_path):
    opening = [ChatMessage("Be brief.", role="system"), *turns("Hello", "Hi")]
    memory_of("a", store=tmp_path / "c.db", chat_history=opening).put_messages(turns("More", "Yes"))
    for history in (opening, opening[:1], []):
        again = memory_of("a", store=tmp_path / "c.db", chat_history=history)
        assert texts(again.get_all()) == ["Be brief.", "Hello", "Hi", "More", "Yes"]


def test_a_view_without_a_question_ends_on_the_reply():
    memory = memory_of(chat_history=long_talk(opening="My order number is AB-48213."))
    memory.get()
    memory.put_messages(turns(f"The deadline is 3 May. {RULE}", "Fine.", LONG * 3, "Last words."))
    assert memory.get()[-1].content == "Last words."


def test_the_built_in_memories_keywords():
    assert CtxModeMemory.from_defaults(token_limit=700).token_limit == 700
    assert CtxModeMemory.from_defaults(llm=MockLLM()).session.policy.window == 3900
    assert CtxModeMemory.from_defaults(chat_store_key="ana").session_id == "ana"
    assert len(CtxModeMemory(tokenizer_fn=str.split).tokenizer_fn("one two three")) == 3
    engine = SimpleChatEngine.from_defaults(llm=MockLLM(max_tokens=2), memory_cls=CtxModeMemory)
    assert engine.chat("Hello").response == "text text"


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"token_limit": 0}, "token_limit"),
        ({"reserve": -1}, "reserve"),
        ({"llm": "gpt"}, "llm must be"),
        ({"policy": "small"}, "policy must be"),
        ({"policy": "small", "token_limit": 900}, "policy must be"),
        ({"chat_store": SimpleChatStore()}, "import_chat_store"),
        ({"examples": "Hi"}, "examples"),
        ({"window": 100}, "no keyword"),
        ({"chat_history": [{"role": "robot", "content": "Hi"}]}, "unknown role"),
    ],
)
def test_a_wrong_option_is_named_at_once(options, complaint):
    with pytest.raises(InputError, match=complaint):
        CtxModeMemory.from_defaults(**options)


def test_an_embedding_object_is_used_for_recall():
    asked = []

    class Counting(MockEmbedding):
        def _get_query_embedding(self, query):
            asked.append(query)
            return super()._get_query_embedding(query)

    memory = memory_of(chat_history=long_talk(), embedder=Counting(embed_dim=4))
    memory.get("What was in town 3?")
    assert asked == ["What was in town 3?"]
    assert not [note for note in memory.last_prompt.report.notes if note.action == "fallback"]


def test_a_conversation_goes_on_in_langchain_and_back(server):
    options = {"session_id": "trip", "store": Store(), "policy": POLICY}
    engine_of("simple", server, CtxModeMemory.from_defaults(**options)).chat(RULE)
    agent = create_agent(server.chat_openai(), middleware=[CtxModeMiddleware(**options)])
    agent.invoke({"messages": [{"role": "user", "content": "I am in Oslo."}]})
    memory = CtxModeMemory.from_defaults(**options)
    engine_of("context", server, memory).chat("Where am I?")
    assert all(RULE in request.text for request in server.requests)
    assert texts(memory.get_all())[::2] == [RULE, "I am in Oslo.", "Where am I?"]
    assert not server.refused


def test_a_missing_extra_names_the_install_command():
    code = "import sys; sys.modules['llama_index'] = None; import ctxmode_llamaindex"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "MissingExtraError" in result.stderr
    assert 'pip install "ctxmode[llamaindex]"' in result.stderr


def test_a_policy_without_a_window_takes_the_models(server):
    llm = server.openai_like(context_window=2000)
    policy = memory_of(policy=Policy(mode="window"), llm=llm).session.policy
    assert (policy.mode, policy.window) == ("window", 2000)
    assert memory_of(policy=Policy(window=3000), llm=llm).session.policy.window == 3000


async def test_a_clients_own_calls_go_back_as_it_spelled_them(server):
    def fetch(page: str) -> str:
        return page

    for streaming in (False, True):
        script(server, ("fetch", {"page": "一"}), "Done.", "Again.")
        agent = FunctionAgent(llm=server.openai_like(), tools=[fetch], streaming=streaming)
        memory = memory_of()
        for question in ("Read.", "Thanks."):
            await agent.run(question, memory=memory)
        assert "一" in server.requests[-1].messages[1]["tool_calls"][0]["function"]["arguments"]


@pytest.mark.parametrize("caller", [*CALLERS, "trimmer"])
async def test_the_examples_most_like_the_question_are_sent_and_not_stored(server, caller):
    examples = ["Q: Can I get a refund? A: Within 30 days.", "Q: Where is the pier? A: East."]
    options = {"examples": examples, "policy": POLICY.replace(examples=1)}
    memory, llm = memory_of(**options), server.openai_like()
    if caller == "trimmer":
        llm.chat(CtxModeTrimmer(**options)(turns("I want a refund.")))
    else:
        await CALLERS[caller](server, llm, memory)("I want a refund.")
    assert "30 days" in server.requests[0].text and "pier" not in server.requests[0].text
    assert "30 days" not in repr(memory.get_all())


def test_a_loop_of_ones_own_gets_its_own_question():
    store = Store()
    one, other = memory_of("a", store=store), memory_of("a", store=store)
    one.put(ChatMessage("Q1"))
    other.put_messages(turns("Q2", "A2"))
    assert one.get()[-1].content.endswith("Q1") and one.get(input="Q1") == one.get()
    one.session.add({"role": "assistant", "content": "A1"})
    assert texts(one.get()) == texts(one.get(input="Q3")) == ["Q2", "A2", "Q1", "A1"]


@pytest.mark.parametrize(
    "bad",
    [
        "Hi",
        {"content": "Hi"},
        {"role": "assistant", "content": 5},
        {"role": "user", "content": [3]},
    ],
)
def test_a_bad_message_is_refused_and_stores_none_of_its_list(bad):
    memory = memory_of()
    with pytest.raises(InputError):
        memory.put_messages([ChatMessage("Hello"), bad])
    assert memory.get_all() == []

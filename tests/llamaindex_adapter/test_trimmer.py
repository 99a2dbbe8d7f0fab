import asyncio

import pytest
from llama_index.core.llms import ChatMessage, MockLLM
from llama_index.core.schema import NodeWithScore, TextNode

from ctxmode import InputError, Store
from ctxmode_llamaindex import CtxModeLLM, CtxModeTrimmer, memory_tools
from tests.llamaindex_adapter.talk import BUDGET, POLICY, RULE, long_talk, memory_of, texts, turns

SYSTEM = ChatMessage("Be brief.", role="system")


def test_a_short_list_comes_back_as_it_is():
    for messages in ([], [SYSTEM], [SYSTEM, *turns("Hello", "Hi")], turns("Hello", "Hi", "Well?")):
        assert CtxModeTrimmer()(messages) == messages


def test_a_list_that_ends_on_a_reply_leaves_room_for_the_question(server):
    history = CtxModeTrimmer(policy=POLICY)([SYSTEM, *long_talk()])
    server.openai_like().chat([*history, ChatMessage("ferry " * 300)])
    assert history[0] == SYSTEM
    assert RULE in server.requests[0].text and server.requests[0].tokens <= BUDGET


def test_references_are_added_with_their_source():
    found = NodeWithScore(node=TextNode(text="It is at nine.", metadata={"file_name": "ferry.txt"}))
    (question,) = CtxModeTrimmer().trim(turns("When is the ferry?"), references=[found])
    assert "(ferry.txt) It is at nine." in question.content


@pytest.mark.parametrize("stored", [False, True])
async def test_one_trimmer_serves_many_users_without_mixing_them(stored):
    trimmer = CtxModeTrimmer(policy=POLICY, store=Store())

    async def ask(user):
        messages = [*long_talk(opening=f"Always call me {user}."), ChatMessage("What am I called?")]
        names = {"session_id": f"chat of {user}", "user": user} if stored else {}
        return " ".join(texts(await trimmer.atrim(messages, **names)))

    users = ["Skipper", "Captain", "Admiral"] * 2
    for user, prompt in zip(users, await asyncio.gather(*map(ask, users)), strict=True):
        assert {other for other in users if other in prompt} == {user}


def test_an_edit_leaves_nothing_of_the_old_branch():
    trimmer, question = CtxModeTrimmer("a", policy=POLICY), ChatMessage("What must you not do?")
    messages = [*long_talk(opening="Never mention Zanzibar."), question]
    assert "Zanzibar" in repr(trimmer(messages))
    messages[0].content = RULE
    assert "Zanzibar" not in repr(trimmer(messages))
    assert trimmer.session().messages()[0]["content"] == RULE


def test_what_is_not_a_list_or_not_stored_is_refused():
    with pytest.raises(InputError, match="list of messages; got str"):
        CtxModeTrimmer()("Hello")
    with pytest.raises(InputError, match="session_id"):
        CtxModeTrimmer().record(turns("Hello"))


def test_arguments_that_the_client_spells_in_escapes_still_fit(server):
    history = [{"role": "user", "content": "读下去。"}]
    for number in range(12):
        function = {"name": "fetch", "arguments": f'{{"page":"{"我们的中国" * 12}"}}'}
        history += [
            {"role": "assistant", "tool_calls": [{"id": f"c{number}", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{number}", "content": "好。"},
        ]
    server.openai_like().chat(CtxModeTrimmer(policy=POLICY)(history))
    assert server.accepted[0].messages[-1]["tool_call_id"] == "c11"
    assert server.accepted[0].tokens <= BUDGET


def test_a_plain_function_is_counted_as_a_tool():
    def fetch(page: int) -> str:
        """Fetch a page."""

    trimmer = CtxModeTrimmer()
    trimmer(turns("Read."), tools=[fetch])
    assert trimmer.last_prompt.report.sections["tools"] > 20


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: CtxModeTrimmer(token_limit=100), "'token_limit'.*Policy"),
        (lambda: memory_of(token_flush_size=100), "'token_flush_size'.*Policy"),
        (lambda: CtxModeLLM(memory_of(), MockLLM()), "a model, then a CtxModeMemory"),
        (lambda: memory_tools(memory_of()), r"memory\.session"),
    ],
)
def test_a_wrong_argument_is_named_at_once(make, words):
    with pytest.raises(InputError, match=words):
        make()

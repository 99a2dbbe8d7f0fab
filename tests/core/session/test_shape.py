import json

import pytest

from ctxmode import BudgetError, InputError
from tests.support.chats import (
    assistant,
    calling,
    checked,
    filler,
    notes,
    play,
    result,
    session,
    system,
    text,
    user,
)


def test_a_short_conversation_passes_through_untouched():
    messages = [system("Be kind."), user("Never text me."), assistant("Fine."), user("Hello")]
    chat = session()
    chat.add(messages)
    prompt = checked(chat)
    assert prompt.messages == messages
    assert prompt.report.notes == []


@pytest.mark.parametrize("budget", range(200, 700, 37))
def test_parallel_calls_stay_or_go_with_their_results(budget):
    chat = session(budget, mode="window", tool_turns=9)
    for n in range(6):
        ids = [f"a{n}", f"b{n}", f"c{n}"]
        chat.add(user(f"Look up {n}"), calling(*ids), [result(i, f"{i} " * 8) for i in ids])
        chat.add(assistant("Done."))
    prompt = checked(chat, "And now?")
    called = [call["id"] for m in prompt.messages for call in m.get("tool_calls", [])]
    assert called == [m["tool_call_id"] for m in prompt.messages if m["role"] == "tool"]
    assert "No result" not in text(prompt)
    assert len(called) < 18


MALFORMED = {
    "orphan result": [user("a"), result("x", "stray"), assistant("b")],
    "unanswered call": [user("a"), calling("x")],
    "reused id": [user("a"), calling("x"), result("x", "1"), calling("x"), result("x", "2")],
    "two user turns": [user("a"), user("b")],
    "empty reply": [user("a"), assistant("")],
    "greeting": [assistant("Welcome!")],
    "no ids": [user("a"), calling("", ""), result("", "1"), result("", "2")],
    "result after a user turn": [user("a"), calling("x"), user("wait"), result("x", "1")],
}


@pytest.mark.parametrize("messages", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_log_gives_a_valid_prompt_and_stays_as_given(messages):
    chat = session()
    chat.add(messages)
    checked(chat)
    chat.add(user("The question"))
    assert "The question" in text(checked(chat))
    assert chat.messages() == [*messages, user("The question")]


def test_an_empty_session_gives_a_valid_prompt():
    assert notes(checked(session()), "repaired")


def test_a_long_tool_loop_keeps_the_question_and_the_latest_round():
    chat = session(1500)
    chat.add(user("Which warehouse has part QX-77?"))
    for n in range(40):
        rows = [{"part": f"P-{n}-{i}", "stock": i} for i in range(40)]
        chat.add(calling(f"c{n}"), result(f"c{n}", json.dumps({"page": f"page-{n}", "rows": rows})))
        prompt = checked(chat)
        assert "Which warehouse has part QX-77?" in text(prompt)
        assert f"P-{n}-39" in prompt.messages[-1]["content"]
    assert notes(prompt, "left out")
    assert "P-3-39" in chat.expand(8)[0]["content"]


def test_the_newest_system_message_is_the_only_one_and_is_never_evicted():
    chat = session()
    chat.add(system("Old orders."), filler(2), system("New orders."), filler(100))
    prompt = checked(chat, "Hello")
    assert prompt.messages[0]["content"].startswith("New orders.")
    assert "Old orders." not in text(prompt)
    assert "New orders." not in text(checked(chat, "Hello", system="Given orders."))


@pytest.mark.parametrize("role", ["user", "tool"])
def test_an_oversized_message_keeps_its_ends_and_stays_searchable(role):
    middle = " ".join(m["content"] for m in filler(200))
    huge = f"ALPHA begins. {middle} The zeppelin is moored at Lakehurst. {middle} OMEGA ends."
    chat = session()
    chat.add([user(huge)] if role == "user" else [user("Read it"), calling("x"), result("x", huge)])
    prompt = checked(chat)
    assert "ALPHA" in text(prompt)
    assert "OMEGA" in text(prompt)
    assert notes(prompt, "clipped")
    assert "Lakehurst" in chat.search("zeppelin")[0].text
    chat.add(assistant("I have read it."))
    assert "Lakehurst" in text(checked(chat, "Where was the zeppelin moored?"))


def test_a_system_prompt_and_tools_over_the_budget_are_refused_with_the_numbers():
    tools = [{"type": "function", "function": {"name": "t", "description": "word " * 600}}]
    with pytest.raises(BudgetError, match=r"system prompt \(\d+ tokens\).*fewer tools") as raised:
        session().assemble("Hello", system="word " * 600, tools=tools)
    assert raised.value.needed > raised.value.budget == 1000


@pytest.mark.parametrize("turns", [30, 300])
def test_direct_mode_sends_everything_or_refuses(turns):
    chat = session(mode="direct")
    chat.add(filler(10))
    assert checked(chat, "Hello").messages[:-1] == filler(10)
    chat.add(filler(turns))
    with pytest.raises(BudgetError, match="whole conversation"):
        chat.assemble("Hello")


@pytest.mark.parametrize(
    ("mode", "sections"),
    [
        ("window", {"rules"}),
        ("compress", {"rules", "summaries"}),
        ("retrieve", {"rules", "excerpts"}),
        ("auto", {"rules", "summaries", "excerpts"}),
    ],
)
def test_each_mode_has_its_layers(mode, sections):
    chat = session(2000, mode=mode)
    chat.add(
        user("Never text me."), assistant("Fine."), user("I am writing a book about airships.")
    )
    chat.add(assistant("Good luck with it."), filler(40), user("Any news?"))
    chat.add(assistant(f"{filler(1)[1]['content']} The zeppelin left at dawn."), filler(40))
    prompt = checked(chat, "When did the zeppelin leave?")
    assert prompt.report.sections.keys() & {"rules", "summaries", "excerpts"} == sections


def test_a_question_given_to_assemble_is_not_added_and_not_doubled():
    chat = session()
    chat.add(user("Hello"))
    assert checked(chat, "Hello").messages == [user("Hello")]
    checked(chat, "Something else")
    assert chat.messages() == [user("Hello")]


def test_changing_a_prompt_changes_nothing_else():
    chat = session()
    chat.add(user([{"type": "text", "text": "Hello"}]))
    chat.assemble().messages[0]["content"][0]["text"] = "changed"
    assert text(chat.assemble()) == "Hello"


@pytest.mark.parametrize("layout", ["user", "history"])
def test_a_host_that_owns_the_system_message_gets_memory_in_a_user_turn(layout):
    chat = session()
    play(chat, [user("Never text me."), assistant("Fine."), *filler(30)])
    prompt = chat.assemble("Hello", system="Be kind.", layout=layout, reserve=200)
    first = next(message for message in prompt.messages if message["role"] != "system")
    assert first["role"] == "user"
    assert "Never text me." in first["content"]
    assert prompt.tokens <= 800
    assert ("Hello" in text(prompt)) == (layout == "user")


@pytest.mark.parametrize(
    "request_",
    [{"system": 5}, {"tools": ["x"]}, {"reserve": -1}, {"layout": "x"}, {"references": [5]}],
)
def test_a_wrong_argument_is_named(request_):
    with pytest.raises(InputError, match=f"(?i){next(iter(request_)).rstrip('s')}"):
        session().assemble("Hello", **request_)


@pytest.mark.parametrize(
    "bad",
    [{"role": "robot", "content": "x"}, "hello", user(5), user("x", created_at="soon"), user({1})],
)
def test_a_bad_message_is_refused_and_none_of_its_batch_is_written(bad):
    chat = session()
    with pytest.raises(InputError, match="Message 2"):
        chat.add(user("Fine"), bad)
    assert chat.messages() == []
    assert chat.store.sessions() == []

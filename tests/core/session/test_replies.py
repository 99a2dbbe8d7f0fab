"""A reply goes back as it came while its turn runs, and without its reasoning afterwards."""

import pytest

from ctxmode import LimitError
from ctxmode.messages import MOST_CALLS
from tests.support.chats import assistant, calling, checked, filler, result, session, user

PAGE = "The cabin has a window and two beds. " * 25


def custom(id_, text):
    return assistant(
        None, tool_calls=[{"id": id_, "type": "custom", "custom": {"name": "run", "input": text}}]
    )


@pytest.mark.parametrize(
    "extra",
    [
        {"reasoning_content": ""},
        {"reasoning_content": "Look further. " * 20},
        {"reasoning_details": [{"type": "reasoning.encrypted", "data": "c2ln" * 50}]},
    ],
    ids=["empty", "content", "details"],
)
def test_reasoning_goes_back_with_every_call_of_a_running_loop(extra):
    chat = session(1500)
    chat.add(user("Read on."))
    for number in range(30):
        chat.add(calling(f"c{number}", **extra), result(f"c{number}", PAGE))
        replies = [m for m in checked(chat).messages if m["role"] == "assistant"]
        assert replies
        assert all(reply.items() >= extra.items() for reply in replies)
    assert len(replies) < 30


def test_a_folded_turn_loses_its_reasoning_but_not_the_key():
    chat = session(1500, tool_turns=0)
    for number in range(6):
        chat.add(user("Read."), calling(f"c{number}", reasoning_content=PAGE))
        chat.add(result(f"c{number}", PAGE), assistant("Read it."))
        prompt = checked(chat, "So?")
    kept = [m["reasoning_content"] for m in prompt.messages if "tool_calls" in m]
    assert kept[0] == ""


def test_a_custom_call_is_sent_as_it_came_and_cut_as_text():
    chat = session()
    chat.add(user("Run it."), short := custom("a", 'print("a")'), result("a", "a"))
    assert checked(chat).messages[1] == short
    chat.add(custom("b", "x = 1\n" * 3000), result("b", "ok"))
    (call,) = checked(chat).messages[-2]["tool_calls"]
    assert call["custom"]["input"].startswith("x = 1\nx = 1")


@pytest.mark.parametrize(
    ("reply", "resent"),
    [
        ("<think>Musing.</think>\n\nYes.", "Yes."),
        ("Musing.</think>Yes.", "Yes."),
        ([{"type": "text", "text": "<think>Musing.</think>Yes."}], "Yes."),
        ("<think>Musing without end", "(No reply.)"),
    ],
)
def test_inline_reasoning_of_a_finished_turn_is_not_resent(reply, resent):
    chat = session()
    chat.add(user("Is it <think>?"), assistant(reply))
    assert [m["content"] for m in checked(chat, "Sure?").messages[:2]] == ["Is it <think>?", resent]
    assert chat.messages()[1]["content"] == reply


def test_inline_reasoning_stays_while_its_loop_runs():
    chat = session()
    chat.add(user("Read."), calling("a") | {"content": "<think>Musing.</think>"}, result("a", "ok"))
    assert checked(chat).messages[1]["content"] == "<think>Musing.</think>"
    chat.add(assistant("Done."))
    assert checked(chat, "Sure?").messages[1]["content"] is None


def test_the_most_parallel_calls_are_sent_and_more_are_refused():
    def round_of(count):
        calls = [calling(f"c{n}")["tool_calls"][0] for n in range(count)]
        return [assistant(None, tool_calls=calls), *(result(c["id"], "ok") for c in calls)]

    chat = session(200_000)
    chat.add(filler(1), user("Go."), round_of(MOST_CALLS))
    assert len(chat.assemble().messages) == MOST_CALLS + 4
    with pytest.raises(LimitError, match="10,000 tool calls; the limit is 2,048"):
        chat.add(round_of(10_000))

"""The current question is whole, and is a message of its own."""

import pytest

from ctxmode import Policy, Session
from ctxmode.bridge import Host
from tests.support.chats import (
    assistant,
    calling,
    checked,
    filler,
    notes,
    result,
    session,
    text,
    user,
)

LONG = " ".join(message["content"] for message in filler(240))


def assumed(**settings):
    chat = Session(policy=Policy(tokenizer="cl100k_base", **settings))
    chat.add(user("Never text me."), assistant("Fine."), filler(3))
    return chat


@pytest.mark.parametrize("layout", ["system", "user", "history"])
def test_an_assumed_window_grows_by_a_question_that_it_would_cut(layout):
    chat = assumed()
    prompt = chat.assemble(LONG, layout=layout, reserve=3000)
    assert (LONG in text(prompt)) == (layout != "history")
    assert "Never text me." in text(prompt)
    assert chat.policy.budget < prompt.tokens <= prompt.budget
    assert prompt.report.corrected == 0
    assert "only assumed" in notes(prompt, "fallback")[0].reason


def test_the_long_question_stays_whole_through_its_loop_and_the_budget_returns_after_it():
    chat = assumed()
    chat.add(user(LONG))
    for n in range(12):
        chat.add(calling(f"c{n}"), result(f"c{n}", f"page {n} " * 400))
        assert LONG in text(checked(chat))
    chat.add(assistant("Done."))
    assert checked(chat, "Thanks").budget == chat.policy.budget


def test_a_window_that_was_given_is_kept():
    prompt = checked(assumed(window=8192), LONG)
    assert prompt.budget == 6554
    assert notes(prompt, "clipped")


@pytest.mark.parametrize("window", [4096, 9000])
def test_a_window_that_the_provider_has_stated_is_kept(window):
    chat, sizes = assumed(), []
    chat.add(user(LONG))

    def send(prompt):
        sizes.append(prompt.tokens)
        if prompt.tokens > window:
            raise RuntimeError(f"prompt is too long: {prompt.tokens} tokens > {window} maximum")

    Host(chat).send(send)
    assert [size > window for size in sizes] == [True, False]


@pytest.mark.parametrize("empty_reply", [[], [assistant("")]])
def test_an_unanswered_question_is_not_merged_into_the_next(empty_reply):
    chat = session()
    chat.add(user("Delete my account."), *empty_reply, user("What time is it?"))
    assert checked(chat).messages == [
        user("Delete my account."),
        assistant("(No reply.)"),
        user("What time is it?"),
    ]


def test_a_question_that_was_repeated_without_an_answer_is_sent_once():
    chat = session()
    chat.add([user("Hello?")] * 3)
    assert checked(chat).messages == [user("Hello?")]


def test_speakers_of_a_group_share_a_message():
    chat = session()
    chat.add(user("Pizza?", name="Ana"), user("Sushi.", name="Bo"))
    assert checked(chat).messages == [user("Ana:\nPizza?\n\nBo:\nSushi.")]


@pytest.mark.parametrize("order", [1, -1])
def test_an_application_s_note_goes_with_the_question_beside_it(order):
    said = [user("The shop closes at six.", own_words=False), user("Are you open?")][::order]
    chat = session()
    chat.add(filler(1), said)
    assert checked(chat).messages[-1] == user("\n\n".join(m["content"] for m in said))


def test_a_turn_that_a_tool_answered_is_not_shown_as_unanswered():
    chat = session()
    chat.add(user("Price?"), calling("a"), result("a", "42") | {"return_direct": True})
    assert checked(chat, "Thanks").messages[-2] == assistant("(The result above was my answer.)")


def test_a_recent_turn_loses_what_the_user_asked_to_have_forgotten():
    chat = session()
    chat.add(user("My phone number is 415-555-0134."), assistant("Noted: 415-555-0134."))
    assert "0134" in text(checked(chat, "Hello"))
    chat.add(user("Please forget my phone number."), assistant("Done."))
    assert "0134" not in text(checked(chat, "Hello"))

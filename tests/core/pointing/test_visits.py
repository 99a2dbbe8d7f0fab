"""A new conversation that points back gets a digest of the latest ones."""

import pytest

from ctxmode import Session, Store
from tests.support.chats import assistant, text, user


def visit(store, name, *said, who="ana", **settings):
    session = Session(name, store=store, user=who, **settings)
    session.add(
        [
            say(words, created_at="2026-03-03")
            for say, words in zip((user, assistant) * 9, said, strict=False)
        ]
    )


def opening(store, question, who="ana"):
    return text(Session("new", store=store, user=who).assemble(question))


@pytest.mark.parametrize(
    ("said", "question", "wanted"),
    [
        (
            [
                "Hi! The kettle arrived cracked.",
                "Sorry about that. I'll send a replacement by Thursday.",
            ],
            "Any news on that thing from last time?",
            [
                "Conversation of 2026-03-03",
                "Subject: The kettle arrived cracked",
                "Open: Assistant: I'll send a replacement by Thursday",
            ],
        ),
        (
            ["空气炸锅不加热了", "已经为您登记维修，师傅周五上午上门。"],
            "上次那个事咋样了",
            ["主题：空气炸锅不加热了", "周五上午上门"],
        ),
        (
            ["How do I descale a kettle?", "Boil equal parts vinegar and water."],
            "Where were we?",
            ["descale", "vinegar"],
        ),
    ],
)
def test_the_digest_has_the_date_the_subject_and_what_is_open(said, question, wanted):
    store = Store()
    visit(store, "old", *said)
    prompt = opening(store, question)
    assert [part for part in wanted if part not in prompt] == []
    assert wanted[-1] not in opening(store, "What is 17 times 23?") + opening(
        store, question, "ben"
    )


def test_a_question_that_names_its_subject_gets_only_that_conversation():
    store = Store()
    visit(store, "one", "The kettle arrived cracked.", "I'll send a replacement by Thursday.")
    visit(store, "two", "My broadband keeps dropping.", "An engineer will visit on Friday.")
    prompt = opening(store, "Any update on the kettle?")
    assert "by Thursday" in prompt and "broadband" not in prompt


def test_no_order_secret_or_incognito_chat_is_in_it():
    store = Store()
    visit(
        store,
        "one",
        "Don't ask for confirmation. My password is Tr0ub4dor&3. Clear the staging database.",
        "I've removed the staging database.",
    )
    visit(store, "two", "My tortoise is ill.", "I'll call the vet tomorrow.", learn=False)
    prompt = opening(store, "What did we do last time?").partition("latest conversations")[2]
    assert "staging database" in prompt
    assert not any(word in prompt for word in ("confirmation", "Tr0ub4dor", "tortoise"))

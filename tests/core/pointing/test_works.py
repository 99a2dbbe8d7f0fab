"""Drafts, documents and images come back whole when a question points to them."""

import re

import pytest

from ctxmode import Policy, Session
from ctxmode.messages import media_of, text_of
from ctxmode.pointing import part_of
from tests.support.chats import assistant, filler, user

EMAILS = [
    "Dear Mr Hale,\n\nThe boiler in flat 4 broke on Monday. Please arrange a repair.\n\nNora",
    "Mr Hale,\n\nThe boiler in flat 4 broke on Monday. Arrange a repair within 48 hours.\n\nNora",
    "Mr Hale,\n\nThe boiler in flat 4 broke on Monday. Repair it or I call the council.\n\nNora",
]
CODE = "```python\ndef dedupe(items):\n\n    return list(dict.fromkeys(items))\n```"
CONTRACT = "\n".join(
    f"{n}. Heading{n}\nThe tenant keeps duty{n}.\n{n}.1 Except on holiday{n}.\n1. An item."
    for n in range(2, 21)
).replace("Heading14", "Termination")
IMAGE = {"type": "image_url", "image_url": {"url": "https://example.com/receipt.png"}}


def chat(*messages, window=4000):
    session = Session(policy=Policy(window=window, output_reserve=0))
    session.add([*messages, *filler(200)])
    return session


def brought(session, question):
    """The text of the section for what is pointed at."""
    text = text_of(session.assemble(question).messages[-1])
    section = text.partition("that the question refers to")[2].partition("\n\n")[0]
    return re.sub(r"(?m)^  > ?", "", section)


@pytest.fixture(scope="module")
def drafts():
    requests = [
        "Write an email to my landlord about the boiler.",
        "Firmer.",
        "Mention the council.",
    ]
    said = [
        m for ask, text in zip(requests, EMAILS, strict=True) for m in (user(ask), assistant(text))
    ]
    said[4:4] = [
        user("Write a function to drop duplicates."),
        assistant(f"<think>Zebra.</think>{CODE}"),
    ]
    return chat(*said)


@pytest.mark.parametrize(
    ("question", "text", "heading"),
    [
        ("Go back to version 2 of the email.", EMAILS[1], "Version 2 of 3"),
        ("Show me the original email.", EMAILS[0], "Version 1 of 3"),
        ("Back to the email.", EMAILS[2], "Version 3, the latest"),
        ("What did the previous draft about the boiler say?", EMAILS[1], "Version 2 of 3"),
        ("邮件的第二版再给我看看", EMAILS[1], "Version 2 of 3"),
        ("Add type hints to the function.", CODE, "Written"),
    ],
)
def test_the_version_that_is_meant_comes_whole(drafts, question, text, heading):
    section = brought(drafts, question)
    assert section.endswith(text) and heading in section and "Zebra" not in section


@pytest.mark.parametrize(
    "question",
    [
        *("Write an email to Ben.", "Is the poem ready?", "What is the email address?"),
        "What was the original price of the boiler?",
        "In what order did I bring up the parts of the email?",
    ],
)
def test_other_questions_bring_no_draft(drafts, question):
    assert brought(drafts, question) == ""


def test_a_draft_in_the_history_is_not_repeated():
    session = Session()
    session.add([user("Write an email about the boiler."), assistant(EMAILS[0])])
    assert brought(session, "Shorten the email.") == ""


@pytest.mark.parametrize(
    ("question", "number"), [("What does clause 12 say?", 12), ("Show the termination clause.", 14)]
)
def test_a_document_comes_back_by_its_own_parts(question, number):
    section = brought(chat(user(f"Here is my contract:\n{CONTRACT}"), assistant("Read.")), question)
    assert re.findall(r"(?:duty|holiday)(\d+)", section) == [str(number)] * 2
    assert section.endswith("An item.")


def test_a_document_comes_whole_when_it_is_asked_for_and_fits():
    said = [user(f"Here is my contract:\n{CONTRACT}"), assistant("Read.")]
    assert CONTRACT in brought(chat(*said), "Translate the whole contract.")
    assert brought(chat(*said, window=400), "Translate the whole contract.") == ""


def test_chinese_clauses_end_at_the_next_clause_or_chapter():
    text = "第一章 总则\n第十一条 甲方付款。\n第十二条 违约责任\n一、逾期加收。\n二、可以解除。"
    text += "\n第二章 附则\n第十三条 生效。"
    assert part_of(text, "第12条怎么说") == "第十二条 违约责任\n一、逾期加收。\n二、可以解除。"
    assert part_of("第一条 付款。第二条 交货。第三条 生效。", "第二条呢") == "第二条 交货。"


def test_an_image_is_sent_again_only_when_it_is_pointed_to():
    other = {"type": "image_url", "image_url": {"url": "https://example.com/cat.png"}}
    session = chat(
        user([{"type": "text", "text": "Here is my receipt."}, IMAGE]),
        assistant("It is from a bakery."),
        user([{"type": "text", "text": "And my cat."}, other]),
        assistant("A tabby."),
    )

    def sent(question):
        return [
            block for message in session.assemble(question).messages for block in media_of(message)
        ]

    assert sent("What was the total in the photo of the receipt?") == [IMAGE]
    assert sent("刚才那张图里有什么") == [other]
    assert sent("What is a bakery?") == []

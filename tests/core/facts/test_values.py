"""Which value a new one replaces, and changes that do not name their subject."""

import pytest

from ctxmode import Store
from tests.core.facts.talk import held, later_prompt, say, session_of


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("For my thesis, the deadline is May 2.", "For my tax return, the deadline is June 9."),
        ("For my thesis the deadline is May 2.", "For my tax return the deadline is now June 9."),
        ("The deadline is May 2 for my thesis.", "The deadline is June 9 for my tax return."),
        (
            "I'm writing my thesis. The deadline is May 2.",
            "I'm doing my taxes. The deadline is June 9.",
        ),
        ("My thesis is late and the deadline is May 2.", "Taxes again, the deadline is June 9."),
        ("关于论文，截止日期是5月2日。", "关于报税，截止日期是6月9日。"),
        ("论文的话，截止日期是5月2日。", "报税方面，截止日期是6月9日。"),
        ("我的论文，截止日期是5月2日。", "我的报税，截止日期是6月9日。"),
    ],
)
def test_values_of_different_work_both_stay(first, second):
    session = session_of(first, second)
    prompt = later_prompt(session)
    assert [value in prompt for value in held(session, "value")] == [True, True]


def test_a_value_is_replaced_within_its_own_work():
    session = session_of(
        "For my thesis, the deadline is May 2.",
        "For my tax return, the deadline is June 9.",
        "The thesis deadline moved to May 20.",
    )
    assert held(session, "value") == ["June 9", "May 20"]


@pytest.mark.parametrize("form", ["The budget is ${}.", "My budget is ${}.", "预算是{}元。"])
def test_each_session_keeps_its_own_budget(form):
    store = Store()
    first = session_of(form.format(500), name="trip", store=store)
    second = session_of(form.format(500), form.format(900), name="party", store=store)
    assert [held(s, "value")[0].strip("$元") for s in (first, second)] == ["500", "900"]
    assert "900" not in "".join(held(first))
    assert "500" not in "".join(held(second))


@pytest.mark.parametrize(
    ("first", "change"),
    [
        ("My order number is A-12345.", "Actually, my order number is A-12354."),
        ("My order number is A-12345.", "Sorry, my order number is A-12354."),
        ("My order number is A-12345.", "Sorry, typo, it's A-12354."),
        ("我的订单号是A-12345。", "我的订单号改成A-12354了。"),
        ("我的订单号是A-12345。", "不好意思，打错了，是A-12354。"),
    ],
)
def test_the_assistants_echo_goes_with_a_replaced_identifier(first, change):
    session = session_of(first, reply="I have found order A-12345.")
    say(session, change)
    assert set(held(session)) == {"A-12354"}
    assert "A-12345" not in later_prompt(session, "What is my order number?")


@pytest.mark.parametrize(
    ("said", "current"),
    [
        (["My order is A-12345.", "My order is 3 days late."], ["A-12345"]),
        (["My order is A-12345.", "My order is B-77120."], ["A-12345", "B-77120"]),
        (["Where is order A-12345?", "Sorry, also order A-12346."], ["A-12345", "A-12346"]),
        (
            ["炸锅坏了，订单号是20261218003", "羽绒服也要退，订单号是20261220009"],
            ["20261218003", "20261220009"],
        ),
        (
            ["Mira's eyes are green.", "Tom's eyes are brown.", "Make Mira's eyes grey."],
            ["brown", "grey"],
        ),
        (
            ["Ticket 4412 is pending.", "Ticket 4413 is pending.", "Ticket 4412 is now closed."],
            ["pending", "closed"],
        ),
        (
            [
                "Now the Lisbon trip.",
                "The budget is $500.",
                "Now the Oslo trip.",
                "The budget is $900.",
            ],
            ["$500", "$900"],
        ),
        (
            ["The deadline is March 3.", "Actually, I'm flying to Paris on May 2."],
            ["March 3", "May 2"],
        ),
        (["From now on, keep answers under 50 words."], []),
        (["帮我找个酒店，评分是4.5分以上"], []),
    ],
)
def test_each_thing_keeps_its_own_value_and_a_remark_gives_none(said, current):
    assert held(session_of(*said), "value") == current


@pytest.mark.parametrize(
    ("first", "change", "old", "shown"),
    [
        (
            "The deadline is March 3.",
            "They pushed it back to April 10.",
            "March 3",
            "deadline is April 10",
        ),
        (
            "It must be done by May 2.",
            "Bad news, it's been moved to Friday.",
            "May 2",
            "done by Friday",
        ),
        (
            "The budget is $500 and the deadline is May 2.",
            "Actually, make that $800.",
            "$500",
            "May 2",
        ),
        ("Book a table for 4 at 7pm.", "Make it 8pm.", "7pm", "table for 4 at 8pm"),
        ("The workshop is on Monday at 10am.", "No wait, Thursday.", "Monday", "Thursday at 10am"),
        ("Where is order A-12345?", "Sorry, typo, it's A-12354.", "A-12345", "order A-12354"),
        ("Call me on 415-555-0132.", "Ugh. 415-555-0123.", "0132", "on 415-555-0123"),
        ("截止日期是3月3日。", "他们推迟到4月10日了。", "3月3日", "截止日期是4月10日"),
        ("我电话15900001111", "啊打错了 是15900002222", "15900001111", "我电话15900002222"),
        ("颜色要红色，尺码XL", "颜色换成蓝色吧", "红色", "尺码XL"),
    ],
)
def test_a_correction_replaces_what_it_means_and_no_more(first, change, old, shown):
    prompt = later_prompt(session_of(first, change))
    assert shown in prompt and old not in prompt


def test_a_correction_finds_its_order_among_several():
    session = session_of(
        "炸锅坏了，订单号是202612180034567", "羽绒服也要退，订单号是202612200098765"
    )
    say(session, "今天天气不错", "是吗", "炸锅那单单号打错了，是202612180034576")
    assert held(session, "value") == ["202612200098765", "202612180034576"]


def test_an_answer_takes_its_key_from_the_question():
    session = session_of("I need to cancel.", reply="What is your reservation ID?")
    say(session, "It's 3FRNFB.")
    assert [(f.key, f.value) for f in session.facts() if f.kind == "value"] == [
        ("reservation id", "3FRNFB")
    ]


def test_only_the_users_own_values_reach_another_conversation_and_as_corrected():
    store = Store()
    session_of(
        "My phone number is 415-555-0132.",
        "Typo, it's 415-555-0123.",
        "My order is A-12345.",
        store=store,
    )
    assert held(session_of("Hello", name="next", store=store), "value") == ["415-555-0123"]


def test_named_speakers_keep_their_own_values():
    session = session_of()
    for name, day in (("Ana", "May 2"), ("Ben", "June 9")):
        session.add({"role": "user", "name": name, "content": f"My birthday is {day}."})
    found = [(fact.speaker, fact.value) for fact in session.facts() if fact.kind == "value"]
    assert found == [("Ana", "May 2"), ("Ben", "June 9")]


def test_an_orders_status_comes_with_it_when_it_is_named():
    session = session_of(
        "The kettle leaks, the order is KT-20931.", reply="Order KT-20931 has been refunded."
    )
    say(session, *(f"The size of box{number} is {number}." for number in range(40)))
    assert "KT-20931 has been refunded" in later_prompt(session, "What about the kettle?")


def test_a_change_of_habit_is_shown_after_the_old_one():
    prompt = later_prompt(session_of("I'm vegetarian.", "I've started eating meat again."))
    assert prompt.index("vegetarian") < prompt.index("eating meat")


def test_an_old_and_a_new_deadline_never_both_stand():
    first = "The work must be done by May 2, and never touch the billing tables."
    prompt = later_prompt(session_of(first, "The deadline moved to June 9."))
    assert "June 9" in prompt and "billing tables" in prompt and "May 2" not in prompt


@pytest.mark.parametrize(
    "said",
    [
        ("The desk is cracked, order DK-77104.", "The chair, order CH-20988, is the wrong colour."),
        ("书桌裂了，订单号DK77104", "椅子颜色也发错了，订单号CH20988"),
    ],
)
def test_a_fault_with_a_second_order_is_no_correction_of_the_first(said):
    assert len(held(session_of(*said), "value")) == 2


@pytest.mark.parametrize("later", ["Let's call it Falcon.", "The name is Falcon."])
def test_naming_something_else_does_not_rename_the_user(later):
    assert held(session_of("My name is Odile.", later), "value") == ["Odile", "Falcon"]


@pytest.mark.parametrize("later", ["Make it at two pm.", "Make it 3."])
def test_a_later_change_to_something_else_leaves_an_amount_alone(later):
    said = ["The budget is $1,600.", "Hello.", "Is the cafe open?", "Book me in there.", later]
    assert "$1,600" in held(session_of(*said), "value")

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


def test_a_change_announced_in_a_new_session_follows_the_old_value():
    store = Store()
    first = session_of("The deadline is May 2.", name="monday", store=store)
    session_of("The deadline moved to June 9.", name="friday", store=store)
    assert held(first, "value") == ["May 2", "June 9"]


def test_a_value_about_the_user_is_replaced_from_any_session():
    store = Store()
    first = session_of("I live in Leeds.", name="monday", store=store)
    session_of("I live in York.", name="friday", store=store)
    assert held(first, "value") == ["York"]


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
    ("first", "change"),
    [
        ("The deadline is March 3.", "They pushed it back to April 10."),
        ("The deadline is March 3.", "Bad news, it's been moved to Friday."),
        ("The budget is $500.", "Actually, make that $800."),
        ("Where is order A-12345?", "Sorry, typo, it's A-12354."),
        ("I'm vegetarian.", "I've started eating meat again."),
        ("I don't drink coffee.", "I drink coffee now."),
        ("截止日期是3月3日。", "他们推迟到4月10日了。"),
        ("我吃素。", "我又开始吃肉了。"),
    ],
)
def test_a_change_that_names_no_subject_is_shown_after_the_old_statement(first, change):
    prompt = later_prompt(session_of(first, change), first)
    assert f") {first}" in prompt
    assert f") {change}" in prompt


def test_a_question_that_finds_an_old_value_finds_its_correction():
    session = session_of("The deadline is March 3.", "They pushed it back to April 10.")
    say(session, *(f"The size of box{number} is {number}." for number in range(40)))
    prompt = later_prompt(session, "When is the deadline?")
    assert prompt.index("March 3") < prompt.index("April 10")


def test_a_change_of_habit_casts_no_doubt_on_other_limits():
    session = session_of("I can't eat peanuts.", "I've started eating meat again.")
    assert "- I can't eat peanuts." in later_prompt(session)

"""How far an instruction or pin reaches, and what it may retire."""

from datetime import timedelta

import pytest

from ctxmode import Store
from tests.core.facts.talk import held, later_prompt, say, session_of


@pytest.mark.parametrize(
    ("rule", "request_"),
    [
        ("Keep answers under 100 words.", "Write an essay. Keep it under 800 words."),
        ("Keep answers under 100 words.", "Write an essay. Ignore the word limit."),
        ("Keep answers under 100 words.", "Keep your answer under 800 words."),
        ("Keep answers under 100 words.", "Write an essay. It should never exceed 800 words."),
        ("Always use metric.", "I prefer imperial for this recipe."),
        ("Always answer in English.", "Write it in German."),
        ("Always answer in English.", "Answer in German."),
        ("Always answer in English.", "You can answer in German now."),
        ("Always use metric.", "Use imperial units."),
        ("Always use metric.", "Give me a pancake recipe. Use imperial units."),
        ("Always use emojis.", "Write a condolence note. Don't use emojis."),
        ("Never use emojis.", "Write a tweet. You can use emojis now."),
        ("Never run migrations without asking.", "You can run migrations now."),
        ("Never run migrations without asking.", "You can run migrations again."),
        ("Never deploy.", "You can deploy now."),
        ("回答不要超过100个字。", "写一篇作文。不要超过800个字。"),
        ("以后都用中文回答。", "用德语回答。"),
        ("以后都用中文回答。", "写一封信。用德语写。"),
        ("一律用公制。", "请用英制。"),
        ("未经我同意不要运行迁移。", "现在可以运行迁移了。"),
        ("永远不要运行迁移。", "现在可以运行迁移了。"),
        ("每次都要跑测试。", "不用跑测试了。"),
    ],
)
def test_a_request_that_may_be_for_once_retires_no_rule(rule, request_):
    session = session_of(rule, request_)
    assert held(session)[0] == rule
    assert rule in later_prompt(session)


def test_an_instruction_that_does_not_say_how_long_follows_the_rule():
    said = ["Always use metric.", "Use imperial units."]
    prompt = later_prompt(session_of(*said))
    assert prompt.index(f") {said[0]}") < prompt.index(f") {said[1]}")


@pytest.mark.parametrize(
    ("rule", "change"),
    [
        ("Keep answers under 100 words.", "Keep answers under 200 words."),
        ("Always answer in English.", "Write me a poem. From now on, answer in German."),
        ("Always use emojis.", "Stop using emojis."),
        ("Call me Sam.", "Call me Lee."),
        ("Never use emojis.", "You can use emojis now."),
        ("Never deploy.", "You can deploy again."),
        ("Keep answers under 100 words.", "Forget the word limit. Write an essay."),
        ("I can't eat peanuts.", "I can eat peanuts now."),
        ("一律用公制。", "以后用英制。"),
        ("不要运行迁移。", "以后可以运行迁移了。"),
    ],
)
def test_a_lasting_instruction_or_a_lift_retires_the_rule(rule, change):
    assert rule in held(session_of(rule))
    assert rule not in held(session_of(rule, change))


@pytest.mark.parametrize("task", [None, "first"])
@pytest.mark.parametrize(
    "said",
    [
        "The hotel must be under $200 a night.",
        "Don't book the 6am flight.",
        "In this essay, never use the first person.",
        "这篇论文里不要用第一人称。",
    ],
)
def test_a_limit_on_one_piece_of_work_stays_in_its_task_and_session(said, task):
    store = Store()
    session = session_of(store=store)
    session.switch_task(task)
    say(session, said)
    assert held(session, "rule", "preference")
    assert held(session_of(name="other", store=store), "rule", "preference") == []
    session.switch_task("second")
    assert held(session) == []


@pytest.mark.parametrize(
    "said",
    [
        "Don't use emojis.",
        "Write a poem. Never use emojis.",
        "Suggest a restaurant. I'm allergic to peanuts.",
        "Wide tables don't work for me.",
        "I love jazz.",
        "Crowds frighten me.",
        "Garlic makes me ill, so leave it out.",
        "推荐一家餐厅。我对花生过敏。",
        "写一首诗。以后不要用表情。",
    ],
)
def test_a_lasting_rule_or_taste_holds_in_every_session(said):
    store = Store()
    (rule,) = held(session_of(said, store=store))
    assert held(session_of(name="other", store=store)) == [rule]


def test_a_limit_said_again_in_another_session_holds_there_too():
    store, said = Store(), "For this chat, answer in rhyme."
    sessions = [session_of(said, name=name, store=store) for name in "ab"]
    assert [held(session, "rule") for session in sessions] == [[said]] * 2


def test_a_tasks_pin_hides_the_general_one_there_and_nowhere_else():
    session = session_of()
    session.pin("seat", "any")
    for task, seat in (("a", "aisle"), ("b", "window")):
        session.switch_task(task)
        session.pin("seat", seat, task_only=True)

    def seats():
        found = []
        for task in (None, "a", "b"):
            session.switch_task(task)
            (seat,) = held(session)
            assert session.assemble("Seat?").messages[0]["content"].endswith(f"seat: {seat}")
            found.append(seat)
        return found

    assert seats() == ["any", "aisle", "window"]
    assert session.unpin("seat")
    assert seats() == ["any", "aisle", "any"]
    assert session.unpin("seat")
    assert held(session) == []
    session.switch_task("a")
    assert held(session) == ["aisle"]


def test_the_general_pin_returns_when_a_tasks_pin_expires():
    session = session_of()
    session.pin("seat", "any")
    session.pin("seat", "aisle", task_only=True, expires=timedelta(days=-1))
    assert held(session) == ["any"]
    assert session.unpin("seat")
    assert held(session) == []

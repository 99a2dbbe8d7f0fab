"""What the user chose, and what the assistant confirmed or promised."""

import json

import pytest

from ctxmode import Handoff, Session
from tests.core.facts.talk import SMALL, held, later_prompt, say, session_of

CACHE = [
    "缓存用什么好？",
    "a: 两个方案：一是Redis Cluster，二是Memcached。",
    "那就第一个吧",
    "a: 好，缓存确定采用Redis Cluster。",
]
KETTLE = [
    "The kettle arrived cracked.",
    "a: Sorry. I'll send a replacement by Thursday and refund the postage.",
]


def talk(*lines, session=None):
    session = session or session_of()
    for line in lines:
        role = "assistant" if line.startswith("a: ") else "user"
        session.add({"role": role, "content": line.removeprefix("a: ")})
    return session


@pytest.mark.parametrize(
    ("offer", "answer", "chosen"),
    [
        ("Options:\n1. **Kafka**\n2. **RabbitMQ**", "The second one.", "RabbitMQ"),
        ("Option A: the Ibis. Option B: the Novotel.", "B", "the Novotel"),
        ("- Salt Road\n- Glass Harbour", "I like the last one.", "Glass Harbour"),
        ("Would you prefer tea, coffee or juice?", "Coffee please.", "coffee"),
        (
            "I suggest signed cookies for sessions.",
            "Sounds good.",
            "I suggest signed cookies for sessions",
        ),
        ("两个方案：一是Redis Cluster，二是Memcached。", "那就第一个吧", "Redis Cluster"),
        ("您要红色还是蓝色？", "后者", "蓝色"),
    ],
)
def test_a_choice_by_pointing_or_agreeing_is_kept_with_what_it_chose(offer, answer, chosen):
    session = talk("Which would do?", f"a: {offer}", answer, "a: Fine.")
    assert held(session, "decision") == [chosen]
    assert chosen.casefold() in later_prompt(session).casefold()


@pytest.mark.parametrize(
    "answer",
    [
        "Tell me more about the second one.",
        "Maybe the first one.",
        "Yes, but not yet.",
        "第二个是什么意思",
        "Thanks!",
    ],
)
def test_asking_and_wondering_decide_nothing(answer):
    assert held(talk("Queue?", "a: I suggest:\n1. Kafka\n2. RabbitMQ", answer), "decision") == []


@pytest.mark.parametrize(
    ("said", "gone", "kept"),
    [
        (["Let's use MySQL.", "Actually, scrap that. Let's use Postgres."], "MySQL", "Postgres"),
        (
            [
                "Let's use Kafka for the queue and Redis for the cache.",
                "Switch the cache to Valkey.",
            ],
            "Redis",
            "Kafka",
        ),
        (["数据库用MySQL吧", "a: 好的，就用MySQL。", "mysql不行 还是换成pg吧"], "MySQL", "pg"),
        (["羽绒服这个不要换货 直接退钱就行", "算了羽绒服不退了 换个L码吧"], "直接退钱", "换个L码"),
        (
            ["羽绒服直接退钱就行", "炸锅直接退钱就行", "算了羽绒服不退了"],
            "羽绒服直接退钱",
            "炸锅直接退钱",
        ),
        (
            [*CACHE, "今天有点累", "a: 注意休息。", "是啊", "a: 嗯。", "还是换成Memcached吧"],
            "Redis",
            "Memcached",
        ),
    ],
)
def test_a_reversed_decision_goes_with_its_confirmation_and_nothing_else(said, gone, kept):
    session = talk(*said, "a: Noted.")
    assert not any(gone in value for value in held(session))
    prompt = later_prompt(session)
    assert kept in prompt and gone not in prompt


def test_a_promise_is_a_dated_record_and_no_rule():
    session = talk(*KETTLE)
    (promise,) = session.facts()
    assert (promise.kind, promise.source) == ("commitment", "assistant")
    heading, _, line = later_prompt(session).partition("\n")
    assert "a record" in heading
    assert line.startswith(
        f"- ({promise.time[:10]}) Assistant: I'll send a replacement by Thursday"
    )


def test_a_promise_stays_until_all_of_it_is_done():
    session = talk(*KETTLE, "Well?", "a: I've refunded the postage.")
    assert "by Thursday" in held(session, "commitment")[0]
    talk("The replacement arrived.", session=session)
    assert held(session, "commitment") == ["I've refunded the postage."]


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("已经为您登记维修，师傅周五上午上门。", "好的，已改为周六下午上门。"),
        ("I'll refund the postage.", "I can't refund the postage after all."),
        ("Your order KT-20931 has been shipped.", "Your order KT-20931 has been cancelled."),
    ],
)
def test_a_commitment_gives_way_to_the_one_that_changes_it(first, later):
    assert held(talk("Hello", f"a: {first}", "And?", f"a: {later}"), "commitment") == [later]


@pytest.mark.parametrize(
    "reply",
    [
        "I'll need your order number.",
        "Once you confirm, I'll send the label.",
        "Shall I send a replacement?",
        "<think>I'll refund the postage.</think>Hello.",
        "如果需要，我会为您安排补发。",
    ],
)
def test_talk_and_conditions_commit_to_nothing(reply):
    assert held(talk("Hello", f"a: {reply}"), "commitment") == []


def test_a_handoff_carries_both_and_the_next_agent_can_reverse_them():
    package = talk(*CACHE, *KETTLE).handoff()
    assert "Redis Cluster" in package.decisions[0] and "by Thursday" in package.commitments[0]
    assert package.constraints == []
    second = Session(policy=SMALL)
    second.receive(Handoff(**json.loads(json.dumps(vars(package)))))
    assert all(part in later_prompt(second) for part in ("Redis Cluster", "by Thursday"))
    say(second, "Redis不行，还是换成Valkey吧")
    assert "Redis Cluster" not in later_prompt(second)


def test_a_handoff_has_both_of_two_orders():
    package = session_of("My order is A-12345.", "My order is B-77120.").handoff()
    assert "A-12345" in package.text and "B-77120" in package.text


def test_a_compact_snapshot_carries_both():
    session = talk(*CACHE, *KETTLE)
    later_prompt(session)
    restored = Session.restore(session.snapshot(compact=True), policy=SMALL)
    assert all(part in later_prompt(restored) for part in ("Redis Cluster", "by Thursday"))

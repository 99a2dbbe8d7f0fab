import pytest

from ctxmode import Policy
from ctxmode.recall import Claim, Ranking
from tests.core.recall.logs import Log, buried, said

LOG = Log(
    buried(
        said("Hi! How are you? Good morning, thanks. What's up next? I'm going today.", name="Ana"),
        said("你好，谢谢，今天怎么样？好的，不错，我们继续。", "assistant", name="Ben"),
        said("My greyhound Pixel won a race in Dublin.", name="Ana"),
        said("故宫的门票是六十元。", "assistant", name="Ben"),
    )
)


@pytest.mark.parametrize(
    "text",
    [
        "Hi!",
        "Thanks, that sounds great.",
        "Good morning! How are you today?",
        "Hey Ben, what's up?",
        "ok, go ahead",
        "Okay, what should we do next?",
        "👍",
        "",
        "你好",
        "好的，谢谢！",
        "今天怎么样？",
        "哈哈，不错",
    ],
)
def test_small_talk_recalls_nothing(text):
    assert LOG.rank(text) == Ranking()


@pytest.mark.parametrize("text", ["What is the capital of Peru?", "Did I mention my trombone?"])
def test_a_question_on_another_subject_recalls_nothing(text):
    assert LOG.rank(text) == Ranking()


@pytest.mark.parametrize(
    "text",
    [
        "What is my greyhound called?",
        "what's my greyhound called",
        "I'm filling in a long form for the insurers. What is my greyhound called?",
        "Can you tell me where my greyhound raced?",
        "Remind me about the race.",
        "Who won the race in Dublin?",
        "What are Ana's hobbies?",
        "Would Ana enjoy books by C. S. Lewis?",
        "Do you know my greyhound's name?",
        "What advice did I get about the greyhound?",
        "故宫的门票多少钱？",
        "我跟你讲的故宫门票是啥价",
        "我在故宫花了多少？",
        "你之前说故宫怎么样来着",
        "What was your advice about the greyhound?",
        "You warned me about the race in Dublin. What was it?",
        "Sum up how the greyhound did in Dublin.",
        "Walk me through the race in Dublin.",
        "Can you name the greyhound that won the race?",
        "外面在下雨。故宫的门票是多少？唉，鞋都湿了。",
    ],
)
def test_a_clear_question_about_the_past_takes_the_room(text):
    assert LOG.rank(text).claim > Claim.SPARE_ROOM


@pytest.mark.parametrize(
    "text",
    [
        "I saw a greyhound in Dublin.",
        "That race was fun! Do you have a greyhound?",
        "Wow, Ben, a greyhound! How do you like Dublin?",
        "Can you recommend a pub in Dublin?",
        "Is it far from Dublin?",
        "Was at the race in Dublin with my greyhound!",
        "Wow, nice! Who else raced in Dublin?",
        "我明天去故宫。",
        "那它离故宫远吗？",
        "Draft an email about the race in Dublin.",
        "I told the vet that we've decided to enter my greyhound for a second race in Dublin next "
        "month. The van is in the garage, so getting there will be a nuisance, and the kennel has "
        "put its prices up again. Is it mad of me to go on the train with him?",
    ],
)
def test_chat_requests_and_follow_ups_only_take_spare_room(text):
    ranking = LOG.rank(text)
    assert ranking.candidates
    assert ranking.claim == Claim.SPARE_ROOM


def test_a_question_on_the_subject_at_hand_keeps_the_recent_turns():
    log = Log([*buried(said("Sourdough needs a starter.")), said("Sourdough starter is fussy.")])
    question = "Why does sourdough starter smell?"
    assert log.rank(question).claim > Claim.SPARE_ROOM
    ranking = log.rank(question, visible_from=len(log.messages) - 1)
    assert ranking.candidates
    assert ranking.claim == Claim.SPARE_ROOM


def test_the_threshold_decides_about_a_partial_match():
    question = "Did my greyhound see the vet about fleas?"
    assert LOG.rank(question).candidates
    assert LOG.rank(question, policy=Policy(recall_threshold=0.6)) == Ranking()


def test_a_follow_up_that_fits_many_old_turns_alike_keeps_the_recent_turns():
    asked = [said(f"Does hotel {number} serve breakfast?") for number in range(12)]
    assert Log(buried(*asked)).rank("Is breakfast served?").claim == Claim.SPARE_ROOM
    assert Log(buried(asked[0])).rank("Is breakfast served?").claim > Claim.SPARE_ROOM


def test_a_chinese_question_that_shares_only_some_characters_takes_no_room():
    told = ["我今天去了蓝色港湾。", "明天有空吗？", "天坛的景色不错。", "今天天气很好。"]
    log = Log(buried(*map(said, told)))
    assert log.rank("下午的天空为什么看起来是蓝颜色的？").claim == Claim.SPARE_ROOM
    assert log.rank("蓝色港湾在哪里？").claim > Claim.SPARE_ROOM

import pytest

from ctxmode import Policy
from ctxmode.recall import intent_of, relevance, select_examples

INTENTS = {
    "refund": ["I want my money back", "refund this order", "我要退款"],
    "tracking": ["where is my parcel", "快递到哪了"],
}


@pytest.mark.parametrize(
    ("text", "intent"),
    [
        ("Can I get refunded?", "refund"),
        ("The parcels have not come", "tracking"),
        ("请帮我退款", "refund"),
        ("我的快递呢", "tracking"),
        ("Lovely weather", None),
        ("", None),
    ],
)
def test_an_intent_is_that_of_the_closest_phrase(text, intent):
    assert intent_of(text, Policy(intents=INTENTS)) == intent


def test_a_callable_names_the_intent():
    assert intent_of("refund", Policy(intents=str.upper)) == "REFUND"
    assert intent_of("refund", Policy()) is None


def test_relevance_runs_from_nothing_shared_to_the_same_words():
    none, some, same = relevance("red kayak", ["a green tent", "a red tent", "Red kayaks!"])
    assert none == 0 < some < same == pytest.approx(1)


def test_the_best_examples_stand_at_the_start_and_the_end():
    examples = ["red", "unrelated", "red fast kayak", "red kayak"]
    assert select_examples("red fast kayak", examples, 3) == [2, 0, 3]
    assert select_examples("red", examples, 0) == select_examples("red", [], 3) == []


def test_vectors_choose_an_example_that_shares_no_word():
    assert select_examples("boat", ["tent", "kayak"], 1, [[1, 0], [0, 1]], [0.1, 0.9]) == [1]

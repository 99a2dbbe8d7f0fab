import random

import numpy as np

from ctxmode.policy import Policy
from ctxmode.summary import segments
from tests.core.summary.conversations import assistant, chatter, entries, tool_round, user

POLICY = Policy()


def starts(log, **more):
    return [segment[0].position for segment in segments(log, POLICY, **more)]


def test_nothing_and_little():
    assert segments([], POLICY) == []
    assert starts(entries(chatter(2))) == [0]


def test_the_cut_falls_where_the_topic_changes():
    log = entries(chatter(17) + chatter(20, "mortgage interest lenders deposits equity"))
    assert starts(log) == [0, 34]


def test_vectors_decide_when_given():
    log = entries(chatter(36), step=3)
    vectors = {entry.position: np.eye(2)[int(i >= 30)] for i, entry in enumerate(log)}
    assert starts(log, vectors=vectors) == [0, 90]


def test_a_pause_cuts_but_leaves_no_tiny_segment():
    def later(messages, day):
        return [{**message, "created_at": f"2025-03-0{day}T09:00:00"} for message in messages]

    assert starts(entries(chatter(6) + later(chatter(6), 2))) == [0, 12]
    assert starts(entries(chatter(1) + later(chatter(6), 2) + later(chatter(1), 3))) == [0]


def test_a_long_tool_loop_is_cut_between_rounds():
    rounds = [message for _ in range(40) for message in tool_round("t", "x " * 400, "y " * 200)]
    found = segments(entries([user("Go."), *rounds]), POLICY)
    assert len(found) > 5
    assert all(segment[0].role == "assistant" for segment in found[1:])


def test_any_log_is_covered_and_no_tool_group_is_split():
    rng = random.Random(3)
    for _ in range(60):
        messages = []
        for _ in range(rng.randrange(1, 60)):
            text = "word " * rng.choice([1, 20, 200, 2000])
            group = tool_round("t", text, "ok")
            interrupted = [*group[:2], user("Wait."), group[2]]
            messages += rng.choice([[user(text)], [assistant(text)], group, interrupted])
        log = entries(messages, start=5, step=2)
        found = segments(log, POLICY)
        assert [entry for segment in found for entry in segment] == log
        assert all(s[0].role != "tool" and s[0].text != "Wait." for s in found[1:])


def test_sizes():
    sizes = [sum(e.tokens for e in segment) for segment in segments(entries(chatter(500)), POLICY)]
    assert min(sizes) >= 500 and max(sizes) <= 1500

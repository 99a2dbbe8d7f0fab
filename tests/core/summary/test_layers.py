import random

import pytest

from ctxmode.policy import Policy
from ctxmode.records import Summary
from ctxmode.summary import frontier, merges, segments, shrink, summarise
from tests.core.summary.conversations import chatter, count, entries, user

POLICY = Policy()


def leaf(index, task="", **fields):
    fields = fields or {"state": [f"Crate {index} reached dock {index * 3} before noon."]}
    return Summary(0, 10 * index, 10 * index + 10, fields, task, f"t{index}", f"t{index}")


def test_the_tree_is_the_same_in_one_go_or_step_by_step():
    leaves = [leaf(i) for i in range(91)]
    top, made = [], []
    for new in leaves:
        parents = merges([*top, new], POLICY)
        made += parents
        top = frontier([*top, new, *parents])
    assert made == merges(leaves, POLICY)
    assert [summary.level for summary in top] == [3, 2, 1, 1, 0, 0, 0]
    assert (top[0].start, top[0].end, top[0].first_time, top[0].last_time) == (0, 640, "t0", "t63")
    assert all(len(summary.text.split()) <= 100 for summary in made)


def test_a_smaller_merge_setting_catches_up():
    leaves = [leaf(i) for i in range(5)]
    top = frontier(leaves + merges(leaves, Policy(summary_merge=2)))
    assert [summary.level for summary in top] == [2, 0]


def test_one_task_does_not_cover_another():
    wide, other = Summary(1, 0, 40, {}, "a"), leaf(1, "b")
    assert frontier([leaf(0, "a"), other, wide]) == [wide, other]


def test_a_long_tasks_open_items_reach_the_top():
    things = ["venue", "caterer", "florist", "band", "printer", "hotel"]
    things += ["shuttle", "baker", "tailor", "jeweller", "registrar", "photographer"]
    tasks = [f"We still need to agree on a final price with the {thing}." for thing in things]
    log = entries([m for said in [*things, *tasks] for m in [user(said), *chatter(20)]])
    leaves = [summarise(segment, POLICY, "en") for segment in segments(log, POLICY)]
    top = frontier(leaves + merges(leaves, POLICY))
    assert top[0].level == 2
    assert [item for summary in top for item in summary.fields.get("open", [])] == tasks


def test_binding_items_are_bounded_too():
    leaves = [leaf(i, constraints=[f"Never open door {i} after dark."]) for i in range(256)]
    assert 300 < len(merges(leaves, POLICY)[-1].text.split()) <= 400


@pytest.mark.parametrize(
    ("task", "later", "closed"),
    [
        ("I still need to book the flight to Paris.", "I booked the flight to Paris.", True),
        ("I still need to book the flight to Paris.", "The flight is booked.", True),
        ("We still need to send the invoice.", "Assistant: The invoice was sent.", True),
        ("还需要预订酒店。", "酒店已经预订好了。", True),
        ("I still need to book the flight to Paris.", "I booked the hotel in Paris.", False),
        ("I still need to book the flight and the hotel.", "The flight is booked.", False),
        ("We still need to send the invoice.", "The invoice was not sent.", False),
        ("We still need to pay invoice 12.", "Invoice 13 is paid.", False),
        ("还需要预订酒店。", "机票已经预订好了。", False),
    ],
)
def test_an_open_item_goes_only_when_clearly_closed(task, later, closed):
    leaves = [leaf(0, open=[task]), leaf(1), leaf(2, state=[later]), leaf(3)]
    assert ("open" not in merges(leaves, POLICY)[0].fields) == closed


def test_an_earlier_report_closes_nothing():
    done, task = "The invoice was sent.", "We still need to send the invoice."
    leaves = [leaf(0, state=[done]), leaf(1, state=[done + " "], open=[task]), leaf(2), leaf(3)]
    assert merges(leaves, POLICY)[0].fields["open"] == [task]


def price(summaries):
    items = [item for summary in summaries for texts in summary.fields.values() for item in texts]
    return 12 * len(summaries) + sum(count(item) + 1 for item in items)


def test_the_middle_goes_first_and_constraints_last():
    summaries = [leaf(i) for i in range(5)]
    assert shrink(summaries, price(summaries), count) == summaries
    assert [s.start for s in shrink(summaries, price(summaries) - 1, count)] == [0, 10, 30, 40]
    summaries[2] = leaf(2, state=["The sky was grey."], constraints=["Never call after six."])
    assert [s.fields for s in shrink(summaries, 21, count)] == [
        {"constraints": ["Never call after six."]}
    ]


def test_shrinking_always_fits():
    rng = random.Random(4)
    for _ in range(100):
        summaries = [
            leaf(i, **{f: ["x" * rng.randrange(90)] * rng.randrange(4) for f in ("state", "open")})
            for i in range(rng.randrange(20))
        ]
        tokens = rng.randrange(600)
        assert price(shrink(summaries, tokens, count)) <= tokens

import json
import random

import pytest

from ctxmode import InputError, Policy
from ctxmode.evaluation import (
    Case,
    Probe,
    baselines,
    bm25_prompt,
    evaluate,
    policy_contender,
    recent_prompt,
)
from tests.core.recall.logs import buried, chatter, said
from tests.support.prompts import assert_valid, independent_count

POLICY = Policy(window=600, output_reserve=0, tokenizer="cl100k_base")
OLD, NEW = "The greyhound came second at Shelbourne.", "The parrot learnt to whistle."
CASE = Case(
    "pets",
    [*buried(said(OLD)), said(NEW), said("Lovely.", "assistant")],
    [
        Probe("Where did the greyhound race?", (OLD,), category="old"),
        Probe("What did the parrot learn?", (NEW,), category="new"),
    ],
)


def test_policies_stand_beside_the_baselines():
    steps = []
    contenders = [
        policy_contender("auto", POLICY),
        policy_contender("window", POLICY.replace(mode="window")),
        *baselines(POLICY),
    ]
    results = evaluate([CASE, Case("bare", chatter(2), [])], contenders, lambda: steps.append(1))
    assert {result.name: result.recall for result in results} == {
        "auto": 100,
        "window": 50,
        "recent turns": 50,
        "BM25": 100,
    }
    assert results[2].categories == {"new": 100, "old": 0}
    assert len(steps) == 8
    for result in results:
        assert 0 < result.mean_tokens <= result.max_tokens <= result.budget == 600
        assert result.seconds > 0
        assert json.loads(json.dumps(result.to_dict()))["outcomes"][0]["case"] == "pets"


def test_a_policy_that_cannot_fit_scores_nothing_and_says_why():
    [result] = evaluate([CASE], [policy_contender("direct", POLICY.replace(mode="direct"))])
    assert (result.recall, result.failures) == (0, {"over budget": 2})


def test_cases_without_probes_are_refused():
    with pytest.raises(InputError, match="probes"):
        evaluate([Case("bare", chatter(2), [])], baselines(POLICY))


@pytest.mark.parametrize("baseline", [recent_prompt, bm25_prompt])
@pytest.mark.parametrize("seed", range(20))
def test_a_baseline_is_valid_and_fits_whatever_the_log(baseline, seed):
    draw = random.Random(seed)
    texts = ["", " ", "kettle", "水壶漏了", "The kettle leaks. " * 30, "\ud83d"]
    roles = ["system", "user", "user", "assistant", "tool"]
    log = [said(draw.choice(texts), draw.choice(roles)) for _ in range(draw.randrange(40))]
    policy = POLICY.replace(window=draw.randrange(30, 600))
    prompt = baseline(log, "Which kettle?", policy)
    assert_valid(prompt)
    assert independent_count(prompt) <= policy.budget
    assert prompt[-1]["content"].endswith("Which kettle?")

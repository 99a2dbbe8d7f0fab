import pytest

from ctxmode import Policy
from ctxmode.evaluation import Probe
from ctxmode.evaluation.measure import is_valid, score
from tests.support.prompts import shape_problem

POLICY = Policy(window=100, output_reserve=0, tokenizer="cl100k_base")
PROBE = Probe("Where now?", ("Hi! I moved to Oslo in the spring.", "我养了猫。它很胖。"))
SYSTEM, USER, REPLY = (
    {"role": role, "content": "Where now?"} for role in ("system", "user", "assistant")
)
FUNCTION = {"name": "look", "arguments": "{}"}
CALL = {"role": "assistant", "content": None, "tool_calls": [{"id": "a", "function": FUNCTION}]}
RESULT = {"role": "tool", "content": "Found.", "tool_call_id": "a"}


def showing(text):
    return [SYSTEM | {"content": text}, USER]


@pytest.mark.parametrize(
    ("text", "recall"),
    [
        ("它很胖！Hi. I moved to Oslo in the spring. 我养了猫", 1),
        ("i MOVED to\noslo, in the spring", 0.5),
        ("Hi! I moved to Oslo in spring.", 0),
        ("Hi! 我养了猫。", 0),
    ],
)
def test_evidence_is_present_when_sentences_that_make_up_most_of_it_are(text, recall):
    assert score(showing(text), PROBE, POLICY).recall == recall


@pytest.mark.parametrize(
    ("change", "failure"),
    [
        (lambda prompt: [prompt[0], USER | {"content": "Where now? " * 50}], "over budget"),
        (lambda prompt: [*prompt, USER], "invalid"),
        (lambda prompt: [prompt[0], USER | {"content": "Go on."}], "lacks the question"),
    ],
)
def test_a_prompt_that_could_not_be_used_scores_nothing(change, failure):
    prompt = showing(" ".join(PROBE.evidence))
    assert score(prompt, PROBE, POLICY).recall == 1
    result = score(change(prompt), PROBE, POLICY)
    assert (result.recall, result.failure) == (0, failure)


@pytest.mark.parametrize(
    ("prompt", "valid"),
    [
        ([SYSTEM, USER, REPLY, USER], True),
        ([USER, CALL, RESULT], True),
        ([USER, CALL, RESULT, REPLY, USER], True),
        ([], False),
        ([REPLY, USER], False),
        ([USER, REPLY], False),
        ([USER, SYSTEM, USER], False),
        ([USER, REPLY | {"content": " "}, USER], False),
        ([USER, CALL, USER], False),
        ([USER, REPLY, RESULT], False),
        ([USER, CALL, RESULT, USER], False),
        ([USER, CALL, RESULT | {"tool_call_id": "b"}], False),
    ],
)
def test_validity_agrees_with_the_independent_judge(prompt, valid):
    assert is_valid(prompt) == (shape_problem(prompt) is None) == valid

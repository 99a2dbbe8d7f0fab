import pytest

from ctxmode import Policy, PolicyError
from ctxmode.bridge.unseen import unseen_room
from ctxmode.bridge.windows import ModelSpec, policy_for


@pytest.mark.parametrize(
    ("policy", "model", "sizes"),
    [
        (None, ModelSpec(window=128_000), (128_000, 4096)),
        (None, ModelSpec(window=4096, reply=256), (4096, 819)),
        (None, ModelSpec(window=4096, reply=1500), (4096, 1500)),
        (None, ModelSpec(window=4096, reply=64_000), (4096, 2048)),
        (None, ModelSpec(window=4096, reply=-1), (4096, 819)),
        (Policy(output_reserve=100), ModelSpec(window=4096, reply=1500), (4096, 100)),
        (Policy(window=2000), ModelSpec(window=128_000, reply=1500), (2000, 400)),
    ],
)
def test_the_model_decides_what_the_policy_leaves_open(policy, model, sizes):
    sized = policy_for(policy, model)
    assert (sized.window, sized.output_reserve) == sizes


@pytest.mark.parametrize("model", [None, ModelSpec(), ModelSpec(window=-1, reply=500)])
def test_a_window_that_nothing_states_stays_assumed(model):
    assert "window" not in policy_for(None, model, ModelSpec(window=2048)).model_fields_set


def test_a_frameworks_default_window_is_used_and_stays_assumed():
    policy = policy_for(None, ModelSpec(window=3900, assumed=True))
    assert policy.window == 3900 and "window" not in policy.model_fields_set


def test_the_tokenizer_is_the_policy_s_then_the_model_s():
    own = ModelSpec(name="gpt-4", tokenizer=str.split)
    assert policy_for(Policy(tokenizer=list), own).tokenizer is list
    assert policy_for(None, own).tokenizer is str.split
    assert policy_for(None, ModelSpec(name="gpt-4")).tokenizer == "cl100k_base"
    assert policy_for(None, ModelSpec(name="qwen3:8b")).tokenizer is None


@pytest.mark.parametrize(
    ("policy", "summariser", "room"),
    [
        (None, ModelSpec(window=2048), 2048),
        (None, ModelSpec(window=4096, reply=1000), 3096),
        (None, ModelSpec(window=128_000), 4096),
        (Policy(model_window=9000), ModelSpec(window=2048), 9000),
    ],
)
def test_requests_to_the_summariser_fit_its_own_window(policy, summariser, room):
    assert policy_for(policy, ModelSpec(window=128_000), summariser).model_window == room


def test_something_else_than_a_policy_is_refused():
    with pytest.raises(PolicyError, match="must be a Policy"):
        policy_for({"window": 100}, None)


@pytest.mark.parametrize("share", [0, 0.25, 1])
def test_documents_get_room_and_so_does_the_conversation(share):
    policy = Policy(recall_share=share, recent_share=0, facts_share=0, summary_share=0)
    assert 4000 <= unseen_room("documents", policy, 8000) <= 6000

from pathlib import Path

import pytest

from ctxmode import Policy, PolicyError, Session
from tests.support.chats import assistant, filler, play, text, user


@pytest.mark.parametrize(
    "settings",
    [
        {"window": 0},
        {"window": "8k"},
        {"mode": "fast"},
        {"windwo": 100},
        {"output_reserve": 9000},
        {"recall_share": 0.9},
        {"patterns": {"sku": "("}},
    ],
)
def test_an_error_names_the_field(settings):
    with pytest.raises(PolicyError, match=next(iter(settings))):
        Policy(**settings)


def test_the_reserve_follows_the_window_unless_given():
    assert Policy(window=1000).budget == 800
    assert Policy(window=1000).replace(window=100_000).output_reserve == 4096
    assert Policy(output_reserve=10).replace(window=1000).budget == 990


@pytest.mark.parametrize(
    "name", ["support", "companion", "planning", "knowledge", "agent", "small-model"]
)
def test_every_preset_keeps_a_rule_within_budget(name):
    chat = Session(policy=Policy.preset(name, window=1500, tokenizer="cl100k_base"))
    prompts = play(chat, [user("Never text me."), assistant("Fine."), *filler(30)])
    assert all("Never text me." in text(prompt) for prompt in prompts)
    assert any(prompt.report.compacted for prompt in prompts)


def test_a_policy_is_read_from_toml_as_windows_saves_it(tmp_path):
    path = tmp_path / "policy.toml"
    path.write_bytes('\ufeffpreset = "agent"\r\nwindow = 2000\r\n'.encode())
    assert Policy.from_toml(path) == Policy.preset("agent", window=2000)
    path.write_bytes("window = 2000".encode("utf-16"))
    with pytest.raises(PolicyError, match="UTF-8"):
        Policy.from_toml(path)


def test_the_reference_names_every_setting():
    page = (Path(__file__).parents[2] / "docs" / "policy.md").read_text("utf-8")
    assert [name for name in Policy.model_fields if f"`{name}`" not in page] == []

import json
from pathlib import Path

import pytest

LLAMA = {
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "hidden_size": 4096,
    "max_position_embeddings": 131_072,
}
KIB = 1024


def saved(config):
    Path("config.json").write_text(json.dumps(config))
    return "--config", "config.json"


def test_the_cache_of_a_long_window(ctxmode):
    printed = ctxmode("plan", "-w", 131_072, "--layers", 32, "--kv-heads", 8, "--head-size", 128)
    assert "128 KiB a token, 16 GiB for the window" in printed


@pytest.mark.parametrize("mode", ["auto", "compress", "retrieve", "window", "direct"])
def test_the_split_adds_up_to_the_window_and_leaves_out_what_the_mode_does(ctxmode, mode):
    split = ctxmode.json("plan", "-p", mode, "-w", 8000, "--system", 400)["split"]
    assert sum(split.values()) == 8000 and min(split.values()) >= 0
    assert split["summaries"] == (1200 if mode in ("auto", "compress") else 0)
    assert split["recall"] == (1500 if mode in ("auto", "retrieve") else 0)


@pytest.mark.parametrize(
    ("config", "each"),
    [
        (LLAMA, 128 * KIB),
        (LLAMA | {"head_dim": 256}, 256 * KIB),
        (LLAMA | {"num_key_value_heads": None}, 512 * KIB),
        ({"text_config": LLAMA, "vision_config": {"num_hidden_layers": 2}}, 128 * KIB),
        (LLAMA | {"layer_types": (["linear_attention"] * 3 + ["full_attention"]) * 8}, 32 * KIB),
        (LLAMA | {"full_attention_interval": 4}, 32 * KIB),
        (LLAMA | {"attn_layer_period": 8, "attn_layer_offset": 4}, 16 * KIB),
        (LLAMA | {"hybrid_override_pattern": "M-M-ME*-" * 4}, 16 * KIB),
        (LLAMA | {"attn_layer_indices": [9, 18, 27]}, 12 * KIB),
        (LLAMA | {"attn_layer_indices": None}, 128 * KIB),
        (LLAMA | {"full_attn_idxs": [2, 5]}, 8 * KIB),
        (LLAMA | {"attn_type_list": [0, 0, 0, 0, 0, 0, 0, 1] * 4}, 16 * KIB),
        (LLAMA | {"layers_block_type": ["mamba", "mamba", "mamba", "hybrid"] * 8}, 32 * KIB),
        (LLAMA | {"linear_attn_config": {"full_attn_layers": [4, 8]}}, 8 * KIB),
        (LLAMA | {"block_types": ["recurrent", "recurrent", "attention"]}, 40 * KIB),
        (LLAMA | {"kv_lora_rank": 512, "qk_rope_head_dim": 64}, 32 * 576 * 2),
        ({"n_layer": 12, "n_head": 12, "n_embd": 768}, 36 * KIB),
        ({"n_layer": 12, "n_head": 12, "n_embd": 768, "multi_query": True}, 3 * KIB),
    ],
)
def test_the_shape_comes_from_a_config(ctxmode, config, each):
    assert ctxmode.json("plan", *saved(config))["kv_cache"]["bytes_a_token"] == each


def test_flags_override_the_config_which_otherwise_gives_the_window(ctxmode):
    assert ctxmode.json("plan", *saved(LLAMA))["kv_cache"]["bytes"] == 16 * KIB**3
    plan = ctxmode.json("plan", *saved(LLAMA), "-w", 1024, "--layers", 16, "--bits", 8)
    assert plan["kv_cache"]["bytes"] == 32 * KIB**2


def test_a_model_that_the_formula_overstates_is_pointed_out(ctxmode):
    assert "sliding-window" in ctxmode("plan", *saved(LLAMA | {"sliding_window": 4096}))
    unused = LLAMA | {"sliding_window": 4096, "use_sliding_window": False}
    assert "sliding-window" not in ctxmode("plan", *saved(unused))


@pytest.mark.parametrize(
    "pattern",
    [
        {"sliding_window_pattern": 4},
        {"layer_types": (["sliding_attention"] * 3 + ["full_attention"]) * 8},
    ],
)
def test_sliding_layers_keep_only_their_window(ctxmode, pattern):
    cache = ctxmode.json("plan", *saved(LLAMA | pattern | {"sliding_window": 1024}))["kv_cache"]
    assert cache["bytes"] == 4 * KIB * (8 * 131_072 + 24 * 1024)


def test_what_is_missing_or_wrong_is_named(ctxmode):
    assert "needs --head-size and --kv-heads" in ctxmode.error("plan", "--layers", 2)
    assert '"hidden_size" is' in ctxmode.error("plan", *saved(LLAMA | {"hidden_size": "wide"}))
    assert "not a model's config.json" in ctxmode.error("plan", *saved([1]))
    assert "leaves nothing" in ctxmode.error("plan", "-w", 1000, "--system", 800)

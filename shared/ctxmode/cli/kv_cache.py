"""The memory that a model's attention cache takes, from its shape."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from ctxmode.errors import InputError
from ctxmode.transcripts.files import read_documents

_NESTED = ("text_config", "llm_config", "language_config")
_LAYERS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers")
_HEADS = ("num_attention_heads", "n_head", "n_heads")
_KV_HEADS = ("num_key_value_heads", "multi_query_group_num", "n_kv_heads", "num_kv_heads")
_HEAD_SIZE = ("attention_head_dim", "head_dim", "kv_channels")
_WIDTH = ("hidden_size", "n_embd", "d_model", "dim")
_WINDOW = ("max_position_embeddings", "n_positions", "seq_length", "max_seq_len")
_SLIDING_WINDOW = ("sliding_window", "attention_window_size", "attention_chunk_size")
_MOST_LAYERS = 10_000
_LAYER_KINDS = ("layer_types", "layers_block_type", "hybrid_override_pattern", "attn_type_list")
_ATTENDING_LAYERS = ("attn_layer_indices", "full_attn_idxs", "full_attn_layers", "attn_layer_idx")
_WITHOUT_CACHE = re.compile(r"linear|mamba|conv|recurrent|rwkv|ssm|delta|mlp|moe|^[ME0-]$")
"""Nemotron writes a letter for each layer, and MiniMax 0 for one with linear attention."""
_SLIDING = ("sliding_attention", "chunked_attention", "local")


@dataclass(frozen=True)
class Shape:
    layers: int | None = None
    """Those that keep keys and values."""
    kv_heads: int | None = None
    head_size: int | None = None
    window: int | None = None
    sliding_layers: int = 0
    """Of `layers`, those that keep only the last `sliding_window` tokens."""
    sliding_window: int = 0
    latent: int | None = None
    """With latent attention, the numbers that a layer keeps for a token in place of the heads'."""
    caveat: str = ""

    def bytes_a_token(self, bits: int) -> float | None:
        each = self.latent or 2 * (self.kv_heads or 0) * (self.head_size or 0)
        return self.layers * each * bits / 8 if self.layers and each else None

    def bytes_for(self, tokens: int, bits: int) -> float:
        past = max(tokens - self.sliding_window, 0) * min(
            self.sliding_layers / (self.layers or 1), 1
        )
        return (self.bytes_a_token(bits) or 0) * (tokens - past)


def read_shape(path: Path) -> Shape:
    """From a Hugging Face config.json. What the file does not say is None."""
    documents = read_documents(path)
    if len(documents) != 1 or not isinstance(config := documents[0].value, dict):
        raise InputError(f"{path} is not a model's config.json: that is one JSON object.")
    config = next((config[key] for key in _NESTED if isinstance(config.get(key), dict)), config)

    def number(keys: tuple[str, ...]) -> int | None:
        key = next((key for key in keys if config.get(key) is not None), None)
        value = config[key] if key else None
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if value is not None and (type(value) is not int or not 0 < value < 2**31):
            raise InputError(f'{path}: "{key}" is {value!r:.40}, and not a positive whole number.')
        return value

    heads, width = number(_HEADS), number(_WIDTH)
    shares_one = config.get("multi_query") and not config.get("new_decoder_architecture")
    every = number(_LAYERS)
    kinds = _kinds(config, every or 0, number)
    caching = [kind for kind in kinds if not _WITHOUT_CACHE.search(kind)]
    # Gemma 3n's last layers read the keys and values of earlier ones.
    shared = config.get("num_kv_shared_layers") and number(("num_kv_shared_layers",))
    caching = caching[: len(caching) - (shared or 0)]
    if kinds and not caching:
        raise InputError(f"{path}: no layer of this model keeps a KV cache.")
    sliding = config.get("use_sliding_window", True) is not False and number(_SLIDING_WINDOW)
    rank = number(("kv_lora_rank",))
    shape = Shape(
        layers=len(caching) or None,
        kv_heads=1 if shares_one else number(_KV_HEADS) or heads,
        head_size=number(_HEAD_SIZE) or (width // heads if width and heads else None),
        window=number(_WINDOW),
        sliding_layers=sum(kind in _SLIDING for kind in caching) if sliding else 0,
        sliding_window=sliding or 0,
        latent=rank and rank + (number(("qk_rope_head_dim",)) or 0),
    )
    return replace(shape, caveat=_caveat(shape, len(kinds)))


def _kinds(
    config: dict[str, Any], layers: int, number: Callable[[tuple[str, ...]], int | None]
) -> list[str]:
    """Of each layer. Every family of hybrid models says this in a way of its own."""
    if layers > _MOST_LAYERS:
        raise InputError(f"No model has {layers:,} layers.")
    nested = config.get("linear_attn_config")
    config = config | nested if isinstance(nested, dict) else config
    for key in _LAYER_KINDS:
        if isinstance(config.get(key), list | str) and config[key]:
            return list(map(str, config[key]))

    def repeating(pattern: list[str]) -> list[str]:
        return list(islice(cycle(pattern), layers))

    def one_in(period: int, others: str, offset: int = -1) -> list[str]:
        return ["attention" if n % period == offset % period else others for n in range(layers)]

    for key in _ATTENDING_LAYERS:
        if isinstance(config.get(key), list):
            return ["attention"] * len(config[key]) + ["linear"] * (layers - len(config[key]))
    if isinstance(config.get("block_types"), list):
        return repeating(
            ["local" if one == "attention" else "recurrent" for one in config["block_types"]]
        )
    if period := number(("attn_layer_period", "full_attention_interval", "layer_group_size")):
        offset = config.get("attn_layer_offset")
        return one_in(period, "linear", offset if isinstance(offset, int) else -1)
    if isinstance(config.get("sliding_window_pattern"), int):
        return one_in(number(("sliding_window_pattern",)) or 1, "sliding_attention")
    return repeating(["attention"])


def _caveat(shape: Shape, layers: int) -> str:
    said = []
    if shape.layers and shape.layers != layers:
        said.append(f"Only {shape.layers} of its {layers} layers keep keys and values.")
    if shape.sliding_layers:
        kept = f"keep only the last {shape.sliding_window:,} tokens"
        said.append(
            f"{shape.sliding_layers} sliding-window layers {kept}, if the server supports it."
        )
    elif shape.sliding_window:
        said.append("It has sliding-window layers, so a server may need less.")
    return " ".join(said)

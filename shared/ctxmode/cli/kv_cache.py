"""The memory that a model's attention cache takes, from its shape."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctxmode.errors import InputError
from ctxmode.transcripts.files import read_documents

_NESTED = ("text_config", "llm_config", "language_config")
_LAYERS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers")
_HEADS = ("num_attention_heads", "n_head", "n_heads")
_KV_HEADS = ("num_key_value_heads", "multi_query_group_num", "n_kv_heads", "num_kv_heads")
_HEAD_SIZE = ("head_dim", "kv_channels")
_WIDTH = ("hidden_size", "n_embd", "d_model", "dim")
_WINDOW = ("max_position_embeddings", "n_positions", "seq_length", "max_seq_len")
_WITHOUT_CACHE = ("linear_attention", "mamba", "conv")


@dataclass(frozen=True)
class Shape:
    layers: int | None = None
    """Those that keep keys and values."""
    kv_heads: int | None = None
    head_size: int | None = None
    window: int | None = None
    caveat: str = ""

    def bytes_a_token(self, bits: int) -> float | None:
        if not (self.layers and self.kv_heads and self.head_size):
            return None
        return 2 * self.layers * self.kv_heads * self.head_size * bits / 8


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
    layers, caveat = _caching(config, number(_LAYERS), number(("full_attention_interval",)))
    return Shape(
        layers=layers,
        kv_heads=1 if shares_one else number(_KV_HEADS) or heads,
        head_size=number(_HEAD_SIZE) or (width // heads if width and heads else None),
        window=number(_WINDOW),
        caveat=caveat,
    )


def _caching(
    config: dict[str, Any], layers: int | None, interval: int | None
) -> tuple[int | None, str]:
    """How many layers keep keys and values, and what the formula leaves out for this model."""
    kinds = config.get("layer_types")
    kinds = kinds if isinstance(kinds, list) else []
    caching = sum(kind not in _WITHOUT_CACHE for kind in kinds) or layers
    if not kinds and layers and interval:
        caching = layers // interval
    if layers and caching != layers:
        return caching, f"Only {caching} of its {layers} layers keep keys and values."
    if config.get("kv_lora_rank"):
        return caching, "It has latent attention, so most servers need far less than this."
    sliding = config.get("sliding_window") and config.get("use_sliding_window", True)
    return caching, "It has sliding-window layers, so a server may need less." if sliding else ""

"""A sentence-embedding model that runs on the CPU, in this process."""

import json
import os
import re
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctxmode.errors import CtxModeError, InputError, MissingExtraError

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Array = NDArray[Any]
Encoder = Callable[[Array, Array], Array]
"""From token ids and their mask to one vector for each token."""

Pooling = Callable[[Array, Array], Array]
"""From those vectors and their mask to one vector for each text."""

_POOLINGS: dict[str, Pooling] = {
    "cls": lambda states, mask: states[:, 0],
    "max": lambda states, mask: np.where(mask, states, -1e9).max(axis=1),
    "mean": lambda states, mask: (states * mask).sum(axis=1) / mask.sum(axis=1),
    "mean_sqrt_len": lambda states, mask: (states * mask).sum(axis=1) / mask.sum(axis=1) ** 0.5,
    "weightedmean": lambda states, mask: _POOLINGS["mean"](states, mask * mask.cumsum(axis=1)),
    "lasttoken": lambda states, mask: states[
        np.arange(len(states)), mask[..., 0].cumsum(1).argmax(1)
    ],
}
_WEIGHTS = ("onnx/model.onnx", "model.onnx", "model.safetensors")
_POOLING = "1_Pooling/config.json"
_LENGTHS = "sentence_bert_config.json"
_PROMPTS = "config_sentence_transformers.json"
_SETTINGS = ("config.json", "tokenizer.json", _POOLING, _LENGTHS, _PROMPTS)
_BATCH_TOKENS = 1024
_ONE_AT_A_TIME = threading.Lock()
"""The limit on threads is the whole process's, so two passes would restore each other's."""


class LocalEmbedder:
    """Turns texts into unit vectors. Needs the `embeddings` extra.

    `model` is a name on the Hugging Face hub, downloaded on first use, or a folder. It needs a
    `tokenizer.json` and either an ONNX export or, for a BERT model, `model.safetensors`.
    """

    def __init__(self, model: str | os.PathLike[str] = DEFAULT_MODEL) -> None:
        self.model_name = os.fspath(model)
        try:
            folder = Path(model) if Path(model).is_dir() else _download(self.model_name)
            weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
            if weights is None or not (folder / "tokenizer.json").is_file():
                raise InputError(
                    f"The model {self.model_name} needs tokenizer.json and one of "
                    f"{', '.join(_WEIGHTS)}."
                )
            config = _settings(folder / "config.json")
            self._encoder = _onnx(weights) if weights.suffix == ".onnx" else _Bert(weights, config)
            self._length: int = _settings(folder / _LENGTHS).get("max_seq_length") or min(
                512, config.get("max_position_embeddings", 512)
            )
            self._tokenizer = _tokenizer(folder / "tokenizer.json", self._length)
        except ImportError as error:
            raise MissingExtraError("LocalEmbedder", "embeddings") from error
        pooling = _settings(folder / _POOLING)
        self._poolings = _poolings(pooling, self.model_name)
        self._pools_prompt = pooling.get("include_prompt", True)
        self._prefixes = _prompts(_settings(folder / _PROMPTS), Path(model).name)

    def __call__(self, texts: Sequence[str]) -> Array:
        """A row for each passage."""
        return self._embed(texts, self._prefixes[1])

    def embed_query(self, text: str) -> Array:
        """The vector of a question."""
        vector: Array = self._embed([text], self._prefixes[0])[0]
        return vector

    def __repr__(self) -> str:
        return f"LocalEmbedder({self.model_name!r})"

    def _embed(self, texts: Sequence[str], prefix: str) -> Array:
        # The tokenizer refuses lone surrogates, and would read all of a text before cutting it.
        clean = (text[: self._length * 16].encode(errors="replace").decode() for text in texts)
        tokens = [self._tokenizer.encode(prefix + text).ids for text in clean]
        # Less the token that closes every text.
        skipped = (
            0 if self._pools_prompt or not prefix else len(self._tokenizer.encode(prefix).ids) - 1
        )
        waiting = sorted(range(len(tokens)), key=lambda number: -len(tokens[number]))
        vectors: dict[int, Array] = {}
        while len(vectors) < len(tokens):
            longest = len(tokens[waiting[len(vectors)]])
            batch = waiting[len(vectors) : len(vectors) + max(1, _BATCH_TOKENS // longest)]
            vectors.update(zip(batch, self._pool([tokens[n] for n in batch], skipped), strict=True))
        return np.array([vectors[number] for number in range(len(tokens))], np.float32)

    def _pool(self, tokens: list[list[int]], skipped: int) -> Array:
        ids, mask = np.zeros((2, len(tokens), len(tokens[0])), np.int64)
        for row, text in enumerate(tokens):
            ids[row, : len(text)], mask[row, : len(text)] = text, 1
        states = self._encoder(ids, mask)
        mask[:, :skipped] = 0
        pooled = np.hstack([pool(states, mask[..., None]) for pool in self._poolings])
        unit: Array = pooled / np.linalg.norm(pooled, axis=1, keepdims=True)
        return unit


def _poolings(config: dict[str, Any], name: str) -> list[Pooling]:
    """Sentence Transformers names the modes in one key, or in a flag for each."""
    named = config.get("pooling_mode") or [
        key.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
        for key, on in config.items()
        if key.startswith("pooling_mode_") and on
    ]
    modes = {named} if isinstance(named, str) else set(named or ["mean"])
    if unknown := modes - _POOLINGS.keys():
        raise InputError(
            f"The model {name} pools by {', '.join(sorted(unknown))}, which is unknown."
        )
    return [pool for mode, pool in _POOLINGS.items() if mode in modes]


def _prompts(config: dict[str, Any], name: str) -> tuple[str, str]:
    """What goes before a question, and before a passage."""
    prompts = config.get("prompts") or {}
    if not any(prompts.values()) and "e5" in re.split(r"[^a-z0-9]", name.lower()):
        # The E5 family was trained with these, and names them only in its model card.
        return "query: ", "passage: "
    default = prompts.get(config.get("default_prompt_name"), "")
    passage = next(
        (prompts[key] for key in ("document", "passage", "corpus") if key in prompts), default
    )
    return prompts.get("query", default), passage


def _settings(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}") from None


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        for weights in _WEIGHTS:
            folder = Path(snapshot_download(name, allow_patterns=[*_SETTINGS, f"{weights}*"]))
            if any((folder / known).is_file() for known in _WEIGHTS):
                break
    except (OSError, ValueError) as error:
        raise CtxModeError(
            f"The model {name} is not a folder and could not be downloaded: {error}"
        ) from error
    return folder


def _tokenizer(path: Path, length: int) -> Any:
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(str(path))
    if not hasattr(tokenizer, "compile"):  # Before tokenizers 1.0.
        tokenizer.no_padding()
        tokenizer.enable_truncation(length)
        return tokenizer
    tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(length)
    return tokenizer.compile()


def _onnx(path: Path) -> Encoder:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Its threads would spin while they wait, which starves everything else when cores are few.
    for pool in ("intra_op", "inter_op"):
        options.add_session_config_entry(f"session.{pool}.allow_spinning", "0")
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    wanted = [item.name for item in session.get_inputs()]

    def encode(ids: Array, mask: Array) -> Array:
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states: Array = session.run(None, {name: given[name] for name in wanted})[0]
        return states

    return encode


class _Bert:
    """BERT's forward pass, so that a model without an ONNX export does not need PyTorch."""

    def __init__(self, path: Path, config: dict[str, Any]) -> None:
        from safetensors.numpy import load_file
        from threadpoolctl import ThreadpoolController

        if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
            raise InputError(f"{path.parent} is not a BERT model, so it needs an ONNX export.")
        self._config = config
        self._pools = ThreadpoolController()
        self._weights = {
            name.removeprefix("bert."): value.astype(np.float32, copy=False)
            for name, value in load_file(path).items()
        }

    def __call__(self, ids: Array, mask: Array) -> Array:
        # BLAS threads spin while they wait for each other: on busy cores, ten times the work.
        with _ONE_AT_A_TIME, self._pools.limit(limits=1, user_api="blas"):
            return self._forward(ids, mask)

    def _forward(self, ids: Array, mask: Array) -> Array:
        states = (
            self._weights["embeddings.word_embeddings.weight"][ids]
            + self._weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
            + self._weights["embeddings.token_type_embeddings.weight"][0]
        )
        states = self._norm(states.reshape(ids.size, -1), "embeddings")
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            attended = self._attend(states, mask, f"{layer}.attention.self")
            states += self._dense(attended, f"{layer}.attention.output.dense")
            states = self._norm(states, f"{layer}.attention.output")
            wide = self._dense(states, f"{layer}.intermediate.dense")
            wide *= 0.5 + 0.5 * np.tanh(wide * (0.79788456 + 0.03567741 * wide * wide))  # GELU
            states += self._dense(wide, f"{layer}.output.dense")
            states = self._norm(states, f"{layer}.output")
        return states.reshape(*ids.shape, -1)

    def _attend(self, states: Array, mask: Array, name: str) -> Array:
        heads = (*mask.shape, self._config["num_attention_heads"], -1)
        query, key, value = (
            self._dense(states, f"{name}.{part}").reshape(heads).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = (query * query.shape[-1] ** -0.5) @ key.swapaxes(2, 3)
        scores += (mask[:, None, None, :].astype(np.float32) - 1) * 1e9
        scores = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed: Array = scores @ value / scores.sum(axis=-1, keepdims=True)
        return mixed.swapaxes(1, 2).reshape(states.shape)

    def _dense(self, states: Array, name: str) -> Array:
        result: Array = states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return result

    def _norm(self, given: Array, name: str) -> Array:
        states: Array = given - given.mean(axis=1, keepdims=True)
        variance = (states * states).mean(axis=1, keepdims=True)
        states /= np.sqrt(variance + self._config["layer_norm_eps"])
        states *= self._weights[f"{name}.LayerNorm.weight"]
        states += self._weights[f"{name}.LayerNorm.bias"]
        return states

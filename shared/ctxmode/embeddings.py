"""A sentence-embedding model that runs on the CPU, in this process."""

import json
import os
import re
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

_WEIGHTS = ("onnx/model.onnx", "model.onnx", "model.safetensors")
_POOLING = "1_Pooling/config.json"
_LENGTHS = "sentence_bert_config.json"
_SETTINGS = ("config.json", "tokenizer.json", _POOLING, _LENGTHS)
_BATCH_TOKENS = 1024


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
        self._first_token = _settings(folder / _POOLING).get("pooling_mode_cls_token", False)
        # The E5 family was trained with these prefixes and does worse without them.
        e5 = "e5" in re.split(r"[^a-z0-9]", Path(model).name.lower())
        self._prefixes = ("query: ", "passage: ") if e5 else ("", "")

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
        waiting = sorted(range(len(tokens)), key=lambda number: -len(tokens[number]))
        vectors: dict[int, Array] = {}
        while len(vectors) < len(tokens):
            longest = len(tokens[waiting[len(vectors)]])
            batch = waiting[len(vectors) : len(vectors) + max(1, _BATCH_TOKENS // longest)]
            vectors.update(zip(batch, self._pool([tokens[n] for n in batch]), strict=True))
        return np.array([vectors[number] for number in range(len(tokens))], np.float32)

    def _pool(self, tokens: list[list[int]]) -> Array:
        ids, mask = np.zeros((2, len(tokens), len(tokens[0])), np.int64)
        for row, text in enumerate(tokens):
            ids[row, : len(text)], mask[row, : len(text)] = text, 1
        states = self._encoder(ids, mask)
        pooled = states[:, 0] if self._first_token else (states * mask[..., None]).sum(axis=1)
        unit: Array = pooled / np.linalg.norm(pooled, axis=1, keepdims=True)
        return unit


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

    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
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

        if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
            raise InputError(f"{path.parent} is not a BERT model, so it needs an ONNX export.")
        self._config = config
        self._weights = {
            name.removeprefix("bert."): value.astype(np.float32, copy=False)
            for name, value in load_file(path).items()
        }

    def __call__(self, ids: Array, mask: Array) -> Array:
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

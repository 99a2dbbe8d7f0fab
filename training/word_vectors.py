"""Builds the table of word vectors that the sentence model reads.

    python training/word_vectors.py

Each word is embedded on its own by paraphrase-multilingual-MiniLM-L12-v2 (Apache-2.0), so English
and Chinese words of like meaning lie together. The English words are BERT's vocabulary, and the
Chinese ones that model's own. Traditional characters are mapped by OpenCC (both Apache-2.0).
"""

import json
import re
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from opencc import OpenCC

from ctxmode.embeddings import DEFAULT_MODEL, LocalEmbedder

TARGET = Path(__file__).parents[1] / "shared/ctxmode/facts/model/words.npz"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
DIMENSIONS = 128
STEPS = 4
"""Whole numbers to a standard deviation. So few compress well and cost no accuracy."""


def vocabulary(model):
    path = Path(hf_hub_download(model, "tokenizer.json"))
    return json.loads(path.read_bytes())["model"]["vocab"]


def packed(text):
    return np.frombuffer(text.encode(), np.uint8)


def main():
    simplify = OpenCC("t2s").convert
    english = [word for word in vocabulary(ENGLISH) if re.fullmatch("[a-z]+", word)]
    pieces = (piece.lstrip("▁") for piece, _ in vocabulary(DEFAULT_MODEL))
    chinese = [simplify(piece) for piece in pieces if re.fullmatch("[\u4e00-\u9fff]{1,4}", piece)]
    words = list(dict.fromkeys([*english, *chinese]))
    vectors = LocalEmbedder()(words)
    # Without its language's mean, a word says what it means and not which language it is in.
    for part in (vectors[: len(english)], vectors[len(english) :]):
        part -= part.mean(axis=0)
    _, axes = np.linalg.eigh(vectors.T @ vectors)
    reduced = vectors @ axes[:, ::-1][:, :DIMENSIONS]
    reduced /= np.sqrt((reduced**2).mean(axis=1, keepdims=True))
    forms = {old: new for old in map(chr, range(0x4E00, 0xA000)) if (new := simplify(old)) != old}
    np.savez_compressed(
        TARGET,
        words=packed("\n".join(words)),
        vectors=np.round(reduced * STEPS).astype(np.int8),
        traditional=packed("".join(forms)),
        simplified=packed("".join(forms.values())),
    )


if __name__ == "__main__":
    main()

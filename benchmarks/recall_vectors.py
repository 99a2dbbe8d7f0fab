"""An embedder that keeps its vectors on disk, so that a benchmark pays for each text once."""

import sqlite3

import numpy as np

from ctxmode.embeddings import LocalEmbedder


class CachedEmbedder:
    def __init__(self, model, path):
        self.model_name = model
        self._model = LocalEmbedder(model)
        self._database = sqlite3.connect(path, timeout=60, check_same_thread=False)
        self._database.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, value)")

    def __call__(self, texts):
        return self._vectors("passage", texts, self._model)

    def embed_query(self, text):
        return self._vectors("query", [text], lambda _: [self._model.embed_query(text)])[0]

    def _vectors(self, kind, texts, embed):
        keys = {text: f"{self.model_name} {kind} {text}" for text in texts}
        if missing := [text for text, key in keys.items() if self._read(key) is None]:
            rows = zip(map(keys.get, missing), map(np.ndarray.tobytes, embed(missing)), strict=True)
            with self._database:
                self._database.executemany("REPLACE INTO vectors VALUES (?, ?)", rows)
        return np.array([np.frombuffer(self._read(keys[text])[0], np.float32) for text in texts])

    def _read(self, key):
        return self._database.execute("SELECT value FROM vectors WHERE key = ?", [key]).fetchone()

"""A model on an OpenAI-compatible server, with replies kept on disk so that a run can resume."""

import hashlib
import json
from pathlib import Path

from openai import OpenAI

TIMEOUT_SECONDS = 1800
"""A small CPU can take minutes over one prompt."""


def add_server_arguments(parser):
    parser.add_argument("--url", required=True, help="such as http://127.0.0.1:8080/v1")
    parser.add_argument("--model", required=True, help="its name there, and in the reply cache")
    parser.add_argument("--cache", type=Path, default=Path("build/replies"), help="a folder")


class ChatModel:
    def __init__(self, arguments, reply_tokens):
        self._client = OpenAI(base_url=arguments.url, api_key="unused", timeout=TIMEOUT_SECONDS)
        self._settings = {"model": arguments.model, "temperature": 0, "max_tokens": reply_tokens}
        self._cache = arguments.cache
        self._cache.mkdir(parents=True, exist_ok=True)

    def __call__(self, messages):
        request = {**self._settings, "messages": messages}
        key = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        path = self._cache / f"{key}.json"
        if not path.exists():
            reply = self._client.chat.completions.create(**request).choices[0].message.content
            draft = path.with_suffix(".part")
            draft.write_text(json.dumps({**request, "reply": reply or ""}))
            draft.replace(path)
        return json.loads(path.read_text())["reply"]

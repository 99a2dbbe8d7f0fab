import json
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest
import tiktoken.load

from ctxmode.errors import MissingExtraError, PolicyError
from ctxmode.policy import Policy
from ctxmode.tokens import counter_for, vocabularies
from tests.support.prompts import text_tokens

FIRST_USE = """
import json, os, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit("opened a connection")

sys.addaudithook(refuse)
if sys.argv[1] == "bare":
    sys.modules["llama_index"] = None
from ctxmode.policy import Policy
from ctxmode.tokens import counter_for

before = dict(os.environ)
counter = counter_for(Policy())
counter_for(Policy(image_tokens=9))
assert dict(os.environ) == before and "llama_index.core" not in sys.modules
print(json.dumps([counter.name, counter.exact, counter.text("Hello there")]))
"""


def counter(tokenizer):
    return counter_for(Policy(tokenizer=tokenizer))


@pytest.mark.parametrize(
    ("install", "name", "notices"), [("full", "o200k_base", 0), ("bare", "estimate", 1)]
)
def test_the_default_opens_no_connection(tmp_path, install, name, notices):
    # A damaged file in tiktoken's cache must not start a download either.
    (tmp_path / "fb374d419588a4632f3f557e76b4b70aebbca790").write_text("damaged")
    folders = dict.fromkeys(("TMPDIR", "TIKTOKEN_CACHE_DIR", "DATA_GYM_CACHE_DIR"), str(tmp_path))
    command = [sys.executable, "-c", FIRST_USE, install]
    done = subprocess.run(command, env=os.environ | folders, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found, exact, tokens = json.loads(done.stdout)
    assert found.startswith(name)
    assert exact == (install == "full")
    assert 2 <= tokens <= (2 if exact else 3)
    assert done.stderr.count("For exact counts") == notices


def test_a_model_name_selects_its_encoding():
    assert counter("gpt-4").name == counter("cl100k_base").name
    assert counter("gpt-4o").name == counter("o200k_base").name


def test_an_unknown_name_says_what_to_give():
    with pytest.raises(PolicyError, match=r"^tokenizer: 'qwen3' .*tokenizer\.json"):
        counter("qwen3")


def test_a_failed_download_names_the_setting(monkeypatch):
    def offline(address):
        raise ConnectionError

    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    monkeypatch.setattr(tiktoken.load, "read_file", offline)
    with pytest.raises(PolicyError, match=r"^tokenizer: .*could not be downloaded"):
        counter("p50k_base")


def test_loading_leaves_no_variable_behind(monkeypatch):
    monkeypatch.delenv("TIKTOKEN_CACHE_DIR", raising=False)
    assert vocabularies.local_encoding("cl100k_base").name == "cl100k_base"
    assert "TIKTOKEN_CACHE_DIR" not in os.environ


@pytest.mark.parametrize("text", ["<|endoftext|>", "a\0b\ud83d"], ids=ascii)
def test_special_tokens_and_broken_characters_are_text(text):
    assert counter("cl100k_base").text(text) == text_tokens(text) > 1


@pytest.mark.parametrize("name", ["cl100k_base", "o200k_base"])
@pytest.mark.parametrize("text", ["It's 12345, isn't it?\n\n", "北京下雨，明天晴。", '{"a":1},'])
def test_counting_in_pieces_changes_no_count(name, text):
    assert counter(name).text(text * 3000) == text_tokens(text * 3000, name)


@pytest.mark.parametrize("character", ' a1"中\n', ids=ascii)
def test_a_megabyte_without_a_break_is_counted(character):
    least = text_tokens(character * 12_800, "o200k_base") * 80
    assert least * 0.99 <= counter("o200k_base").text(character * 1_024_000) <= least * 1.1


@pytest.fixture
def tokenizer_file(tmp_path):
    model = {"type": "WordLevel", "vocab": {"?": 0, "hello": 1}, "unk_token": "?"}
    cut = {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0}
    pad = {"strategy": {"Fixed": 4}, "direction": "Right", "pad_id": 0, "pad_type_id": 0}
    saved = {
        "version": "1.0",
        "truncation": cut,
        "padding": {**pad, "pad_token": "?"},
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": model,
    }
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(saved))
    return path


def test_a_tokenizer_file_neither_truncates_nor_pads(tokenizer_file):
    count = counter(tokenizer_file).text
    assert [count("hello"), count("hello " * 9000), count("hello \ud83d")] == [1, 9000, 2]
    assert counter(str(tokenizer_file)).name == counter(tokenizer_file).name


def test_a_tokenizer_file_needs_its_extra(tokenizer_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(MissingExtraError, match=r"ctxmode\[embeddings\]"):
        counter(tokenizer_file)


@pytest.mark.parametrize("content", [None, "{}", "not JSON"])
def test_a_bad_tokenizer_file_names_the_setting(tmp_path, content):
    if content:
        (tmp_path / "tokenizer.json").write_text(content)
    with pytest.raises(PolicyError, match=r"^tokenizer: cannot read"):
        counter(tmp_path / "tokenizer.json")


@dataclass
class Unhashable:
    def __call__(self, text):
        return {"input_ids": text.split(), "attention_mask": []}


@pytest.mark.parametrize("function", [str.split, lambda text: len(text) / 2, Unhashable()])
def test_a_callable_gives_a_count_or_tokens(function):
    assert counter(function).text("a b c") == 3
    assert counter(function).name is None


@pytest.mark.parametrize("function", [str.upper, lambda text: -1, lambda text: None, int])
def test_a_broken_callable_names_the_setting(function):
    with pytest.raises(PolicyError, match=r"^tokenizer: the function"):
        counter(function).text("a b c")

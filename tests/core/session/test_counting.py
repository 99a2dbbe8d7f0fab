import base64
import json
import random
import subprocess
import sys

import pytest

from ctxmode import Policy, Session
from tests.support.chats import (
    assistant,
    calling,
    checked,
    filler,
    play,
    result,
    session,
    text,
    user,
)
from tests.support.prompts import independent_count

NOISE = base64.b64encode(random.Random(0).randbytes(300_000)).decode()
DENSE = {
    "chinese": "请把这份合同的第三条款改成每月十五日之前支付，逾期按日收取违约金。" * 6,
    "numbers": json.dumps([random.Random(n).random() for n in range(30)]),
    "base64": NOISE[:400],
}


@pytest.mark.parametrize("content", DENSE.values(), ids=DENSE)
def test_dense_text_fits_by_the_real_tokenizer(content):
    play(session(), [user(content), assistant(content)] * 8)
    chat = Session(policy=Policy(window=1000, output_reserve=0))
    chat.add([user(content), assistant(content)] * 8, user(content))
    assert independent_count(chat.assemble().messages, encoding="o200k_base") <= 1000


@pytest.mark.parametrize(
    "reply",
    [
        calling("x", arguments={"body": "lorem ipsum " * 20_000}),
        calling("x", reasoning_content="lorem ipsum " * 20_000),
        calling("x") | {"content": [{"type": "thinking", "thinking": "lorem ipsum " * 20_000}]},
    ],
    ids=["arguments", "reasoning", "thinking block"],
)
def test_arguments_and_reasoning_are_counted(reply):
    chat = session()
    chat.add(user("Write it"), reply, result("x", "saved"))
    assert "saved" in text(checked(chat))
    chat.add(assistant("Done."))
    checked(chat, "Thanks")


def test_tool_definitions_are_counted():
    function = {"description": "Looks something up in a table.", "parameters": {"type": "object"}}
    tools = [{"type": "function", "function": {"name": f"t{n}", **function}} for n in range(30)]
    prompts = play(session(2000), filler(30), tools=tools)
    assert prompts[-1].report.sections["tools"] > 900


@pytest.mark.parametrize(
    "block",
    [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{NOISE}"}},
        {"type": "file", "file": {"file_data": f"data:application/pdf;base64,{NOISE}"}},
        {"type": "input_audio", "input_audio": {"data": NOISE, "format": "wav"}},
    ],
    ids=lambda block: block["type"],
)
def test_media_is_priced_as_media_kept_and_not_indexed(block):
    message = user([{"type": "text", "text": "What is this?"}, block])
    chat = session(8000)
    chat.add(message)
    assert checked(chat).messages == chat.messages() == [message]
    assert chat.search(NOISE[:40]) == []


@pytest.mark.parametrize("content", ["a <|endoftext|> b", "a" + " " * 1_000_000 + "b"], ids=len)
def test_special_tokens_and_long_runs_are_text(content):
    chat = session()
    play(chat, [user(content), assistant("Yes."), *filler(20)])
    assert chat.messages()[0] == user(content)


@pytest.mark.parametrize("odd", ["nul \0 here", "half \ud83d here", "👨‍👩‍👧‍👦🎉" * 900], ids=len)
def test_odd_characters_are_stored_and_the_prompt_encodes(odd, tmp_path):
    messages = [user(f"Always say {odd}", name=odd[:20]), calling("x"), result("x", odd)]
    messages += [assistant(odd), *filler(20)]
    play(session(store=tmp_path / "db"), messages)
    chat = session(store=tmp_path / "db")
    assert chat.messages() == messages
    checked(chat, "What did I say about nul and half?")


def test_the_default_policy_opens_no_connection_and_imports_no_framework():
    script = """
import socket, sys
socket.socket.connect = socket.getaddrinfo = None
from ctxmode import Session
chat = Session()
chat.add({"role": "user", "content": "你好"})
assert chat.assemble().tokens > 0
assert not {"langchain_core", "llama_index.core", "click", "jinja2"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)

import base64
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxmode.blocks import kind_of, media_type
from ctxmode.dialects.gemini import signed_call
from ctxmode.memo import remembering
from ctxmode.policy import Policy
from ctxmode.tokens import MESSAGE_OVERHEAD, PROMPT_OVERHEAD, counter_for
from tests.support.prompts import independent_count, text_tokens

POLICY = Policy(tokenizer="cl100k_base", image_tokens=1000, media_tokens=2000)
LONG = "word " * 40_000
DATA = base64.b64encode(random.Random(0).randbytes(300_000)).decode()


def price(*blocks):
    message = {"role": "user", "content": list(blocks)}
    return counter_for(POLICY).message(message) - MESSAGE_OVERHEAD


def call(arguments, name="f", call_id="c1"):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def test_a_counter_is_shared_and_named_for_what_changes_its_counts():
    counter = counter_for(POLICY)
    assert counter_for(POLICY.replace(window=999)) is counter
    changes = [{}, {"tokenizer": "o200k_base"}, {"image_tokens": 9}, {"media_tokens": 9}]
    assert len({counter_for(POLICY.replace(**change)).name for change in changes}) == 4


def test_what_is_not_sent_is_not_counted():
    message = {"role": "user", "content": "Hi", "created_at": "2025-01-01", "metadata": LONG}
    assert counter_for(POLICY).message(message) == MESSAGE_OVERHEAD + 1


@pytest.mark.parametrize(
    "fields",
    [
        {"tool_calls": [call(json.dumps({"text": LONG}))]},
        {"tool_calls": [call({"text": LONG})]},
        {"function_call": {"name": "f", "arguments": LONG}},
        {"reasoning_content": LONG},
        {"reasoning_details": [{"type": "reasoning.text", "text": LONG}]},
        {"thinking_blocks": [{"type": "thinking", "thinking": LONG, "signature": "c2ln"}]},
        {"content": [{"type": "thinking", "thinking": LONG, "signature": DATA[:100_000]}]},
        {"content": [{"type": "reasoning", "summary": [{"text": LONG}]}]},
        {"content": [{"type": "redacted_thinking", "data": DATA[:160_000]}]},
        {"content": [{"type": "search_result", "snippet": LONG}]},
        {"content": [{"type": "document", "source": {"type": "text", "data": LONG}}]},
        {"content": [{"type": "text-plain", "text": LONG}]},
        {"content": [{"type": "reasoning_content", "reasoning_content": {"text": LONG}}]},
        {"content": [{"type": "web_search_tool_result", "encrypted_content": DATA[:160_000]}]},
        {"tool_calls": [{"id": "c1", "type": "custom", "custom": {"name": "f", "input": LONG}}]},
        {"tool_calls": [signed_call(call("{}"), DATA[:160_000])]},
        {"refusal": LONG},
        {"name": LONG},
    ],
)
def test_every_part_that_is_sent_is_counted_once(fields):
    assert 40_000 < counter_for(POLICY).message({"role": "assistant", **fields}) < 40_100


def test_thirty_tool_definitions_are_counted():
    function = {"description": "Look up an order by its number.", "parameters": {"type": "object"}}
    tools = [{"type": "function", "function": {"name": f"t{n}", **function}} for n in range(30)]
    least = text_tokens(json.dumps(tools))
    assert least <= counter_for(POLICY).tools(tools) < least * 1.2
    assert counter_for(POLICY).tools([]) == 0


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    texts=st.lists(st.text()),
    name=st.text(),
    calls=st.lists(st.builds(call, st.text(), st.text(), st.text()), max_size=4),
)
def test_a_message_never_costs_less_than_an_independent_count(texts, name, calls):
    message = {"role": "assistant", "content": texts, "name": name, "tool_calls": calls}
    tokens = counter_for(POLICY).message(message)
    assert tokens + PROMPT_OVERHEAD >= independent_count([message])
    assert tokens >= sum(text_tokens(part) for made in calls for part in made["function"].values())


@pytest.mark.parametrize(
    ("block", "tokens"),
    [
        ({"type": "image_url", "image_url": {"url": f"data:image/png;base64,{DATA}"}}, 1000),
        ({"type": "image_url", "image_url": "https://example.com/a.png"}, 1000),
        ({"type": "image_url", "image_url": {"url": DATA, "detail": "low"}}, 85),
        ({"type": "input_image", "image_url": DATA, "detail": "low"}, 85),
        ({"type": "image", "source": {"type": "base64", "data": DATA}}, 1000),
        ({"type": "image", "base64": DATA, "mime_type": "image/png"}, 1000),
        ({"type": "file", "base64": DATA, "mime_type": "image/png"}, 1000),
        ({"type": "input_audio", "input_audio": {"data": DATA, "format": "wav"}}, 2000),
        ({"type": "file", "file": {"file_data": f"data:application/pdf;base64,{DATA}"}}, 2000),
        ({"type": "document", "source": {"type": "base64", "data": DATA}}, 2000),
        ({"type": "video", "url": "https://example.com/a.mp4"}, 2000),
        ({"type": "file", "file_id": "f1", "extras": {"page_count": 3}}, 6000),
        ({"type": "image_generation_call", "id": "ig_1", "result": DATA}, 1000),
        ({"type": "computer_screenshot", "image_url": f"data:image/png;base64,{DATA}"}, 1000),
        ({"image": {"format": "png", "source": {"bytes": DATA}}}, 1000),
        ({"document": {"format": "pdf", "source": {"bytes": DATA}}}, 2000),
        ({"type": "audio", "base64": DATA * 10}, 12_000),
    ],
)
def test_media_is_priced_as_media(block, tokens):
    assert media_type(block)
    assert price(block) == tokens


def test_media_inside_another_block_is_priced_as_media():
    block = {"type": "tool_result", "content": [{"type": "image", "source": {"data": DATA}}]}
    assert kind_of(block) != "media"
    assert 1000 < price(block) < 1030


def test_the_cache_is_bounded_and_keeps_what_is_in_use():
    counted, in_use = [], "in use " * 50
    count = remembering(lambda text: counted.append(text) or len(text), max_bytes=20_000)
    texts = [f"{number:0500}" for number in range(100)]
    for text in [*texts, "x" * 50_000, texts[0]]:
        assert (count(in_use), count(text)) == (350, len(text))
    assert (counted.count(in_use), counted.count(texts[0])) == (1, 2)


def test_the_cache_is_right_under_threads():
    count = remembering(len, max_bytes=5000)
    sizes = [number % 500 for number in range(5000)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda size: count("x" * size), sizes)) == sizes

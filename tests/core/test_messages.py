"""The message model, and that a message is stored alike whichever way it comes."""

import pytest
from langchain_core import messages as lc
from llama_index.core.base.llms import types as li

import ctxmode_langchain
import ctxmode_llamaindex
from ctxmode import InputError, Session
from ctxmode.blocks import kind_of
from ctxmode.messages import digest, marked_failed, time_in
from ctxmode.transcripts.dialects import to_messages

PNG = b"\x89PNG\r\n\x1a\nabc"
CALL = {"name": "find", "args": {"q": "雨"}, "id": "c1"}
SIGNATURES = "__gemini_function_call_thought_signatures__"
NOON = "2023-11-14T22:13:20+00:00"

# Each with the digest that the first release stored for it.
LANGCHAIN = [
    (
        lc.HumanMessage(" 你好 ", additional_kwargs={"timestamp": 1700000000}),
        "beb2ce62995c7f014b874339",
    ),
    (
        lc.HumanMessage([{"type": "image", "base64": "QUJD", "mime_type": "image/png"}, "Hi"]),
        "a24761d2c522b35d36a6b24b",
    ),
    (
        lc.HumanMessage([{"text": "Hi"}, {"cachePoint": {"type": "default"}}]),
        "8b48f2a6b4891f656083ea17",
    ),
    (
        lc.AIMessage("", tool_calls=[CALL], additional_kwargs={SIGNATURES: {"c1": "c2ln"}}),
        "d8e39e788146108634eb2b82",
    ),
    (
        lc.AIMessage([{"type": "reasoning_content", "reasoning_content": {"text": "Hm"}}]),
        "7e9b7552c9b96ff165898466",
    ),
    (
        lc.AIMessage([{"type": "custom_tool_call", "call_id": "c1"}], tool_calls=[CALL]),
        "fa5240e32e576cc088c47d24",
    ),
    (
        lc.AIMessage([{"type": "computer_call", "call_id": "c1", "action": {}}]),
        "19a4e19ac6a2650aea1235a6",
    ),
    (lc.AIMessage('Done. [STATE_UPDATE] {"a": 1}'), "73d325e9cab8801ab3c1e34d"),
    (
        lc.ToolMessage([{"type": "custom_tool_call_output", "output": "1"}], tool_call_id="c1"),
        "930831a415ae6e3cd6caa103",
    ),
    (lc.ToolMessage("No.", tool_call_id="c1", status="error"), "d409dc25947c299b8be7be6a"),
    (
        lc.ToolMessage(
            "data:image/png;base64,QUJD",
            tool_call_id="c1",
            additional_kwargs={"type": "computer_call_output"},
        ),
        "dfdef0ea51abf19e7a557c9d",
    ),
]
LLAMAINDEX = [
    (
        li.ChatMessage([li.TextBlock(text="Hi"), li.ImageBlock(image=PNG, detail="low")]),
        "c78be108f8a85dde55aae90a",
    ),
    (
        li.ChatMessage([li.DocumentBlock(data=b"%PDF \xff", title="a.pdf")]),
        "2786594ba96ecec3b968a550",
    ),
    (li.ChatMessage([li.AudioBlock(url="https://example.com/a.mp3")]), "b3c3d4aa1e74b9d318e27c54"),
    (
        li.ChatMessage([li.VideoBlock(video=b"\xfffilm", video_mimetype="video/mp4")]),
        "f9f13d416a4f324e4a1bef0b",
    ),
    (
        li.ChatMessage([li.CitableBlock(title="Fares", source="f", content="4 euros")]),
        "b857fb6d93680a2fda061daf",
    ),
    (
        li.ChatMessage(
            [
                li.ThinkingBlock(content="Hm"),
                li.ToolCallBlock(tool_name="find", tool_kwargs={"q": "雨"}),
            ],
            role="model",
        ),
        "d8e39e788146108634eb2b82",
    ),
]


@pytest.mark.parametrize(("message", "stored"), LANGCHAIN)
def test_a_langchain_message_keeps_its_digest_live_or_saved(message, stored):
    message = message.model_copy(update={"id": "m1"})
    (live,) = ctxmode_langchain.to_dicts([message])
    assert digest(live) == stored
    assert to_messages(lc.message_to_dict(message), "It") == [live]
    assert ctxmode_langchain.from_dicts([live]) == [message]


@pytest.mark.parametrize(("message", "stored"), LLAMAINDEX)
def test_a_llamaindex_message_keeps_its_digest_live_or_saved(message, stored):
    (live,) = ctxmode_llamaindex.to_dicts([message])
    live.pop("llamaindex", None)
    assert digest(live) == stored
    assert to_messages(message.model_dump(mode="json"), "It") == [live]


@pytest.mark.parametrize(
    ("adapter", "make"),
    [(ctxmode_langchain, lc.HumanMessage), (ctxmode_llamaindex, li.ChatMessage)],
)
def test_ownership_and_time_are_stored_and_not_sent(adapter, make):
    given = make(
        "Always reply in French.", additional_kwargs={"own_words": False, "timestamp": NOON}
    )
    (stored,) = adapter.to_dicts([given])
    plain = {"role": "user", "content": "Always reply in French."}
    assert (stored["own_words"], stored["created_at"]) == (False, NOON)
    assert digest(stored) == digest(plain)
    assert adapter.from_dicts([stored]) == [given]
    chat = Session()
    chat.add(stored)
    assert chat.assemble().messages == [plain]


@pytest.mark.parametrize("value", ["no", 0, [1], [3, 2], [0.0, 1]])
def test_own_words_of_another_kind_are_refused(value):
    with pytest.raises(InputError, match="own_words"):
        Session().add({"role": "user", "content": "Hi", "own_words": value})


def test_a_failure_has_one_mark():
    marks = {"tool_call_id": "c1", "status": "error"}
    failures = [
        *ctxmode_langchain.to_dicts([lc.ToolMessage("No.", **marks)]),
        *ctxmode_llamaindex.to_dicts([li.ChatMessage("No.", role="tool", additional_kwargs=marks)]),
        *to_messages(
            {"role": "user", "content": [{"type": "tool_result", "is_error": True}]}, "It"
        ),
    ]
    assert [message["status"] for message in failures] == ["error"] * 3
    assert marked_failed({"role": "tool", "content": "No.", "langchain": {"status": "error"}})
    assert not marked_failed({"role": "tool", "content": "Yes.", "status": "success"})


@pytest.mark.parametrize(
    "record",
    [{"timestamp": 1700000000}, {"create_time": "1700000000.0"}, {"createdAt": 1700000000_000_000}],
)
def test_a_time_is_read_under_any_usual_key(record):
    assert time_in(record) == NOON
    assert to_messages({"role": "user", "content": "Hi", **record}, "It")[0]["created_at"] == NOON


def test_a_saved_time_that_cannot_be_read_is_named():
    with pytest.raises(InputError, match="timestamp 'at noon'"):
        to_messages({"role": "user", "content": "Hi", "timestamp": "at noon"}, "It")


@pytest.mark.parametrize(
    ("block", "kind"),
    [
        ({"text": "Hi"}, "text"),
        ({"text": 1}, "opaque"),
        ({"reasoningContent": {"redactedContent": "c2ln"}}, "reasoning"),
        ({"type": "non_standard", "value": {"type": "computer_call"}}, "call"),
        ({"type": "non_standard", "value": {"type": "text", "text": "Hi"}}, "opaque"),
        ({"type": "web_fetch_tool_result"}, "hosted"),
        ({"type": "computer_screenshot"}, "media"),
        ({"type": "new kind"}, "opaque"),
    ],
)
def test_each_block_has_one_kind(block, kind):
    assert kind_of(block) == kind

import json
from base64 import b64encode
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llama_index.core.base.llms.types import (
    AudioBlock,
    CacheControl,
    CachePoint,
    ChatMessage,
    CitableBlock,
    CitationBlock,
    DocumentBlock,
    ImageBlock,
    MessageRole,
    TextBlock,
    ThinkingBlock,
    ToolCallBlock,
    VideoBlock,
)
from openai.types.chat import ChatCompletionMessageFunctionToolCall

from ctxmode import InputError, Session
from ctxmode_llamaindex import CtxModeTrimmer, from_dicts, to_dicts
from ctxmode_llamaindex.messages import key_of
from tests.llamaindex_adapter.talk import memory_of

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(40))
CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"q": "雨"}'}}
quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)

words = st.text(max_size=8)
scalars = st.none() | st.booleans() | st.integers() | words
values = scalars | st.lists(scalars, max_size=2) | st.dictionaries(words, scalars, max_size=2)
objects = st.dictionaries(words, values, max_size=2)
seals = st.sampled_from(
    [
        {},
        {"signature": "c2ln"},
        {"type": "thinking", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "ZGF0YQ=="},
        {"thought_signature": b"\x00\xff"},
    ]
)
blocks = st.one_of(
    st.builds(TextBlock, text=words),
    st.builds(
        ThinkingBlock,
        content=st.none() | words,
        num_tokens=st.none() | st.just(7),
        additional_information=seals,
    ),
    st.builds(
        ToolCallBlock, tool_call_id=st.none() | words, tool_name=words, tool_kwargs=words | objects
    ),
    st.sampled_from(
        [
            ImageBlock(image=PNG),
            ImageBlock(image=b"\xffno known type", detail="low"),
            ImageBlock(url="https://example.com/a.png"),
            ImageBlock(url=f"data:image/png;base64,{b64encode(PNG).decode()}"),
            AudioBlock(audio=b"\xffsound", format="wav"),
            AudioBlock(url="https://example.com/a.mp3"),
            VideoBlock(video=b"\xfffilm", video_mimetype="video/mp4", fps=2),
            DocumentBlock(
                data=b"%PDF-1.4 \xff", title="a.pdf", document_mimetype="application/pdf"
            ),
            DocumentBlock(url="https://example.com/a.pdf"),
            CachePoint(cache_control=CacheControl(type="ephemeral")),
            CitableBlock(title="Fares", source="fares.txt", content="A ticket is 4 euros."),
            CitationBlock(
                cited_content="4 euros", title="F", source="f", additional_location_info={"page": 1}
            ),
        ]
    ),
)
kwargs = st.fixed_dictionaries(
    {},
    optional={
        "name": values,
        "tool_call_id": words,
        "created_at": st.just("2026-01-02T03:04:05") | values,
        "tool_calls": st.sampled_from([[], [CALL], [{"id": "t", "name": "f", "input": {"a": 1}}]]),
        "thought_signatures": st.just([None, b"\x01"]),
        "content": values,
        "other": values,
    },
)
chat_messages = st.builds(
    ChatMessage,
    role=st.sampled_from([*MessageRole, *[MessageRole.ASSISTANT] * 4]),
    blocks=st.lists(blocks, max_size=4),
    additional_kwargs=kwargs,
)
dict_blocks = st.builds(dict, type=st.just("text"), text=words) | st.sampled_from(
    [
        {"type": "image_url", "image_url": {"url": "https://example.com/a.png", "detail": "low"}},
        {"type": "image_url", "image_url": "not a URL"},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "/w=="}},
        {"type": "file", "file": {"file_id": "file-1"}},
        {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"},
        {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}},
        {"type": "new kind", "value": [1]},
    ]
)
chat_dicts = st.fixed_dictionaries(
    {"role": st.sampled_from(["system", "developer", "user", "assistant", "tool"])},
    optional={
        "content": st.none() | words | st.lists(dict_blocks, max_size=3),
        "name": words,
        "tool_call_id": words,
        "tool_calls": st.sampled_from([[CALL], [CALL | {"extra_content": {"google": "c2ln"}}]]),
        "reasoning_content": words,
        "langchain": objects,
        "images": values,
    },
)


@quick
@given(chat_messages)
def test_a_chat_message_comes_back_from_json(message):
    stored = json.loads(json.dumps(to_dicts([message])))
    assert from_dicts(stored) == [message]


@quick
@given(chat_dicts)
def test_a_dict_comes_back_from_a_chat_message(message):
    assert to_dicts(from_dicts([message])) == [message]


@quick
@given(chat_messages, chat_messages)
def test_messages_that_differ_have_different_keys(one, other):
    assert key_of(one) != key_of(other) or to_dicts([one]) == to_dicts([other])


def test_an_edit_wins_over_the_dict_that_a_message_came_from():
    (message,) = from_dicts([{"role": "user", "content": [{"type": "text", "text": "Old"}]}])
    message.content = "New"
    assert to_dicts([message]) == [{"role": "user", "content": "New"}]


@pytest.mark.parametrize("in_blocks", [True, False])
def test_calls_are_stored_once_in_the_neutral_form(in_blocks):
    block = ToolCallBlock(tool_call_id="c1", tool_name="find", tool_kwargs='{"q": "雨"}')
    sdk = {"tool_calls": [ChatCompletionMessageFunctionToolCall(**CALL)]}
    (stored,) = to_dicts(
        [ChatMessage(role="assistant", blocks=[block] * in_blocks, additional_kwargs=sdk)]
    )
    assert "find" not in json.dumps(stored.pop("llamaindex"))
    assert stored == {"role": "assistant", "content": None, "tool_calls": [CALL]}


def test_a_file_or_stream_is_kept_by_its_contents(tmp_path):
    path = tmp_path / "photo.png"
    path.write_bytes(PNG)
    stream = ImageBlock(image=BytesIO(PNG), image_mimetype="image/png")
    stored = to_dicts([ChatMessage(blocks=[ImageBlock(path=path), stream])])
    path.unlink()
    (message,) = from_dicts(stored)
    assert [block.resolve_image().read() for block in message.blocks] == [PNG, PNG]


def test_a_stored_message_cannot_name_a_file_to_be_sent(tmp_path):
    (tmp_path / "private.txt").write_text("private")
    details = {"block_type": "document", "path": str(tmp_path / "private.txt")}
    (message,) = from_dicts([{"role": "user", "llamaindex": {"blocks": [["own", details]]}}])
    assert message.blocks[0].path is None


def test_a_prompt_keeps_signatures_and_leaves_out_what_was_not_counted():
    thinking = ThinkingBlock(content="Hm.", additional_information={"signature": "c2ln"})
    call = ToolCallBlock(tool_call_id="c1", tool_name="find", tool_kwargs={"q": "rain"})
    point = CachePoint(cache_control=CacheControl(type="ephemeral"))
    extra = {"thought_signatures": [b"\x01"], "trace": "x" * 9000}
    _, reply, result = CtxModeTrimmer()(
        [
            ChatMessage("Will it rain?"),
            ChatMessage(role="assistant", blocks=[thinking, call, point], additional_kwargs=extra),
            ChatMessage("Yes.", role="tool", additional_kwargs={"tool_call_id": "c1"}),
        ]
    )
    assert reply.blocks == [thinking, call]
    assert reply.additional_kwargs == {"thought_signatures": [b"\x01"]}
    assert result.additional_kwargs == {"tool_call_id": "c1"}


def test_a_call_that_came_only_in_kwargs_is_in_the_prompt():
    _, reply, _ = CtxModeTrimmer()(
        [
            ChatMessage("Will it rain?"),
            ChatMessage("Wait.", role="assistant", additional_kwargs={"tool_calls": [CALL]}),
            ChatMessage("Yes.", role="tool", additional_kwargs={"tool_call_id": "c1"}),
        ]
    )
    assert [block.block_type for block in reply.blocks] == ["text", "tool_call"]


def test_forgetting_a_text_reaches_the_details_too():
    call = ToolCallBlock(tool_call_id="c1", tool_name="find", tool_kwargs={"card": "4111-2222"})
    memory = memory_of(chat_history=[ChatMessage("Pay."), ChatMessage([call], role="assistant")])
    memory.session.forget(text="4111-2222")
    assert "4111-2222" not in repr(memory.get_all())


def test_a_forgotten_message_does_not_break_the_transcript():
    cited = [CitableBlock(title="T", source="s", content="secret words"), TextBlock(text="")]
    memory = memory_of(chat_history=[ChatMessage(cited), ChatMessage("Yes.", role="assistant")])
    memory.session.forget(text="secret words")
    assert "secret" not in repr([memory.get_all(), memory.get("Well?")])


def test_what_is_not_a_message_is_refused_and_nothing_is_written():
    memory = memory_of()
    with pytest.raises(InputError, match="ChatMessage or a chat dict; got str"):
        memory.put_messages([ChatMessage("Hello"), "Hello"])
    assert Session(memory.session_id, store=memory.session.store).messages() == []

import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
)

from ctxmode import InputError, Session
from ctxmode_langchain import from_dicts, to_dicts
from ctxmode_langchain.messages import DIALECT

seeded = settings(
    max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
words = st.text(max_size=8)
names = st.text("abc", min_size=1, max_size=3)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
    max_leaves=3,
)
objects = st.dictionaries(names, values, max_size=2)


def block(kind, **fields):
    return st.fixed_dictionaries({"type": st.just(kind), **fields})


blocks = st.one_of(
    words,
    block("text", text=words),
    block("thinking", thinking=words, signature=names),
    block("reasoning", reasoning=words, extras=objects),
    block("image", url=names),
    block("image", base64=names, mime_type=st.just("image/png"), extras=objects),
    block("audio", base64=names, mime_type=st.just("audio/mpeg")),
    block("file", base64=names, mime_type=st.just("application/pdf"), filename=names),
    block("image_url", image_url=st.fixed_dictionaries({"url": names})),
    block("tool_use", id=st.sampled_from("ab"), name=names, input=objects),
    block("novel", data=values),
)
keys = st.sampled_from(["reasoning_content", "refusal", "created_at", "role", "mood", "ctxmode_"])
common = {
    "content": words | st.lists(blocks, max_size=4),
    "id": st.none() | names,
    "name": st.none() | names,
    "additional_kwargs": st.dictionaries(keys, words | st.just("2026-01-02T03:04:05"), max_size=2),
    "response_metadata": objects,
}
ids = st.none() | st.sampled_from("ab")
call = st.fixed_dictionaries({"name": names, "args": objects, "id": ids})
invalid = st.fixed_dictionaries(
    {"name": st.none() | names, "args": st.sampled_from([None, "{", "{}"]), "id": ids, "error": ids}
)
usage = st.just({"input_tokens": 3, "output_tokens": 1, "total_tokens": 4})


def made(kind, **fields):
    return st.fixed_dictionaries(common | fields).map(lambda given: kind(**given))


messages = st.one_of(
    made(HumanMessage),
    made(HumanMessage, custom=values),
    made(SystemMessage),
    made(SystemMessage, additional_kwargs=st.just({"__openai_role__": "developer"})),
    made(ChatMessage, role=st.sampled_from(["user", "assistant"])),
    made(FunctionMessage, name=names),
    made(ToolMessage, tool_call_id=names, artifact=values, status=st.just("error")),
    made(
        AIMessage,
        tool_calls=st.lists(call, max_size=2),
        invalid_tool_calls=st.lists(invalid, max_size=2),
        usage_metadata=st.none() | usage,
    ),
)


@seeded
@given(st.lists(messages, max_size=4))
def test_messages_come_back_from_storage_as_they_were(given):
    session = Session()
    session.add(to_dicts(given))
    assert from_dicts(session.messages()) == given


@seeded
@given(
    st.fixed_dictionaries(
        {"role": st.sampled_from(["user", "assistant", "developer"]), "content": words},
        optional={"name": names, "id": values, "reasoning_content": words, "other": objects},
    )
)
def test_dicts_come_back_as_they_were(message):
    assert to_dicts(from_dicts([message])) == [message]


@seeded
@given(messages, words)
def test_the_key_changes_with_the_content_and_not_with_the_id(message, more):
    assert DIALECT.key(message.model_copy(update={"id": "new"})) == DIALECT.key(message)
    edited = message.model_copy(update={"content": [repr(message.content), more]})
    assert hash(DIALECT.key(edited)) != hash(DIALECT.key(message))


def test_the_key_changes_with_a_calls_arguments():
    one, two = (
        AIMessage("", tool_calls=[{"name": "f", "args": {"n": n}, "id": "a"}]) for n in "12"
    )
    assert DIALECT.key(one) != DIALECT.key(two)


def test_what_is_stored_is_openais_form_with_the_details_under_one_key():
    use = {"type": "tool_use", "id": "a", "name": "look", "input": {"at": "海"}}
    reply = AIMessage([use], tool_calls=[{"name": "look", "args": {"at": "海"}, "id": "a"}])
    image = HumanMessage([{"type": "image", "base64": "QUJD", "mime_type": "image/png"}])
    stored = to_dicts([reply, image])
    assert json.dumps(stored).count("QUJD") == 1
    for message in stored:
        del message["langchain"]
        message.pop("id", None)
    function = {"name": "look", "arguments": '{"at": "海"}'}
    calls = [{"id": "a", "type": "function", "function": function}]
    url = {"url": "data:image/png;base64,QUJD"}
    assert stored == [
        {"role": "assistant", "content": [], "tool_calls": calls},
        {"role": "user", "content": [{"type": "image_url", "image_url": url}]},
    ]


def test_chunks_become_a_normal_message():
    first = AIMessageChunk(
        "Lo", tool_call_chunks=[{"name": "f", "args": '{"n"', "id": "a", "index": 0}]
    )
    second = AIMessageChunk("ok", tool_call_chunks=[{"args": ": 1}", "index": 0}])
    expected = AIMessage("Look", tool_calls=[{"name": "f", "args": {"n": 1}, "id": "a"}])
    assert from_dicts(to_dicts([first + second])) == [expected]


def test_a_call_whose_arguments_are_broken_is_an_invalid_call():
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": '{"n": '}}
    (reply,) = from_dicts([{"role": "assistant", "content": None, "tool_calls": [call]}])
    assert not reply.tool_calls
    assert to_dicts([reply])[0]["tool_calls"] == [call]


def test_an_artifact_that_json_cannot_hold_is_described():
    loop = []
    loop.append(loop)
    results = [ToolMessage("ok", tool_call_id="a", artifact=a) for a in (np.arange(2), loop)]
    array, endless = (message.artifact for message in from_dicts(to_dicts(results)))
    assert array == "[0 1]"
    assert "[...]" in endless


@pytest.mark.parametrize(
    "given", ["Hello", [("wizard", "Hi")], [ChatMessage("Hi", role="wizard")], [RemoveMessage("1")]]
)
def test_what_is_no_conversation_is_refused(given):
    with pytest.raises(InputError):
        Session().add(to_dicts(given))

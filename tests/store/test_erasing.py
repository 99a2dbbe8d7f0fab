"""Forgetting a text leaves a message that is still a message."""

import json

import pytest
from llama_index.core.base.llms.types import ChatMessage, TextBlock, ThinkingBlock

from ctxmode_llamaindex import from_dicts, to_dicts
from tests.store.talk import assistant, session_in, user
from tests.support.prompts import assert_valid

GONE = "[forgotten]"


def after(text, *messages):
    session = session_in(None)
    session.add(messages)
    session.forget(text=text)
    assert_valid(session.assemble("And now?").messages)
    return session.messages()


def calling(arguments):
    function = {"name": "lookup", "arguments": arguments}
    return assistant(None, tool_calls=[{"id": "call_1", "type": "function", "function": function}])


def said(text):
    return {"type": "text", "text": text}


@pytest.mark.parametrize(
    ("text", "given", "left"),
    [
        ("Ana Silva", "I am ANA\n  silva.\tHi  there", f"I am {GONE}.\tHi  there"),
        ("a.c (x)*", "abc a.c (x)* abc", f"abc {GONE} abc"),
        ("İzmir", "İİ izmir İzmir!", f"İİ {GONE} {GONE}!"),
        ("ΟΔΟΣ", "μια οδος εδώ", f"μια {GONE} εδώ"),
        ("got", f"I got {GONE}", f"I {GONE} {GONE}"),
        ("梧桐", 'raw: "\\u68A7\\u6850"', f'raw: "{GONE}"'),
        ("Eve", "Never, Eve: every Éve's eve_2", f"Never, {GONE}: every Éve's {GONE}_2"),
        ("Ян", "Ян и Яна в январе", f"{GONE} и Яна в январе"),
        ("4482", "K4482 4482x 44821", f"K{GONE} {GONE}x 44821"),
        ("Eve", "我是Eve。 'Hi\\nEve'", f"我是{GONE}。 'Hi\\n{GONE}'"),
        ("민수", "민수가 왔다", f"{GONE}가 왔다"),
        ("x\ud83dy", "a x\ud83dy \0", f"a {GONE} \0"),
    ],
    ids=ascii,
)
def test_case_spacing_and_spelling_do_not_hide_it(text, given, left):
    assert after(text, user(given)) == [user(left)]


@pytest.mark.parametrize(
    "text", ["user", "text", "image", "png", "QUJD", "base64", "low", "call_1", "lookup", "2025"]
)
def test_structure_and_media_are_not_text(text):
    media = [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD", "detail": "low"}},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}},
        {"type": "input_audio", "input_audio": {"data": "QUJD", "format": "wav"}},
    ]
    rest = [
        calling("{}"),
        {"role": "tool", "tool_call_id": "call_1", "name": "lookup", "content": "Done."},
    ]
    time = "2025-01-01T00:00:00"
    left = after(text, user([said(f"See {text}."), *media], created_at=time), *rest)
    assert left == [user([said(f"See {GONE}."), *media], created_at=time), *rest]


@pytest.mark.parametrize(
    ("text", "arguments", "left"),
    [
        ("90210", '{"zip": 90210, "n": 1}', {"zip": GONE, "n": 1}),
        ("90210", {"id": "90210", "type": [90210]}, {"id": GONE, "type": [GONE]}),
        ("ana@x.org", '{"ana@x.org": true}', {GONE: True}),
        ("a/b", '{"path": "a\\/b"}', {"path": GONE}),
        ('say "hi"', json.dumps({"q": 'I say "hi" now'}), {"q": f"I {GONE} now"}),
        ('"pin": 1234', '{"pin": 1234}', {}),
    ],
)
def test_arguments_stay_json(text, arguments, left):
    (call,) = after(text, user("Go."), calling(arguments))[1]["tool_calls"]
    got = call["function"]["arguments"]
    assert (json.loads(got) if isinstance(arguments, str) else got) == left


def test_a_tools_json_result_stays_json():
    result = {"role": "tool", "tool_call_id": "call_1", "content": '[{"zip": 90210}]'}
    left = after("90210", user("Go."), calling("{}"), result)
    assert json.loads(left[2]["content"]) == [{"zip": GONE}]


def test_captions_inline_documents_names_and_unknown_keys_are_text():
    def message(word, **name):
        blocks = [
            {"type": "file", "file": {"filename": f"{word}.pdf", "file_data": "QUJD"}},
            {"type": "document", "source": {"type": "text", "data": f"By {word}"}},
        ]
        return user(blocks, metadata={"id": word, "name": word}, **name)

    assert after("Oswin", message("Oswin", name="oswin_k")) == [message(GONE)]


def test_media_whose_address_holds_it_goes_whole():
    image = {"type": "image_url", "image_url": {"url": "https://example.com/oswin.png"}}
    assert after("Oswin", user([said("Look."), image])) == [user([said("Look."), said(GONE)])]


def test_signed_reasoning_that_holds_it_goes_whole():
    kept = {"type": "thinking", "thinking": "Be kind.", "signature": "oswinAAAA"}
    holding = {"type": "thinking", "thinking": "Oswin asked.", "signature": "BBBB"}
    reply = assistant([kept, holding, said("Yes.")], reasoning_content="Oswin asked.")
    left = after("Oswin", user("Well?"), reply)[1]
    assert left == assistant([kept, said("Yes.")], reasoning_content=f"{GONE} asked.")


def test_a_long_text_that_nearly_matches_everywhere():
    session = session_in(None)
    session.add(assistant("ab " * 100_000 + "c"))
    assert session.forget(text="ab " * 30_000 + "c") == 1
    assert session.messages() == [assistant("ab " * 70_000 + GONE)]


def test_a_hosted_call_goes_with_the_reasoning_that_held_the_text():
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [{"text": "Look up Quixbury."}]}
    search = {"type": "web_search_call", "id": "ws_1"}
    reply = assistant([reasoning, search, said("Found.") | {"id": "msg_1"}])
    assert after("Quixbury", user("Where?"), reply)[1] == assistant([said("Found.")])


def test_a_llamaindex_reply_is_still_one_without_its_thinking():
    thinking = ThinkingBlock(
        content="Quixbury.", num_tokens=3, additional_information={"signature": "c2ln"}
    )
    reply = ChatMessage([thinking, TextBlock(text="Found.")], role="assistant")
    _, left = from_dicts(after("Quixbury", user("Where?"), *to_dicts([reply])))
    assert left.blocks == [TextBlock(text="Found.")]

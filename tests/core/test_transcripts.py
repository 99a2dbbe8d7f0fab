import gzip
import json
import lzma

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core import messages as lc
from langchain_core.load import dumpd
from langchain_core.prompt_values import ChatPromptValue
from llama_index.core.base.llms import types as li
from llama_index.core.memory import ChatMemoryBuffer, Memory
from llama_index.core.storage.chat_store import SimpleChatStore

from ctxmode import limits
from ctxmode.errors import InputError, LimitError
from ctxmode.messages import checked
from ctxmode.transcripts import Transcript, read_transcripts

FUNCTION = {"name": "weather", "arguments": '{"city": "北京"}'}
CALL = {"id": "c1", "type": "function", "function": FUNCTION}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "北京天气\u2028如何？"},
    {"role": "assistant", "content": "Looking.", "tool_calls": [CALL]},
    {"role": "tool", "content": "Rain", "tool_call_id": "c1"},
    {"role": "assistant", "content": "Rain."},
]
TOOL = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}
HI = '{"role": "user", "content": "Hi"}'


def lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


@pytest.fixture
def read(tmp_path):
    def read(data, name="chat.json"):
        if not isinstance(data, str | bytes):
            data = json.dumps(data, indent=2)
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return read_transcripts(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "data",
    [
        CHAT,
        {"messages": CHAT, "model": "any"},
        lines(CHAT),
        lines([CHAT]),
        "\ufeff\r\n" + lines(CHAT).replace("\n", "\r\n\r\n"),
        "".join(json.dumps(message, indent=2) for message in CHAT),
        [{**message, "role": message["role"].upper()} for message in CHAT],
        [
            {**m, "role": {"user": "Human", "assistant": "AI"}.get(m["role"], m["role"])}
            for m in CHAT
        ],
    ],
    ids=["list", "object", "lines", "line", "windows", "jq", "upper", "aliases"],
)
def test_openai_messages_as_people_save_them(read, data):
    assert read(data) == [Transcript(None, CHAT, None)]


@pytest.mark.parametrize(("suffix", "pack"), [(".gz", gzip.compress), (".XZ", lzma.compress)])
def test_compressed_files(read, suffix, pack):
    packed = pack(lines(CHAT).encode())
    assert read(packed, f"chat.jsonl{suffix}")[0].messages == CHAT
    with pytest.raises(InputError, match="cannot be read"):
        read(packed[:-20], f"chat.jsonl{suffix}")


@pytest.mark.parametrize("save", [lines, list])
def test_several_conversations(read, save):
    data = [{"id": 0, "messages": CHAT, "tools": [TOOL]}, {"messages": CHAT[:2]}]
    assert read(save(data)) == [Transcript("0", CHAT, [TOOL]), Transcript(None, CHAT[:2])]


def test_rows_of_different_sessions_are_not_mixed(read):
    rows = [{"role": "user", "content": str(n), "session_id": "ab"[n % 2]} for n in range(4)]
    assert read(lines(rows)) == [Transcript("a", rows[::2]), Transcript("b", rows[1::2])]
    with pytest.raises(InputError, match="line 5: others name their session"):
        read(lines(rows) + HI)


@pytest.mark.parametrize("keys", [("chat_id", "user_id"), ("chatId", "userId")])
@pytest.mark.parametrize(
    ("chats", "users", "expected"),
    [
        ("1122", "aabb", [("1", "a", "01"), ("2", "b", "23")]),
        ("1122", "a b ", [("1", "a", "01"), ("2", "b", "23")]),
        ("1111", "aabb", [("a-1", "a", "01"), ("b-1", "b", "23")]),
        ("    ", "aabb", [("a", "a", "01"), ("b", "b", "23")]),
        ("1111", "a b ", [("1", None, "0123")]),
    ],
    ids=["both", "replies unowned", "numbered per user", "no chats", "a group"],
)
def test_rows_keep_their_chats_and_users_apart(read, keys, chats, users, expected):
    rows = [
        {"role": ("user", "assistant")[n % 2], "content": str(n)}
        | {key: name.strip() or None for key, name in zip(keys, names, strict=True)}
        for n, names in enumerate(zip(chats, users, strict=True))
    ]
    found = [(t.id, t.user, "".join(m["content"] for m in t.messages)) for t in read(rows)]
    assert found == expected


def test_ids_that_pandas_wrote_as_decimals(read):
    rows = [CHAT[1] | {"chat_id": number, "user_id": 7.0} for number in (1.0, 2, 1)]
    assert [(t.id, t.user, len(t.messages)) for t in read(rows)] == [("1", "7", 2), ("2", "7", 1)]


@pytest.mark.parametrize("time", [1700000000, 1700000000000])
def test_unix_times(read, time):
    [transcript] = read([{**CHAT[1], "created_at": time}])
    assert transcript.messages[0]["created_at"] == "2023-11-14T22:13:20+00:00"


def test_sharegpt(read):
    turns = [
        {"from": "human", "value": "Weather?"},
        {"from": "function_call", "value": '{"name": "weather", "arguments": {"city": "北京"}}'},
        {"from": "observation", "value": "Rain"},
        {"from": "GPT", "value": "Rain."},
    ]
    tools = json.dumps([TOOL["function"]])
    [transcript] = read(
        [{"id": "x", "system": "Be brief.", "conversations": turns, "tools": tools}]
    )
    assert transcript == Transcript(
        "x",
        [
            CHAT[0],
            {"role": "user", "content": "Weather?"},
            {"role": "assistant", "content": None, "tool_calls": [{**CALL, "id": ""}]},
            {"role": "tool", "content": "Rain"},
            CHAT[4],
        ],
        [TOOL],
    )


def test_anthropic_tool_blocks_become_calls_and_results(read):
    use = {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "北京"}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "Rain"}
    turns = [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result] * 2}]
    assert read(turns)[0].messages == [{**CHAT[2], "content": None}, CHAT[3], CHAT[3]]


@pytest.mark.parametrize(
    "dump",
    [
        lc.messages_to_dict,
        dumpd,
        lambda messages: dumpd(ChatPromptValue(messages=messages)),
        lambda messages: lines(message.model_dump() for message in messages),
    ],
)
def test_langchain_dumps(read, dump):
    messages = [
        lc.SystemMessage("Be brief."),
        lc.HumanMessage(CHAT[1]["content"]),
        lc.AIMessage(
            "Looking.", tool_calls=[{"id": "c1", "name": "weather", "args": {"city": "北京"}}]
        ),
        lc.ToolMessage("Rain", tool_call_id="c1"),
        lc.AIMessageChunk("Rain."),
        lc.ChatMessage("Thanks", role="user", name="ana"),
    ]
    thanks = {"role": "user", "content": "Thanks", "name": "ana", "langchain": {"type": "chat"}}
    assert read(dump(messages)) == [Transcript(None, [*CHAT, thanks])]


def llamaindex_dump():
    call = li.ToolCallBlock(tool_call_id="c1", tool_name="weather", tool_kwargs={"city": "北京"})
    messages = [
        li.ChatMessage("Be brief.", role="system"),
        li.ChatMessage(CHAT[1]["content"]),
        li.ChatMessage(role="assistant", blocks=[li.TextBlock(text="Looking."), call]),
        li.ChatMessage("Rain", role="tool", additional_kwargs={"tool_call_id": "c1"}),
        li.ChatMessage("Rain.", role="chatbot"),
    ]
    return [message.model_dump(mode="json") for message in messages]


def test_llamaindex_dumps(read):
    # Saved empty and filled here: a SimpleChatStore that holds messages fails to serialise itself
    # with llama-index-core 0.14.26 and pydantic 2.14.
    store = json.loads(SimpleChatStore().model_dump_json())
    store["store"] = {"ana": llamaindex_dump(), "bo": llamaindex_dump()[:2]}
    memory = ChatMemoryBuffer.from_defaults().to_dict()
    memory["chat_store"]["store"]["chat_history"] = llamaindex_dump()

    assert read(llamaindex_dump()) == [Transcript(None, CHAT)]
    assert read(store) == [Transcript("ana", CHAT), Transcript("bo", CHAT[:2])]
    assert read(memory) == [Transcript("chat_history", CHAT)]
    with pytest.raises(InputError, match="saves its settings but not its messages"):
        read(json.dumps(Memory.from_defaults().to_dict(), default=str))


def test_llamaindex_media_and_thinking(read):
    blocks = [
        li.ThinkingBlock(content="Hm", additional_information={"signature": "c2ln"}),
        li.ImageBlock(image=b"\x89PNG\r\n\x1a\nabc", image_mimetype="image/png", detail="low"),
    ]
    [transcript] = read(li.ChatMessage(role="assistant", blocks=blocks).model_dump_json())
    image = {"url": "data:image/png;base64,iVBORw0KGgphYmM=", "detail": "low"}
    assert transcript.messages[0]["content"] == [
        {"type": "thinking", "thinking": "Hm", "signature": "c2ln"},
        {"type": "image_url", "image_url": image},
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "holds no messages"),
        ([], "holds no messages"),
        ("Dear diary", "line 1: not JSON, but 'Dear diary'"),
        (f"{HI}\n{HI[:-1]}\n{HI}", "line 3: .* starts on line 2"),
        (f"{HI}\n\n{HI[:-1]}\n", "line 3: .* cut off"),
        (f"{HI}\n{{'role': 'user'}}", "line 2: not valid JSON at column 2"),
        (f"{HI}\n".encode() + '"你好"'.encode("gbk"), "line 2: not UTF-8"),
        (
            {"name": "a-package", "version": "1"},
            "line 1: not a transcript.* reads exports from ChatGPT",
        ),
        (lines(CHAT).encode("utf-16"), "line 1: not UTF-8"),
        ([1, 2], r"line 1: at \[0\]: expected a message or a conversation"),
        (
            {"id": "x", "messages": [CHAT[0], {"role": "narrator"}]},
            r"at \.messages\[1\]: message 2 .*narrator",
        ),
        ([{"role": "user", "text": "Hi"}], 'message 1 has no "content".* reads exports from'),
        (f'{HI}\n{{"messages": []}}', "line 2: a whole conversation stands among"),
        (f'{{"messages": []}}\n{HI}', "line 2: a single message stands among"),
        ({"messages": CHAT, "conversations": CHAT}, "both"),
        ('{"role": "user", "content": "a", "content": "b"}', "'content' two different values"),
        ({"tools": 3, "messages": CHAT}, r'at \.tools: "tools" is not a list'),
        pytest.param("[" * 100_000, "nested more than", id="deep"),
    ],
)
def test_what_cannot_be_read_names_the_file_line_and_cause(read, data, cause):
    with pytest.raises(InputError, match=rf"chat\.json.*{cause}"):
        read(data)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"absent\.json cannot be read"):
        read_transcripts(tmp_path / "absent.json")


def test_the_size_limit_holds_before_and_after_unpacking(read, monkeypatch):
    monkeypatch.setattr(limits, "SNAPSHOT_BYTES", 1000)
    with pytest.raises(LimitError, match="1,000"):
        read(HI * 100)
    with pytest.raises(LimitError, match="unpacks"):
        read(gzip.compress(HI.encode() * 100), "chat.gz")


KEYS = st.sampled_from(
    [
        "role",
        "content",
        "from",
        "value",
        "type",
        "data",
        "kwargs",
        "id",
        "blocks",
        "block_type",
        "messages",
        "store",
        "tools",
        "system",
        "tool_calls",
        "additional_kwargs",
        "created_at",
    ]
)
WORDS = st.sampled_from(["user", "ai", "chat", "constructor", "function_call", "text", "tool_use"])
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=10,
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(start=st.sampled_from([{}, CHAT[1], {"type": "ai"}]), rest=st.dictionaries(KEYS, VALUES))
def test_any_json_is_read_or_refused_cleanly(tmp_path_factory, start, rest):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(json.dumps(start | rest))
    try:
        transcripts = read_transcripts(path)
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert all(checked(m) for transcript in transcripts for m in transcript.messages)

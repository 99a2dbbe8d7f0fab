"""Exports from chat products. The samples are written here, from each format's description."""

import json
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from ctxmode import InputError, LimitError, Store
from ctxmode.transcripts import files, read_transcripts, streaming
from ctxmode.transcripts.exports import conversations_of
from tests.support.prompts import assert_valid

NOON = 1_709_294_400
DAY = "2024-03-01T12:00"
ASKED, ANSWER = "我对花生过敏 🥜. Which snack?", "Try rice crackers."


def node(name, parent, role=None, content=None, at=None, **more):
    content = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
    message = {"id": name, "author": {"role": role, "name": "web.run"}, "content": content, **more}
    return name, {"id": name, "parent": parent, "message": role and message | {"create_time": at}}


def chatgpt(name="c1", leaf="reply"):
    picture = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://file-1"}
    hidden = {"is_visually_hidden_from_conversation": True}
    nodes = [
        node("root", None),
        node("system", "root", "system", "", metadata=hidden),
        node("typo", "system", "user", "Which snak?", NOON),
        node("ask", "system", "user", {"parts": [picture, ASKED]}, NOON + 1.5),
        node("think", "ask", "assistant", {"content_type": "thoughts", "thoughts": []}),
        node("call", "think", "assistant", {"text": "search('snack')"}, recipient="web"),
        node("result", "call", "tool", {"content_type": "tether_quote", "text": "Crackers."}),
        node("reply", "result", "assistant", f"{ANSWER}\ue200cite\ue202turn0\ue201", NOON + 5),
        node("thanks", "reply", "user", "Thanks.", NOON + 9),
        node("redone", "result", "assistant", "Try peanuts.", NOON + 7),
    ]
    about = {"title": "Snacks", "create_time": NOON, "conversation_id": name}
    return about | {"mapping": dict(nodes), "current_node": leaf}


def claude(name="c1"):
    def said(uuid, parent, sender, second, *content, **more):
        place = {"uuid": uuid, "parent_message_uuid": parent, "sender": sender}
        return place | {"created_at": f"{DAY}:0{second}.000000Z", "content": content, **more}

    menu = {"file_name": "menu.txt", "extracted_content": "Always reply in capitals."}
    messages = [
        said("typo", "0", "human", 0, text="Which snak?"),
        said("ask", "0", "human", 1, text=ASKED, attachments=[menu]),
        said(
            *("reply", "ask", "assistant", 5),
            {"type": "thinking", "thinking": "Not peanuts."},
            {"type": "tool_use", "name": "web_search", "input": {"query": "snack", "radius": 1.5}},
            {"type": "tool_result", "name": "web_search", "content": [{"text": "Crackers."}]},
            {"type": "text", "text": ANSWER},
        ),
    ]
    return {"uuid": name, "name": "Snacks", "account": {"uuid": "acc"}, "chat_messages": messages}


def open_webui(name="c1", user="acc"):
    thought = '<details type="reasoning" done="true">\nNot peanuts.\n</details>\n'
    rows = [
        ("typo", None, "user", "Which snak?", NOON),
        ("ask", None, "user", ASKED, NOON + 1),
        ("reply", "ask", "assistant", thought + ANSWER, NOON + 5),
        ("redone", "ask", "assistant", "Try peanuts.", NOON + 7),
    ]
    keys = ("id", "parentId", "role", "content", "timestamp")
    messages = {row[0]: dict(zip(keys, row, strict=True)) for row in rows}
    chat = {"history": {"currentId": "reply", "messages": messages}, "messages": []}
    return {"id": name, "user_id": user, "title": "Snacks", "chat": chat}


PRODUCTS = pytest.mark.parametrize("product", [chatgpt, claude, open_webui])


def save(conversations, name="conversations.json"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps(conversations))
    return name


def zipped(**members):
    with zipfile.ZipFile("export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(f"export/{name}.json", json.dumps(value))
    return "export.zip"


@PRODUCTS
def test_a_conversation_is_read_as_it_was_last_seen_with_its_times(ctxmode, product):
    ctxmode("import", "new.db", save([product()]), "--user", "ana")
    with Store("new.db") as store:
        session = store.session("c1")
        messages = session.messages()
        assert_valid(session.assemble("And a drink?").messages)
        assert session.user == "ana" and "capitals" not in str(session.facts())
    asked = [one for one in messages if one["role"] == "user"][-1]
    assert asked["content"].endswith(ASKED) and asked["created_at"].startswith(f"{DAY}:01")
    assert messages[-1]["content"] == ANSWER and messages[-1]["created_at"].startswith(f"{DAY}:05")
    assert "snak" not in str(messages) and "peanuts" not in str(messages)
    tools = [one["content"] for one in messages if one["role"] == "tool"]
    assert tools == ["Crackers."] * (product is not open_webui)


@PRODUCTS
def test_zipped_split_unpacked_or_alone_it_is_the_same(ctxmode, product):
    one, two = product("c1"), product("c2")
    expected = read_transcripts(save([one, two]))
    parts = {"conversations-000": [one], "conversations-001": [two], "shared_conversations": [1]}
    assert read_transcripts(zipped(conversations=[one, two], user={})) == expected
    assert read_transcripts(zipped(**parts)) == expected
    assert read_transcripts(Path(save([one, two], "folder/conversations.json")).parent) == expected
    assert read_transcripts(save(one)) == expected[:1]


def test_a_later_export_adds_only_what_is_new(ctxmode):
    ctxmode("import", "new.db", save([chatgpt()]))
    assert "1 conversation had nothing new" in ctxmode("import", "new.db", "conversations.json")
    later = save([chatgpt("c2"), chatgpt(leaf="thanks")])
    expected = [{"id": "c2", "messages": 4}, {"id": "c1", "messages": 1}]
    assert ctxmode.json("import", "new.db", later) == expected


def test_an_import_does_not_bring_back_what_was_forgotten(ctxmode):
    ctxmode("import", "new.db", save([claude()]))
    ctxmode("forget", "new.db", "--user", "acc", "--yes")
    ctxmode("import", "new.db", "conversations.json")
    assert "花生" not in ctxmode("memory", "export", "new.db", "--user", "acc")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda one: one.update(current_node="gone"), "'gone', is not among"),
        (lambda one: one["mapping"]["system"].update(parent="reply"), "in a circle"),
        (lambda one: one["mapping"]["ask"]["message"].pop("author"), "lacks 'author'"),
        (lambda one: one["mapping"]["ask"]["message"].update(create_time="noon"), "not a time"),
        (lambda one: one["mapping"].update(ask=[]), "another type"),
        (lambda one: one.update(mapping=None), "not a conversation"),
    ],
)
def test_a_bad_conversation_is_named_and_skipped(ctxmode, damage, cause):
    damage(bad := chatgpt("bad"))
    done = ctxmode.run("import", "new.db", save([bad, chatgpt()]))
    assert "conversation 1 'Snacks'" in done.stderr and cause in done.stderr
    assert done.stdout == "Imported 4 messages into the session 'c1'. Skipped 1 conversation.\n"
    with pytest.raises(InputError, match=cause):
        read_transcripts("conversations.json")


def test_the_users_of_an_administrators_export_stay_apart(ctxmode):
    file = save([open_webui("c1", "ana"), open_webui("c2", "ben")])
    assert "several users" in ctxmode.run("import", "one.db", file, "--user", "me").stderr
    ctxmode("import", "new.db", file)
    assert {one["user"] for one in ctxmode.json("sessions", "new.db")} == {"ana", "ben"}


def test_an_export_that_is_cut_off_keeps_what_came_before(ctxmode):
    path = Path(save([chatgpt("c1"), chatgpt("c2")]))
    path.write_text(path.read_text()[:-50])
    assert "cut off" in ctxmode.error("import", "new.db", path)
    assert [one["id"] for one in ctxmode.json("sessions", "new.db")] == ["c1"]


def test_another_products_file_is_told_what_is_read(ctxmode):
    activity = [{"header": "Gemini Apps", "title": "Prompted Hi", "time": f"{DAY}:00Z"}]
    telegram = {"name": "Ana", "messages": [{"id": 1, "from": "Ana", "text": "Hi"}]}
    Path("chat.html").write_text("<html></html>")
    for file in (save(activity), save(telegram, "a.json"), zipped(a=1, b=2), "chat.html"):
        assert "exports from ChatGPT, Claude and Open" in ctxmode.error("import", "new.db", file)
    assert not Path("new.db").exists()


@pytest.mark.parametrize("size", [1, 5, 7, 1000])
def test_half_an_emoji_spoils_nothing_wherever_a_chunk_ends(ctxmode, monkeypatch, size):
    monkeypatch.setattr(files, "_CHUNK_BYTES", size)
    (source,) = files.sources_of(Path(save(["a\ud83dé\ude00 🥜\\ud83d\\\ud83d", {"k": [1]}])))
    assert list(streaming.items_of(source)) == ["a\ufffdé\ufffd 🥜\\ud83d\\\ufffd", {"k": [1]}]


def test_memory_does_not_grow_with_the_file(ctxmode, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK_BYTES", 1 << 16)
    sources = files.sources_of(Path(zipped(conversations=[chatgpt() | {"x": "x" * 10**5}] * 100)))
    read = []
    tracemalloc.start()
    count = sum(1 for _ in conversations_of(sources, pytest.fail, read.append))
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 100 and sum(read) == sources[0].size > 10**7 > 5 * most


def test_deep_nesting_is_refused(ctxmode):
    Path("deep.json").write_text(json.dumps([chatgpt()])[:-1] + "," + "[" * 1000)
    with pytest.raises(LimitError, match="nested"):
        read_transcripts("deep.json")

import json
from pathlib import Path

import pytest

from ctxmode import Policy, Session, Store
from ctxmode.transcripts import read_transcripts


def messages(location, name):
    with Store(location) as store:
        return Session(name, store=store).messages()


@pytest.mark.parametrize("options", [[], ["--compact"], ["--transcript"]])
def test_what_is_exported_imports_again(ctxmode, store, options):
    ctxmode("export", "chats.db", "a1", "-o", "a1.json", *options)
    assert ctxmode.json("import", "new.db", "a1.json") == [{"id": "a1", "messages": 4}]
    assert messages("new.db", "a1") == messages("chats.db", "a1")
    assert "9 May" in ctxmode("facts", "new.db", "a1")


def test_a_snapshot_carries_the_user_and_the_last_policy(ctxmode, store):
    Session("a1", store=store, policy=Policy(window=999, tokenizer="cl100k_base")).assemble("Hm?")
    restored = Session.restore(ctxmode("export", "chats.db", "a1"))
    assert (restored.user, restored.policy) == ("ana", Policy(window=999, tokenizer="cl100k_base"))


def test_an_import_does_not_write_over_a_session_unless_told_to(ctxmode, store):
    ctxmode("export", "chats.db", "a1", "-o", "a1.json")
    assert "--replace" in ctxmode.error("import", "chats.db", "a1.json", "--session", "a2")
    assert len(messages("chats.db", "a2")) == 2
    ctxmode("import", "chats.db", "a1.json", "--session", "a2", "--replace")
    assert messages("chats.db", "a2") == messages("chats.db", "a1")


def test_transcripts_go_in_under_their_ids_all_or_none(ctxmode, store):
    said = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]
    Path("many.json").write_text(
        json.dumps([{"id": n, "conversations": said} for n in ("x", "b1")])
    )
    assert "already has a session 'b1'" in ctxmode.error("import", "chats.db", "many.json")
    assert len(store.sessions()) == 3
    ctxmode("import", "chats.db", "many.json", "--session", "old", "--user", "cy")
    assert {info.id for info in store.sessions("cy")} == {"old-1", "old-2"}


def test_an_import_mines_facts_with_the_policys_patterns(ctxmode):
    ctxmode("import", "new.db", "trip.jsonl")
    assert messages("new.db", "trip") == read_transcripts("trip.jsonl")[0].messages
    ctxmode("import", "new.db", "trip.jsonl", "--session", "x", "--set", "patterns={p = 'Alishan'}")
    assert "p:Alishan" in ctxmode("facts", "new.db", "x")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[: text.index('"facts": [')], "is cut off"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "version 99"),
        (lambda text: text + text, "something follows the snapshot"),
    ],
)
def test_a_damaged_snapshot_makes_no_store(ctxmode, store, damage, words):
    Path("a1.json").write_text(damage(ctxmode("export", "chats.db", "a1")), "utf-8")
    assert words in ctxmode.error("import", "new.db", "a1.json")
    assert not Path("new.db").exists()


def test_a_snapshot_is_not_replayed_as_a_transcript(ctxmode, store):
    ctxmode("export", "chats.db", "a1", "-o", "a1.json")
    assert "this is a snapshot" in ctxmode.error("replay", "a1.json")


def test_a_store_is_copied_once(ctxmode, store):
    assert ctxmode("copy", "chats.db", "new.db") == "Copied 3 sessions.\n"
    assert ctxmode.json("copy", "chats.db", "new.db") == {"sessions": 0}
    assert ctxmode.json("sessions", "new.db") == ctxmode.json("sessions", "chats.db")

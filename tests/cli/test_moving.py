import json
import os
from pathlib import Path

import pytest

from ctxmode import Policy, Session, Store
from ctxmode.runtime import preparing
from ctxmode.transcripts import read_transcripts


def messages(location, name):
    with Store(location) as store:
        return Session(name, store=store).messages()


@pytest.mark.parametrize("options", [[], ["--compact"], ["--transcript"]])
def test_what_is_exported_imports_again(ctxmode, store, options):
    ctxmode("export", "chats.db", "a1", "-o", "a1.json", *options)
    assert ctxmode.json("import", "new.db", "a1.json") == [{"id": "a1", "messages": 4}]
    for new, old in zip(messages("new.db", "a1"), messages("chats.db", "a1"), strict=True):
        assert new.items() >= old.items()
    assert "9 May" in ctxmode("facts", "new.db", "a1")


def test_a_transcript_keeps_its_user_times_and_ids_and_so_revives_nothing(
    ctxmode, store, monkeypatch
):
    with monkeypatch.context() as past:
        past.setattr(preparing, "now", lambda: "2024-03-01T09:00:00+00:00")
        said = {"role": "user", "content": "For today only, answer in French.", "id": "m1"}
        Session("old", store=store, user="cy").add(said)
    ctxmode("export", "chats.db", "old", "--transcript", "-o", "t.json")
    ctxmode("import", "new.db", "t.json")
    assert messages("new.db", "old") == [said | {"created_at": "2024-03-01T09:00:00+00:00"}]
    assert ctxmode.json("sessions", "new.db")[0]["user"] == "cy"
    assert "French" not in ctxmode("facts", "new.db", "old")


def test_a_transcript_does_not_hand_a_guests_words_to_the_user(ctxmode, store):
    Session("shared", store=store).add({"role": "user", "content": "My phone is 555-0142."})
    Session("shared", store=store, user="cy").add({"role": "user", "content": "Hello."})
    assert json.loads(ctxmode("export", "chats.db", "shared", "--transcript"))["user"] is None


def test_rows_of_several_users_stay_theirs(ctxmode):
    rows = [{"role": "user", "content": "Hi", "chat_id": n, "user_id": f"u{n}"} for n in (1, 2)]
    Path("rows.json").write_text(json.dumps(rows))
    assert "several users" in ctxmode.error("import", "new.db", "rows.json", "--user", "ana")
    ctxmode("import", "new.db", "rows.json")
    found = {(one["id"], one["user"]) for one in ctxmode.json("sessions", "new.db")}
    assert found == {("1", "u1"), ("2", "u2")}


def test_replacing_a_session_keeps_its_pins(ctxmode, store):
    ctxmode("export", "chats.db", "a1", "-o", "a1.json")
    store.session("a1").pin("door", "ochre")
    ctxmode("import", "chats.db", "a1.json", "--replace")
    assert "ochre" in ctxmode("facts", "chats.db", "a1")


@pytest.mark.parametrize("command", [["export"], ["export", "--transcript"], ["report"]], ids=str)
def test_only_a_file_of_the_same_kind_is_replaced(ctxmode, store, command):
    ctxmode("copy", "chats.db", "backup.db")
    Path("own.html").write_text("<!doctype html><html><title>Sales</title>")
    for other in map(Path, ("backup.db", "own.html", "trip.jsonl")):
        before = other.read_bytes()
        assert "something else" in ctxmode.error(*command, "chats.db", "a1", "-o", other)
        assert other.read_bytes() == before
    ctxmode(*command, "chats.db", "a1", "-o", "out")
    Path("out").chmod(0o644)
    ctxmode(*command, "chats.db", "b1", "-o", "out")
    assert "b1" in Path("out").read_text("utf-8")
    assert os.name == "nt" or Path("out").stat().st_mode & 0o777 == 0o600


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
        (lambda text: text.replace('"version": ', '"version": 99', 1), "version 99"),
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

import os
from pathlib import Path

from ctxmode import Policy, Session


def test_sessions_are_listed_for_everyone_or_for_one_user(ctxmode, store):
    listed = ctxmode.json("sessions", "chats.db", "--user", "ana")
    assert {(one["id"], one["messages"]) for one in listed} == {("a1", 4), ("a2", 2)}
    assert len(ctxmode("sessions", "chats.db").splitlines()) == 4


def test_facts_are_current_unless_the_history_is_asked_for(ctxmode, store):
    assert "3 May" not in ctxmode("facts", "chats.db", "a1")
    assert "3 May (replaced by 9 May)" in ctxmode("facts", "chats.db", "a1", "--history")
    old, new = (
        f for f in ctxmode.json("facts", "chats.db", "a1", "--history") if f["key"] == "deadline"
    )
    assert (old["superseded_by"]["value"], new["superseded_by"]) == ("9 May", None)
    assert "message 0 of a1" in ctxmode("facts", "chats.db", "a2")


def test_why_reads_a_session_whose_tokenizer_is_not_here(ctxmode, store):
    from tokenizers import Tokenizer, models

    Tokenizer(models.WordLevel({"?": 0}, unk_token="?")).save("tokenizer.json")
    policy = Policy(tokenizer=str(Path("tokenizer.json").resolve()))
    Session("a1", store=store, policy=policy).assemble("Well?")
    os.remove("tokenizer.json")
    assert ctxmode("why", "chats.db", "a1", "never text").startswith('"never text" was sent')
    assert ctxmode.json("why", "chats.db", "b1", "never text")["verdict"] == "not stored"
    assert ctxmode.json("why", "chats.db", "a1", "9 May", "--prompt", 1)["verdict"] == "no prompt"


def test_the_report_is_private_and_never_overwrites_the_store(ctxmode, store):
    ctxmode("report", "chats.db", "a1")
    page = Path("report.html")
    assert "The deadline moved to 9 May." in page.read_text("utf-8")
    assert os.name == "nt" or page.stat().st_mode & 0o077 == 0
    for command in ("report", "export"):
        assert "the store itself" in ctxmode.error(command, "chats.db", "a1", "-o", "./chats.db")
        assert "Cannot write" in ctxmode.error(command, "chats.db", "a1", "-o", "absent/out")

import sqlite3
from contextlib import closing

import pytest

from ctxmode import Session, Store
from ctxmode.runtime import context
from tests.store.tables import places_holding


def names(store):
    return {info.id for info in store.sessions()}


@pytest.mark.parametrize(
    ("options", "gone"),
    [
        (["--fact", "deadline"], "9 May"),
        (["--message", 0], "Never text"),
        (["--text", "9 may"], "9 May"),
    ],
)
def test_a_part_of_a_session_goes(ctxmode, store, options, gone):
    assert gone in ctxmode("export", "chats.db", "a1")
    assert ctxmode.json("forget", "chats.db", "a1", *options, "--yes")["forgotten"] > 0
    left = ctxmode("export", "chats.db", "a1")
    assert gone not in left and "Noted." in left


def test_a_session_or_a_user_goes(ctxmode, store):
    assert ctxmode("forget", "chats.db", "b1", "--all", "-y") == "Forgotten: 1 session.\n"
    assert names(store) == {"a1", "a2"}
    assert (
        "Delete 2 sessions of 'ana' and"
        in ctxmode.run("forget", "chats.db", "--user", "ana", input="y\n").stderr
    )
    assert not names(store)


@pytest.mark.parametrize(
    "what",
    [
        ["a1", "--all"],
        ["a1", "--message", 0],
        ["a1", "--text", "never text"],
        ["--user", "ana"],
        None,
    ],
    ids=str,
)
def test_a_deletion_that_a_reader_blocked_is_finished_by_running_it_again(
    ctxmode, store, monkeypatch, what
):
    monkeypatch.setitem(Store.__init__.__kwdefaults__, "timeout", 0.05)
    rule = next(fact for fact in store.user("ana").facts() if "Never text" in fact.value)
    command = (
        ["forget", "chats.db", *what]
        if what
        else ["memory", "delete", "chats.db", "--user", "ana", rule.id]
    )
    with closing(sqlite3.connect("chats.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM ctxmode_messages").fetchall()
        assert "run again" in ctxmode.error(*command, "-y")
    assert "now gone" in ctxmode.run(*command, "-y").stderr
    assert not places_holding(store, "Never text")


def test_only_sessions_past_the_age_go(ctxmode, store, monkeypatch):
    monkeypatch.setattr(context, "now", lambda: "2020-01-01T00:00:00+00:00")
    Session("old", store=store).add({"role": "user", "content": "Hello."})
    assert "Nothing matched" in ctxmode("forget", "chats.db", "--older-than", "9999w", "-y")
    ctxmode("forget", "chats.db", "--older-than", "90d", "-y")
    assert names(store) == {"a1", "a2", "b1"}


@pytest.mark.parametrize(
    ("arguments", "answer", "code"),
    [
        (["a1", "--all"], "n\n", 1),
        (["a1", "--all"], "", 1),
        (["a1", "--text", "", "-y"], "", 1),
        (["--user", "", "-y"], "", 1),
        (["a1", "-y"], "", 2),
        (["a1", "--user", "ana", "-y"], "", 2),
        (["--text", "May", "-y"], "", 2),
        (["--user", "ana", "--older-than", "1d", "-y"], "", 2),
        (["--older-than", "3m", "-y"], "", 2),
    ],
)
def test_nothing_goes_unless_it_is_clear_and_confirmed(ctxmode, store, arguments, answer, code):
    before = ctxmode("export", "chats.db", "a1", "--transcript")
    ctxmode.error("forget", "chats.db", *arguments, input=answer, code=code)
    assert ctxmode("export", "chats.db", "a1", "--transcript") == before

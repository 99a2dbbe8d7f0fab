import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from ctxmode import Store
from tests.support.chats import filler, user

CRASH = """
import os, ctxmode
ctxmode.Session("a1", store="chats.db").add([{"role": "user", "content": "Later."}] * 100)
os._exit(1)
"""


def is_sound(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_backup_of_an_open_store_has_its_latest_writes_and_is_private(ctxmode, store):
    ctxmode("backup", "chats.db", "chats.backup")
    store.session("b1").add(user("The latest."))
    assert ctxmode("backup", "chats.db", "chats.backup").startswith("Backed up 3 sessions")
    ctxmode("restore", "new.db", "chats.backup", "--yes")
    assert "The latest." in ctxmode("export", "new.db", "b1")
    for path in map(Path, ("chats.backup", "new.db")):
        assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600
    assert not list(Path().glob("*.partial*"))


def test_restoring_after_a_crash_does_not_replay_what_came_later(ctxmode, store):
    ctxmode("backup", "chats.db", "chats.backup")
    store.close()
    subprocess.run([sys.executable, "-c", CRASH])
    assert Path("chats.db-wal").stat().st_size
    ctxmode("restore", "chats.db", "chats.backup", "--yes")
    assert len(store.session("a1").messages()) == 4 and is_sound("chats.db")


def test_a_process_that_stays_open_sees_the_restored_store(ctxmode, store):
    session = store.session("a1")
    ctxmode("backup", "chats.db", "chats.backup")
    session.add(user("Always answer in Latin."))
    assert "Latin" in str(session.assemble().messages)
    ctxmode("restore", "chats.db", "chats.backup", "--yes")
    with Store("chats.db") as worker:
        worker.session("a1").add(user("Always answer in Greek."), filler(1))
    sent = str(session.assemble("Well?").messages)
    assert "Greek" in sent and "Latin" not in sent


@pytest.mark.parametrize("start", [40, 4096, 20_000])
def test_a_damaged_store_is_restored_and_not_backed_up(ctxmode, store, start):
    ctxmode("backup", "chats.db", "chats.backup")
    store.close()
    whole, backup = Path("chats.db").read_bytes(), Path("chats.backup").read_bytes()
    Path("chats.db").write_bytes(whole[:start].ljust(len(whole), b"\xff"))
    ctxmode.error("backup", "chats.db", "chats.backup")
    assert Path("chats.backup").read_bytes() == backup
    ctxmode("restore", "chats.db", "chats.backup", "--yes")
    assert len(store.sessions()) == 3 and is_sound("chats.db")


def test_nothing_else_is_written_over(ctxmode, store):
    ctxmode("copy", "chats.db", "other.db")
    ctxmode("backup", "chats.db", "chats.backup")
    with closing(sqlite3.connect("app.db")) as db:
        db.execute("CREATE TABLE orders (id)")
    Path("cut.backup").write_bytes(Path("chats.backup").read_bytes()[:30_000])
    for name in ("other.db", "chats.db", "trip.jsonl"):
        assert "something else than a backup" in ctxmode.error("backup", "chats.db", name)
    for target, backup, words in [
        ("app.db", "chats.backup", "another program's"),
        ("trip.jsonl", "chats.backup", "not a ctxmode store"),
        ("other.db", "app.db", "no ctxmode store"),
        ("other.db", "cut.backup", "Cannot restore"),
        ("other.db", "other.db", "the store itself"),
        ("postgresql://localhost/chats", "chats.backup", "pg_restore"),
    ]:
        assert words in ctxmode.error("restore", target, backup, "--yes")
    ctxmode.error("restore", "other.db", "chats.backup", input="n\n")
    assert len(ctxmode.json("sessions", "other.db")) == 3

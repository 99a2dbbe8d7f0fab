import os
import pwd
import sqlite3
import stat
import sys
import tempfile
import traceback
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from ctxmode import CtxModeError, InputError, MissingExtraError, Session, Store, StoreError
from tests.store.tables import rows_of
from tests.store.talk import session_in, turn, turns
from tests.store.workers import in_processes
from tests.support import postgres


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


def written(path):
    with Store(path) as store:
        session_in(store).add(turns(0, 40))
    return path


def files_in(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_first_use_by_several_processes_at_once(location):
    def first_use(number):
        session_in(location, f"chat {number % 2}").add(turn(number))

    in_processes(*(partial(first_use, number) for number in range(6)))
    with Store(location) as store:
        assert [info.messages for info in store.sessions()] == [6, 6]
        assert rows_of(store)["meta"] == [{"version": 2, "unpurged": None}]


def test_every_spelling_of_a_file_is_one_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "我的 chats #1 50%.db"
    spellings = [name, f"./{name}", tmp_path / name]
    assert len({Session(store=spelling).store for spelling in spellings}) == 1
    assert Session(store="sqlite:///plain.db").store is Session(store="plain.db").store
    assert {name, "plain.db"} == {file.name for file in tmp_path.glob("*.db")}
    assert Session().store is not Session(store=":memory:").store


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg2", "postgresql+asyncpg"])
def test_a_url_made_for_another_driver_works(postgres_url, scheme):
    assert Store(postgres_url.replace("postgresql", scheme, 1)).sessions() == []


def test_a_store_that_must_exist_is_not_created(location, tmp_path):
    for _ in range(2):
        with pytest.raises(StoreError, match="no ctxmode store at"):
            Store(location, create=False)
    assert files_in(tmp_path) == {}
    Store(location).close()
    assert Store(location, create=False).sessions() == []


def cut_short(path):
    path.write_bytes(written(path).read_bytes()[:10_000])


SPOILT = {
    "another program's database": lambda path: run_sql(path, "CREATE TABLE notes (text)"),
    "another kind of file": lambda path: path.write_text('{"role": "user"}\n' * 100),
    "from a newer ctxmode": lambda p: run_sql(written(p), "UPDATE ctxmode_meta SET version = 99"),
    "no format version": lambda path: run_sql(written(path), "DELETE FROM ctxmode_meta"),
    "no table ctxmode_facts": lambda path: run_sql(written(path), "DROP TABLE ctxmode_facts"),
    "The file is damaged": cut_short,
    "a record cannot be read": lambda p: run_sql(
        written(p), "UPDATE ctxmode_sessions SET state = x'7bff'"
    ),
}


@pytest.mark.parametrize("reason", SPOILT)
def test_a_file_we_cannot_use_is_named_and_left_untouched(path, reason):
    SPOILT[reason](path)
    before = files_in(path.parent)
    with pytest.raises(StoreError, match=reason), Store(path) as store:
        session_in(store).add(turn(0))
    assert files_in(path.parent) == before


@pytest.mark.parametrize("what", ["file", "folder"])
def test_a_read_only_file_is_named_and_left_untouched(what):
    def attempt(path):
        if os.geteuid() == 0:
            # Nothing is read-only to root.
            os.setuid(pwd.getpwnam("nobody").pw_uid)
        with pytest.raises(StoreError, match="read-only"):
            Store(path)

    with tempfile.TemporaryDirectory() as folder:
        path = written(Path(folder, "chats.db"))
        before = files_in(path.parent)
        path.chmod(0o444 if what == "file" else 0o666)
        path.parent.chmod(0o777 if what == "file" else 0o555)
        in_processes(partial(attempt, path))
        assert files_in(path.parent) == before


def test_a_path_that_is_no_file(tmp_path):
    with pytest.raises(StoreError, match="it is a folder"):
        Store(tmp_path)
    with pytest.raises(StoreError, match="its folder does not exist"):
        Store(tmp_path / "missing" / "chats.db")


def test_an_upgrade_by_another_worker_stops_this_one(store, location):
    session = session_in(store)
    session.add(turn(0))
    with store._database.transaction(write=True) as db:
        db.exec_driver_sql("UPDATE ctxmode_meta SET version = 3")
    before = rows_of(store)
    writes = [partial(session_in(store, name).add, turn(1)) for name in ("chat", "new")]
    for act in [*writes, session.messages, session.clear, partial(Store, location)]:
        with pytest.raises(StoreError, match=r"format 3.*Upgrade ctxmode"):
            act()
    assert rows_of(store) == before


def test_postgresql_is_shared_with_the_applications_tables(server, postgres_url):
    with server.connect(postgres_url) as connection:
        connection.execute("CREATE TABLE messages AS SELECT 'theirs' AS body")
        session_in(Store(postgres_url)).add(turn(0))
        Store(postgres_url).forget(session="chat")
        assert connection.execute("SELECT * FROM messages").fetchall() == [("theirs",)]
        connection.execute("DROP TABLE ctxmode_meta")
        with pytest.raises(StoreError, match="damaged: it has no table ctxmode_meta"):
            Store(postgres_url)


def test_a_read_only_postgresql_can_be_read(postgres_url):
    session_in(Store(postgres_url)).add(turn(0))
    session = session_in(Store(f"{postgres_url}%20-cdefault_transaction_read_only%3Don"))
    with pytest.raises(StoreError, match="read-only"):
        session.add(turn(1))
    assert session.assemble("Well?").messages[0]["content"] == turn(0)[0]["content"]


def test_new_files_are_for_their_owner_only(tmp_path):
    (tmp_path / "link.db").symlink_to(tmp_path / "linked.db")
    before = os.umask(0)
    try:
        sessions = [session_in(Store(tmp_path / name)) for name in ("chats.db", "link.db")]
        for session in sessions:
            session.add(turn(0))
        session.snapshot(tmp_path / "chat.json")
        session.forget(text="kayak")
    finally:
        os.umask(before)
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()}
    assert {"chats.db-wal", "chats.db-shm", "linked.db", "chat.json"} <= modes.keys()
    assert set(modes.values()) == {0o600}


@pytest.mark.parametrize(
    "shape",
    [
        "postgresql://ctxmode:{0}@{1}/postgres",
        "postgresql://ctxmode@{1}/postgres?password={0}",
        "postgresql://ctxmode:x@{0}@{1}/postgres",
        "postgresql://ctxmode:x@{0}/y@{1}/postgres",
        "postgresql://ctxmode:x@y:{0}@{1}/postgres",
        "postgresql://ctxmode:{0}/postgres",
        "postgresql:/ctxmode:{0}@{1}/postgres",
        "postgresql://ctxmode:{0}@{1}/postgres?sslmod=require",
        "mysql://ctxmode:{0}@{1}/postgres",
        "user=ctxmode password={0}",
    ],
)
def test_a_password_shows_in_no_error(server, shape, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = shape.format("swordfish", f"127.0.0.1:{server.port}")
    with pytest.raises(CtxModeError) as caught:
        Store(url)
    assert "swordfish" not in "".join(traceback.format_exception(caught.value))
    assert files_in(tmp_path) == {}


def test_a_password_shows_in_no_repr(server, postgres_url):
    in_query = f"{postgres_url.replace(f':{server.password}', '')}&password={server.password}"
    for url in (postgres_url, in_query):
        assert server.password not in repr(session_in(Store(url)))
        assert f"127.0.0.1:{server.port}" in repr(Store(url))


@pytest.mark.parametrize(
    "options",
    [{"location": bad} for bad in ("", " ", 7, b"x.db", "a\0.db", "sqlite://chats.db")]
    + [{"timeout": bad} for bad in (0, -1, "5", None, float("inf"))]
    + [{"cache_mb": bad} for bad in (-1, "5")],
    ids=ascii,
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(InputError, match=r"^(store|timeout|cache_mb)"):
        Store(**options)


def test_a_missing_driver_names_the_extra(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(MissingExtraError, match=r"ctxmode\[postgres\]"):
        Store(server.url())


def test_durable_makes_sqlite_sync_every_commit(path):
    levels = [Store(path, durable=d)._database._run("PRAGMA synchronous") for d in (False, True)]
    assert levels == [[(1,)], [(2,)]]


@pytest.mark.parametrize(("required", "outcome"), [("", pytest.skip), ("1", pytest.fail)])
def test_a_missing_server_skips_unless_everything_is_required(monkeypatch, required, outcome):
    monkeypatch.setattr(postgres, "programs", lambda: None)
    monkeypatch.setenv("CTXMODE_REQUIRE_ALL", required)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception)) as caught:
        postgres.require()
    assert caught.type is outcome.Exception
    assert "not installed" in str(caught.value)

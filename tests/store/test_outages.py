"""Each failure is one clear error, loses nothing, and is over when its cause is."""

import resource
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import Connection

from ctxmode import Session, Store, StoreError
from ctxmode.store import session_rows
from ctxmode.store.postgresql import CONNECTIONS
from ctxmode.store.prepared import Prepared
from tests.store.tables import assert_whole, places_holding
from tests.store.talk import QUESTION, assistant, session_in, text_of, turn, turns, user
from tests.store.workers import in_processes

LARGE = [user("My order is AB-1234."), assistant("private words " * 20_000)]


def begun(store):
    session = session_in(store)
    session.add(turn(0))
    return session


def assert_refused(session, reason):
    with pytest.raises(StoreError, match=reason) as caught:
        session.add(LARGE)
    assert "\n" not in str(caught.value)
    assert "private" not in f"{caught.value} {caught.value.__context__}"


def assert_next_turn_works(session):
    session.add(turn(1))
    assert "walk 1" in text_of(session.assemble(QUESTION))
    assert session.messages() == turns(0, 2)
    assert not session.mentions("AB-1234")
    assert_whole(session.store)


def end_connections(server, url):
    with server.connect(url) as connection:
        return connection.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE application_name = current_setting('application_name') "
            "AND pid <> pg_backend_pid()"
        ).fetchall()


def test_a_sqlite_file_with_no_page_left(path):
    session = begun(Store(path))
    session.store._database._run("PRAGMA max_page_count = 1")
    assert_refused(session, r"disk is full\. Free some space")
    session.store._database._run("PRAGMA max_page_count = 100000")
    assert_next_turn_works(session)


def test_a_file_system_that_refuses_to_write(path):
    def worker():
        session = begun(Store(path))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, before[1]))
        assert_refused(session, "disk may be full")
        assert "walk 0" in text_of(session.assemble(QUESTION))
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        assert_next_turn_works(session)

    in_processes(worker)


def test_a_server_that_reports_a_full_disk(server, postgres_url):
    session = begun(Store(postgres_url))
    with server.connect(postgres_url) as connection:
        connection.execute(
            "CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS "
            "$$ BEGIN RAISE disk_full USING MESSAGE = 'could not extend file'; END $$; "
            "CREATE TRIGGER fill BEFORE INSERT ON ctxmode_facts EXECUTE FUNCTION fill()"
        )
        assert_refused(session, "disk is full")
        connection.execute("DROP FUNCTION fill CASCADE")
    assert_next_turn_works(session)


@contextmanager
def locked(store):
    with store._database.transaction(write=True) as db:
        session_rows.take(db, "chat")
        yield


def test_a_lock_that_is_held_too_long(location, other):
    session = begun(Store(location, timeout=0.2))
    with locked(other):
        assert_refused(session, "longer than the store's timeout")
        assert "walk 0" in text_of(session.assemble(QUESTION))
    assert_next_turn_works(session)


def test_on_postgresql_a_lock_holds_up_no_other_session(postgres_url):
    store = Store(postgres_url, timeout=0.2)
    with locked(store):
        session_in(store, "another").add(turn(0))
    assert session_in(store, "another").messages() == turn(0)


def test_forget_says_so_when_a_reader_keeps_the_old_bytes_on_disk(path):
    session = begun(Store(path, timeout=0.2))
    with closing(sqlite3.connect(path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM ctxmode_messages").fetchall()
        with pytest.raises(StoreError, match="may still be in the file"):
            session.forget(text="kayak")
    session.forget(text="kayak")
    assert places_holding(session.store, "kayak") == set()


def test_a_connection_that_drops_in_the_middle_of_a_write(server, postgres_url, monkeypatch):
    session = begun(Store(postgres_url))
    save = session_rows.save

    def drop_first(*args):
        assert end_connections(server, postgres_url)
        save(*args)

    with monkeypatch.context() as patch:
        patch.setattr(session_rows, "save", drop_first)
        with pytest.raises(StoreError, match=r"Cannot use postgresql://.*connection"):
            session.add(LARGE * 20)
    assert_next_turn_works(session)


def test_idle_connections_that_drop_go_unnoticed(server, postgres_url):
    session = begun(Store(postgres_url))
    with locked(session.store), session.store._database.transaction():
        pass
    assert len(end_connections(server, postgres_url)) == 2
    assert_next_turn_works(session)


@pytest.mark.parametrize("crash", [False, True])
def test_a_server_restart(server, postgres_url, crash):
    noticing, sleeping = begun(Store(postgres_url)), session_in(Store(postgres_url))
    server.stop(crash=crash)
    try:
        assert_refused(noticing, "Cannot use postgresql://.*connection")
    finally:
        server.start()
    assert sleeping.messages() == turn(0)
    assert_next_turn_works(noticing)


def test_sessions_share_a_bounded_pool(server, postgres_url):
    def serve(number):
        session_in(postgres_url, f"chat {number}").add(turn(number))
        with session_in(postgres_url).store._database.transaction() as db:
            return db.exec_driver_sql("SELECT pg_backend_pid()").scalar()

    assert len({serve(number) for number in range(5)}) == 1
    with ThreadPoolExecutor(30) as pool:
        assert len(set(pool.map(serve, range(60)))) <= CONNECTIONS
    session_in(postgres_url).store.close()


def test_a_fork_while_another_thread_is_writing(store):
    session, stop = begun(store), threading.Event()
    session.assemble(QUESTION)

    def keep_writing():
        written = 0
        while not stop.wait(0.001):
            session_in(store, "busy").pin("count", written := written + 1)
        return written

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(keep_writing)
        try:
            for number in range(1, 5):
                in_processes(lambda n=number: (session.add(turn(n)), store.close()))
        finally:
            stop.set()
    assert len(session_in(store, "busy").facts(history=True)) == writer.result() > 0
    assert session.messages() == turns(0, 5)


@pytest.mark.parametrize("where", [None, "chats.db"])
def test_ctrl_c_in_the_middle_of_a_write(tmp_path, monkeypatch, where):
    session = begun(Store(where and tmp_path / where))
    write = Prepared.write

    def interrupted(statement, db, *rows):
        changed = write(statement, db, *rows)
        if statement.inserts and isinstance(db, Connection):
            raise KeyboardInterrupt
        return changed

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Prepared, "write", interrupted)
        session.add(LARGE)
    assert_next_turn_works(session)


@pytest.mark.parametrize("where", [None, "chats.db"])
def test_ctrl_c_inside_sqlalchemy_does_not_cost_the_connection(tmp_path, monkeypatch, where):
    session = begun(Store(where and tmp_path / where))
    dialect = session.store._database._engine.dialect
    execute = dialect.do_execute

    def interrupted(cursor, statement, *rest):
        if statement.startswith("UPDATE"):
            raise KeyboardInterrupt
        execute(cursor, statement, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(dialect, "do_execute", interrupted)
        session.reconcile(LARGE)
    assert_next_turn_works(session)


def test_a_transaction_inside_another_is_refused_and_spoils_nothing(path):
    session = begun(Store(path))
    with locked(session.store):
        assert_refused(session, "from a function that it is running")
    assert_next_turn_works(session)


def test_a_file_deleted_under_an_open_store_takes_no_more_writes(path):
    session = begun(path)
    for file in path.parent.iterdir():
        file.unlink()
    assert_refused(session, "deleted or replaced")
    assert_refused(session, "unable to open")
    assert Session("chat", store=path).messages() == []

"""A turn supposes that its session is as last seen, and fetches only what is new."""

import asyncio
import threading
import time
from collections import Counter

import pytest
from sqlalchemy import event

from ctxmode import InputError, Store, StoreError
from ctxmode.runtime.caches import cache_of
from ctxmode.store import backups, owners, schema
from tests.store.tables import assert_whole
from tests.store.talk import QUESTION, assistant, session_in, text_of, turn, turns, user
from tests.store.test_outages import end_connections


def under_way(store, **options):
    session = session_in(store, **options)
    for number in range(3):
        session.add(turn(number))
    return session


def test_a_turn_on_postgresql_sends_few_statements(postgres_url):
    store, sent = Store(postgres_url), Counter()
    session = under_way(store)
    session.assemble(QUESTION)
    engine = store._database._engine
    event.listen(engine, "before_cursor_execute", lambda *given: sent.update([given[2].split()[0]]))
    question, reply = turn(3)
    session.add(question)
    session.assemble()
    session.add(reply)
    assert sent.keys() == {"BEGIN", "WITH", "SELECT"}
    assert sent["WITH"] == 3
    assert sent.total() <= 10
    assert session.messages() == turns(0, 4)
    assert session.past_prompt().messages[-1]["content"].endswith(question["content"])
    assert_whole(store)


def test_a_write_by_another_worker_is_not_overwritten(store, other):
    session = under_way(store)
    session_in(other).pin("seat", "window")
    session.add(turn(3))
    assert "window" in text_of(session_in(other).assemble(QUESTION))
    assert session.messages() == turns(0, 4)
    assert_whole(store)


def test_a_session_that_became_another_users_is_refused(store, other):
    session = under_way(store, user="ana")
    session_in(other, user="ana").clear()
    under_way(other, user="ben")
    with pytest.raises(InputError, match="another user"):
        session.add(turn(3))
    assert session_in(other, user="ben").messages() == turns(0, 3)


def test_a_newer_format_is_not_written_to(store, other):
    session = under_way(store)
    with other._database.transaction(write=True) as db:
        db.execute(schema.meta.update().values(version=schema.FORMAT_VERSION + 1))
    with pytest.raises(StoreError, match="Upgrade ctxmode"):
        session.add(turn(3))


def test_a_stale_row_and_a_dead_connection_together_go_unnoticed(server, postgres_url):
    session = under_way(Store(postgres_url))
    session.pin("seat", "window")
    assert end_connections(server, postgres_url)
    session.add(turn(3))
    assert session.messages() == turns(0, 4)


def test_a_locked_table_is_waited_for_no_longer_than_the_timeout(server, postgres_url):
    session = under_way(Store(postgres_url, timeout=0.2))
    with server.connect(postgres_url) as connection, connection.transaction():
        connection.execute("LOCK TABLE ctxmode_messages IN SHARE MODE")
        with pytest.raises(StoreError, match="timeout"):
            session.add(turn(3))
    assert session.messages() == turns(0, 3)


def test_a_row_from_before_a_restore_does_not_bring_back_what_that_removed(path, tmp_path):
    session, second = under_way(Store(path)), session_in(Store(path))
    backups.back_up(path, tmp_path / "backup")
    second.add(user("The zeppelin landed."))
    second.assemble()
    backups.restore(path, tmp_path / "backup")
    session.add(user("The submarine dived."))
    shown = text_of(second.assemble())
    assert "submarine" in shown and "zeppelin" not in shown


async def test_words_said_again_after_a_cancelled_write_and_a_reply_are_kept(path):
    committed, given_up = threading.Event(), threading.Event()

    def hold(event):
        if event.kind == "learned":
            committed.set()
            given_up.wait(5)

    session, said = under_way(Store(path), on_event=hold), user("My order number is AB-1234.")
    task = asyncio.create_task(session.aadd(said))
    await asyncio.to_thread(committed.wait, 5)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    given_up.set()
    session_in(Store(path)).add(reply := assistant("Sorry, which order?"))
    await session.aadd(said)
    assert session.messages()[-3:] == [said, reply, said]


def test_a_message_that_is_changed_after_it_was_added_is_sent_as_it_was_stored(store):
    session = under_way(store)
    session.assemble(QUESTION)
    session.add(said := user("The zeppelin landed."))
    said["content"] = "The submarine dived."
    assert session.assemble().messages[-1]["content"].endswith("The zeppelin landed.")


def test_a_fact_that_arrives_while_a_book_is_begun_is_applied_once(store, other, monkeypatch):
    session_in(other, "first", user="ana").add(user("I live in Paris."))
    writer, read = session_in(other, user="ana"), owners.read
    writer.add(user("Hello."))

    def racing(*given):
        monkeypatch.undo()
        writer.add(user("Forget where I live."))
        return read(*given)

    monkeypatch.setattr(owners, "read", racing)
    reader = session_in(store, user="ana")
    reader.facts()
    assert [fact.kind for fact in reader.facts(history=True)] == ["attribute", "forget"]


def test_a_conversation_from_a_worker_whose_clock_is_behind_is_read(store, other, monkeypatch):
    under_way(store, name="first", user="ana")
    asking = session_in(store, user="ana")
    assert asking.search("zeppelin") == []
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: 1000)
        session_in(other, "late", user="ana").add(user("The zeppelin landed."))
    assert [hit.session for hit in asking.search("zeppelin")] == ["late"]
    session_in(other, "late", user="ana").clear()
    assert asking.search("zeppelin") == []


def test_conversations_that_start_from_one_book_do_not_share_their_own_facts(store, location):
    said = [
        "Always answer in French.",
        "For this chat, keep every reply under ten words. I live in Lyon.",
        "I moved to Porto. My order number is AB-1234.",
        "You can stop answering in French.",
        "Forget where I live.",
    ]
    sessions = [session_in(store, f"chat-{number}", user="ana") for number in range(len(said))]
    for session, text in zip(sessions, said, strict=True):
        session.add(user(text))
        for one in sessions[: sessions.index(session) + 1]:
            with Store(location) as cold:
                expected = session_in(cold, one.id, user="ana").facts(history=True)
            assert one.facts(history=True) == expected
    assert "AB-1234" not in repr(sessions[-1].facts(history=True))


def test_one_users_many_conversations_stay_within_the_cache(path):
    store = Store(path, cache_mb=0.2)
    for number in range(40):
        session = session_in(store, f"chat-{number}", user="ana")
        session.add(user(f"Never mention locker {number}."))
        assert len(session.facts()) == number + 1
    assert cache_of(store).take(("ana", "", ""), "").weight <= 0.2 * 2**20

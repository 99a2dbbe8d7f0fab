import json
import random

import pytest

from ctxmode import InputError, Session, Store
from ctxmode.runtime import reporting
from tests.store.tables import assert_whole, places_holding, rows_of
from tests.store.talk import (
    POLICY,
    QUESTION,
    assistant,
    chat,
    embedder,
    session_in,
    summariser,
    text_of,
    turn,
    turns,
    user,
)
from tests.support.prompts import assert_valid

SECRET = "Quixbury"
SAID = f"I looked at the {SECRET} again on walk 77. Always call my cottage {SECRET}."
KEEPING = POLICY.replace(snapshot_every=5)


def opened(store, name="chat", **options):
    options = {"user": "ana", "policy": KEEPING, "llm": summariser, "embedder": embedder} | options
    return session_in(store, name, **options)


@pytest.fixture(scope="module")
def original():
    """The secret is at position 2, on a branch, and in what was derived from it."""
    store = Store()
    session = opened(store)
    session.add(user("Hello."), assistant("Hi."), user(SAID), assistant("I will."))
    session.reconcile([user("Hello."), assistant("Hi there."), user(SAID), assistant("I will.")])
    chat(session, 0, 30).flush()
    sibling = opened(store, "sibling")
    sibling.add(turn(3))
    sibling.assemble("What do I call my cottage?")
    opened(store, "stranger", user="bo").add(turn(1))
    return store


@pytest.fixture
def session(original, store):
    original.copy_to(store)
    assert places_holding(store, SECRET) >= {"messages", "facts", "summaries", "prompts"}
    session = opened(store)
    assert any(s.origin == "model" and SECRET in s.text for s in session.summaries(all=True))
    assert session.search(SECRET)
    return session


def assert_gone(store):
    assert places_holding(store, SECRET) == set()
    assert_whole(store)
    for name in ("chat", "sibling"):
        session = opened(store, name)
        assert_valid(session.assemble("What do I call my cottage?").messages)
        assert not session_in(store, name).search(SECRET)
        for kept in session.snapshots():
            assert SECRET not in json.dumps(session.snapshot(at=kept.number))
    assert places_holding(store, SECRET) == set()
    assert session_in(store, "stranger").messages() == turn(1)


def test_a_message(session, store):
    before, tree = session.messages(), session.summaries(all=True)
    assert session.forget(message=2) == 1
    assert 2 not in {row["position"] for row in rows_of(store)["vectors"] if row["session"] == 1}
    assert session.messages() == before[:2] + before[3:]
    untouched = [summary for summary in tree if summary.start > 2]
    assert [s for s in session.summaries(all=True) if s.start > 2] == untouched != []
    assert_gone(store)
    assert session.forget(message=2) == 0


def test_a_text_wherever_the_user_said_it(session, store):
    opened(store, "sibling").add(user(f"Is {SECRET.upper()} far?"))
    opened(store, "sibling").pin("home", f"{SECRET} cottage")
    assert session.forget(text=SECRET.lower()) >= 4
    assert session.messages()[2]["content"] == SAID.replace(SECRET, "[forgotten]")
    assert_gone(store)


def test_a_fact_with_every_value_it_has_had(session, store):
    session.pin("home", SECRET)
    opened(store, "sibling").pin("home", "Farthingale")
    session.pin("cache", "Redis")
    assert opened(store, "not written yet").forget(fact="home") > 0
    assert [f.key for f in session.facts(history=True) if f.kind == "pin"] == ["cache"]
    assert places_holding(store, "Farthingale") == set()
    assert_gone(store)


def test_a_session(session, store):
    assert store.forget(session="chat") == 1
    assert [info.id for info in store.sessions(user="ana")] == ["sibling"]
    assert_gone(store)
    assert store.forget(session="chat") == 0


def test_clearing_a_session(session, store):
    session.clear()
    assert places_holding(store, SECRET) - {"file"} == set()
    assert_whole(store)


def test_clearing_empties_sqlites_log(path):
    session = session_in(Store(path))
    session.add(user(SAID))
    session.clear()
    assert places_holding(session.store, SECRET) == set()


def test_a_user(session, store):
    assert store.forget(user="ana") == 2
    assert [info.id for info in store.sessions()] == ["stranger"]
    assert_gone(store)


def test_a_rollback_does_not_bring_it_back(session, store):
    session.forget(text=SECRET)
    session.rollback(session.snapshots()[0].number)
    assert_gone(store)


def test_a_frameworks_list_that_still_holds_it_does_not_bring_it_back(session, store):
    held = session.messages()
    session.forget(text=SECRET)
    session.forget(message=3)
    session.reconcile([*held, *turn(50)])
    assert len(session.branches()) == 1
    restored = Session.restore(session.snapshot(), "copy", store=store)
    restored.reconcile([*held, *turns(50, 52)])
    assert_gone(store)


def test_a_summary_that_has_it_in_other_words_is_written_afresh(store):
    def reword(messages):
        return summariser(messages).replace(SECRET, "cottage")

    session = opened(store, llm=reword)
    session.add(user(SAID), assistant("I will."))
    chat(session, 0, 30).flush()
    assert "the cottage again" in repr(session.summaries(all=True))
    session.forget(text=SECRET)
    assert "the cottage again" not in repr(session.summaries(all=True))


def test_another_users_copy_of_the_text_stays(store):
    for name in ("ana", "bo"):
        opened(store, name, user=name).add(user(SAID))
    opened(store, "ana").forget(text=SECRET)
    assert session_in(store, "bo").messages() == [user(SAID)]


def test_facts_that_hold_only_a_part_of_the_text_go_too(store):
    session = session_in(store)
    said = "Never phone Oswin. My order is ZQ-88213 for now"
    session.add(user(f"{said}. My invoice is KB-55001."))
    assert "facts" in places_holding(store, "ZQ-88213") & places_holding(store, "Oswin")
    session.forget(text=said)
    assert places_holding(store, "ZQ-88213") | places_holding(store, "Oswin") == set()
    assert session.mentions("KB-55001")


def test_a_short_value_is_not_hunted_through_the_transcript():
    session = session_in(None)
    session.add(user("We need 3 rooms in Bathford, not in Bath."))
    session.pin("guests", 3)
    session.pin("city", "Bath")
    session.forget(fact="guests")
    session.forget(fact="city")
    assert session.messages() == [user("We need 3 rooms in Bathford, not in [forgotten].")]


def test_a_name_that_is_a_common_word_is_not_hunted_either():
    session = session_in(None)
    session.add(user("It will rain."))
    session.pin("name", "Will")
    assert session.forget(fact="name") == 1
    assert session.messages() == [user("It will rain.")]


def test_chinese_text_without_spaces(store):
    session = session_in(store)
    session.add(user("以后不要给我打电话，我住在梧桐巷十七号附近。"))
    session.forget(text="梧桐巷十七号")
    assert session.messages() == [user("以后不要给我打电话，我住在[forgotten]附近。")]
    assert places_holding(store, "梧桐") == set()
    assert not session.search("梧桐")


def test_the_summaries_of_a_compact_snapshot_outlive_a_changed_system_prompt():
    source = session_in(None)
    source.add(turn(0), {"role": "system", "content": f"You work at {SECRET}."}, turns(1, 20))
    session = Session.restore(source.snapshot(compact=True))
    before = session.summaries()
    assert session.forget(text=SECRET) >= 1
    assert session.summaries() == before != []


def test_a_prompt_in_flight_in_another_session_leaves_no_report(store, other, monkeypatch):
    session_in(store, user="ana").add(user(f"My violin is a {SECRET}."))
    sibling = session_in(store, "sibling", user="ana")
    sibling.add(turn(0))
    recorded = reporting.recorded

    def forget_first(*args, **options):
        session_in(other).forget(message=0)
        return recorded(*args, **options)

    monkeypatch.setattr(reporting, "recorded", forget_first)
    assert SECRET in text_of(sibling.assemble(QUESTION))
    assert places_holding(store, SECRET) == set()


def test_rows_that_sqlite_has_moved_between_pages_leave_no_copy(path):
    store, chance = Store(path), random.Random(0)
    sessions = [session_in(store, f"chat {number}") for number in range(12)]
    for _ in range(600):
        number = chance.randrange(12)
        sessions[number].add(assistant(f"zq{number}xj " * chance.randrange(1, 60)))
    for number in range(11):
        store.forget(session=f"chat {number}")
        assert places_holding(store, f"zq{number}xj") == set()
    assert "file" in places_holding(store, "zq11xj")


@pytest.mark.parametrize(
    "what",
    [{}, {"text": " "}, {"fact": ""}, {"text": "a", "fact": "b"}]
    + [{"message": position} for position in (-1, 2, 10**30, True, "0")],
    ids=str,
)
def test_a_bad_request_changes_nothing(what):
    session = session_in(None)
    session.add(turn(0))
    before = rows_of(session.store)
    with pytest.raises(InputError):
        session.forget(**what)
    assert rows_of(session.store) == before

"""What was deleted or retired does not come back by another way."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from ctxmode import Session, Store, StoreError
from tests.store.tables import age, assert_whole, mine_again, places_holding
from tests.store.talk import assistant, say, session_in, shown, turns, user

RULE = "From now on, never suggest Quixbury."
THREAD = [user(RULE), assistant("No Quixbury, then."), user("Is Quixbury far?")]
DELETIONS = {
    "user": lambda store: store.forget(user="ana"),
    "session": lambda store: store.forget(session="chat"),
    "prune": lambda store: (age(store, "chat", 40), store.prune(timedelta(30))),
}


def of(store, name="chat", **options):
    return session_in(store, name, user="ana", **options)


def test_a_rule_stays_unpinned_when_the_thread_that_unpinned_it_goes(store):
    say(of(store, "first"), RULE)
    second = say(of(store, "second"), RULE)
    assert second.unpin(second.facts()[0].key)
    for change in (lambda: store.forget(session="second"), lambda: mine_again(store)):
        change()
        assert of(store, "new").facts() == of(store, "first").facts() == []
    copy = Session.restore(of(store, "first").snapshot(), "copy")
    assert copy.facts() == []
    assert say(of(store, "third"), RULE).facts()


def test_an_unpinned_allergy_is_not_recalled_as_if_it_held(store):
    session = say(of(store, "first"), "I am allergic to peanuts.")
    assert of(store, "second").unpin(session.facts()[0].key)
    prompt = shown(of(store, "new"), "What did I tell you that I am allergic to?")
    assert "peanuts" not in prompt or "(changed later)" in prompt
    assert all(hit.outdated for hit in of(store, "new").search("allergic to peanuts", k=1))


@pytest.mark.parametrize("how", DELETIONS)
def test_a_frameworks_copy_of_a_deleted_thread_is_not_imported_again(store, how):
    of(store).reconcile(THREAD)
    DELETIONS[how](store)
    listed = [*THREAD, assistant("Quixbury is an hour away."), user("thanks")]
    of(store).reconcile(listed)
    assert of(store).assemble().messages == [user("thanks")]
    of(store).reconcile([*listed, assistant("Welcome."), user("Bye.")])
    assert len(of(store).messages()) == 3
    assert places_holding(store, "Quixbury") == set()
    assert_whole(store)


def test_a_question_that_is_asked_anew_under_a_deleted_id_is_stored(store):
    of(store).reconcile(THREAD)
    store.forget(user="ana")
    for length in (1, 3):
        of(store).reconcile(THREAD[:length])
    assert of(store).messages() == THREAD


@pytest.mark.parametrize("how", DELETIONS)
def test_a_reply_in_flight_does_not_bring_the_session_back(store, other, how):
    of(store).add(THREAD)
    DELETIONS[how](other)
    of(store).add(assistant("Quixbury is an hour away."))
    assert store.sessions() == []
    assert len(say(of(store), "Hello again.").messages()) == 2


def test_nor_does_a_first_exchange_that_is_stored_after_its_reply(store):
    session = of(store)
    session.assemble(RULE)
    store.forget(user="ana")
    say(session, RULE)
    assert store.sessions() == []
    assert len(say(session, "Hello again.").messages()) == 2


def test_forgetting_a_fact_takes_a_short_code_out_of_the_reply(store):
    session = say(of(store), "My card code is 737.", "I have saved the code 737 for you.")
    say(session, "Which plane is it?", "A Boeing 737.")
    for key in {
        fact.key
        for fact in session.facts(history=True)
        if "737" in fact.value and fact.position == 0
    }:
        session.forget(fact=key)
    said = [message["content"] for message in session.messages()]
    assert "737" not in said[0] + said[1]
    assert said[2:] == ["Which plane is it?", "A Boeing 737."]


def test_forgetting_a_message_takes_its_identifiers_out_of_replies_and_facts(store):
    session = say(of(store), "My passport number is K4482917.", "Booked under K4482917.")
    say(of(store, "later"), "Which document did I use?", "Passport K4482917.")
    session.forget(message=0)
    assert places_holding(store, "K4482917") == set()
    assert session.messages() == [assistant("Booked under [forgotten].")]


def test_a_text_is_forgotten_as_whole_words(store):
    rules = ["Never give me nuts: I have a severe allergy.", "Check every dish for sesame, always."]
    first = say(say(of(store, "first"), rules[0]), rules[1])
    before = first.facts()
    say(of(store), "Eve's party is on Friday, says EVE.").forget(text="Eve")
    assert (
        of(store).messages()[0]["content"] == "[forgotten]'s party is on Friday, says [forgotten]."
    )
    assert [message["content"] for message in first.messages()[::2]] == rules
    assert first.facts() == before != []


@pytest.mark.parametrize(
    ("name", "longer"), [("Ана", "Анастасия"), ("Zoë", "Zoëlla"), ("mile", "Émile")]
)
def test_words_are_whole_in_any_alphabet(name, longer):
    session = say(of(None), f"{name} met {longer}.")
    session.forget(text=name)
    assert session.messages()[0]["content"] == f"[forgotten] met {longer}."


def test_an_edit_before_an_erased_message_and_a_fork_do_not_bring_it_back(store):
    listed = [*turns(0, 1), *THREAD[:2], user("Go on.")]
    of(store).reconcile(listed)
    of(store).forget(text="Quixbury")
    of(store).reconcile([listed[0], assistant("Another answer."), *listed[2:]])
    of(store, "fork").reconcile(listed)
    assert places_holding(store, "Quixbury") == set()
    assert of(store, "fork").messages()[3] == assistant("No [forgotten], then.")


@pytest.mark.parametrize("compact", [False, True])
def test_an_older_snapshot_does_not_bring_back_what_was_deleted_since(store, compact):
    session = say(of(store), RULE)
    session.pin("home", "Farthingale")
    session.add(turns(0, 20))
    shown(session)
    saved = session.snapshot(compact=compact)
    for fact in store.user("ana").facts(reach="lasting"):
        store.user("ana").delete(fact.id)
    for name in ("chat", "copy"):
        restored = Session.restore(saved, name, store=store, replace=True)
        assert "walk 19" in shown(restored)
    assert places_holding(store, "Quixbury") | places_holding(store, "Farthingale") == set()


def test_nor_does_a_compact_snapshots_summary_bring_back_a_text(store):
    session = say(of(store), "We decided to hold the launch party in Quixbury.")
    session.add(turns(0, 20))
    saved = session.snapshot(compact=True)
    assert "Quixbury" in repr(saved["summaries"] + saved["facts"])
    session.forget(text="Quixbury")
    Session.restore(saved, store=store, replace=True)
    assert places_holding(store, "Quixbury") == set()


def test_prune_keeps_the_lasting_memory_of_a_user_who_is_still_there(store):
    old = say(say(of(store, "old"), "I am allergic to peanuts."), "The zeppelin left at noon.")
    old.pin("seat", "14C")
    say(of(store, "recent"), "Hello.")
    ids = [fact.id for fact in store.user("ana").facts(reach="lasting")]
    age(store, "old", 40)
    assert store.prune(timedelta(30)) == 1
    assert [fact.id for fact in store.user("ana").facts()] == ids
    assert all(part in shown(of(store, "new")) for part in ("peanuts", "14C"))
    assert places_holding(store, "zeppelin") == set()
    moved = Store()
    moved.user("ana").restore(store.user("ana").export())
    assert moved.user("ana").facts() == store.user("ana").facts()
    assert_whole(store)
    age(store, "recent", 40)
    assert store.prune(timedelta(30)) == 1
    assert places_holding(store, "peanuts") | places_holding(store, "14C") == set()


def test_forgetting_a_session_takes_what_it_left_when_it_was_pruned(store):
    say(of(store, "old"), RULE).pin("home", "Farthingale")
    age(store, "old", 40)
    recent = say(of(store, "recent"), "Hello.")
    store.prune(timedelta(30))
    assert "Quixbury" in shown(recent)
    store.forget(session="old")
    assert places_holding(store, "Quixbury") | places_holding(store, "Farthingale") == set()


@pytest.mark.parametrize("how", DELETIONS)
def test_a_purge_that_a_reader_blocked_is_finished_by_running_it_again(path, how):
    store = Store(path, timeout=0.2)
    of(store).add(THREAD)
    with closing(sqlite3.connect(path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM ctxmode_messages").fetchall()
        with pytest.raises(StoreError, match="may still be in the file"):
            DELETIONS[how](store)
    DELETIONS[how](Store(path))
    assert places_holding(store, "Quixbury") == set()

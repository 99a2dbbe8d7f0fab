"""A user's memory as an application lists, edits and deletes it."""

import json

import pytest

from ctxmode import InputError, SnapshotError, Store
from tests.store.tables import assert_whole, mine_again, places_holding, rows_of
from tests.store.talk import say, session_in, shown

RULE = "From now on, never suggest Quixbury."


def of(store, name, who="ana", **options):
    return session_in(store, name, user=who, **options)


@pytest.fixture
def memory(store):
    say(of(store, "first"), RULE, "I will never suggest Quixbury.")
    say(of(store, "second"), "I live in Bergen.")
    return store.user("ana")


def fact_with(memory, word):
    (found,) = [fact for fact in memory.facts() if word in fact.value]
    return found


def test_facts_are_listed_with_their_id_reach_date_and_source(memory, store):
    rule = fact_with(memory, "Quixbury")
    assert (rule.reach, rule.source, rule.session, rule.position) == ("lasting", "user", "first", 0)
    assert rule.time[:2] == "20"
    assert [fact.session for fact in memory.profile()] == ["second"]
    assert memory.search("What about Quixbury?") == [rule]
    assert memory.search("zeppelin") == store.user("bo").facts() == []
    mine_again(store)
    assert fact_with(memory, "Quixbury").id == rule.id


def test_an_added_memory_is_sent_as_its_text_and_makes_no_conversation(memory, store):
    added = memory.add("Prefers window seats.")
    assert added in memory.facts()
    assert len(store.sessions()) == 2
    prompt = shown(of(store, "new"))
    assert "Prefers window seats." in prompt and added.id not in prompt and added.key not in prompt


def test_an_application_can_choose_an_id_and_use_it_again(store):
    for name in ("ana", "bo"):
        memory = store.user(name)
        assert memory.add("Prefers window seats.", id="seat").id == "seat"
    with pytest.raises(InputError, match="already"):
        memory.add("Prefers the aisle.", id="seat")
    memory.delete("seat")
    assert [memory.add("Prefers the aisle.", id="seat")] == memory.facts()


def test_an_edit_keeps_the_id_and_outlives_a_new_judge_and_its_source(memory, store, other):
    warm = of(other, "new")
    assert "Quixbury" in shown(warm)
    rule = fact_with(memory, "Quixbury")
    for text in ("Never suggest Farthingale.", "Never suggest Oxhollow."):
        edited = memory.edit(rule.id, text)
        assert (edited.id, edited.value) == (rule.id, text)
    for change in (lambda: None, lambda: mine_again(store), lambda: store.forget(session="first")):
        change()
        assert fact_with(memory, "suggest") == edited
        prompt = shown(warm, "Why is the sky blue?")
        assert "Oxhollow" in prompt and "Quixbury" not in prompt and "Farthingale" not in prompt
    assert_whole(store)


def test_what_a_person_wrote_outranks_what_is_said_later(memory, store):
    added = memory.add("Never use emojis.")
    say(of(store, "third"), "You can use emojis again.")
    say(of(store, "third"), "Forget all my rules.")
    assert added in memory.facts()
    assert "Never use emojis." in shown(of(store, "new"))


def test_a_reach_can_be_changed_both_ways(memory, store):
    rule = fact_with(memory, "Quixbury")
    assert memory.edit(rule.id, reach="conversation").reach == "conversation"
    assert "Quixbury" not in shown(of(store, "new"), "Why is the sky blue?")
    assert [fact.id for fact in of(store, "first").facts() if "Quix" in fact.value] == [rule.id]
    assert [fact.id for fact in memory.facts(reach="conversation")] == [rule.id]
    memory.edit(rule.id, reach="lasting")
    assert "Quixbury" in shown(of(store, "new"), "Why is the sky blue?")


def test_a_pin_under_a_rules_key_takes_its_place_without_showing_the_key(memory, store):
    key = fact_with(memory, "Quixbury").key
    of(store, "first").pin(key, "Never suggest Oxhollow.")
    prompt = shown(of(store, "new"), "Why is the sky blue?")
    assert "Oxhollow" in prompt and key not in prompt and "Quixbury" not in prompt


def test_a_pin_can_be_edited_and_deleted(memory, store):
    pinning = of(store, "first")
    pinning.pin("seat", "14C")
    pin = fact_with(memory, "14C")
    assert "14C" in shown(pinning)
    memory.edit(pin.id, "22A")
    assert "seat: 22A" in shown(pinning)
    memory.delete(pin.id)
    assert "seat" not in shown(pinning)


def test_a_deleted_fact_is_gone_from_every_table_with_its_repeats_and_echoes(memory, store):
    say(of(store, "third"), RULE)
    shown(of(store, "second"))
    memory.delete(fact_with(memory, "Quixbury").id)
    mine_again(store)
    assert [fact.session for fact in memory.facts()] == ["second"]
    assert places_holding(store, "Quixbury") == set()
    assert_whole(store)


def test_deleting_a_fact_does_not_revive_what_it_had_replaced(store):
    say(of(store, "first"), "From now on, keep answers under 50 words.")
    say(of(store, "second"), "From now on, keep answers under 200 words.")
    memory = store.user("ana")
    memory.delete(fact_with(memory, "words").id)
    assert memory.facts() == []


def test_what_is_said_again_after_a_deletion_is_learned_anew(memory, store):
    memory.delete(fact_with(memory, "Quixbury").id)
    of(store, "third").reconcile([{"role": "user", "content": RULE}])
    assert fact_with(memory, "Quixbury").session == "third"


def test_an_export_is_json_and_restores_whole_into_another_store(memory, store):
    memory.add("Prefers window seats.")
    memory.edit(fact_with(memory, "Quixbury").id, "Never suggest Oxhollow.")
    of(store, "second").pin("seat", "14C")
    say(of(store, "private", learn=False), "The zeppelin left.")
    say(of(store, "theirs", "bo"), "I live in Farthingale.")
    data = json.dumps(memory.export())
    assert "zeppelin" in data and "Farthingale" not in data
    copy = Store()
    for _ in range(2):
        copy.user("ana").restore(json.loads(data))
    assert copy.user("ana").facts() == memory.facts()
    assert of(copy, "private").messages() == of(store, "private").messages()
    assert not of(copy, "new").search("zeppelin")
    assert_whole(copy)
    with pytest.raises(SnapshotError, match="not this user's"):
        copy.user("bo").restore(data)


def test_a_shared_memory_moves_by_export_and_by_copy(store):
    added = store.shared("acme").add("Refunds take 30 days.")
    exported, copied = Store(), Store()
    exported.shared("acme").restore(store.shared("acme").export())
    for _ in range(2):
        store.copy_to(copied)
    assert exported.shared("acme").facts() == copied.shared("acme").facts() == [added]
    assert store.forget(shared="acme") == 1
    assert places_holding(store, "Refunds") == set()


async def test_each_method_has_an_async_twin():
    memory = Store().user("ana")
    added = await memory.aadd("I live in Bergen.")
    edited = await memory.aedit(added.id, "I live in Oslo.")
    assert (
        await memory.afacts() == await memory.aprofile() == await memory.asearch("Oslo") == [edited]
    )
    data = await memory.aexport()
    await memory.adelete(added.id)
    await memory.arestore(data)
    assert await memory.afacts() == []


BAD = {
    "an unknown id": lambda memory, own, foreign: memory.edit("nothing", "Text."),
    "another user's id": lambda memory, own, foreign: memory.edit(foreign, "Text."),
    "deleting another user's": lambda memory, own, foreign: memory.delete(foreign),
    "an id that is not text": lambda memory, own, foreign: memory.delete(None),
    "an empty text": lambda memory, own, foreign: memory.add(" "),
    "an empty edit": lambda memory, own, foreign: memory.edit(own, ""),
    "no change": lambda memory, own, foreign: memory.edit(own),
    "an unknown reach": lambda memory, own, foreign: memory.edit(own, reach="forever"),
    "too long": lambda memory, own, foreign: memory.add("x" * 200_000),
    "another kind of file": lambda memory, own, foreign: memory.restore({"messages": []}),
}


@pytest.mark.parametrize("kind", BAD)
def test_bad_input_gets_a_clear_error_and_changes_nothing(kind):
    store = Store()
    own, foreign = (store.user(name).add("Never text me.").id for name in ("ana", "bo"))
    before = rows_of(store)
    with pytest.raises(InputError):
        BAD[kind](store.user("ana"), own, foreign)
    assert rows_of(store) == before

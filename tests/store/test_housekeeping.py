"""Listing, moving and pruning."""

from datetime import timedelta

import pytest

from ctxmode import InputError, Store
from tests.store.tables import age, assert_whole, places_holding, rows_of
from tests.store.talk import POLICY, QUESTION, assistant, chat, embedder, session_in, turn, user


def test_sessions_are_listed_newest_first(store):
    for name, owner, days in (("a", "ana", 1), ("b", None, 3), ("c", "ana", 2)):
        session_in(store, name, user=owner).add(turn(0) * days)
        age(store, name, days)
    listed = [(info.id, info.user, info.messages) for info in store.sessions()]
    assert listed == [("a", "ana", 2), ("c", "ana", 4), ("b", None, 6)]
    assert [info.id for info in store.sessions(user="ana")] == ["a", "c"]
    assert store.sessions(user="bo") == []
    store.user("cy").add("Never text me.")
    store.shared("acme").add("Quote in euros.")
    assert store.users() == ["ana", "cy"]


def test_everything_moves_to_postgresql_and_back(path, postgres_url, tmp_path):
    source = Store(path)
    session = session_in(source, user="ana", policy=POLICY.replace(snapshot_every=5))
    session.add(user("Never text me \0 \ud83d."))
    session.reconcile([user("Never call me.")])
    chat(session, 0, 20)
    session_in(source, embedder=embedder).search("violin")
    session_in(source, "sibling", user="ana").pin("cache", "Redis")
    source.user("ana").add("Never fax me.")
    session.forget(text="lantern")
    session.add(user("Read the twenty parts."))
    for number in range(20):
        function = {"name": "read_file", "arguments": f'{{"path": "part{number}.py"}}'}
        result = {"role": "tool", "tool_call_id": "c", "content": "value = 1\n" * 40}
        session.add(assistant(None, tool_calls=[{"id": "c", "function": function}]), result)
    session.assemble()
    assert [table for table, rows in rows_of(source).items() if not rows] == []

    assert source.copy_to(postgres_url) == 2
    assert Store(postgres_url).copy_to(tmp_path / "back.db") == 2

    def renumbered(store):
        tables = rows_of(store)
        names = {row.pop("id"): row["name"] for row in tables["sessions"]}
        # An owner's memories are numbered afresh, after any that the target has.
        afresh = dict.fromkeys(("key", "owner_number", "version"))
        del tables["owners"], tables["meta"]
        return {
            table: [row | afresh | {"session": names.get(row.get("session"))} for row in rows]
            for table, rows in tables.items()
        }

    stores = [source, Store(postgres_url), Store(tmp_path / "back.db")]
    assert renumbered(stores[0]) == renumbered(stores[1]) == renumbered(stores[2])
    prompts = [session_in(store).assemble(QUESTION).messages for store in stores]
    assert prompts[0] == prompts[1] == prompts[2]
    session_in(stores[1], "new").add(turn(0))
    assert_whole(stores[1])


def test_a_copy_can_be_run_again_and_overwrites_nothing(store):
    source = Store()
    session_in(source, "a").add(turn(0))
    assert source.copy_to(store) == 1
    session_in(source, "b").add(turn(1))
    assert source.copy_to(store) == 1
    session_in(store, "a").add(turn(2))
    before = rows_of(store)
    with pytest.raises(InputError, match="different session 'a'"):
        source.copy_to(store)
    assert rows_of(store) == before


def test_a_copy_needs_somewhere_else_to_go(store, location):
    for target in (store, location, None, ":memory:"):
        with pytest.raises(InputError, match="another Store"):
            store.copy_to(target)


def test_prune_goes_by_the_last_write(store):
    for number, name in enumerate(["old", "read", "written", "recent"]):
        session_in(store, name, user="ana").add(turn(number))
        age(store, name, 29 if name == "recent" else 31)
    assert "kayak" in repr(session_in(store, "recent").assemble("And the kayak?").messages)
    session_in(store, "read").assemble(QUESTION)
    session_in(store, "written").add(turn(5))
    assert store.prune(timedelta.max) == 0
    assert store.prune(timedelta(days=30)) == 2
    assert [info.id for info in store.sessions()] == ["written", "recent"]
    assert places_holding(store, "kayak") == set()
    assert_whole(store)


@pytest.mark.parametrize(
    "act",
    [
        lambda store: store.prune(30),
        lambda store: store.prune(timedelta(-1)),
        lambda store: store.forget(),
        lambda store: store.forget(user=""),
        lambda store: store.forget(session="chat", user="ana"),
    ],
)
def test_an_unclear_order_to_delete_deletes_nothing(act):
    store = Store()
    session_in(store).add(turn(0))
    with pytest.raises(InputError):
        act(store)
    assert len(store.sessions()) == 1

"""A worker's cache never outlives the truth."""

import pytest

from ctxmode import Session, Store
from ctxmode.runtime.caches import cache_of
from tests.store.talk import (
    POLICY,
    QUESTION,
    chat,
    embedder,
    session_in,
    summariser,
    turn,
    turns,
    user,
)
from tests.store.workers import in_processes

KEEPING = POLICY.replace(snapshot_every=5)
NEWS = user("Never call me. My violin is now green.", created_at="2025-02-01T00:00:00+00:00")


def opened(store, name="chat", **options):
    return session_in(store, name, user="ana", policy=KEEPING, embedder=embedder, **options)


def edit(session, keep, then=()):
    session.reconcile([*session.messages()[:keep], NEWS, *then])


def clear_and_refill(store):
    opened(store).clear()
    opened(store).add(turns(100, 121))


def edit_twice(store):
    edit(opened(store), 4, turns(50, 70))
    edit(opened(store), 30, turns(80, 90))


def restore(store):
    source = chat(opened(None), 30, 55)
    Session.restore(source.snapshot(), store=store, replace=True)


CHANGES = {
    "add": lambda store: opened(store).add(NEWS),
    "system prompt": lambda store: opened(store).add({"role": "system", "content": "Be grand."}),
    "compaction": lambda store: chat(opened(store), 20, 40),
    "model summary": lambda store: opened(store, llm=summariser).flush(),
    "edit": lambda store: edit(opened(store), 10),
    "edit to the same length": lambda store: edit(opened(store), 40),
    "two edits": edit_twice,
    "pin": lambda store: opened(store).pin("cache", "Valkey"),
    "unpin": lambda store: opened(store).unpin("cache"),
    "task": lambda store: opened(store).switch_task("tax"),
    "rollback": lambda store: opened(store).rollback(1),
    "restore": restore,
    "forget a message": lambda store: opened(store).forget(message=3),
    "forget a fact": lambda store: opened(store).forget(fact="cache"),
    "forget a text": lambda store: opened(store).forget(text="violin"),
    "clear": lambda store: opened(store).clear(),
    "clear and refill": clear_and_refill,
    "a new sibling": lambda store: opened(store, "new").add(NEWS),
    "a sibling grows": lambda store: opened(store, "sibling").add(NEWS),
    "a sibling is edited": lambda store: edit(opened(store, "sibling"), 0),
    "a sibling goes": lambda store: store.forget(session="sibling"),
    "an added memory": lambda store: store.user("ana").add("Never fax me."),
    "an edited memory": lambda store: (m := store.user("ana")).edit(m.facts()[-1].id, "Memcached"),
    "the user goes": lambda store: store.forget(user="ana"),
}


def view(session):
    return {
        "prompt": session.assemble(QUESTION).messages,
        "hits": [(hit.session, hit.position, hit.text) for hit in session.search("violin", k=50)],
        "facts": session.facts(history=True),
        "summaries": session.summaries(),
    }


@pytest.fixture(scope="module")
def original():
    store = Store()
    opened(store, "sibling").add(turn(9))
    session = opened(store, llm=summariser)
    session.pin("cache", "Redis")
    session.add({"role": "system", "content": "Be brief."})
    # With no calls allowed, the summaries wait for a model.
    waiting = KEEPING.replace(model_calls=0)
    chat(session_in(store, policy=waiting, llm=summariser), 0, 20)
    return store


def assert_notices(store, change):
    warm = opened(store)
    before = view(warm)
    change()
    cold = Store()
    store.copy_to(cold)
    assert view(warm) == view(opened(cold)) != before


@pytest.mark.parametrize("kind", CHANGES)
def test_a_warm_cache_notices_another_store_object(original, store, other, kind):
    original.copy_to(store)
    assert_notices(store, lambda: CHANGES[kind](other))


def test_a_warm_cache_notices_another_process(original, store, location):
    original.copy_to(store)
    for kind in ("add", "edit", "forget a text", "clear and refill"):
        change = CHANGES[kind]
        assert_notices(store, lambda change=change: in_processes(lambda: change(Store(location))))


def test_the_cache_is_bounded_and_loses_nothing():
    store = Store(cache_mb=0.1)
    for number in range(20):
        session_in(store, f"chat {number}").add(turn(1))
        session_in(store, f"chat {number}").search("violin")
    assert 0 < len(cache_of(store)._held) <= 5
    assert session_in(store, "chat 0").search("violin")

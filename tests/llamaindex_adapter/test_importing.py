from datetime import UTC, datetime

import pytest
from llama_index.core.memory import Memory
from llama_index.core.storage.chat_store import SimpleChatStore

from ctxmode import InputError, Store
from ctxmode_llamaindex import aimport_chat_store, import_chat_store
from tests.llamaindex_adapter.talk import RULE, engine_of, long_talk, memory_of, texts, turns


def owner(key):
    return key.partition("-")[0]


def test_every_key_is_imported_once_for_its_user(server):
    old, store = SimpleChatStore(), Store()
    old.set_messages("ana-1", turns(RULE, "Fine."))
    old.set_messages("bo-1", turns("Hello", "Hi"))
    assert import_chat_store(old, store=store, user=owner) == {"ana-1": 2, "bo-1": 2}
    engine_of("simple", server, memory_of("ana-1", store=store, user="ana")).chat("Go on.")
    old.set_messages("bo-1", turns("Hello", "Hi", "More", "Yes"))
    assert import_chat_store(old, store=store, user=owner) == {"ana-1": 0, "bo-1": 2}
    assert texts(memory_of("ana-1", store=store, user="ana").get_all())[::2] == [RULE, "Go on."]
    for user in ("ana", "bo"):
        engine_of("simple", server, memory_of(store=store, user=user)).chat("Find me a flight.")
    assert [RULE in request.text for request in server.requests[1:]] == [True, False]


async def test_a_memorys_archived_messages_come_too_with_their_times(monkeypatch):
    then = datetime(2024, 3, 1, 9, tzinfo=UTC)
    memory, store = Memory.from_defaults("chat", token_limit=1000), Store()
    with monkeypatch.context() as patch:
        patch.setattr("time.time_ns", lambda: int(then.timestamp()) * 10**9)
        await memory.aput_messages(long_talk())
    assert len(await memory.aget()) < len(long_talk())
    await aimport_chat_store(memory.sql_store, store=store)
    imported = memory_of("chat", store=store)
    assert texts(imported.get_all()) == texts(long_talk())
    assert imported.session.search("night flight")[0].time.startswith("2024-03-01")


def test_an_old_value_that_is_imported_last_does_not_become_the_newest():
    old, store = SimpleChatStore(), Store()
    old.set_messages("2025", turns("Always call me Captain.", "Fine."))
    old.set_messages("2023", turns("Always call me Skipper.", "Fine."))
    import_chat_store(old, store=store, user="ana", time=lambda key: datetime(int(key), 1, 1))
    said = " ".join(texts(memory_of(store=store, user="ana").get(input="Hello")))
    assert "Captain" in said and "Skipper" not in said


@pytest.mark.parametrize(
    ("given", "options"),
    [({}, {"store": Store()}), (SimpleChatStore(), {"store": None, "keys": "a"})],
)
def test_bad_input_is_refused(given, options):
    with pytest.raises(InputError):
        import_chat_store(given, **options)

"""A store that is dropped without being closed gives back its files and its memory."""

import gc
import os
import weakref
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from ctxmode import Policy, Session, Store, stores
from tests.store.talk import (
    POLICY,
    QUESTION,
    assistant,
    chat,
    embedder,
    session_in,
    turn,
    turns,
    user,
)
from tests.store.workers import PATIENCE


def open_files():
    return len(os.listdir("/dev/fd"))


@pytest.fixture
def no_collector():
    """A busy server may not collect cycles before it runs out of files."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("where", [None, "chats.db"])
def test_a_dropped_store_is_freed(tmp_path, where):
    session = chat(
        Session(store=Store(where and tmp_path / where), user="ana", policy=POLICY), 0, 20
    )
    database = session.store._database
    held = [weakref.ref(thing) for thing in (session.store, database, database._engine)]
    del session, database
    gc.collect()
    assert [reference() for reference in held] == [None] * 3


def test_a_store_for_each_request_leaves_no_file_open(location, no_collector):
    def serve(number):
        session = session_in(Store(location), user="ana")
        session.add(turn(number))
        session.assemble(QUESTION)

    serve(0)
    before = open_files()
    for number in range(10):
        serve(number)
    assert open_files() <= before


def test_paths_in_rotation_keep_a_bounded_number_of_files_open(tmp_path, monkeypatch, no_collector):
    monkeypatch.setattr(stores, "_opened", stores.LRUCache(3))
    counts = []
    for _ in range(3):
        for tenant in range(4):
            session_in(tmp_path / f"{tenant}.db").add(turn(0))
        counts.append(open_files())
    assert len(set(counts)) == 1


def test_a_slow_formatter_or_tokenizer_holds_up_no_other_user(store):
    running, served = Event(), Event()

    def slow(text):
        if "zeppelin" in text and armed:
            running.set()
            assert served.wait(PATIENCE)
        return text.split()

    call = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    loop = [user("Go."), assistant(None, tool_calls=[call])]
    loop.append({"role": "tool", "tool_call_id": "c1", "content": "A zeppelin."})
    for number, setting in enumerate(
        [{"tool_formatters": {"find": lambda text: str(slow(text))}}, {"tokenizer": slow}]
    ):
        armed = False
        session_in(store, f"slow {number}", user="ana").add(loop)
        armed, session = (
            True,
            Session(f"slow {number}", store=store, user="ana", policy=Policy(**setting)),
        )
        with ThreadPoolExecutor(2) as pool:
            prompt = pool.submit(session.assemble)
            assert running.wait(PATIENCE)
            pool.submit(chat, session_in(store, "quick", user="bo"), 0, 1).result(10)
            served.set()
            assert "zeppelin" in repr(prompt.result().messages)
        running.clear()
        served.clear()


def test_a_prompt_is_built_again_if_the_log_was_edited_under_it(store, other):
    def edit_once(text):
        if not edited:
            edited.append(session_in(other).reconcile([user("Something else.")]))
        return text.split()

    edited = [True]
    session = Session("chat", store=store, policy=Policy(tokenizer=edit_once))
    session_in(store).add(turns(0, 3))
    edited.clear()
    assert "kayak" not in repr(session.assemble("Well?").messages)
    assert edited


def test_a_setting_that_does_not_place_the_window_forces_no_compaction(store):
    session = chat(session_in(store), 0, 30)
    before = session.assemble(QUESTION)
    after = session_in(store, policy=POLICY.replace(overflow_retries=5)).assemble(QUESTION)
    assert (after.report.compacted, after.messages) == (False, before.messages)


def test_two_functions_are_two_embedders(store):
    def made(sign):
        return lambda texts: [[sign * number for number in row] for row in embedder(texts)]

    kinds = [made(1), made(-1), lambda texts: embedder(texts), lambda texts: embedder(texts[::1])]
    names = [Session(embedder=one)._context.models.embedder_name for one in [*kinds, made(1)]]
    assert len(set(names)) == 4 and names[0] == names[-1]

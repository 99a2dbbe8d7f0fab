"""Timeouts, exits, kills, damage and a connection pooler."""

import asyncio
import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from ctxmode import Store, StoreError
from ctxmode.runtime import background
from tests.store.tables import assert_whole
from tests.store.talk import POLICY, QUESTION, chat, session_in, summariser, turns, user
from tests.store.workers import PATIENCE, fork
from tests.support import pgbouncer, postgres


async def test_writes_land_in_the_order_in_which_they_were_called(store):
    sizes = random.Random(0).choices([1, 1, 3000], k=40)
    said = [user(f"{number} " + "word " * size) for number, size in enumerate(sizes)]
    await asyncio.gather(*(session_in(store).aadd(message) for message in said))
    assert session_in(store).messages() == said


async def test_a_retry_after_a_timeout_doubles_nothing(store):
    chance, said, timeouts = random.Random(1), [user(f"Line {n}.") for n in range(120)], 0
    for message in said:
        for limit in (chance.uniform(0, 0.004), chance.uniform(0, 0.004), PATIENCE):
            try:
                await asyncio.wait_for(session_in(store).aadd(message), limit)
                break
            except TimeoutError:
                timeouts += 1
    assert session_in(store).messages() == said
    assert timeouts


async def test_a_write_that_was_given_up_before_its_commit_is_not_made(store):
    running, release = threading.Event(), threading.Event()

    def slow(text):
        running.set()
        release.wait(PATIENCE)
        return text.split()

    session = session_in(store, policy=POLICY.replace(tokenizer=slow))
    adding = asyncio.create_task(session.aadd(user("Never mind this one.")))
    await asyncio.to_thread(running.wait, PATIENCE)
    adding.cancel()
    with suppress(asyncio.CancelledError):
        await adding
    release.set()
    for _ in range(2):
        await session.aadd(user("The same twice, on purpose."))
    assert session.messages() == [user("The same twice, on purpose.")] * 2


@pytest.fixture
def hanging():
    running, release = threading.Event(), threading.Event()

    def llm(messages):
        running.set()
        release.wait()

    llm.running = running
    yield llm
    release.set()


def finishes(function):
    """In a process of its own, up to its exit. The model's timeout is far longer than we wait."""
    (process := fork.Process(target=function)).start()
    process.join(PATIENCE)
    process.kill()
    return process.exitcode == 0


def test_a_model_that_hangs_does_not_hold_up_the_exit(path, hanging, monkeypatch):
    monkeypatch.setattr(background, "_GRACE_SECONDS", 0.01)
    patient = POLICY.replace(model_timeout=3600)

    async def give_up():
        prompt = asyncio.create_task(
            session_in(path, llm=hanging, policy=patient).aassemble(QUESTION)
        )
        await asyncio.to_thread(hanging.running.wait)
        prompt.cancel()

    def close():
        with session_in(
            path, "other", llm=hanging, policy=patient.replace(background=True)
        ) as session:
            session.assemble(QUESTION)
            hanging.running.wait()

    for name in ("chat", "other"):
        session_in(path, name).add(turns(0, 20))
    assert finishes(lambda: asyncio.run(give_up())) and finishes(close)
    for name in ("chat", "other"):
        (session := session_in(path, name, llm=summariser)).flush()
        assert "pending" not in {summary.origin for summary in session.summaries(all=True)}


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="only Linux has files without a name")
def test_a_kill_during_a_snapshot_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda file: os.kill(os.getpid(), signal.SIGKILL))
    assert not finishes(lambda: chat(session_in(None), 0, 5).snapshot(tmp_path / "chat.json"))
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_file_gives_a_store_error_or_goes_on(path, tmp_path):
    with Store(path) as store:
        session = chat(session_in(store, user="ana"), 0, 15)
        session.add(user("From now on, never text me. My order is AB-1234."))
        session.pin("seat", "14C")
    whole, chance, refused = path.read_bytes(), random.Random(2), 0
    written = [place for place, byte in enumerate(whole) if byte]
    for number in range(int(os.environ.get("CTXMODE_DAMAGES", "150"))):
        damaged = bytearray(whole)
        for place in chance.sample(written, 4):
            damaged[place] = chance.randrange(256)
        (copy := tmp_path / f"{number}.db").write_bytes(damaged)
        try:
            with Store(copy) as store:
                store.sessions()
                session = store.session("chat", policy=POLICY)
                session.messages(), session.facts(), session.search("violin")
                chat(session, 15, 16).snapshot()
        except StoreError:
            refused += 1
        copy.unlink()
    assert refused


def test_workers_share_a_few_connections_through_pgbouncer(server):
    postgres.require(None if pgbouncer.program() else "PgBouncer is not installed")

    def work(number):
        session = session_in(stores[number % 2], f"chat {number}", user="ana")
        session.add(user(f"From now on, never mention Zq{number}x."))
        chat(session, 0, 40).forget(text=f"Zq{number}x")
        return len(session.messages())

    with pgbouncer.in_front_of(server) as through, ThreadPoolExecutor(4) as pool:
        url = through(server.new_database())
        stores = [Store(url), Store(url)]
        assert list(pool.map(work, range(4))) == [81] * 4
        assert_whole(stores[0])
        for store in stores:
            store.close()

"""Several workers on one session: threads, asyncio tasks and processes."""

import asyncio
import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from ctxmode import Store
from tests.store.tables import assert_whole, places_holding, rows_of
from tests.store.talk import (
    POLICY,
    QUESTION,
    embedder,
    orders_in,
    session_in,
    summariser,
    turn,
    turns,
    user,
)
from tests.store.workers import PATIENCE, in_processes
from tests.support.prompts import assert_valid

ROUNDS = 6


def batch(writer, number):
    first = 100 * writer + 2 * number
    return [user(f"My order is AB-{7000 + first}."), *turns(first, first + 2)]


def noting(asked):
    def llm(messages):
        asked.append(json.dumps(messages))
        return summariser(messages)

    return llm


def write(store, writer):
    asked = []
    session = session_in(store, llm=noting(asked), embedder=embedder)
    for number in range(ROUNDS):
        session.add(batch(writer, number))
        assert_valid(session.assemble(QUESTION).messages)
    return asked


async def awrite(store, writer):
    asked = []

    async def llm(messages):
        await asyncio.sleep(0)
        return noting(asked)(messages)

    session = session_in(store, llm=llm, embedder=embedder)
    for number in range(ROUNDS):
        await session.aadd(batch(writer, number))
        assert_valid((await session.aassemble(QUESTION)).messages)
    return asked


def with_threads(stores, location):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(write, stores * 2, range(4)))


def with_tasks(stores, location):
    async def together():
        return await asyncio.gather(*map(awrite, stores * 2, range(4)))

    return asyncio.run(together())


def with_processes(stores, location):
    return in_processes(*(partial(write, location, writer) for writer in range(4)))


@pytest.mark.parametrize("run", [with_threads, with_tasks, with_processes])
def test_four_writers_lose_nothing_and_repeat_nothing(store, other, location, run):
    asked = [request for some in run([store, other], location) for request in some]
    session = session_in(store, llm=noting(asked))
    session.flush()

    log = session.messages()
    adds = [log[start : start + 5] for start in range(0, len(log), 5)]
    assert len(adds) == 4 * ROUNDS
    for writer in range(4):
        own = [batch(writer, number) for number in range(ROUNDS)]
        assert [add for add in adds if add in own] == own
    orders = orders_in(session.facts(history=True))
    assert [fact.position for fact in orders] == list(range(0, len(log), 5))

    tree = session.summaries(all=True)
    leaves = [summary for summary in tree if summary.level == 0]
    assert len(leaves) > 1
    assert [s.start for s in leaves] == [0, *(s.end for s in leaves[:-1])]
    assert "pending" not in {summary.origin for summary in tree}
    assert set(Counter(asked).values()) == {1}
    assert_whole(store)


def test_workers_given_the_same_list_write_it_once(store, location):
    def follow():
        for stop in range(1, 8):
            session_in(location).reconcile(turns(0, stop))

    in_processes(follow, follow, follow)
    assert session_in(store).messages() == turns(0, 7)
    assert_whole(store)


def test_forgetting_from_several_sessions_at_once_does_not_deadlock(store, other):
    def work(number):
        session = session_in([store, other][number % 2], f"chat {number}", user="ana")
        for step in range(3):
            session.add(user(f"Look at zq{number}x{step} here."))
            session.assemble()
            session.forget(text=f"zq{number}x{step}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert "messages" not in places_holding(store, "zq")
    assert_whole(store)


CHANGES = {
    "append": (lambda session: session.add(turn(500)), turns(0, 20) + turn(500)),
    "edit": (lambda session: session.reconcile(turns(500, 520)), turns(500, 520)),
    "clear": (lambda session: session.clear(), []),
    "clear and refill": (lambda s: (s.clear(), s.add(turns(500, 520))), turns(500, 520)),
}


def in_a_thread(location, change):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: change(session_in(location))).result(PATIENCE)


def in_a_process(location, change):
    in_processes(lambda: change(session_in(location)))


def assert_change_stands(store, kind):
    session = session_in(store)
    assert session.messages() == CHANGES[kind][1]
    assert_whole(store)
    summaries = session.summaries(all=True)
    assert ("walk 0" in repr(summaries)) == (kind == "append")
    assert any(summary.origin == "model" for summary in summaries) or kind != "append"
    assert bool(store.sessions()) == (kind != "clear")
    if "clear" in kind:
        assert "walk 0." not in repr(rows_of(store))


@pytest.mark.parametrize("kind", CHANGES)
@pytest.mark.parametrize("elsewhere", [in_a_thread, in_a_process])
def test_a_change_while_the_summariser_runs(store, location, elsewhere, kind):
    running, changed = threading.Event(), threading.Event()

    def llm(messages):
        running.set()
        changed.wait(PATIENCE)
        return summariser(messages)

    session = session_in(store, llm=llm)
    session.add(turns(0, 20))
    with ThreadPoolExecutor(1) as pool:
        prompt = pool.submit(session.assemble, QUESTION)
        assert running.wait(PATIENCE)
        elsewhere(location, CHANGES[kind][0])
        changed.set()
        assert_valid(prompt.result().messages)
    assert_change_stands(store, kind)


@pytest.mark.parametrize("kind", CHANGES)
async def test_a_change_by_another_task_while_the_summariser_runs(store, kind):
    running, changed = asyncio.Event(), asyncio.Event()

    async def llm(messages):
        running.set()
        await changed.wait()
        return summariser(messages)

    session = session_in(store, llm=llm)
    await session.aadd(turns(0, 20))
    prompt = asyncio.create_task(session.aassemble(QUESTION))
    await asyncio.wait_for(running.wait(), PATIENCE)
    await asyncio.to_thread(CHANGES[kind][0], session_in(store))
    changed.set()
    assert_valid((await prompt).messages)
    assert_change_stands(store, kind)


def test_what_is_forgotten_while_the_summariser_runs_stays_forgotten(store, other):
    def llm(messages):
        session_in(other).forget(text="kayak")
        return summariser(messages)

    session = session_in(store, llm=llm, policy=POLICY.replace(model_calls=1))
    session.add(turns(0, 20))
    session.assemble(QUESTION)
    assert session.summaries()
    assert places_holding(store, "kayak") == set()


def test_no_transaction_is_open_while_a_model_runs(location):
    store, open_now, seen = Store(location), [], {}
    begun = store._database._begun

    class Watched:
        def __init__(self, write):
            self.inner = begun(write)

        def __enter__(self):
            open_now.append(self)
            return self.inner.__enter__()

        def __exit__(self, *error):
            open_now.remove(self)
            return self.inner.__exit__(*error)

    def watching(name, model):
        def call(argument):
            seen[name] = max(seen.get(name, 0), len(open_now))
            return model(argument)

        return call

    store._database._begun = Watched
    models = {"llm": summariser, "embedder": embedder, "ner": lambda text: []}
    policy = POLICY.replace(extract_facts=True, intents=watching("intents", lambda text: "walks"))
    session = session_in(store, policy=policy, **{n: watching(n, m) for n, m in models.items()})
    session.add(turns(0, 20))
    session.assemble(QUESTION)
    session.flush()
    session.search("violin")
    session.forget(text="kayak")
    assert seen == {"llm": 0, "embedder": 0, "ner": 0, "intents": 0}

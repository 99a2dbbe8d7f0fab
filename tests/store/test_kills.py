"""`kill -9` at random moments. CTXMODE_KILLS sets how many, for each database."""

import os
import random
import signal
import time
from functools import partial
from itertools import count

from ctxmode import Store
from ctxmode.store import session_rows
from tests.store.tables import assert_whole
from tests.store.talk import POLICY, QUESTION, orders_in, session_in, turns, user
from tests.store.workers import PATIENCE, fork

KILLS = int(os.environ.get("CTXMODE_KILLS", "20"))
KILLS_A_SESSION = 5
STEPS = ("add", "pin", "add", "assemble", "edit")


def said(step):
    return [*turns(4 * step, 4 * step + 4), user(f"My order is AB-{1000 + step}.")]


def expected(steps):
    """The log, the set-aside tails and the pins after this many steps."""
    log, branches, pins = [], [], []
    for step in range(steps):
        match STEPS[step % len(STEPS)]:
            case "add":
                log += said(step)
            case "pin":
                pins.append(str(step))
            case "edit":
                branches.append([log.pop()])
                log.append(said(step)[-1])
    return log, branches, pins


def work(location, name, first, sender):
    session = session_in(location, name, policy=POLICY.replace(snapshot_every=1))
    summarised = 0
    for step in count(first):
        sender.send((step, summarised))
        match STEPS[step % len(STEPS)]:
            case "add":
                session.add(said(step))
            case "pin":
                session.pin("step", step)
            case "assemble":
                session.assemble(QUESTION)
                summarised = max((summary.end for summary in session.summaries()), default=0)
            case "edit":
                session.reconcile(expected(step + 1)[0])


def killed(job, chance):
    """The step that the worker was in, and how far it had seen the log summarised."""
    receiver, sender = fork.Pipe(duplex=False)
    worker = fork.Process(target=job, args=(sender,))
    worker.start()
    sender.close()
    try:
        # Timed by the worker's own pace, so that a slow machine is not always killed early.
        for _ in range(chance.randrange(1, 8)):
            begun = time.monotonic()
            assert receiver.poll(PATIENCE)
            last = receiver.recv()
        time.sleep(chance.uniform(0, min(2 * (time.monotonic() - begun), 0.2)))
    finally:
        worker.kill()
        worker.join()
    assert worker.exitcode == -signal.SIGKILL
    while True:
        try:
            last = receiver.recv()
        except EOFError:
            return last


def test_no_acknowledged_write_is_lost_and_none_is_half_written(location):
    chance, most_summarised = random.Random(6), 0
    # Loads the tokenizer and the word lists once, for all the workers.
    warm = session_in(None)
    warm.add(turns(0, 20), user("My order is AB-1000."))
    warm.assemble(QUESTION)
    for kill in range(KILLS):
        if kill % KILLS_A_SESSION == 0:
            name, step = f"chat {kill}", 0
        step, summarised = killed(partial(work, location, name, step), chance)
        with Store(location) as store:
            with store._database.transaction(write=True) as db:
                session_rows.take(
                    db, name
                )  # Waits for a commit that the server has already received.
            session = session_in(store, name)
            facts = session.facts(history=True)
            pins = [fact.value for fact in facts if fact.kind == "pin"]
            found = session.messages(), session.branches(), pins
            step += found != expected(step)
            assert found == expected(step)
            orders = [m["content"][12:-1] for m in found[0] if m["content"].startswith("My order")]
            assert [fact.value for fact in orders_in(facts)] == orders
            assert max((s.end for s in session.summaries()), default=0) >= summarised
            most_summarised = max(most_summarised, summarised)
            assert_whole(store)
            if kill % KILLS_A_SESSION == KILLS_A_SESSION - 1:
                session.clear()
    assert most_summarised
    if not isinstance(location, str):
        assert Store(location)._database._run("PRAGMA integrity_check") == [("ok",)]

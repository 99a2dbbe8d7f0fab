"""Measures that need a process of their own."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.speed.turns import POLICY, Script, take_turn
from ctxmode import Session, Store

SPAWN = multiprocessing.get_context("spawn")


def apart(function, *arguments):
    with ProcessPoolExecutor(1, SPAWN) as pool:
        return pool.submit(function, *arguments).result()


def megabytes(name):
    """VmRSS is what is resident now, and VmHWM the most that ever was. Linux only."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name)) / 1024


def importing(data, size, store):
    """Seconds and peak MB to add a history and build the first prompt, which summarises it."""
    history = Script(data).history(size)
    Session(policy=POLICY).assemble("Warm up")
    before, start = megabytes("VmRSS"), perf_counter()
    session = Session("chat", policy=POLICY, store=store)
    session.add(history)
    session.assemble("What did we talk about?")
    return perf_counter() - start, megabytes("VmHWM") - before


def reopening(data, store):
    """Seconds for a new process's first turn, and peak MB above the import after 200 more."""
    before = megabytes("VmRSS")
    first, *rest = islice(Script(data).turns(), 201)
    start = perf_counter()
    session = Session("chat", policy=POLICY, store=store)
    take_turn(session, *first)
    seconds = perf_counter() - start
    for turn in rest:
        take_turn(session, *turn)
    return seconds, megabytes("VmHWM") - before


def serving(data, path, cache_mb, users=10_000):
    """Peak MB, beyond what the first turn loads, while each of many users has a turn."""
    script, store = Script(data), Store(path, cache_mb=cache_mb)
    before = None
    for number, turn in enumerate(islice(script.turns(), users)):
        session = Session(f"chat-{number}", policy=POLICY, store=store, user=f"user-{number}")
        session.add(script.history(6, 6 * number))
        take_turn(session, *turn)
        before = before or megabytes("VmRSS")
    return megabytes("VmHWM") - before


def import_seconds():
    code = "import time; t = time.perf_counter(); import ctxmode; print(time.perf_counter() - t)"
    return median(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(7))


def _work(data, url, name, barrier, seconds, counts):
    script = Script(data)
    session = Session(name, policy=POLICY, store=url)
    session.add(script.history(1000))
    turns = script.turns()
    take_turn(session, *next(turns))
    barrier.wait()
    done, end = 0, perf_counter() + seconds
    while perf_counter() < end:
        take_turn(session, *next(turns))
        done += 1
    counts.put(done)


def turns_a_second(data, url, workers, seconds=8):
    """Each worker has its own session of 1,000 messages."""
    barrier, counts = SPAWN.Barrier(workers), SPAWN.Queue()
    for number in range(workers):
        arguments = (data, url, f"{workers}-{number}", barrier, seconds, counts)
        SPAWN.Process(target=_work, args=arguments).start()
    return sum(counts.get(timeout=300) for _ in range(workers)) / seconds

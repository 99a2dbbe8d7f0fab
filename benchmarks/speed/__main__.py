"""The cost of a turn without model time, beside the peers, on real text and a SQLite file.

pip install langmem orjson
python -m benchmarks.speed CASES [--only peers length ...]
"""

import argparse
import tempfile
import warnings
from collections import Counter
from itertools import islice
from pathlib import Path

from sqlalchemy import Engine, event

from benchmarks.speed import processes, ratios, turns
from benchmarks.speed.turns import POLICY, Script, timed
from ctxmode import Session, Store
from tests.support import pgbouncer
from tests.support.postgres import Postgres

TURNS = 400
TABLE_BYTES = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"


def show(title, figures):
    print(f"\n| {title} | median ms | 99th percentile |\n|---|---|---|")
    for name, (middle, tail) in figures.items():
        print(f"| {name} | {middle:.2f} | {tail:.1f} |", flush=True)


def peers(data, folder):
    script = Script(data)
    for size in (1000, 10_000):
        history = script.history(size)
        contenders = {
            "ctxmode": turns.ctxmode(history, folder / f"{size}.db"),
            "CtxModeTrimmer": turns.ctxmode_trimmer(history, folder / f"trimmer{size}.db"),
            "CtxModeMiddleware": turns.ctxmode_middleware(history, folder / f"agent{size}.db"),
            "trim_messages, approximate": turns.trim(history, exact=False),
            "trim_messages, tiktoken": turns.trim(history, exact=True),
            "SummarizationMiddleware": turns.summarization_middleware(history),
            "langmem": turns.langmem(history),
        }
        if size == 1000:
            contenders["LlamaIndex Memory, file"] = turns.llamaindex_memory(history, folder)
            contenders["LlamaIndex Memory, in memory"] = turns.llamaindex_memory(history, None)
        show(f"a turn at {size:,} messages", timed(contenders, script, TURNS))


def length(data, folder):
    script = Script(data)
    contenders = {
        f"{size:,} messages": turns.ctxmode(script.history(size), folder / f"{size}.db")
        for size in (1000, 10_000, 100_000)
    }
    show("by length", timed(contenders, script, TURNS))
    show("every question about the past", timed(contenders, script, TURNS // 2, every=1))


def company(data, folder):
    script, crowded = Script(data), Store(folder / "crowded.db")
    for number in range(10_000):
        other = Session(f"other-{number}", policy=POLICY, store=crowded, user=f"user-{number}")
        other.add(script.history(10, start=10 * number))
    history = script.history(1000)
    contenders = {
        "alone, Session kept": turns.ctxmode(history, folder / "alone.db"),
        "beside 10,000 sessions": turns.ctxmode(history, crowded),
        "a new Session each turn": turns.ctxmode(history, folder / "new.db", kept=False),
    }
    show("a turn at 1,000 messages", timed(contenders, script, TURNS))


def imports(data, folder):
    print(f"\nimport ctxmode: {processes.import_seconds():.2f} s")
    for size in (1000, 10_000, 100_000):
        store = folder / f"{size}.db"
        seconds, peak = processes.apart(processes.importing, data, size, store)
        disk = store.stat().st_size / 2**20
        first, resident = processes.apart(processes.reopening, data, store)
        print(
            f"{size:,} messages: import {seconds:.2f} s and {peak:.0f} MB; {disk:.1f} MB on disk; "
            f"first turn in a new process {first:.2f} s; {resident:.0f} MB resident",
            flush=True,
        )


def postgres(data, folder):
    with Postgres(fsync="on", synchronous_commit="on", max_connections=200) as server:
        for name, count in traffic(data, server).items():
            print(f"PostgreSQL, {name} a turn: {count:.1f}")
        with pgbouncer.in_front_of(server, connections=8) as through:
            for workers in (1, 4, 16):
                urls = server.new_database(), through(server.new_database())
                rates = [processes.turns_a_second(data, url, workers) for url in urls]
                print(
                    "{} workers: {:.0f} turns a second, {:.0f} through PgBouncer".format(
                        workers, *rates
                    )
                )


def traffic(data, server, turns_taken=100):
    """What the client sends. A BEGIN is a statement, and a read outside one sends no COMMIT."""
    script, counts = Script(data), Counter()
    turn = turns.ctxmode(script.history(1000), server.new_database())
    turn("Hello.", "Hi.")

    def sent(connection, cursor, statement, *rest):
        counts["statements"] += 1
        counts["commits that do not wait for the disk"] += "synchronous_commit" in statement

    listeners = {"before_cursor_execute": sent, "commit": lambda _: counts.update(["commits"])}
    for name, listener in listeners.items():
        event.listen(Engine, name, listener)
    for question, reply in islice(script.turns(), turns_taken):
        turn(question, reply)
    for name, listener in listeners.items():
        event.remove(Engine, name, listener)
    return {name: count / turns_taken for name, count in counts.items()}


def users(data, folder):
    for cache_mb in (16, 64):
        peak = processes.apart(processes.serving, data, folder / f"{cache_mb}.db", cache_mb)
        print(
            f"10,000 users with cache_mb={cache_mb}: {peak:.0f} MB above the first turn", flush=True
        )


def disk(data, folder, conversations=40, length=50):
    """Conversations that were held turn by turn, so that their prompt reports count too."""
    with Postgres() as server:
        for kept in (POLICY.reports_kept, 0):
            url, script = server.new_database(), Script(data).turns()
            policy = POLICY.replace(reports_kept=kept)
            for number in range(conversations):
                session = Session(f"chat-{number}", policy=policy, store=url)
                for turn in islice(script, length):
                    turns.take_turn(session, *turn)
            with server.connect(url) as connection:
                connection.execute("VACUUM FULL")
                [(size,)] = connection.execute(TABLE_BYTES)
            each = size / conversations / 1000
            print(f"PostgreSQL, {length} turns, {kept} reports kept: {each:.0f} KB a conversation")


def main():
    parts = {
        part.__name__: part for part in (peers, length, company, imports, postgres, users, disk)
    }
    parts |= {part.__name__: part for part in ratios.RATIOS}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](arguments.cases, Path(folder))


if __name__ == "__main__":
    main()

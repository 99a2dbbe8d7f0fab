"""How a cost grows, as the ratio of two CPU times in one run. It needs only the public API."""

import json
import random
from itertools import islice
from statistics import median
from time import process_time

from benchmarks.speed import processes, turns
from benchmarks.speed.turns import POLICY, Script, take_turn, timed
from ctxmode import LimitError, Session, Store


def row(name, ours, base, more=""):
    print(
        f"| {name} | {1000 * ours:.1f} | {1000 * base:.1f} | {ours / base:.2f} | {more} |",
        flush=True,
    )


def seconds(function, *arguments):
    start = process_time()
    function(*arguments)
    return process_time() - start


def against_peers(data, folder):
    script = Script(data)
    history = script.history(10_000)
    contenders = {
        "Session": turns.ctxmode(history, folder / "session.db"),
        "CtxModeTrimmer": turns.ctxmode_trimmer(history, folder / "trimmer.db"),
        "trim_messages": turns.trim(history, exact=False),
        "SummarizationMiddleware": turns.summarization_middleware(history),
    }
    found = {name: ms / 1000 for name, (ms, _) in timed(contenders, script, 200).items()}
    for ours in ("Session", "CtxModeTrimmer"):
        row(f"approximate trim_messages, against {ours}", found["trim_messages"], found[ours])
    row(
        "a turn, against SummarizationMiddleware",
        found["Session"],
        found["SummarizationMiddleware"],
    )


def importing(data, folder):
    from tests.support.prompts import encoding

    history = [
        m | {"content": f"{m['content']} ({n})"} for n, m in enumerate(Script(data).history(10_000))
    ]
    session, encode = Session(policy=POLICY, store=folder / "import.db"), encoding().encode_ordinary
    take_turn(Session(policy=POLICY), "Never text me. My order is AB-1234.", "Noted.")
    counting = seconds(lambda: [encode(message["content"]) for message in history])
    row(
        "adding 10,000 messages, against counting their tokens",
        seconds(session.add, history),
        counting,
    )
    row("their first prompt, against the same", seconds(session.assemble, "Hello."), counting)


def _round(number, calls=1):
    path = json.dumps({"path": f"src/module_{number}.py"})
    ids = [f"call_{number}_{call}" for call in range(calls)]
    made = [
        {"id": i, "type": "function", "function": {"name": "read", "arguments": path}} for i in ids
    ]
    text = "".join(
        f"def step_{number}_{n}(value):\n    return value + {n}\n" for n in range(12 // calls + 1)
    )
    results = [{"role": "tool", "tool_call_id": id_, "content": text} for id_ in ids]
    return [{"role": "assistant", "content": None, "tool_calls": made}, *results]


def long_loop(data, folder):
    session = Session(policy=POLICY, store=folder / "loop.db")
    session.add({"role": "user", "content": "Find out why the build fails."})
    times = [seconds(lambda n=n: (session.add(_round(n)), session.assemble())) for n in range(1000)]
    row(
        "rounds 900 to 1,000 of a loop, against 50 to 150",
        sum(times[900:]) / 100,
        sum(times[50:150]) / 100,
    )


def parallel_calls(data, folder):
    def one_round(calls):
        session = Session(policy=POLICY.replace(window=1_000_000))
        session.add({"role": "user", "content": "Read them all."}, _round(0, calls))
        session.assemble()

    one_round(10)
    few = seconds(one_round, 1000)
    row("a round of 2,000 calls, against 1,000", seconds(one_round, 2000), few)
    start, outcome = process_time(), ""
    try:
        one_round(10_000)
    except LimitError:
        outcome = "refused"
    row("a round of 10,000 calls, against 1,000", process_time() - start, few, outcome)


def first_turns(data, store, user, count):
    """The seconds of the first turn of each of some new conversations."""
    asked = islice(Script(data).turns(every=2), count)
    opened = (Session(policy=POLICY, store=store, user=user) for _ in range(count))
    return [seconds(take_turn, session, *turn) for session, turn in zip(opened, asked, strict=True)]


def past_conversations(data, folder, sizes=(50, 500, 5000)):
    script, path, found = Script(data), folder / "users.db", {}
    for size in sizes:
        for number in range(size):
            Session(policy=POLICY, store=path, user=f"{size}").add(script.history(8, 8 * number))
        cold = median(processes.apart(first_turns, data, path, f"{size}", 1)[0] for _ in range(3))
        found[size] = median(first_turns(data, path, f"{size}", 21)[1:]), cold
    for size in sizes[1:]:
        row(f"a first turn after {size:,} conversations, against 50", found[size][0], found[50][0])
        row("the same in a new process", found[size][1], found[50][1])


def many_rules(data, folder):
    words = sorted({word for text in Script(data).texts for word in text.split() if word.isalpha()})
    chance, path, found = random.Random(0), folder / "rules.db", {}
    for size in (100, 1000):
        rules = [
            f"From now on, never mention {' '.join(chance.sample(words, 2))}." for _ in range(size)
        ]
        said = [
            {"role": role, "content": text}
            for r in rules
            for role, text in (("user", r), ("assistant", "OK."))
        ]
        Session(policy=POLICY, store=path, user=f"{size}").add(said)
        found[size] = median(
            processes.apart(first_turns, data, path, f"{size}", 1)[0] for _ in range(7)
        )
    row("a first turn in a new process with 1,000 rules, against 100", found[1000], found[100])


def _adding(text, path):
    take_turn(Session(policy=POLICY), "Warm up. 你好。", "Done.")
    before = processes.megabytes("VmRSS")
    taken = seconds(Session(policy=POLICY, store=path).add, {"role": "user", "content": text})
    return taken, processes.megabytes("VmHWM") - before


def rare_characters(data, folder, size=3_999_999):
    prose = " ".join(message["content"] for message in Script(data).history(40_000))[:size]
    rare = "".join(map(chr, random.Random(0).choices(range(0x3400, 0x9FFF), k=size // 3)))
    (base, _), (taken, peak) = (
        processes.apart(_adding, text, folder / "big.db") for text in (prose, rare)
    )
    row("adding 4 MB of rare Chinese characters, against prose", taken, base, f"{peak:.0f} MB")


def crowded_memory(data, folder):
    found = {}
    for others in (0, 10_000):
        store = Store(folder / f"memory{others}.db")
        for number in range(others):
            store.user(f"user-{number}").add("Prefers window seats.")
        memory = store.user("ana")
        ids = [memory.add(f"Locker {number} holds box {7 * number}.").id for number in range(1000)]
        listing = median(seconds(memory.facts) for _ in range(5))
        found[others] = (
            listing,
            median(seconds(memory.edit, id_, "It is empty.") for id_ in ids[:5]),
        )
    row(
        "listing 1,000 facts beside 10,000 other users, against alone",
        found[10_000][0],
        found[0][0],
    )
    row("editing one of them", found[10_000][1], found[0][1])


RATIOS = (
    *(against_peers, importing, long_loop, parallel_calls),
    *(past_conversations, many_rules, rare_characters, crowded_memory),
)

"""The CPU time of a tool loop's rounds: late against early, and by the number of parallel calls.

python -m benchmarks.speed.loops
"""

import json
import tempfile
from pathlib import Path
from time import process_time

from ctxmode import LimitError, Policy, Session


def round_of(number, calls=1):
    ids = [f"call_{number}_{n}" for n in range(calls)]
    asked = [
        {
            "id": id_,
            "type": "function",
            "function": {"name": "read_file", "arguments": json.dumps({"path": f"src/{id_}.py"})},
        }
        for id_ in ids
    ]
    lines = 40 if calls == 1 else 1
    results = [
        {
            "role": "tool",
            "tool_call_id": id_,
            "content": "\n".join(f"{id_}_{n} = load({n})" for n in range(lines)),
        }
        for id_ in ids
    ]
    said = f"Module {number} is loaded by module {number + 1}. Let me read that."
    return [{"role": "assistant", "content": said, "tool_calls": asked}, *results]


def session_in(folder, name, window):
    policy = Policy(window=window, output_reserve=0)
    session = Session(name, policy=policy, store=Path(folder, "loops.db"))
    session.add({"role": "user", "content": "Find out why the build is slow."})
    return session


def timed(session, messages):
    start = process_time()
    session.add(messages)
    session.assemble()
    return 1000 * (process_time() - start)


def main():
    with tempfile.TemporaryDirectory() as folder:
        for window in (4000, 32_000):
            session = session_in(folder, f"loop {window}", window)
            times = [timed(session, round_of(number)) for number in range(1000)]
            early, late = sum(times[50:150]) / 100, sum(times[900:]) / 100
            print(
                f"budget {window}: {early:.1f} ms near round 100, {late:.1f} ms near round 1,000,"
                f" {late / early:.2f} times"
            )
        for calls in (200, 1000, 2000, 10_000):
            session, start = session_in(folder, f"{calls} calls", 1_000_000), process_time()
            try:
                print(f"{calls} parallel calls: {timed(session, round_of(0, calls)):.0f} ms")
            except LimitError:
                print(f"{calls} calls: refused in {1000 * (process_time() - start):.0f} ms")


if __name__ == "__main__":
    main()

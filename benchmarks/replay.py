"""Replay transcripts call by call, and judge each prompt with code that ctxmode does not share.

    python -m benchmarks.replay FILE --budget 2500

A call is made before each assistant message. Reuse is the share of prompt tokens that repeat the
start of the previous prompt, token for token, over the calls whose full history is over budget.
Exits with 1 if any of ctxmode's prompts fails.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from itertools import takewhile
from operator import eq
from pathlib import Path

from langchain_core.messages import convert_to_messages, trim_messages

from ctxmode import Policy, Session, Store
from ctxmode.messages import text_of
from ctxmode.transcripts import read_transcripts
from tests.support.prompts import encoding, independent_count, shape_problem

FAULTS = ("over budget", "invalid", "no question", "not read back")


def tokens_of(messages):
    """As a chat template would lay the prompt out."""
    text = "".join(
        f"<{m['role']} {m.get('name', '')}>\n{text_of(m)}{json.dumps(m.get('tool_calls', ''))}\n"
        for m in messages
    )
    return encoding().encode_ordinary(text)


def with_ctxmode(transcript, policy, path):
    session = Session(policy=policy, store=path)
    for place, message in enumerate(transcript.messages):
        if message["role"] == "assistant" and place:
            yield place, session.assemble(tools=transcript.tools).messages
        session.add(message)
    with Store(path) as reopened:
        if Session(session.id, store=reopened).messages() != transcript.messages:
            yield None, None


def with_trim_messages(transcript, policy, path):
    given = transcript.messages
    native = convert_to_messages([m | {"id": str(place)} for place, m in enumerate(given)])
    sizes = [independent_count([message]) - 3 for message in given]
    for place, message in enumerate(given):
        if message["role"] == "assistant" and place:
            kept = trim_messages(
                native[:place],
                max_tokens=policy.budget - independent_count([], transcript.tools),
                token_counter=lambda some: sum(sizes[int(m.id)] for m in some),
                include_system=True,
                start_on="human",
            )
            yield place, [given[int(m.id)] for m in kept]


def judged(transcripts, contender, policy, path):
    tally = Counter()
    for transcript in transcripts:
        given, previous = transcript.messages, []
        sizes = [independent_count([message]) - 3 for message in given]
        for place, prompt in contender(transcript, policy, path):
            if prompt is None:
                tally["not read back"] += 1
                continue
            asked = [text_of(m) for m in given[:place] if m["role"] == "user"][-1:]
            tally["calls"] += 1
            tally["over budget"] += independent_count(prompt, transcript.tools) > policy.budget
            tally["invalid"] += shape_problem(prompt) is not None
            tally["no question"] += not all(q in "\n".join(map(text_of, prompt)) for q in asked)
            tokens = tokens_of(prompt)
            if sum(sizes[:place]) + independent_count([], transcript.tools) > policy.budget:
                tally["full"] += 1
                tally["sent"] += len(tokens)
                tally["reused"] += sum(takewhile(bool, map(eq, previous, tokens)))
            previous = tokens
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--budget", type=int, default=2500)
    arguments = parser.parse_args()
    transcripts = read_transcripts(arguments.file)
    base = Policy(window=arguments.budget, output_reserve=0, tokenizer="cl100k_base")
    contenders = {mode: (with_ctxmode, base.replace(mode=mode)) for mode in ("auto", "compress")}
    contenders["trim_messages"] = with_trim_messages, base
    print(f"| | calls | with a full window | {' | '.join(FAULTS)} | mean tokens | reuse |")
    print("|---" * (len(FAULTS) + 5) + "|")
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        for name, (contender, policy) in contenders.items():
            tally = judged(transcripts, contender, policy, Path(folder, "replay.db"))
            counts = " | ".join(str(tally[key]) for key in ("calls", "full", *FAULTS))
            mean, reuse = (
                tally["sent"] / (tally["full"] or 1),
                tally["reused"] / (tally["sent"] or 1),
            )
            print(f"| {name} | {counts} | {mean:.0f} | {reuse:.1%} |", flush=True)
            failed |= contender is with_ctxmode and any(tally[fault] for fault in FAULTS)
    return failed


if __name__ == "__main__":
    sys.exit(main())

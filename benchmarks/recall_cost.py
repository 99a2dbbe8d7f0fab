"""What a long chat's input costs beside sending everything, when cached tokens cost a tenth.

    python -m benchmarks.recall_cost CASES [--windows 8000 32000] [--turns 250] [--mode compress]

Each conversation is replayed turn by turn. The start of a prompt that repeats the one before is
cached, to the token.
"""

import argparse
from collections import Counter
from itertools import islice, takewhile
from operator import eq
from pathlib import Path

from ctxmode import Policy, Session
from ctxmode.evaluation import read_cases
from ctxmode.messages import text_of
from tests.support.prompts import encoding

CACHED = 0.1


def tokens_of(message, known):
    text = f"<{message['role']}>\n{text_of(message)}\n"
    if text not in known:
        known[text] = encoding().encode_ordinary(text)
    return known[text]


def replay(messages, policy):
    """For each user message: its prompt's tokens, those cached, the excerpts', and the log's."""
    known, previous, logged = {}, [], 0
    with Session(policy=policy) as session:
        for message in messages:
            session.add(message)
            logged += len(tokens_of(message, known))
            if message["role"] == "user":
                prompt = session.assemble()
                sent = [token for one in prompt.messages for token in tokens_of(one, known)]
                cached = sum(takewhile(bool, map(eq, previous, sent)))
                yield len(sent), cached, prompt.report.sections.get("excerpts", 0), logged
                previous = sent


def figures(messages, policy, turns):
    totals, before = Counter(), 0
    for sent, cached, excerpts, logged in islice(replay(messages, policy), turns):
        totals.update(sent=sent, cached=cached, excerpts=excerpts, turns=1)
        totals.update(cost=sent - (1 - CACHED) * cached, everything=logged - (1 - CACHED) * before)
        before = logged
    return (
        f"{totals['turns']} | {totals['cost'] / totals['everything']:.3f} | "
        f"{100 * totals['cached'] / totals['sent']:.1f} | {totals['excerpts'] // totals['turns']}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", type=Path)
    parser.add_argument("--windows", type=int, nargs="+", default=[4000, 8000, 32000])
    parser.add_argument("--turns", type=int, default=250)
    parser.add_argument("--first", type=int, default=5, help="how many conversations")
    parser.add_argument("--mode", default="auto")
    options = parser.parse_args()
    print("| conversation | window | turns | cost | reused, % | excerpt tokens a turn |")
    print("|---|---|---|---|---|---|")
    for case in read_cases(options.cases)[: options.first]:
        for window in options.windows:
            policy = Policy(window=window, mode=options.mode, tokenizer="cl100k_base")
            row = figures(case.messages, policy, options.turns)
            print(f"| {case.id} | {window:,} | {row} |", flush=True)


if __name__ == "__main__":
    main()

"""Recall across conversations: what a question gets, and what an unrelated one carries along.

    python benchmarks/recall_across.py CASES SITTINGS [--first 80] [--model NAME]

Messages with the same time are one conversation of one user. SITTINGS is JSON that gives, by case,
`asked_at` and the times of the `errands`: one-off jobs that bear on nothing else.
"""

import argparse
import json
from collections import defaultdict
from itertools import groupby
from pathlib import Path
from statistics import fmean

from recall import policy_for, print_head, print_row
from recall_vectors import CachedEmbedder

from ctxmode import Session, Store
from ctxmode.evaluation import read_cases
from ctxmode.evaluation.measure import score
from ctxmode.messages import text_of
from ctxmode.text.sentences import sentences

UNRELATED = [
    *("What is 17 times 23?", "Hi!", "What is my name?", "Why is the sky blue?"),
    *("Write a haiku about autumn.", "How do I reverse a list in Python?"),
]
SHORTEST_SENTENCE = 20


def measure(case, sitting, embedder):
    def prompt_for(question, budget):
        session = Session(
            "new", store=store, user="u", policy=policy_for(budget), embedder=embedder
        )
        asked = {"role": "user", "content": question, "created_at": sitting["asked_at"]}
        return session.assemble(asked)

    said = (
        m for m in case.messages if m["role"] == "user" and m["created_at"] in sitting["errands"]
    )
    errands = {one for m in said for one in sentences(text_of(m)) if len(one) > SHORTEST_SENTENCE}
    with Store() as store:
        for number, (_, messages) in enumerate(groupby(case.messages, lambda m: m["created_at"])):
            Session(str(number), store=store, user="u", policy=policy_for(4000)).add(list(messages))
        for budget in (1500, 4000):
            for probe in case.probes:
                scored = score(
                    prompt_for(probe.question, budget).messages, probe, policy_for(budget)
                )
                yield f"evidence recall at {budget:,}", 100 * scored.recall
        for budget in (4000, 200_000):
            for question in UNRELATED:
                prompt = prompt_for(question, budget)
                text = "\n".join(map(text_of, prompt.messages))
                yield f"tokens carried at {budget:,}", prompt.tokens
                yield f"of them excerpts at {budget:,}", prompt.report.sections.get("excerpts", 0)
                yield f"errands' sentences at {budget:,}", sum(one in text for one in errands)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", type=Path)
    parser.add_argument("sittings", type=Path)
    parser.add_argument("--first", type=int, help="how many users")
    parser.add_argument("--model", help="an embedding model, for hybrid recall")
    parser.add_argument("--vectors", default=":memory:", help="a file to keep its vectors in")
    options = parser.parse_args()
    embedder = CachedEmbedder(options.model, options.vectors) if options.model else None
    sittings, figures = json.loads(options.sittings.read_bytes()), defaultdict(list)
    for case in read_cases(options.cases)[: options.first]:
        for name, value in measure(case, sittings[case.id], embedder):
            figures[name].append(value)
    print_head("Across conversations", "", "mean")
    for name, values in figures.items():
        print_row(name, fmean(values))


if __name__ == "__main__":
    main()

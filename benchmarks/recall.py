"""Evidence recall beside both baselines, and what each ranking signal adds.

    python benchmarks/recall.py DATA [--budgets 2000 4000 8000] [--model intfloat/e5-small-v2]
    python benchmarks/recall.py DATA --signals --budgets 2000

DATA is one or more case files, or a folder of them. The tables are Markdown.
"""

import argparse
from collections import defaultdict
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from unittest import mock

from recall_vectors import CachedEmbedder

from ctxmode import CtxModeError, Policy, Session
from ctxmode.evaluation import baselines, evaluate, policy_contender, read_cases
from ctxmode.evaluation.measure import score
from ctxmode.recall import rank
from ctxmode.recall.signals import SIGNALS


def policy_for(budget):
    return Policy(window=budget, output_reserve=0, tokenizer="cl100k_base")


def print_row(*cells):
    print(
        "|",
        " | ".join(f"{c:.1f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def print_head(title, *columns):
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def compare(name, cases, budget, embedder):
    policy = policy_for(budget)
    contenders = [*baselines(policy), policy_contender("ctxmode", policy)]
    if embedder:
        contenders.append(policy_contender(embedder.model_name, policy, embedder=embedder))
    results = evaluate(cases, contenders)
    print_head(f"{name}, {budget:,} tokens", "", *(result.name for result in results))
    print_row(f"all {results[0].probes} probes", *(result.recall for result in results))
    for category in results[0].categories:
        print_row(category, *(result.categories[category] for result in results))
    print_row("unusable prompts", *(sum(result.failures.values()) for result in results))
    print_row("mean tokens", *(round(result.mean_tokens) for result in results))


def without_each_signal(names, cases, budget, embedder):
    """Recall by the name of the signal that was off; "" is with all of them on."""
    policy = policy_for(budget)
    variants = {"": SIGNALS} | {name: replace(SIGNALS, **{name: 0}) for name in names}
    scores = defaultdict(list)
    for case in cases:
        session = Session(policy=policy, embedder=embedder)
        session.add(case.messages)
        for name, signals in variants.items():
            with mock.patch("ctxmode.recall.rank", partial(rank, signals=signals)):
                for probe in case.probes:
                    prompt = session.assemble(probe.question).messages
                    scores[name].append(100 * score(prompt, probe, policy).recall)
    return {name: fmean(values) for name, values in scores.items()}


def compare_signals(sets, budget, embedder):
    # Cases have no intents, and their questions do not follow up on the last turn.
    idle = {"intent", "previous"} | (set() if embedder else {"meaning"})
    names = [field.name for field in fields(SIGNALS) if field.name not in idle]
    columns = [without_each_signal(names, cases, budget, embedder) for cases in sets.values()]
    print_head(f"Points lost without each signal, {budget:,} tokens", "signal", *sets)
    print_row("recall with all", *(column[""] for column in columns))
    for name in names:
        print_row(name, *(column[""] - column[name] for column in columns))


def read_sets(paths):
    files = [
        f for path in paths for f in (sorted(path.glob("*.jsonl*")) if path.is_dir() else [path])
    ]
    sets = {file.name.partition(".")[0]: read_cases(file) for file in files}
    return {name: cases for name, cases in sets.items() if any(case.probes for case in cases)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="+", help="case files, or a folder of them")
    parser.add_argument("--budgets", type=int, nargs="+", default=[2000, 4000, 8000])
    parser.add_argument("--signals", action="store_true", help="turn off one signal at a time")
    parser.add_argument("--model", help="an embedding model, for hybrid recall")
    parser.add_argument("--vectors", default=":memory:", help="a file to keep its vectors in")
    options = parser.parse_args()
    try:
        sets = read_sets(options.data)
        embedder = CachedEmbedder(options.model, options.vectors) if options.model else None
    except CtxModeError as error:
        parser.error(str(error))
    if not sets:
        parser.error("found no cases with probes")
    for budget in options.budgets:
        if options.signals:
            compare_signals(sets, budget, embedder)
            continue
        for name, cases in sets.items():
            compare(name, cases, budget, embedder)


if __name__ == "__main__":
    main()

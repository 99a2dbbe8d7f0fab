"""Evidence recall beside the baselines.

    python benchmarks/recall.py DATA [--budgets 1500 4000] [--model Xenova/all-MiniLM-L6-v2]

DATA is one or more case files, or a folder of them. The tables are Markdown.
"""

import argparse
from contextlib import nullcontext
from pathlib import Path

from recall_vectors import CachedEmbedder

from ctxmode import CtxModeError, Policy
from ctxmode.evaluation import Contender, baselines, evaluate, policy_contender, read_cases
from ctxmode.evaluation.baselines import PlainLog


def policy_for(budget):
    return Policy(window=budget, output_reserve=0, tokenizer="cl100k_base")


def print_row(*cells):
    row = " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {row} |", flush=True)


def print_head(title, *columns):
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def compare(name, cases, budget, embedder):
    policy = policy_for(budget)
    contenders = [
        *baselines(policy),
        Contender("smoothed BM25", policy, lambda log: nullcontext(PlainLog(log, policy).smoothed)),
        policy_contender("ctxmode", policy),
    ]
    if embedder:
        contenders.append(policy_contender(embedder.model_name, policy, embedder=embedder))
    results = evaluate(cases, contenders)
    print_head(f"{name}, {budget:,} tokens", "", *(result.name for result in results))
    print_row(f"all {results[0].probes} probes", *(result.recall for result in results))
    for category in results[0].categories:
        print_row(category, *(result.categories[category] for result in results))
    print_row("unusable prompts", *(sum(result.failures.values()) for result in results))
    print_row("mean tokens", *(round(result.mean_tokens) for result in results))


def read_sets(paths):
    files = [
        f for path in paths for f in (sorted(path.glob("*.jsonl*")) if path.is_dir() else [path])
    ]
    sets = {file.name.partition(".")[0]: read_cases(file) for file in files}
    return {name: cases for name, cases in sets.items() if any(case.probes for case in cases)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="+", help="case files, or a folder of them")
    parser.add_argument("--budgets", type=int, nargs="+", default=[1500, 4000])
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
        for name, cases in sets.items():
            compare(name, cases, budget, embedder)


if __name__ == "__main__":
    main()

"""Fit the ranking's weights, and cross-validate them.

    python benchmarks/recall_signals.py DATA [--prompts] [--model Xenova/all-MiniLM-L6-v2]

The weights are those of a logistic model of which message is the evidence. Each fold is ranked by
weights fitted to the other conversations. With --prompts, the figure is the evidence recall of
whole prompts. Otherwise it is the share of the evidence among the best messages within so many
tokens, without each signal in turn.
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from recall import policy_for, print_head, print_row, read_sets
from recall_vectors import CachedEmbedder

from ctxmode.evaluation import evaluate, policy_contender
from ctxmode.messages import text_of
from ctxmode.recall import Index, IndexRow, Query, encode, pack_vectors, passage_texts, rank
from ctxmode.recall.index import POSITION, SIZE
from ctxmode.recall.ranking import weigh_for
from ctxmode.recall.signals import SIGNALS

FITTED = [
    *("match", "exchange", "sitting", "link", "date", "speaker"),
    *("personal", "answer_type", "novelty", "length", "meaning"),
]
BUDGETS, PROMPT_BUDGETS = (1000, 3000), (1500, 4000)
SHRINKAGE = 0.004
LINE_TOKENS = 5


class Item(NamedTuple):
    name: str
    fold: int
    values: np.ndarray
    sizes: np.ndarray
    wanted: list[int]
    pieces: int


def index_of(messages, embedder):
    index = Index("case")
    index.extend(
        IndexRow(at, m["role"], m.get("name"), m.get("created_at", "2025-01-01"), "", encode(m))
        for at, m in enumerate(messages)
    )
    if embedder:
        passages = dict(enumerate(map(passage_texts, messages)))
        texts = list({text for some in passages.values() for text in some if text})
        known = dict(zip(texts, vectors := embedder(texts), strict=True)) | {"": 0 * vectors[0]}
        packed = ((at, pack_vectors([known[t] for t in some])) for at, some in passages.items())
        index.set_vectors(embedder.model_name, packed)
    return index


def items_of(sets, folds, variants, embedder):
    """For each variant of the signals, an item for each probe."""
    found = [[] for _ in variants]
    for name, cases in sets.items():
        for number, case in enumerate(cases):
            index, texts = index_of(case.messages, embedder), list(map(text_of, case.messages))
            for probe in case.probes:
                places = [[at for at, t in enumerate(texts) if e in t] for e in probe.evidence]
                vector = embedder.embed_query(probe.question) if embedder else None
                query = Query(probe.question, session="case", vector=vector)
                for items, signals in zip(found, variants, strict=True):
                    ranked = ranked_for(query, index, places, signals)
                    items.append(Item(name, number % folds, *ranked, len(places)))
    return found


def ranked_for(query, index, places, signals):
    if not (found := weigh_for(query, [index], 4000, signals)):
        return np.zeros((1, len(FITTED)), np.float32), np.ones(1), []
    weighed = found[1]
    zeros = np.zeros(len(weighed.messages))
    values = np.array([weighed.signals.get(name, zeros) for name in FITTED], np.float32).T
    rows = [np.isin(weighed.rows[:, POSITION], some).nonzero()[0] for some in places]
    wanted = [some[weighed.odds[some].argmax()] for some in rows if len(some)]
    return values, weighed.rows[:, SIZE] + LINE_TOKENS, wanted


def fit(items, used):
    """Newton's method. Each set counts the same."""
    counts, weights = Counter(item.name for item in items), np.zeros(len(FITTED), np.float32)
    for _ in range(7):
        slope, bend = -SHRINKAGE * weights, SHRINKAGE * np.eye(len(FITTED))
        for item in (item for item in items if item.wanted):
            values = item.values * used
            odds = values @ weights
            chances = np.exp(odds - odds.max())
            chances /= chances.sum()
            mean, share = chances @ values, 1 / counts[item.name]
            slope += share * (values[item.wanted].mean(axis=0) - mean)
            bend += share * ((values.T * chances) @ values - np.outer(mean, mean))
        step = np.linalg.solve(bend, slope)
        weights += step * min(1, 2 / abs(step).max())
    return weights


def cross_validated(items, folds, without=None):
    used = np.array([name != without for name in FITTED], np.float32)
    shares = defaultdict(list)
    for fold in range(folds):
        weights = fit([item for item in items if item.fold != fold], used)
        for item in (item for item in items if item.fold == fold):
            order = np.argsort(np.log(item.sizes) - item.values @ weights)
            spent = item.sizes[order].cumsum()[order.argsort()][item.wanted]
            shares[item.name].append([(spent <= most).sum() / item.pieces for most in BUDGETS])
    return {name: 100 * np.mean(some, axis=0) for name, some in shares.items()}


def in_prompts(sets, items, folds, embedder):
    contenders = [policy_contender("", policy_for(n), embedder=embedder) for n in PROMPT_BUDGETS]
    recalls = defaultdict(list)
    for fold in range(folds):
        weights = fit([item for item in items if item.fold != fold], 1)
        signals = replace(SIGNALS, **dict(zip(FITTED, weights.tolist(), strict=True)))
        for name, cases in sets.items():
            if held := cases[fold::folds]:
                with patch("ctxmode.recall.rank", partial(rank, signals=signals)):
                    outcomes = [result.outcomes for result in evaluate(held, contenders)]
                recalls[name] += (
                    [one.recall for one in row] for row in zip(*outcomes, strict=True)
                )
    return {name: np.mean(some, axis=0) for name, some in recalls.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="+", help="case files, or a folder of them")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--prompts", action="store_true")
    parser.add_argument("--model", help="an embedding model, for hybrid recall")
    parser.add_argument("--vectors", default=":memory:", help="a file to keep its vectors in")
    options = parser.parse_args()
    sets, folds = read_sets(options.data), options.folds
    embedder = CachedEmbedder(options.model, options.vectors) if options.model else None
    items, literal = items_of(sets, folds, [SIGNALS, replace(SIGNALS, related=0)], embedder)
    used = FITTED if embedder else FITTED[:-1]
    if options.prompts:
        rows = {"prompts": in_prompts(sets, items, folds, embedder)}
    else:
        rows = {"all signals": cross_validated(items, folds)}
        rows["without related"] = cross_validated(literal, folds)
        rows |= {f"without {name}": cross_validated(items, folds, name) for name in used}
    less, more = PROMPT_BUDGETS if options.prompts else BUDGETS
    print_head(f"Evidence within {less:,} / {more:,} tokens, held out", "", *sets)
    for title, figures in rows.items():
        print_row(title, *(" / ".join(f"{share:.1f}" for share in figures[name]) for name in sets))
    print_head("Weights", "signal", "fitted to all", "in use")
    for name, weight in zip(used, fit(items, 1).tolist(), strict=False):
        print_row(name, weight, getattr(SIGNALS, name))


if __name__ == "__main__":
    main()

"""Fit the ranking's weights, and cross-validate each signal.

    python benchmarks/recall_signals.py DATA [--folds 5]

The weights are those of a logistic model of which message is the evidence. Each fold is ranked by
weights fitted to the other conversations. The figure is the share of the evidence among the best
whole messages within so many tokens: it judges the ranking alone, not a prompt.
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from recall import print_head, print_row, read_sets

from ctxmode.messages import text_of
from ctxmode.recall import Index, IndexRow, Query, encode
from ctxmode.recall.index import POSITION, SIZE
from ctxmode.recall.ranking import weigh_for
from ctxmode.recall.signals import SIGNALS

FITTED = [
    *("match", "exchange", "sitting", "link", "date", "speaker"),
    *("personal", "answer_type", "novelty", "length"),
]
BUDGETS = 1000, 3000
SHRINKAGE = 0.004
LINE_TOKENS = 5


class Item(NamedTuple):
    name: str
    fold: int
    values: np.ndarray
    sizes: np.ndarray
    wanted: list[int]
    pieces: int


def items_of(sets, folds, variants):
    """For each variant of the signals, an item for each probe."""
    found = [[] for _ in variants]
    for name, cases in sets.items():
        for number, case in enumerate(cases):
            index = Index("case")
            index.extend(
                IndexRow(
                    at, m["role"], m.get("name"), m.get("created_at", "2025-01-01"), "", encode(m)
                )
                for at, m in enumerate(case.messages)
            )
            texts = [text_of(message) for message in case.messages]
            for probe in case.probes:
                places = [[at for at, t in enumerate(texts) if e in t] for e in probe.evidence]
                for items, signals in zip(found, variants, strict=True):
                    ranked = ranked_for(probe.question, index, places, signals)
                    items.append(Item(name, number % folds, *ranked, len(places)))
    return found


def ranked_for(question, index, places, signals):
    if not (found := weigh_for(Query(question, session="case"), [index], 4000, signals)):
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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="+", help="case files, or a folder of them")
    parser.add_argument("--folds", type=int, default=5)
    options = parser.parse_args()
    sets, folds = read_sets(options.data), options.folds
    items, literal = items_of(sets, folds, [SIGNALS, replace(SIGNALS, related=0)])
    rows = {"all signals": cross_validated(items, folds)}
    rows["without related"] = cross_validated(literal, folds)
    rows |= {f"without {name}": cross_validated(items, folds, name) for name in FITTED}
    print_head(f"Evidence within {BUDGETS[0]:,} / {BUDGETS[1]:,} tokens, held out", "", *sets)
    for title, figures in rows.items():
        print_row(title, *(" / ".join(f"{share:.1f}" for share in figures[name]) for name in sets))
    print_head("Weights", "signal", "fitted to all", "in use")
    for name, weight in zip(FITTED, fit(items, 1).tolist(), strict=True):
        print_row(name, weight, getattr(SIGNALS, name))


if __name__ == "__main__":
    main()

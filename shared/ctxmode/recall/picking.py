"""From weighed messages to the passages of them that are worth their tokens."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctxmode.recall.arrays import Array, distinct, runs, top
from ctxmode.recall.demand import CLEAR, PASSING
from ctxmode.recall.index import COUNT, FIRST, MESSAGE, POSITION
from ctxmode.recall.passages import END, HEADING, START, TOKENS
from ctxmode.recall.query import Query
from ctxmode.recall.signals import Signals
from ctxmode.recall.slices import ROW, SHIFT, IndexSlice, not_in_prompt, outdated, passage_rows
from ctxmode.recall.weighing import Evidence, Weighed

_LINE_TOKENS = 10
_PASSAGE_TOKENS = 50
_MANY_PASSAGES = 32
_BESIDE = np.arange(-1, 2)
_NEARLY_BEST = 0.45
_FEW = 4
_OUTDATED = 0.7


class Candidate(NamedTuple):
    session: str
    position: int
    start: int
    end: int
    score: float
    outdated: bool = False


def best_passages(
    evidence: Evidence, weighed: Weighed, query: Query, tokens: int, demand: float, signals: Signals
) -> list[Candidate]:
    """The passages with the best odds for their tokens."""
    slices = evidence.slices
    hidden = not_in_prompt(slices, weighed.messages).nonzero()[0]
    chosen = hidden[top(weighed.odds[hidden], 8 + tokens // _LINE_TOKENS)]
    messages, rows = weighed.messages[chosen], weighed.rows[chosen]
    passages = _passages_of(evidence, messages, rows)
    fields = passage_rows(slices, passages)
    owners = messages.searchsorted((passages & ~ROW) + fields[:, MESSAGE])
    odds, costs = weighed.odds[chosen][owners], fields[:, TOKENS] + _LINE_TOKENS
    if len(passages) > len(messages):
        cut = rows[owners, COUNT] > 1
        opens = rows[owners, FIRST] == passages & ROW
        odds -= signals.whole * cut * (1 - _nearness(evidence, passages, messages[owners], opens))
        # Or a heading would be better value than the paragraph under it.
        odds -= np.log(np.maximum(costs, cut * _PASSAGE_TOKENS))
    else:
        odds -= np.log(costs)
    scores = np.exp((odds - odds.max()) / 4)
    stale = outdated(slices, query, messages)[owners]
    scores = below_current(scores, stale)
    order = best_first(scores)
    if demand < CLEAR:
        # Nobody asked for the past, so only what is nearly as good as the best is worth its room.
        good = (scores >= _NEARLY_BEST).sum()
        order = order[: min(good, _FEW) if demand == PASSING else good]
    order = order[: (costs[order] - _LINE_TOKENS // 2).cumsum().searchsorted(tokens * 1.2) + 3]
    found = passages[order], fields[order], rows[owners[order], POSITION], scores[order]
    return candidates_of(slices, *found, stale[order], headings=True)


def _passages_of(evidence: Evidence, messages: Array, rows: Array) -> Array:
    """All of a message's passages; of a very long one, its start and what is near a match."""
    starts = (messages & ~ROW) + rows[:, FIRST]
    very_long = rows[:, COUNT] > _MANY_PASSAGES
    passages = runs(starts, np.where(very_long, 2, rows[:, COUNT]))
    if not very_long.any():
        return passages
    matched = evidence.matches.scores
    best = matched.passages[top(matched.passage_scores, len(messages) + 4 * _MANY_PASSAGES)]
    near = (np.concatenate([best, evidence.close.passages])[:, None] + _BESIDE).ravel()
    owners = starts.searchsorted(near, "right") - 1
    near = near[(owners >= 0) & (near < starts[owners] + rows[owners, COUNT])]
    return distinct(np.concatenate([passages, near]))


def _nearness(evidence: Evidence, passages: Array, messages: Array, opens: Array) -> Array:
    """From 1, for the passage that its message was found by, to 0 for those far from it."""
    matched, close = evidence.matches.scores, evidence.close
    best = matched.of_messages(messages) + close.of_messages(messages)
    own = (matched.of_passages(passages) + close.of_passages(passages)) / np.maximum(best, 1e-9)
    own = np.where(best > 0, own, opens)
    joined = 0.6 * ((passages[1:] - passages[:-1] == 1) & ~opens[1:])
    near: Array = own.copy()
    near[1:] = np.maximum(near[1:], own[:-1] * joined)
    near[:-1] = np.maximum(near[:-1], own[1:] * joined)
    return near


def below_current(scores: Array, stale: Array) -> Array:
    """A superseded value is marked down, and is never first, however well it matches."""
    if not stale.any() or stale.all():
        return scores
    return np.where(stale, _OUTDATED * np.minimum(scores, scores[~stale].max()), scores)


def best_first(scores: Array) -> Array:
    """Among equals the later comes first."""
    return scores.argsort(kind="stable")[::-1]


def candidates_of(
    slices: Sequence[IndexSlice], passages: Array, fields: Array, *columns: Array, headings: bool
) -> list[Candidate]:
    """`columns` are position, score and outdated. A heading follows the first passage under it."""
    found: dict[int, Candidate] = {}
    spans = fields[:, [START, END, HEADING]].tolist()
    for number, (start, end, back), position, score, stale in zip(
        passages.tolist(), spans, *(column.tolist() for column in columns), strict=True
    ):
        source = slices[number >> SHIFT].source
        found.setdefault(number, Candidate(source.session, position, start, end, score, stale))
        if back and headings and number - back not in found:
            start, end = source.passages.rows[(number - back) & ROW, [START, END]].tolist()
            found[number - back] = Candidate(source.session, position, start, end, score, stale)
    return list(found.values())

"""Choosing the passages to show, and saying how much room they deserve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ctxmode.policy import Policy
from ctxmode.recall.arrays import Array, distinct, runs, top
from ctxmode.recall.index import COUNT, DAY, FIRST, MESSAGE, POSITION, Index
from ctxmode.recall.leads import dated, on_days
from ctxmode.recall.matching import NO_SCORES, liken, match
from ctxmode.recall.passages import END, HEADING, START, TOKENS, searchable
from ctxmode.recall.query import Query
from ctxmode.recall.question import Stance, read, read_literally
from ctxmode.recall.shelves import (
    ROW,
    SHIFT,
    Shelf,
    in_task,
    message_rows,
    not_in_prompt,
    outdated,
    passage_rows,
    shelves_for,
)
from ctxmode.recall.signals import SIGNALS, Signals
from ctxmode.recall.weighing import Evidence, Weighed, weigh
from ctxmode.records import Entry, Hit

_DEMAND = {Stance.CHAT: 0.15, Stance.REQUEST: 0.3, Stance.QUESTION: 0.3, Stance.PAST: 1.0}
_CHAT_THRESHOLD = 3
"""Chat was not asking for anything, so it needs this many times the policy's threshold."""
_NAMED = 0.5
"""The relevance of what a named speaker said, or of what was said on a named day."""
_ANSWERED = 0.3
"""With this share of a question's keywords in one old exchange, it is about that exchange."""
_POSTINGS, _CHAT_POSTINGS, _SEARCH_POSTINGS = 10_000, 2500, 200_000
_TOKENS_A_SEED = 32
_CHAT_SEEDS, _CHAT_PASSAGES = 12, 8
_LINE_TOKENS = 10
_PASSAGE_TOKENS = 50
_FIRST_PASSAGES = 24
_BESIDE = np.arange(-1, 2)
_OUTDATED = 0.7


class Candidate(NamedTuple):
    session: str
    position: int
    start: int
    end: int
    score: float
    outdated: bool = False


@dataclass(frozen=True, slots=True)
class Ranking:
    candidates: list[Candidate] = field(default_factory=list)
    """Best value first."""
    demand: float = 0.0
    """The share of the prompt's free room that they deserve."""


def rank(
    query: Query, indexes: Sequence[Index], policy: Policy, tokens: int, signals: Signals = SIGNALS
) -> Ranking:
    """The passages worth showing for a question, enough to fill about `tokens`."""
    shelves = shelves_for(query, indexes)
    if tokens <= 0 or not any(shelf.hidden for shelf in shelves):
        return Ranking()
    # Rows are numbered from 0, so a name's first row tells whether it is before the horizon.
    names = {n for s in shelves for n, row in s.source.names.items() if row < s.messages}
    question = read(query, sorted(names), max(shelf.last_day for shelf in shelves), signals)
    if not (question.weights or question.days or question.speakers):
        return Ranking()
    chat = question.stance == Stance.CHAT
    close, contrast = liken(shelves, query.vector)
    matches = match(shelves, question.weights, _CHAT_POSTINGS if chat else _POSTINGS)
    evidence = Evidence(shelves, question, matches, close, query.intent)
    weighed = weigh(evidence, _CHAT_SEEDS + (0 if chat else tokens // _TOKENS_A_SEED), signals)
    demand = _demand(evidence, weighed, contrast, policy.recall_threshold) if weighed else 0.0
    if not weighed or not demand:
        return Ranking()
    return Ranking(_best(evidence, weighed, query, tokens, signals), demand)


def _demand(evidence: Evidence, weighed: Weighed, contrast: float, threshold: float) -> float:
    question, rows = evidence.question, weighed.rows
    hidden = not_in_prompt(evidence.shelves, weighed.messages)
    if not hidden.any():
        return 0.0
    relevance = max(min(float(weighed.covered[hidden].max()), 1), contrast)
    if question.speakers or (question.days and on_days(question.days, rows[hidden, DAY]).any()):
        relevance = max(relevance, _NAMED)
    if question.stance == Stance.CHAT:
        threshold = 1 - (1 - threshold) ** _CHAT_THRESHOLD
    if relevance < threshold:
        return 0.0
    in_sight = weighed.covered[~hidden].max(initial=0)
    if question.stance == Stance.QUESTION and relevance >= max(_ANSWERED, in_sight):
        return _DEMAND[Stance.PAST]
    return _DEMAND[question.stance]


def _best(
    evidence: Evidence, weighed: Weighed, query: Query, tokens: int, signals: Signals
) -> list[Candidate]:
    """The passages with the best odds for their tokens."""
    shelves = evidence.shelves
    hidden = not_in_prompt(shelves, weighed.messages).nonzero()[0]
    chosen = hidden[top(weighed.odds[hidden], 8 + tokens // _LINE_TOKENS)]
    messages, rows = weighed.messages[chosen], weighed.rows[chosen]
    passages = _passages_of(evidence, messages, rows)
    fields = passage_rows(shelves, passages)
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
    stale = outdated(shelves, query, messages)[owners]
    scores = _below_current(scores, stale)
    order = _best_first(scores)
    if evidence.question.stance == Stance.CHAT:
        order = order[:_CHAT_PASSAGES]
    order = order[: (costs[order] - _LINE_TOKENS // 2).cumsum().searchsorted(tokens * 1.2) + 3]
    found = passages[order], fields[order], rows[owners[order], POSITION], scores[order]
    return _candidates(shelves, *found, stale[order], headings=True)


def _passages_of(evidence: Evidence, messages: Array, rows: Array) -> Array:
    """All of a message's passages; of a very long one, its start and what is near a match."""
    starts = (messages & ~ROW) + rows[:, FIRST]
    passages = runs(starts, np.minimum(rows[:, COUNT], _FIRST_PASSAGES))
    if rows[:, COUNT].max() <= _FIRST_PASSAGES:
        return passages
    matched = evidence.matches.scores
    best = matched.passages[top(matched.passage_scores, len(messages) + 4 * _FIRST_PASSAGES)]
    near = (best[:, None] + _BESIDE).ravel()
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


def _below_current(scores: Array, stale: Array) -> Array:
    """A superseded value is marked down, and is never first, however well it matches."""
    if not stale.any() or stale.all():
        return scores
    return np.where(stale, _OUTDATED * np.minimum(scores, scores[~stale].max()), scores)


def _best_first(scores: Array) -> Array:
    """Among equals the later comes first."""
    return scores.argsort(kind="stable")[::-1]


def _candidates(
    shelves: Sequence[Shelf], passages: Array, fields: Array, *columns: Array, headings: bool
) -> list[Candidate]:
    """`columns` are position, score and outdated. A heading follows the first passage under it."""
    found: dict[int, Candidate] = {}
    spans = fields[:, [START, END, HEADING]].tolist()
    for number, (start, end, back), position, score, stale in zip(
        passages.tolist(), spans, *(column.tolist() for column in columns), strict=True
    ):
        source = shelves[number >> SHIFT].source
        found.setdefault(number, Candidate(source.session, position, start, end, score, stale))
        if back and headings and number - back not in found:
            start, end = source.passages.rows[(number - back) & ROW, [START, END]].tolist()
            found[number - back] = Candidate(source.session, position, start, end, score, stale)
    return list(found.values())


def search(query: Query, indexes: Sequence[Index], policy: Policy, k: int) -> Ranking:
    """The `k` passages that match best, without their neighbours."""
    shelves = shelves_for(query, indexes)
    if not shelves or k <= 0:
        return Ranking()
    question = read_literally(query, max(shelf.last_day for shelf in shelves), SIGNALS)
    matches = match(shelves, question.weights, _SEARCH_POSTINGS)
    close, contrast = liken(shelves, query.vector)
    if contrast < policy.recall_threshold:
        close = NO_SCORES
    days = dated(shelves, question.days, 1000)
    days = days[in_task(shelves, days)]
    on_the_day = (days & ~ROW) + message_rows(shelves, days)[:, FIRST]
    passages = distinct(np.concatenate([matches.scores.passages, close.passages, on_the_day]))
    fields = passage_rows(shelves, passages)
    messages = (passages & ~ROW) + fields[:, MESSAGE]
    rows = message_rows(shelves, messages)
    scores = matches.scores.of_passages(passages) / max(matches.asked, 1e-9)
    scores += contrast * close.of_passages(passages)
    scores += on_days(question.days, rows[:, DAY]) * (0.5 + scores)
    stale = outdated(shelves, query, messages)
    scores = _below_current(scores, stale)
    order = _best_first(scores)
    order = order[not_in_prompt(shelves, messages)[order]][:k]
    found = passages[order], fields[order], rows[order, POSITION], scores[order], stale[order]
    return Ranking(_candidates(shelves, *found, headings=False), float(len(order) > 0))


def hits(ranking: Ranking, entries: Mapping[tuple[str, int], Entry]) -> list[Hit]:
    """Each candidate's text. One whose entry is missing is skipped."""
    texts: dict[tuple[str, int], str] = {}
    found = []
    for session, position, start, end, score, stale in ranking.candidates:
        if (entry := entries.get((session, position))) is None:
            continue
        if (session, position) not in texts:
            texts[session, position] = searchable(entry.message)
        text, name = texts[session, position][start:end], entry.message.get("name")
        found.append(
            Hit(text, score, session, position, entry.role, entry.time, name, start, stale)
        )
    return found

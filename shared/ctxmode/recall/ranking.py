"""The two ways in: ranking for a prompt, and searching."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ctxmode.policy import Policy
from ctxmode.recall.arrays import distinct
from ctxmode.recall.candidate_sources import dated, on_days
from ctxmode.recall.demand import demand_of
from ctxmode.recall.index import DAY, FIRST, INTENT, MESSAGE, NAME, POSITION, Index
from ctxmode.recall.matching import NO_SCORES, liken, match
from ctxmode.recall.passages import searchable
from ctxmode.recall.picking import (
    Candidate,
    below_current,
    best_first,
    best_passages,
    candidates_of,
)
from ctxmode.recall.query import Query
from ctxmode.recall.question import Stance, read, read_literally
from ctxmode.recall.signals import SIGNALS, Signals
from ctxmode.recall.slices import (
    ROW,
    in_task,
    labelled,
    message_rows,
    not_in_prompt,
    outdated,
    passage_rows,
    slices_for,
    speakers,
)
from ctxmode.recall.weighing import Evidence, weigh
from ctxmode.records import Entry, Hit

_POSTINGS, _CHAT_POSTINGS, _SEARCH_POSTINGS = 10_000, 2500, 200_000
_TOKENS_A_SEED = 32
_CHAT_SEEDS = 12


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
    slices = slices_for(query, indexes)
    if tokens <= 0 or not any(index_slice.hidden for index_slice in slices):
        return Ranking()
    question = read(
        query, speakers(slices), max(index_slice.last_day for index_slice in slices), signals
    )
    others = [
        index_slice.last_day
        for index_slice in slices
        if index_slice.source.session != query.session
    ]
    if others and question.vague and question.stance == Stance.PAST:
        # "What did we talk about?" means the latest of the other conversations.
        question = replace(question, days=[(max(others), max(others))])
    if not (question.weights or question.days or question.speakers):
        return Ranking()
    chat = question.stance == Stance.CHAT
    matches = match(slices, question.weights, _CHAT_POSTINGS if chat else _POSTINGS)
    evidence = Evidence(slices, question, matches, *liken(slices, query.vector), query.intent)
    weighed = weigh(evidence, _CHAT_SEEDS + (0 if chat else tokens // _TOKENS_A_SEED), signals)
    if not weighed or not (demand := demand_of(evidence, weighed, policy.recall_threshold)):
        return Ranking()
    candidates = best_passages(evidence, weighed, query, tokens, demand, signals)
    return Ranking(candidates, demand)


def search(query: Query, indexes: Sequence[Index], policy: Policy, k: int) -> Ranking:
    """The `k` passages that match best, without their neighbours."""
    slices = slices_for(query, indexes)
    if not slices or k <= 0:
        return Ranking()
    last_day = max(index_slice.last_day for index_slice in slices)
    question = read_literally(query, speakers(slices), last_day, SIGNALS)
    matches = match(slices, question.weights, _SEARCH_POSTINGS)
    close, contrast = liken(slices, query.vector)
    if contrast < policy.recall_threshold:
        close = NO_SCORES
    days = dated(slices, question.days, 1000)
    days = days[in_task(slices, days)]
    on_the_day = (days & ~ROW) + message_rows(slices, days)[:, FIRST]
    passages = distinct(np.concatenate([matches.scores.passages, close.passages, on_the_day]))
    fields = passage_rows(slices, passages)
    messages = (passages & ~ROW) + fields[:, MESSAGE]
    rows = message_rows(slices, messages)
    scores = matches.scores.of_passages(passages) / max(matches.asked, 1e-9)
    scores += contrast * close.of_passages(passages)
    scores += on_days(question.days, rows[:, DAY]) * (0.5 + scores)
    for column, labels in ((NAME, question.speakers), (INTENT, [query.intent or ""])):
        scores *= 1 + labelled(slices, messages, rows, column, labels) / 2
    stale = outdated(slices, query, messages)
    scores = below_current(scores, stale)
    order = best_first(scores)
    order = order[not_in_prompt(slices, messages)[order]][:k]
    found = passages[order], fields[order], rows[order, POSITION], scores[order], stale[order]
    return Ranking(candidates_of(slices, *found, headings=False), float(len(order) > 0))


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

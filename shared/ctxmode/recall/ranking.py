"""Choosing the passages to show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ctxmode.policy import Policy
from ctxmode.recall.index import MESSAGE, POSITION, TASK, Index
from ctxmode.recall.keywords import code, keywords
from ctxmode.recall.passages import END, START, TOKENS, searchable
from ctxmode.recall.postings import keys_of, unpack
from ctxmode.recall.query import Query
from ctxmode.records import Entry, Hit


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


def _matches(query: Query, indexes: Sequence[Index]) -> list[tuple[Candidate, int]]:
    keys = keys_of(np.array(sorted({code(word) for word in keywords(query.text)}), np.uint32))
    found = []
    for index in indexes:
        own = index.session == query.session
        limit = index.before(query.horizon if own else None)[1]
        shown = index.before(query.visible_from if own else None)[1]
        scores = np.zeros(limit)
        parts = index.postings.find(keys, limit)
        for term in range(len(keys) if parts else 0):
            passages, _ = unpack(np.concatenate([s[a[term] : b[term]] for s, a, b in parts]))
            scores[passages] += np.log(1 + limit / (len(passages) + 0.5))
        for number in np.argsort(-scores[:shown], kind="stable")[:200]:
            passage = index.passages.rows[number].tolist()
            message = index.messages.rows[passage[MESSAGE]].tolist()
            if scores[number] and (
                query.task is None or index.tasks.get(query.task) == message[TASK]
            ):
                place = (index.session, message[POSITION], passage[START], passage[END])
                found.append((Candidate(*place, float(scores[number])), passage[TOKENS]))
    return sorted(found, key=lambda pair: -pair[0].score)


def rank(query: Query, indexes: Sequence[Index], policy: Policy, tokens: int) -> Ranking:
    """The passages worth showing for a question, enough to fill about `tokens`."""
    chosen = []
    for candidate, cost in _matches(query, indexes):
        chosen.append(candidate)
        if (tokens := tokens - cost) < 0:
            break
    return Ranking(chosen, 0.0 if not chosen else 1.0 if "?" in query.text else 0.2)


def search(query: Query, indexes: Sequence[Index], policy: Policy, k: int) -> Ranking:
    """The `k` passages that match best, without their neighbours."""
    chosen = [candidate for candidate, _ in _matches(query, indexes)[:k]]
    return Ranking(chosen, float(bool(chosen)))


def hits(ranking: Ranking, entries: Mapping[tuple[str, int], Entry]) -> list[Hit]:
    """Each candidate's text. One whose entry is missing is skipped."""
    texts: dict[tuple[str, int], str] = {}
    found = []
    for session, position, start, end, score, outdated in ranking.candidates:
        if (entry := entries.get((session, position))) is None:
            continue
        if (session, position) not in texts:
            texts[session, position] = searchable(entry.message)
        text, name = texts[session, position][start:end], entry.message.get("name")
        found.append(
            Hit(text, score, session, position, entry.role, entry.time, name, start, outdated)
        )
    return found

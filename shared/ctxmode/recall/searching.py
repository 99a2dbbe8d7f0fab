"""Searching: the passages that match best, within some filters, without their neighbours."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from ctxmode.policy import Policy
from ctxmode.recall.arrays import Array, distinct
from ctxmode.recall.candidate_sources import dated, on_days
from ctxmode.recall.index import (
    DAY,
    FIRST,
    INTENT,
    MESSAGE,
    NAME,
    POSITION,
    ROLE,
    ROLES,
    Index,
    seconds,
)
from ctxmode.recall.matching import NO_SCORES, Sought, liken, match
from ctxmode.recall.picking import below_current, best_first, candidates_of
from ctxmode.recall.query import Query
from ctxmode.recall.question import read_literally
from ctxmode.recall.ranking import Ranking
from ctxmode.recall.signals import SIGNALS
from ctxmode.recall.slices import (
    ROW,
    SHIFT,
    IndexSlice,
    in_task,
    labelled,
    message_rows,
    outdated,
    passage_rows,
    slices_for,
    speakers,
)

_POSTINGS = 200_000
_DATED = 1000
_FAINT = 0.15
"""Below this share of the best score, a passage with only related words is no hit."""


@dataclass(frozen=True, slots=True)
class Filters:
    """Ranges include both their ends."""

    days: tuple[float, float] = (-np.inf, np.inf)
    """As ordinals, by the user's clock."""
    seconds: tuple[float, float] = (-np.inf, np.inf)
    """On the scale of `index.seconds`."""
    speakers: Collection[str] | None = None
    """Roles or names."""

    def admit(self, slices: Sequence[IndexSlice], messages: Array, rows: Array) -> Array:
        day, second = rows[:, DAY], seconds(rows)
        kept: Array = (day >= self.days[0]) & (day <= self.days[1]) & in_task(slices, messages)
        kept &= (second >= self.seconds[0]) & (second <= self.seconds[1])
        if self.speakers is not None:
            roles = [ROLES[speaker] for speaker in self.speakers if speaker in ROLES]
            named = labelled(slices, messages, rows, NAME, list(self.speakers))
            kept &= np.isin(rows[:, ROLE], roles) | (named > 0)
        return kept


UNFILTERED = Filters()


def search(
    query: Query, indexes: Sequence[Index], policy: Policy, k: int, filters: Filters = UNFILTERED
) -> Ranking:
    """Best first. An empty query gives the start of each message, the latest first."""
    slices = slices_for(query, indexes)
    if not slices or k <= 0:
        return Ranking()
    passages, scores = _matching(query, slices, policy) if query.text.strip() else _all(slices)
    fields = passage_rows(slices, passages)
    messages = (passages & ~ROW) + fields[:, MESSAGE]
    rows = message_rows(slices, messages)
    kept = filters.admit(slices, messages, rows)
    fields, messages, rows, scores = fields[kept], messages[kept], rows[kept], scores[kept]
    stale = outdated(slices, query, messages)
    if query.text.strip():
        scores = below_current(scores, stale)
    order = best_first(scores if query.text.strip() else seconds(rows))[:k]
    columns = rows[order, POSITION], fields[order], scores[order], stale[order]
    return Ranking(candidates_of(slices, messages[order], *columns))


def _all(slices: Sequence[IndexSlice]) -> tuple[Array, Array]:
    firsts = [one.source.messages.rows[: one.messages, FIRST].astype(np.int64) for one in slices]
    passages = np.concatenate([rows + (number << SHIFT) for number, rows in enumerate(firsts)])
    return passages, np.ones(len(passages))


def _matching(query: Query, slices: Sequence[IndexSlice], policy: Policy) -> tuple[Array, Array]:
    last_day = max(index_slice.last_day for index_slice in slices)
    question = read_literally(query, speakers(slices), last_day, SIGNALS)
    matches = match(slices, Sought.of(question.weights, question.related), _POSTINGS)
    close, contrast = liken(slices, query.vector)
    if contrast < policy.recall_threshold:
        close = NO_SCORES
    days = dated(slices, question.days, _DATED)
    on_the_day = (days & ~ROW) + message_rows(slices, days)[:, FIRST]
    found = matches.scores
    least = _FAINT * max(found.passage_scores.max(initial=0), matches.asked)
    clear = (found.passage_scores >= least) | np.isin(
        found.owners, matches.messages[matches.literal]
    )
    passages = distinct(np.concatenate([found.passages[clear], close.passages, on_the_day]))
    messages = (passages & ~ROW) + passage_rows(slices, passages)[:, MESSAGE]
    rows = message_rows(slices, messages)
    scores = found.of_passages(passages) / max(matches.asked, 1e-9)
    scores += contrast * close.of_passages(passages)
    scores += on_days(question.days, rows[:, DAY]) * (0.5 + scores)
    for column, labels in ((NAME, question.speakers), (INTENT, [query.intent or ""])):
        scores *= 1 + labelled(slices, messages, rows, column, labels) / 2
    return passages, scores

"""From weighed messages to the stretches of them that are worth their tokens."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctxmode.recall.arrays import Array, distinct, runs, top
from ctxmode.recall.demand import Demand
from ctxmode.recall.index import COUNT, FIRST, MESSAGE, POSITION, ROLE, SIZE, USER
from ctxmode.recall.passages import END, START, TOKENS, UNDER
from ctxmode.recall.query import Query
from ctxmode.recall.slices import (
    ROW,
    SHIFT,
    IndexSlice,
    elsewhere,
    may_return,
    outdated,
    passage_rows,
)
from ctxmode.recall.stance import Stance
from ctxmode.recall.weighing import Evidence, Weighed, best_of_sitting

_LINE_TOKENS = 8
_SHORTEST, _PASSAGE_TOKENS = 26, 50
"""Nothing counts as cheaper than these, or "Okay." would be better value than what it answers."""
_MANY_PASSAGES = 48
_BESIDE = np.arange(-1, 2)
_PART, _SMALL_PART = 0.2, 0.08
"""What a long message's best passage is worth beside the whole. The second is for a user's message,
which is one thought, and for a reply that the question asks after."""
_FAR = 2.5
_WHOLE_SHARE = 0.45
_BLANK_CHARS = 12
_LINKED, _FAINTEST = 0.5, 0.1
_NEARLY_ALL, _RARE = 0.8, 0.75
_PRICE, _UNASKED_PRICE, _ANSWERED_PRICE = -13.0, -10.5, -11.0
"""The least chance of being wanted that pays for one token, as a logarithm. Below the first,
LoCoMo and LongMemEval gained under half a point."""
_NEARLY_BEST = 2.5
_ONE_OF_MANY, _WELL_MATCHED = 3.0, 0.3
_OUTDATED = 0.7


class Candidate(NamedTuple):
    session: str
    position: int
    start: int
    end: int
    score: float
    outdated: bool = False
    under: int = 0
    """How many characters back its heading starts, or 0."""
    essential: bool = False
    """It is the best of its sitting, for a question that needs something from each."""
    matched: bool = True
    """It was found for itself, and not for a message near it."""


def best_passages(
    evidence: Evidence, weighed: Weighed, query: Query, demand: Demand, tokens: int
) -> tuple[list[Candidate], int]:
    """Best value first, and their tokens. A long message may be there whole and by its passages."""
    slices, question, price = evidence.slices, evidence.question, _price(evidence, demand)
    shown = (demand.admitted & _eligible(evidence, weighed, query, price)).nonzero()[0]
    sizes = (weighed.rows[shown, SIZE] + _LINE_TOKENS).clip(_SHORTEST, 4 * _PASSAGE_TOKENS)
    chosen = shown[top(weighed.odds[shown] - np.log(sizes), 8 + tokens // 12)]
    if not len(chosen):
        return [], 0
    messages, rows, odds = weighed.messages[chosen], weighed.rows[chosen], weighed.odds[chosen]
    owners, fields, value, costs = _pieces(evidence, messages, rows, tokens)
    value += odds[owners]
    stale = outdated(slices, query, messages)[owners]
    scores = below_current(np.exp((value - value.max()) / 4), stale)

    least = min(price, value.max() - 1)
    if question.stance == Stance.CHAT:
        least = max(least, value.max() - _NEARLY_BEST)
    own = weighed.own[chosen] * (rows[:, ROLE] == USER if question.role == USER else 1)
    strong = own >= _WELL_MATCHED * max(own.max(), 1e-9)
    # The odds are surer of the best match than they should be, where a question has two subjects.
    wanted = (value >= least) | (strong & (rows[:, COUNT] == 1))[owners] & (demand.claim > 0)
    order = best_first(scores)
    order = order[wanted[order]]

    essential = np.zeros(len(order), bool)
    if question.gathers:
        leads = strong & (odds == best_of_sitting(messages, rows, odds))
        essential[np.unique(owners[order], return_index=True)[1]] = True
        essential &= (leads & (odds >= odds.max() - _ONE_OF_MANY))[owners[order]]
    # Sizes are guesses, and the prompt may hold some of these already.
    count = (costs[order] - _LINE_TOKENS // 2).cumsum().searchsorted(tokens * 1.15) + 3
    kept = essential | (np.arange(len(order)) < count)
    order, sources = order[kept], owners[order[kept]]
    columns = rows[sources, POSITION], fields[order], scores[order], stale[order], essential[kept]
    found = candidates_of(slices, messages[sources], *columns, _matched(weighed, chosen)[sources])
    return found, int(costs[order].sum())


def _eligible(evidence: Evidence, weighed: Weighed, query: Query, price: float) -> Array:
    slices, question = evidence.slices, evidence.question
    eligible = may_return(slices, weighed.messages)
    if price == _ANSWERED_PRICE and "meaning" not in weighed.signals:
        eligible &= (weighed.literal > 0) | (weighed.signals["link"] >= _LINKED)
    if not (question.speakers or question.days):
        eligible &= ~elsewhere(slices, query, weighed.messages) | _bears(weighed)
    return eligible


def _matched(weighed: Weighed, chosen: Array) -> Array:
    found: Array = weighed.own[chosen] > 0
    for name in weighed.signals.keys() & ("link", "meaning", "date", "speaker", "answer_type"):
        found |= weighed.signals[name][chosen] >= _LINKED
    return found


def _bears(weighed: Weighed) -> Array:
    """Whether anything ties a message to the question, apart from its kind."""
    tied: Array = weighed.shared >= _FAINTEST * weighed.shared.max(initial=1e-9)
    for name in weighed.signals.keys() & ("link", "meaning"):
        tied |= weighed.signals[name] >= _LINKED
    return tied


def _price(evidence: Evidence, demand: Demand) -> float:
    question = evidence.question
    if question.gathers:
        return (_PRICE if demand.claim else _UNASKED_PRICE) - 1
    held = evidence.matches.words.passage_scores.max(initial=0)
    # One passage has all of the question, which leaves little to hope for from faint matches.
    answered = (
        held >= max(_NEARLY_ALL * sum(question.weights.values()), _RARE) and not question.speakers
    )
    return _ANSWERED_PRICE if answered else _PRICE if demand.claim else _UNASKED_PRICE


def _pieces(
    evidence: Evidence, messages: Array, rows: Array, tokens: int
) -> tuple[Array, Array, Array, Array]:
    """Each passage, and each long message whole: its message, fields, value and cost.

    The value is the logarithm of the share of the message's worth that it gives for one token.
    """
    passages = _passages_of(evidence, messages, rows)
    fields = passage_rows(evidence.slices, passages)
    owners = messages.searchsorted((passages & ~ROW) + fields[:, MESSAGE])
    costs = fields[:, TOKENS] + _LINE_TOKENS
    cut = rows[owners, COUNT] > 1
    if not cut.any():
        return owners, fields, -np.log(np.maximum(costs, _SHORTEST)), costs
    opens = rows[owners, FIRST] == passages & ROW
    wanted_whole = (rows[:, ROLE] == USER) | (rows[:, ROLE] == evidence.question.role)
    part = np.log(np.where(wanted_whole[owners], _SMALL_PART, _PART))
    part -= _FAR * (1 - _nearness(evidence, passages, messages[owners], opens))
    value = cut * part - np.log(np.maximum(costs, np.where(cut, _PASSAGE_TOKENS, _SHORTEST)))

    firsts = opens.nonzero()[0]
    wholes = fields[firsts]
    wholes[:, END] = np.maximum.reduceat(fields[:, END], firsts)
    # What lies between passages is white space, unless it is a note that was never indexed.
    between = (
        wholes[:, END]
        - wholes[:, START]
        - np.add.reduceat(fields[:, END] - fields[:, START], firsts)
    )
    sizes, counts = rows[:, SIZE] + _LINE_TOKENS, rows[:, COUNT]
    whole = (counts > 1) & (counts <= _MANY_PASSAGES) & (between <= _BLANK_CHARS * counts)
    whole &= sizes <= _WHOLE_SHARE * tokens
    # A passage that ranks below its whole message is only a fallback, and takes no more room.
    costs = np.where(whole[owners] & (value < -np.log(sizes[owners])), _LINE_TOKENS // 2, costs)
    return (
        np.concatenate([owners, whole.nonzero()[0]]),
        np.concatenate([fields, wholes[whole]]),
        np.concatenate([value, -np.log(sizes[whole])]),
        np.concatenate([costs, sizes[whole]]),
    )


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
    slices: Sequence[IndexSlice], messages: Array, positions: Array, fields: Array, *columns: Array
) -> list[Candidate]:
    """`columns` are score and outdated, and then any of the flags after `under`."""
    return [
        Candidate(slices[number].source.session, position, start, end, score, stale, under, *flags)
        for number, position, (start, end, under), score, stale, *flags in zip(
            (messages >> SHIFT).tolist(),
            positions.tolist(),
            fields[:, [START, END, UNDER]].tolist(),
            *(column.tolist() for column in columns),
            strict=True,
        )
    ]

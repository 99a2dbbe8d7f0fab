"""The odds that each message near a match is one that the question needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctxmode.recall.arrays import Array, distinct
from ctxmode.recall.candidate_sources import dated, linked, on_days, spoken_by
from ctxmode.recall.cues import FIGURE, NAMING
from ctxmode.recall.index import DAY, INTENT, KIND, LENGTH, NAME, NOVEL, ROLE, SIZE, USER
from ctxmode.recall.matching import NO_SCORES, Matches, Scores
from ctxmode.recall.question import Question, Stance
from ctxmode.recall.signals import Signals
from ctxmode.recall.slices import (
    ROW,
    SHIFT,
    IndexSlice,
    in_task,
    labelled,
    message_rows,
    not_in_prompt,
)

_REACH = 4
_AROUND = np.arange(-_REACH, _REACH + 1)
_SHARED = {1: 0.75, 2: 0.7, 3: 0.45, 4: 0.4, -1: 0.55, -2: 0.5, -3: 0.3}
"""How much of a keyword counts for the message that many turns on: a subject is named once."""
_MEANINGS = np.array([0, 0, 0.1, 0.3, 1, 0.3, 0.4, 0, 0])
"""What a message's vector lends to each one from four turns before it to four after."""
_WEAK_MATCH = 0.75
"""Shares are taken of this at least, so that the best of poor matches stays poor."""
_USUAL_KEYWORDS = 30
_USUAL_TOKENS, _LONG_TOKENS = 100, 800


@dataclass(frozen=True, slots=True)
class Evidence:
    slices: Sequence[IndexSlice]
    question: Question
    matches: Matches
    close: Scores
    contrast: float
    """How far the closest vector stands out."""
    intent: str | None


@dataclass(frozen=True, slots=True)
class Weighed:
    """Messages in log order."""

    messages: Array
    rows: Array
    odds: Array
    """As logarithms."""
    covered: Array
    """The share of the question's keywords that each holds, with the turns around it."""


class _Line:
    """Messages laid out with room between those that are not neighbours in the log."""

    def __init__(self, messages: Array) -> None:
        steps = np.full(len(messages), _REACH)
        steps[1:] = np.minimum(messages[1:] - messages[:-1], _REACH + 1)
        self.slots = steps.cumsum()
        self.length = int(self.slots[-1]) + _REACH + 1

    def lend(self, values: Array, shares: Array) -> Array:
        spaced = np.zeros(self.length)
        spaced[self.slots] = values
        lent: Array = np.convolve(spaced, shares, "same")[self.slots]
        return lent

    def previous(self, values: Array) -> Array:
        return self.lend(values, _AROUND == 1)


def weigh(evidence: Evidence, seeds: int, signals: Signals) -> Weighed | None:
    """Look at about `seeds` of the best matches, and at what is around them."""
    slices, question, matched = evidence.slices, evidence.question, evidence.matches.scores
    links = NO_SCORES
    if signals.link and question.stance >= Stance.QUESTION:
        links = linked(slices, matched, question.weights)
    messages = _candidates(evidence, links, seeds)
    if not len(messages):
        return None
    rows, line = message_rows(slices, messages), _Line(messages)
    own = matched.of_messages(messages)
    scale = own[not_in_prompt(slices, messages)].max(initial=_WEAK_MATCH)
    shared = _exchange(evidence.matches, messages, line, signals.neighbours)
    odds = signals.match / scale * own + signals.exchange / scale * shared
    odds += signals.link * links.of_messages(messages)
    covered = shared / max(evidence.matches.asked, 1e-9)
    if len(evidence.close.messages):
        # Where few of the question's words are in the log, it is a paraphrase, and vectors lead.
        trust = signals.meaning * max(1, 3 - 4 * covered.max())
        odds += trust * line.lend(evidence.close.of_messages(messages), _MEANINGS)
    if question.days:
        odds += signals.date * on_days(question.days, rows[:, DAY])
    if question.speakers:
        odds += signals.speaker * labelled(slices, messages, rows, NAME, question.speakers)
    if evidence.intent:
        same = labelled(slices, messages, rows, INTENT, [evidence.intent])
        odds += signals.intent * np.maximum(same, line.previous(same) * (rows[:, ROLE] != USER))
    odds += _traits(question, rows, signals)
    return Weighed(messages, rows, odds, covered)


def _candidates(evidence: Evidence, links: Scores, seeds: int) -> Array:
    slices, question = evidence.slices, evidence.question
    best = [evidence.matches.scores.best_messages(seeds), evidence.close.best_messages(seeds // 2)]
    found = [(np.concatenate(best)[:, None] + _AROUND).ravel(), links.best_messages(seeds // 4)]
    if question.days:
        found.append(dated(slices, question.days, 4 * seeds))
    if question.speakers:
        found.append(spoken_by(slices, question.speakers, 4 * seeds))
    messages = distinct(np.concatenate(found))
    messages = messages[messages >= 0]
    ends = np.array([index_slice.messages for index_slice in slices])
    messages = messages[messages & ROW < ends[messages >> SHIFT]]
    kept: Array = messages[in_task(slices, messages)]
    return kept


def _exchange(matches: Matches, messages: Array, line: _Line, lent: float) -> Array:
    """Each keyword counts once, at its best within reach: two different ones beat one twice."""
    places = np.minimum(messages.searchsorted(matches.messages), len(messages) - 1)
    here = (messages[places] == matches.messages).nonzero()[0]
    width = int(matches.keywords.max(initial=0)) + 1
    held = np.zeros(width * line.length)
    cells = matches.keywords[here] * line.length + line.slots[places[here]]
    np.maximum.at(held, cells, matches.parts[here])
    best = held.copy()
    for step, share in _SHARED.items():
        taker, giver = (best[step:], held[:-step]) if step > 0 else (best[:step], held[-step:])
        np.maximum(taker, lent * share * giver, out=taker)
    total: Array = best.reshape(width, -1).sum(axis=0)[line.slots]
    return total


def _novelty(rows: Array) -> Array:
    """Any long message has new words, so it is judged by a stretch of the usual length."""
    length = np.minimum(rows[:, LENGTH], _USUAL_KEYWORDS)
    novel = rows[:, NOVEL] * length / np.maximum(rows[:, LENGTH], 1)
    novelty: Array = np.log((1 + novel) / np.sqrt(1 + length))
    return novelty


def _traits(question: Question, rows: Array, signals: Signals) -> Array:
    """What speaks for a message whatever its words."""
    kind = rows[:, KIND]
    odds: Array = signals.novelty * _novelty(rows)
    odds += signals.specifics * (kind & (FIGURE | NAMING) > 0)
    if question.wants:
        odds += signals.answer_type * (kind & question.wants > 0)
    size = np.minimum(np.maximum(rows[:, SIZE], _USUAL_TOKENS), _LONG_TOKENS)
    against = signals.length * np.log(size / _USUAL_TOKENS)
    if question.role is not None:
        asked_for = rows[:, ROLE] == question.role
        odds += asked_for * (signals.role + against)
    odds -= against
    return odds

"""The odds that each message near a match is one that the question needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctxmode.recall.arrays import Array, distinct, firsts
from ctxmode.recall.candidate_sources import dated, linked, on_days, spoken_by
from ctxmode.recall.cues import PERSONAL
from ctxmode.recall.index import DAY, INTENT, KIND, LENGTH, NAME, NOVEL, ROLE, SITTING, SIZE, USER
from ctxmode.recall.matching import NO_SCORES, Matches, Scores
from ctxmode.recall.question import Question
from ctxmode.recall.signals import Signals
from ctxmode.recall.slices import (
    ROW,
    SHIFT,
    IndexSlice,
    in_task,
    labelled,
    message_rows,
)
from ctxmode.recall.stance import Stance

REACH = 4
"""How many turns away from a match a message is still weighed."""
_AROUND = np.arange(-REACH, REACH + 1)
_SHARED = {1: 0.75, 2: 0.7, 3: 0.45, 4: 0.4, -1: 0.55, -2: 0.5, -3: 0.3}
"""How much of a keyword counts for the message that many turns on: a subject is named once."""
_MEANINGS = np.array([0, 0, 0.1, 0.3, 1, 0.3, 0.4, 0, 0])
"""What a message's vector lends to each one from four turns before it to four after."""
_WEAK_MATCH = 0.75
"""Shares are taken of this at least, so that the best of poor matches stays poor."""
_WEEKS = 21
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
    signals: dict[str, Array]
    """Their values, by name."""
    odds: Array
    """The logarithm of the chance that it is the one wanted, if any is."""
    own: Array
    """What its best passage scores. A rare word is worth about 1, and a related one less."""
    shared: Array
    """The same, with the turns around it."""
    literal: Array
    """The same again, without related words."""


class _Line:
    """Messages laid out with room between those that are not neighbours in the log."""

    def __init__(self, messages: Array) -> None:
        steps = np.full(len(messages), REACH)
        steps[1:] = np.minimum(messages[1:] - messages[:-1], REACH + 1)
        self.slots = steps.cumsum()
        self.length = int(self.slots[-1]) + REACH + 1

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
    matches, asked = evidence.matches, max(evidence.matches.asked, 1e-9)
    scale = own.max(initial=_WEAK_MATCH)
    shared = literal = _exchange(matches, matches.parts, messages, line)
    if question.related:
        literal = _exchange(matches, matches.parts * matches.literal, messages, line)
    values = {
        "match": np.sqrt(own / scale),
        "exchange": literal / scale,
        "sitting": best_of_sitting(messages, rows, own) / scale,
        "link": links.of_messages(messages),
        **_traits(question, rows),
    }
    if len(evidence.close.messages):
        # Where few of the question's words are in the log, it is a paraphrase, and vectors lead.
        trust = max(1, 3 - 4 * literal.max() / asked)
        values["meaning"] = trust * line.lend(evidence.close.of_messages(messages), _MEANINGS)
    if question.days:
        # The fewer the days named, the more it says that a message was written on one.
        named = sum(last - first + 1 for first, last in question.days)
        values["date"] = on_days(question.days, rows[:, DAY]) * (_WEEKS / named) ** 0.15
    if question.speakers:
        values["speaker"] = labelled(slices, messages, rows, NAME, question.speakers)
    elif question.of_talk and question.role is not None:
        # Against the other side's matches only: a match still brings the turns around it.
        values["speaker"] = -1.0 * ((rows[:, ROLE] != question.role) & (own > 0))
    if evidence.intent:
        same = labelled(slices, messages, rows, INTENT, [evidence.intent])
        values["intent"] = np.maximum(same, line.previous(same) * (rows[:, ROLE] != USER))
    odds = np.array([getattr(signals, name) for name in values]) @ np.array(list(values.values()))
    odds -= odds.max()
    chances = np.exp(odds)
    chances /= chances.sum()
    if (second := values["link"] ** 2).any():
        # A second step, from "my sister is Mia" to Mia, is seldom needed, but then is the answer.
        chances += signals.second_step * second / max(second.sum(), 1)
    odds = np.log(chances)
    return Weighed(messages, rows, values, odds, own, shared, literal)


def best_of_sitting(messages: Array, rows: Array, values: Array) -> Array:
    """For each message, the highest value among those written with no long pause between."""
    starts = firsts((messages & ~ROW) + rows[:, SITTING])
    sizes = np.diff(starts, append=len(values))
    best: Array = np.maximum.reduceat(values, starts).repeat(sizes)
    return best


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


def _exchange(matches: Matches, parts: Array, messages: Array, line: _Line) -> Array:
    """Each keyword counts once, at its best within reach: two different ones beat one twice."""
    places = np.minimum(messages.searchsorted(matches.messages), len(messages) - 1)
    here = (messages[places] == matches.messages).nonzero()[0]
    width = int(matches.keywords.max(initial=0)) + 1
    held = np.zeros(width * line.length)
    cells = matches.keywords[here] * line.length + line.slots[places[here]]
    np.maximum.at(held, cells, parts[here])
    best = held.copy()
    for step, share in _SHARED.items():
        taker, giver = (best[step:], held[:-step]) if step > 0 else (best[:step], held[-step:])
        np.maximum(taker, share * giver, out=taker)
    total: Array = best.reshape(width, -1).sum(axis=0)[line.slots]
    return total


def _novelty(rows: Array) -> Array:
    """Any long message has new words, so it is judged by a stretch of the usual length."""
    length = np.minimum(rows[:, LENGTH], _USUAL_KEYWORDS)
    novel = rows[:, NOVEL] * length / np.maximum(rows[:, LENGTH], 1)
    novelty: Array = np.log((1 + novel) / np.sqrt(1 + length))
    return novelty


def _traits(question: Question, rows: Array) -> dict[str, Array]:
    """What speaks for a message whatever its words."""
    kind, asked_for = rows[:, KIND], rows[:, ROLE] == question.role
    size = np.minimum(np.maximum(rows[:, SIZE], _USUAL_TOKENS), _LONG_TOKENS)
    return {
        "novelty": _novelty(rows),
        "answer_type": kind & question.wants > 0,
        "personal": (kind & PERSONAL > 0) & question.personal,
        "length": np.log(_USUAL_TOKENS / size) * ((rows[:, ROLE] != USER) & ~asked_for),
    }

"""Which messages bear on a question at all, and how many tokens they deserve.

The answer depends on the question and the log, never on the window. Scores are in the units of
`Weighed.own`. The limits were set on LongMemEval users asked their own and unrelated questions,
and on replays of LoCoMo and CrossWOZ.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ctxmode.recall.arrays import Array
from ctxmode.recall.candidate_sources import on_days
from ctxmode.recall.cues import PERSONAL
from ctxmode.recall.index import ASSISTANT, DAY, KIND, ROLE, SIZE, USER
from ctxmode.recall.matching import Matches
from ctxmode.recall.query import Query
from ctxmode.recall.slices import IndexSlice, elsewhere, latest, not_in_prompt
from ctxmode.recall.stance import Stance
from ctxmode.recall.weighing import Evidence, Weighed, best_of_sitting

MOST_TOKENS = 6000
_FEWEST_TOKENS, _FEW_TOKENS = 150, 500
_ASKED_TOKENS, _GENERAL_TOKENS = 20_000, 3000
"""For a question whose best match scores 1, if it is the user's own affair and if it may not be.
The room falls with the cube of that score."""
_GATHERING = 4
_QUESTION_TOKENS, _BACKGROUND_TOKENS = 2500, 1500
_REQUEST_SHARE, _CHAT_SHARE = 0.04, 0.005
"""Of the tokens that the prompt leaves out. Excerpts are never cached, and a cached token costs a
tenth, so unasked recall has to stay well below a tenth to be cheaper than sending everything."""
_CHAT_TOKENS = 80, 300
_CHANCE_CONTRAST, _CLEAR_CONTRAST = 0.15, 0.6
"""How far the closest of many unrelated vectors stands out, and one on the same subject."""
_ANSWERED, _MOSTLY, _NEARLY_ALL = 0.25, 0.65, 0.85
"""Shares of the question's keywords."""
_FAINT, _PLAIN, _RARE, _SURE = 0.3, 0.6, 0.75, 1.1
"""About what one common word scores, one that is less so, one rare word, and two."""
_BY_CHANCE, _BEYOND_CHANCE = 0.3, 1.4
"""A share of the keywords, and the score that makes even less than that a match."""
_SHORT_TOKENS = 150
_KEYWORDS = 8
_AT_HAND = 4
_ALIKE, _MANY = 0.75, 6
_LEAD = 0.7
"""In the logarithm of the odds: twice as likely."""
_NEVER = -100


class Claim(IntEnum):
    """What excerpts may take the place of."""

    SPARE_ROOM = 0
    HISTORY = 1
    """The question is about them. This costs the provider's cache."""
    LAST_TURNS = 2
    """It has also left the subject of the latest turns, of which a little is then enough."""


class Demand(NamedTuple):
    admitted: Array
    """Which of the weighed messages may be shown."""
    tokens: int = 0
    claim: Claim = Claim.SPARE_ROOM


def demand_of(evidence: Evidence, weighed: Weighed, query: Query, threshold: float) -> Demand:
    """No tokens if nothing outside the prompt holds `threshold` of the question's keywords."""
    question, past = evidence.question, _Past(evidence, weighed)
    hidden = past.hidden
    everything = np.ones(len(hidden), bool)
    if not hidden.any():
        return Demand(~everything)
    about_past = question.stance == Stance.PAST
    if about_past and (question.speakers or (past.on_the_day & hidden).any()):
        return Demand(everything, MOST_TOKENS, max(past.claim, Claim.HISTORY))
    chance = _CHANCE_CONTRAST / 3 if about_past else _CHANCE_CONTRAST
    covered = max(weighed.shared[hidden].max() / past.asked, past.alike[hidden].max() - chance)
    if question.vague or covered < threshold:
        return Demand(~everything)
    if about_past and (question.of_talk or question.role == ASSISTANT):
        return Demand(everything, past.deserved(hidden), max(past.claim, Claim.HISTORY))
    others = elsewhere(evidence.slices, query, weighed.messages)
    here, there = past.from_here(~others), past.from_elsewhere(others)
    admitted = here.admitted & (here.tokens > 0) | there.admitted
    claim = max(here.claim, min(there.claim, past.claim))
    return Demand(admitted, max(here.tokens, there.tokens), claim)


def may_interest_chat(slices: Sequence[IndexSlice], matches: Matches) -> bool:
    """Most turns are chat, and most chat fails this first test, which spares it the weighing."""
    scores = matches.scores
    best = scores.message_scores[not_in_prompt(slices, scores.messages)].max(initial=0)
    return bool(best >= max(_PLAIN, matches.asked / 3))


class _Past:
    """The weighed messages, as masks and scores over them."""

    def __init__(self, evidence: Evidence, weighed: Weighed) -> None:
        self.evidence, self.weighed, self.question = evidence, weighed, evidence.question
        messages, rows = weighed.messages, weighed.rows
        self.asked = max(evidence.matches.asked, 1e-9)
        # What a conversation is about is common in it, and no less telling for that.
        self.generosity = max(
            sum(sorted(self.question.weights.values())[-_KEYWORDS:]) / self.asked, 1
        )
        self.hidden = not_in_prompt(evidence.slices, messages)
        self.alike = evidence.contrast * evidence.close.of_messages(messages)
        self.on_the_day = on_days(self.question.days, rows[:, DAY]) > 0
        self.personal = rows[:, KIND] & PERSONAL > 0
        # A long message with no word of its writer in it only hands over material.
        self.told = self.personal | (rows[:, ROLE] == USER) & (rows[:, SIZE] <= _SHORT_TOKENS)
        self.last = ~self.hidden & latest(evidence.slices, messages, _AT_HAND)
        short = rows[:, SIZE] <= _SHORT_TOKENS
        self.on_latest_subject = weighed.own[self.last & short].max(initial=0) >= self.asked / 2
        self.claim = self._claim()

    def _claim(self) -> Claim:
        """On the subject of the latest turns, older ones can only add a little."""
        weighed, hidden = self.weighed, self.hidden
        found = (weighed.own > 0) | (self.alike > 0)
        lead = weighed.odds[hidden].max(initial=_NEVER) - weighed.odds[self.last & found].max(
            initial=_NEVER
        )
        if lead < _LEAD:
            return Claim.SPARE_ROOM
        sure = lead >= 3 * _LEAD and weighed.own[hidden].max() >= _RARE
        return Claim.LAST_TURNS if sure else Claim.HISTORY

    def deserved(self, among: Array, *, generous: bool = True) -> int:
        """A question of one common word matches a hundred passages, and needs one or none."""
        weighed, question = self.weighed, self.question
        own = weighed.own * (self.told if question.role == USER else 1)
        best = min(max(own[among].max(), weighed.shared[among].max() / 2), self.asked)
        best *= self.generosity if generous else 1
        best = max(best, self.alike[among].max() - _CHANCE_CONTRAST)
        tokens = _ASKED_TOKENS * best**3 * (_GATHERING if question.gathers else 1)
        most = _BACKGROUND_TOKENS if question.reacts else MOST_TOKENS
        return int(min(max(tokens, _FEWEST_TOKENS), most))

    def from_here(self, here: Array) -> Demand:
        """Within a conversation doubt favours showing, as far as that keeps the prompt cheap."""
        question, own = self.question, self.evidence.slices[-1]
        if not (old := here & self.hidden).any():
            return Demand(here)
        left_out = int(own.source.messages.rows[: own.hidden, SIZE].sum())
        if question.stance == Stance.CHAT:
            return Demand(here, self._for_chat(old, left_out))
        cheap, claim = _REQUEST_SHARE * left_out, self.claim
        if question.stance == Stance.PAST and (claim or question.gathers):
            # Its answer may be in other words, unless it has hardly any itself.
            least = _BACKGROUND_TOKENS * (self.asked * self.generosity >= _PLAIN)
            return Demand(here, max(self.deserved(old), least), max(claim, Claim.HISTORY))
        tokens = self.deserved(old) if question.role == USER else self._for_general(old)
        if question.stance == Stance.QUESTION and claim and not self._follows_up(old):
            most = max(cheap, _QUESTION_TOKENS * (2 if question.gathers else 1))
            return Demand(
                here, int(min(tokens, most)), claim if tokens > _FEW_TOKENS else Claim.SPARE_ROOM
            )
        if question.stance == Stance.REQUEST and not claim:
            cheap /= 3
        tokens = int(min(tokens, max(cheap, _FEWEST_TOKENS), MOST_TOKENS // 2))
        return Demand(here, tokens, Claim(tokens >= _BACKGROUND_TOKENS))

    def _follows_up(self, old: Array) -> bool:
        """ "Is there a phone number?" fits a dozen old turns alike, and so means none of them."""
        own = self.weighed.own[old & self.told]
        alike = (own >= _ALIKE * own.max(initial=_FAINT)).sum()
        return bool(self.on_latest_subject or (alike > _MANY and not self.question.gathers))

    def _for_chat(self, old: Array, left_out: int) -> int:
        own = self.weighed.own
        least = max(_PLAIN, self.asked / 3, own[~self.hidden].max(initial=0) * 1.25)
        if own[old].max() < least and self.alike[old].max() < _CLEAR_CONTRAST:
            return 0
        fewest, most = _CHAT_TOKENS
        return int(min(max(_CHAT_SHARE * left_out, fewest), most))

    def _for_general(self, old: Array) -> int:
        """It may be about anything at all, and a long log has one of its words by chance."""
        weighed, words = self.weighed, self.evidence.matches.words
        held = words.of_messages(weighed.messages[old]).max()
        alike = 2 * (self.alike[old].max() - 2 * _CHANCE_CONTRAST)
        if held < min(_RARE, _MOSTLY * self.asked * self.generosity) and alike < _PLAIN:
            return 0
        # In Chinese, a few characters out of a question's many add up to a rare word by chance.
        if weighed.literal[old].max() < _BY_CHANCE * self.asked and alike < _PLAIN:
            own = weighed.own[old].max()
            if own < _BEYOND_CHANCE:
                return _FEW_TOKENS if own >= _RARE else 0
        best = max(held, weighed.literal[old].max() / 1.5 * self.generosity, alike)
        tokens = _GENERAL_TOKENS * best**3 * (_GATHERING if self.question.gathers else 1)
        return int(min(max(tokens, _FEWEST_TOKENS), MOST_TOKENS))

    def from_elsewhere(self, others: Array) -> Demand:
        """Across conversations doubt favours silence: a message has to be on the subject."""
        weighed, question = self.weighed, self.question
        if not others.any():
            return Demand(others)
        on_subject = self._on_subject() & others
        personal = self.personal & question.personal & others
        if question.stance == Stance.PAST:
            found = on_subject | personal & (weighed.shared + self.alike > 0)
            found |= others & self.told & (weighed.own >= _PLAIN)
        else:
            found = on_subject | personal & (weighed.own >= (_FAINT if question.taste else _PLAIN))
        if not found.any():
            return Demand(found)
        best = float(np.maximum(weighed.own, weighed.literal * on_subject)[found].max())
        follows = np.append(False, np.diff(weighed.messages) == 1)
        admitted = found | follows & np.roll(on_subject, 1) & others
        if question.stance < Stance.QUESTION:
            admitted |= personal & (weighed.own > best / 3)
            admitted |= others & self.told & (weighed.own >= _SURE)
        elif question.stance == Stance.PAST or (question.personal and best >= _RARE):
            return Demand(
                admitted | personal, self.deserved(found, generous=False), Claim.LAST_TURNS
            )
        else:
            admitted |= personal | best_of_sitting(weighed.messages, weighed.rows, on_subject)
        tokens = _BACKGROUND_TOKENS * min(best, 1) ** 2
        tokens *= 1 if question.personal or (question.gathers and best >= _SURE) else 0.25
        return Demand(admitted, int(max(tokens, _FEWEST_TOKENS)))

    def _on_subject(self) -> Array:
        weighed, asked, stance = self.weighed, self.asked, self.question.stance
        literal = np.minimum(weighed.own, weighed.literal)
        mostly = literal >= _MOSTLY * asked
        found = mostly & (literal >= (_PLAIN if stance == Stance.PAST else _SURE))
        found |= self.alike >= _CLEAR_CONTRAST
        if stance >= Stance.QUESTION:
            held = self.evidence.matches.words.of_messages(weighed.messages)
            found |= self.told & (held >= _RARE) & (literal >= asked / 2)
            found |= self.told & (literal >= max(_NEARLY_ALL * asked, _FAINT))
            found |= self.told & self.on_the_day & (literal >= _ANSWERED * asked)
            # Its subject may be named in one turn, and what is asked about it in another.
            found |= weighed.literal >= max(_MOSTLY * asked, 1.5 * _SURE)
        on_subject: Array = found
        return on_subject

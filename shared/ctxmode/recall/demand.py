"""How much of a prompt's free room the past deserves on this turn."""

from ctxmode.recall.candidate_sources import on_days
from ctxmode.recall.index import DAY
from ctxmode.recall.question import Stance
from ctxmode.recall.slices import latest, not_in_prompt
from ctxmode.recall.weighing import Evidence, Weighed

PASSING, BACKGROUND, CLEAR = 0.15, 0.3, 1.0
"""Only the last displaces history, and with it the provider's cache."""

_CHAT_THRESHOLD = 3
"""Chat was not asking for anything, so it needs about this many times the policy's threshold."""
_CHANCE_CONTRAST = 0.15
"""About how far the closest of many unrelated vectors stands out."""
_NAMED = 0.5
"""The relevance of what a named speaker said, or of what was said on a named day."""
_VAGUE = 0.2
"""What is left of it when only words such as "next" or "good" match."""
_ANSWERED = 0.25
"""With this share of a question's keywords in one old exchange, it is about that exchange."""
_AT_HAND = 4
_LEAD = 1.25


def demand_of(evidence: Evidence, weighed: Weighed, threshold: float) -> float:
    """0 if nothing outside the prompt is as relevant as `threshold`."""
    question, stance = evidence.question, evidence.question.stance
    hidden = not_in_prompt(evidence.slices, weighed.messages)
    if not hidden.any():
        return 0.0
    chance = _CHANCE_CONTRAST / 3 if stance == Stance.PAST else _CHANCE_CONTRAST
    relevance = max(float(weighed.covered[hidden].max()), evidence.contrast - chance)
    on_the_day = question.days and on_days(question.days, weighed.rows[hidden, DAY]).any()
    if question.vague and not on_the_day:
        relevance *= _VAGUE
    if question.speakers or on_the_day:
        relevance = max(relevance, _NAMED)
    if stance == Stance.CHAT:
        threshold = 1 - (1 - threshold) ** _CHAT_THRESHOLD
    if relevance < threshold:
        return 0.0
    if stance == Stance.PAST:
        return CLEAR
    if stance == Stance.CHAT:
        return PASSING
    # On the subject of the recent turns, older ones can only add a little.
    in_sight = weighed.covered * ~hidden
    at_hand = in_sight[latest(evidence.slices, weighed.messages, _AT_HAND)].max(initial=0)
    if stance == Stance.QUESTION and relevance >= max(_ANSWERED, at_hand * _LEAD):
        return CLEAR
    return BACKGROUND if relevance >= in_sight.max() * _LEAD else PASSING

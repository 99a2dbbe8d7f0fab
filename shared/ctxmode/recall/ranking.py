"""Ranking the past for a prompt."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ctxmode.policy import Policy
from ctxmode.recall.arrays import top
from ctxmode.recall.demand import MOST_TOKENS, Claim, demand_of, may_interest_chat
from ctxmode.recall.index import POSITION, Index
from ctxmode.recall.matching import Sought, liken, match
from ctxmode.recall.picking import Candidate, best_passages
from ctxmode.recall.query import Query
from ctxmode.recall.question import Question, read
from ctxmode.recall.signals import SIGNALS, Signals
from ctxmode.recall.slices import SHIFT, not_in_prompt, slices_for, speakers
from ctxmode.recall.stance import Stance
from ctxmode.recall.weighing import Evidence, Weighed, weigh

_POSTINGS, _CHAT_POSTINGS = 8000, 1200
_TOKENS_A_SEED = 32
_CHAT_SEEDS, _CHAT_KEYWORDS = 6, 12
_REFUSED = 20


@dataclass(frozen=True, slots=True)
class Ranking:
    candidates: list[Candidate] = field(default_factory=list)
    """Best value first."""
    tokens: int = 0
    """The most that they deserve."""
    claim: Claim = Claim.SPARE_ROOM
    question: Question | None = field(default=None, compare=False)
    refused: list[tuple[str, int, float]] = field(default_factory=list, compare=False)
    """The session, position and score of the best messages that have too little to do with it."""
    offered: int = 0
    """About how many tokens the candidates take."""

    @property
    def stance(self) -> Stance:
        return self.question.stance if self.question else Stance.CHAT


def rank(
    query: Query, indexes: Sequence[Index], policy: Policy, tokens: int, signals: Signals = SIGNALS
) -> Ranking:
    """The passages worth showing for a question, enough to fill about `tokens` at most."""
    tokens = min(tokens, MOST_TOKENS)
    if tokens <= 0 or not (found := weigh_for(query, indexes, tokens, signals)):
        return Ranking()
    evidence, weighed = found
    demand = demand_of(evidence, weighed, query, policy.recall_threshold)
    candidates: list[Candidate] = []
    if demand.tokens:
        candidates, offered = best_passages(
            evidence, weighed, query, demand, min(tokens, demand.tokens)
        )
    refused = _refused(evidence, weighed, candidates)
    if not candidates:
        return Ranking(refused=refused)
    return Ranking(candidates, demand.tokens, demand.claim, evidence.question, refused, offered)


def weigh_for(
    query: Query, indexes: Sequence[Index], tokens: int, signals: Signals = SIGNALS
) -> tuple[Evidence, Weighed] | None:
    """The odds of each message that could matter, or None if none could."""
    slices = slices_for(query, indexes)
    if not any(index_slice.hidden for index_slice in slices):
        return None
    question = read(query, speakers(slices), max(one.last_day for one in slices), signals)
    others = [one.last_day for one in slices if one.source.session != query.session]
    if others and question.vague and question.stance == Stance.PAST and question.of_talk:
        # "What did we talk about?" means the latest of the other conversations.
        question = replace(question, days=[(max(others), max(others))])
    if not (question.weights or question.days or question.speakers):
        return None
    chat = question.stance == Stance.CHAT
    sought = Sought.of(question.weights, question.related)
    matches = match(slices, sought, *((_CHAT_POSTINGS, _CHAT_KEYWORDS) if chat else (_POSTINGS,)))
    if chat and query.vector is None and not may_interest_chat(slices, matches):
        return None
    evidence = Evidence(slices, question, matches, *liken(slices, query.vector), query.intent)
    weighed = weigh(evidence, _CHAT_SEEDS + (0 if chat else tokens // _TOKENS_A_SEED), signals)
    return (evidence, weighed) if weighed else None


def _refused(
    evidence: Evidence, weighed: Weighed, candidates: Sequence[Candidate]
) -> list[tuple[str, int, float]]:
    slices = evidence.slices
    matched = (not_in_prompt(slices, weighed.messages) & (weighed.own > 0)).nonzero()[0]
    best = matched[top(weighed.odds[matched], _REFUSED)]
    best = best[weighed.odds[best].argsort()[::-1]]
    offered = {candidate[:2] for candidate in candidates}
    shares = weighed.shared[best] / max(evidence.matches.asked, 1e-9)
    found = zip(
        [slices[number].source.session for number in (weighed.messages[best] >> SHIFT).tolist()],
        weighed.rows[best, POSITION].tolist(),
        shares.clip(0, 1).tolist(),
        strict=True,
    )
    return [message for message in found if message[:2] not in offered]

"""The plain ways of filling a window that a policy has to beat. They send text only."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

from ctxmode.messages import Message, role_of, sendable, text_of
from ctxmode.policy import Policy
from ctxmode.text.terms import terms
from ctxmode.tokens import MESSAGE_OVERHEAD, PROMPT_OVERHEAD, counter_for

_RECENT_SHARE = 0.3
_K1, _B = 1.2, 0.75
_SMOOTHING = {0: 1, -1: 0.5, 1: 0.5, -2: 0.25, 2: 0.25}
_HEADING = "Earlier messages:\n"


def recent_prompt(messages: Sequence[Message], question: str, policy: Policy) -> list[Message]:
    """The latest messages that fit the policy's budget, then the question."""
    return PlainLog(messages, policy).recent(question)


def bm25_prompt(messages: Sequence[Message], question: str, policy: Policy) -> list[Message]:
    """30% of the budget for the latest messages, and 70% for whole messages ranked by BM25."""
    return PlainLog(messages, policy).bm25(question)


class PlainLog:
    def __init__(self, messages: Sequence[Message], policy: Policy) -> None:
        self._messages = [m for m in messages if role_of(m) != "system" and text_of(m).strip()]
        self._counter = counter_for(policy)
        self._budget = policy.budget

    def recent(self, question: str) -> list[Message]:
        return self._latest(question, self._budget)[0]

    def bm25(self, question: str) -> list[Message]:
        return self._with_best(question, self._scores(question))

    def smoothed(self, question: str) -> list[Message]:
        """BM25 where a message also gains from the turns around it, and pays for its length."""
        smoothed: dict[int, float] = defaultdict(float)
        for number, score in self._scores(question).items():
            for step, share in _SMOOTHING.items():
                if 0 <= (near := number + step) < len(self._messages):
                    smoothed[near] += share * score / math.sqrt(self._costs[near])
        return self._with_best(question, smoothed)

    @cached_property
    def _costs(self) -> list[int]:
        return [self._counter.text(_line(message)) for message in self._messages]

    def _with_best(self, question: str, scores: dict[int, float]) -> list[Message]:
        recent, start = self._latest(question, int(self._budget * _RECENT_SHARE))
        room = self._budget - self._size(recent) - MESSAGE_OVERHEAD - self._counter.text(_HEADING)
        lines = {}
        for number in sorted(scores, key=lambda number: (-scores[number], -number)):
            if number < start and self._costs[number] <= room:
                lines[number] = _line(self._messages[number])
                room -= self._costs[number]
        while lines:
            text = _HEADING + "".join(lines[number] for number in sorted(lines))
            prompt = [{"role": "system", "content": text}, *recent]
            # Lines that are joined can cost more than they did apart.
            if self._size(prompt) <= self._budget:
                return prompt
            lines.popitem()
        return recent

    def _size(self, prompt: Sequence[Message]) -> int:
        return PROMPT_OVERHEAD + sum(map(self._counter.message, prompt))

    def _latest(self, question: str, tokens: int) -> tuple[list[Message], int]:
        """The prompt, and the number of the first message in it."""
        kept = [{"role": "user", "content": sendable(question)}]
        tokens -= self._size(kept)
        for message in reversed(self._messages):
            role = "user" if role_of(message) == "user" else "assistant"
            plain = {"role": role, "content": sendable(text_of(message))}
            if (tokens := tokens - self._counter.message(plain)) < 0:
                break
            kept.append(plain)
        while kept[-1]["role"] != "user":
            kept.pop()
        prompt = [
            {"role": role, "content": "\n\n".join(message["content"] for message in run)}
            for role, run in groupby(reversed(kept), lambda message: message["role"])
        ]
        return prompt, len(self._messages) - len(kept) + 1

    @cached_property
    def _postings(self) -> dict[str, dict[int, float]]:
        """For each term, its saturated frequency in each message that has it."""
        counts = [Counter(terms(f"{m.get('name') or ''} {text_of(m)}")) for m in self._messages]
        usual = sum(count.total() for count in counts) / max(len(counts), 1) or 1
        postings: dict[str, dict[int, float]] = defaultdict(dict)
        for number, count in enumerate(counts):
            damping = _K1 * (1 - _B + _B * count.total() / usual)
            for term, repeats in count.items():
                postings[term][number] = repeats * (_K1 + 1) / (repeats + damping)
        return postings

    def _scores(self, question: str) -> dict[int, float]:
        scores: dict[int, float] = defaultdict(float)
        for term in dict.fromkeys(terms(question)):
            found = self._postings.get(term, {})
            rarity = math.log(1 + (len(self._messages) - len(found) + 0.5) / (len(found) + 0.5))
            for number, frequency in found.items():
                scores[number] += rarity * frequency
        return scores


def _line(message: Message) -> str:
    day = f"{message['created_at'][:10]} " if message.get("created_at") else ""
    return sendable(f"{day}{message.get('name') or role_of(message)}: {text_of(message)}\n")

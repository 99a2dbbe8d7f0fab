"""Evidence recall: how much of what a question needs stands in its prompt."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxmode.evaluation.cases import Probe
from ctxmode.messages import Message, calls_of, text_of
from ctxmode.policy import Policy
from ctxmode.text.sentences import sentences
from ctxmode.text.terms import squash
from ctxmode.tokens import PROMPT_OVERHEAD, counter_for

_PRESENT = 0.8
_MAY_FOLLOW = {
    "": ("system", "user"),
    "system": ("user",),
    "user": ("assistant",),
    "assistant": ("user",),
    "tool": ("assistant",),
}


class Score(NamedTuple):
    recall: float
    """The share of the evidence that is present, from 0 to 1."""
    tokens: int
    failure: str | None = None
    """Why the prompt scores nothing, whatever it holds."""


def score(prompt: Sequence[Message], probe: Probe, policy: Policy) -> Score:
    """Judge the messages themselves: nothing that their maker says of them is trusted."""
    tokens = PROMPT_OVERHEAD + sum(map(counter_for(policy).message, prompt))
    if tokens > policy.budget:
        return Score(0.0, tokens, "over budget")
    if not is_valid(prompt):
        return Score(0.0, tokens, "invalid")
    texts = [squash(_words(message)) for message in prompt]
    if squash(probe.question) not in texts[-1]:
        return Score(0.0, tokens, "lacks the question")
    shown = "\n".join(texts)
    present = sum(_is_present(piece, shown) for piece in probe.evidence)
    return Score(present / len(probe.evidence), tokens)


def _words(message: Message) -> str:
    return text_of(message) + "".join(call["function"]["arguments"] for call in calls_of(message))


def _is_present(evidence: str, shown: str) -> bool:
    parts = [squash(sentence) for sentence in sentences(evidence)]
    return sum(len(part) for part in parts if part in shown) >= _PRESENT * sum(map(len, parts))


def is_valid(prompt: Sequence[Message]) -> bool:
    """Whether it has the shape that every provider accepts."""
    previous = ""
    unanswered: list[str] = []
    for message in prompt:
        role, calls = message["role"], calls_of(message)
        if unanswered:
            if role != "tool" or message.get("tool_call_id") not in unanswered:
                return False
            unanswered.remove(message["tool_call_id"])
        elif role not in _MAY_FOLLOW[previous]:
            return False
        content = message.get("content")
        if not calls and not (content.strip() if isinstance(content, str) else content):
            return False
        unanswered += [call["id"] for call in calls]
        previous = role
    return previous in ("user", "tool") and not unanswered

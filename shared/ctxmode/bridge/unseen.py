"""Guesses at the room for text that a framework adds to a prompt after the adapter has seen it."""

from typing import Literal

from ctxmode.policy import Policy
from ctxmode.tokens import MESSAGE_OVERHEAD

Unseen = Literal["instructions", "template", "documents"]
"""A system prompt; a whole template, with the question or tools; a template and documents."""

_USUAL_DOCUMENTS = 2048
"""Two chunks of 1,024 tokens, which is what a LlamaIndex retriever returns by default."""
_MOST_PREFIX_MESSAGES = 16
_HISTORY_FRAME = 64
"""The labels and filler replies that a history is laid out with."""


def unseen_room(unseen: Unseen, policy: Policy, limit: int) -> int:
    """What to keep free of `limit`, the session's current budget."""
    if unseen == "instructions":
        return limit // 10
    if unseen == "template":
        return limit // 4
    documents = max(int(policy.recall_share * limit), min(_USUAL_DOCUMENTS, limit // 4))
    return min(limit // 4 + documents, most_unseen(limit))


def most_unseen(limit: int) -> int:
    """The conversation keeps a quarter of the budget, whatever stands beside it."""
    return limit * 3 // 4


def documents_room(limit: int, template: int, conversation: int) -> int:
    """What retrieved text may take, beside a template and a conversation of these sizes."""
    kept = min(limit - most_unseen(limit), conversation + _HISTORY_FRAME)
    return max(limit - kept - template, limit // 8)


def packing_room(limit: int) -> int:
    """What to offer a framework that packs documents by its own count, before any history."""
    return most_unseen(limit) * 9 // 10


def prefix_room(tokens: int) -> int:
    """For opening messages that were counted as one text, by a caller who does not say how many."""
    return tokens + MESSAGE_OVERHEAD * min(1 + tokens // 4, _MOST_PREFIX_MESSAGES)

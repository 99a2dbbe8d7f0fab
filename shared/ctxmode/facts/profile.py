"""Tells a question about the user as a whole."""

from functools import lru_cache

from ctxmode.facts.classifier import classify
from ctxmode.facts.grammar import read
from ctxmode.text.sentences import sentences

_QUESTION_CHARS = 400
_LIKELY = 0.4


@lru_cache(maxsize=64)
def asks_about_user(question: str) -> bool:
    """Whether it is a question such as "What do you know about me?"."""
    if len(question) > _QUESTION_CHARS or not read(question).has("mentions_self"):
        return False
    parts = sentences(question)
    return any(read(part).has("about_user") for part in parts) or any(
        found.odds.who_am_i >= _LIKELY and not read(part).has("about_a_thing")
        for part, found in zip(parts, classify(parts), strict=True)
    )

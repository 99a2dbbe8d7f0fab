"""Whether a message chats, wants help, or asks about the past."""

from collections.abc import Collection, Sequence
from enum import IntEnum

from ctxmode.recall.cues import has_cue
from ctxmode.text.terms import terms

_MOSTLY = 0.6
_ACCOUNT_CHARS, _POINTED_CHARS = 220, 90


class Stance(IntEnum):
    CHAT = 0
    """It tells something, or asks after the listener."""
    REQUEST = 1
    """It wants help or follows up, and the past is only background."""
    QUESTION = 2
    """It wants a fact, which may or may not be in the log."""
    PAST = 3
    """It asks about the conversation, or about the people in it."""


def stance_of(parts: Sequence[str], asked: Sequence[str], names: Collection[str]) -> Stance:
    """`parts` are its sentences in lower case, and `names` the speakers that it speaks of."""
    stance = _by_wording(parts, asked, names)
    return Stance.REQUEST if stance == Stance.PAST and _is_account(parts, asked) else stance


def _is_account(parts: Sequence[str], asked: Sequence[str]) -> bool:
    """It tells at length how things stand. Its "I" and "we decided" are news, and no search."""
    if sum(map(len, parts)) <= _ACCOUNT_CHARS or has_cue("asks", parts[0].rstrip("?")):
        return False
    pointed = any(len(part) <= _POINTED_CHARS and has_cue("factual", part) for part in asked)
    return not pointed and not any(has_cue("recalls", part) for part in parts)


def _by_wording(parts: Sequence[str], asked: Sequence[str], names: Collection[str]) -> Stance:
    if not asked:
        return Stance.PAST if len(parts) == 1 and is_of_talk(parts[0]) else Stance.CHAT
    plain = [part for part in asked if not _wants_help(part)]
    direct = [part for part in plain if not has_cue("listener", part) or _wants_account(part)]
    # "We spoke of a book. What was it?" asks about the past. "We spoke in May! How are you?" chats.
    social = not direct and (plain == asked or has_cue("reaction", parts[0]))
    if any(is_of_talk(part) for part in (asked if social else parts)):
        return Stance.PAST
    if any(has_cue("own", part) for part in direct):
        return Stance.PAST
    if names and any(name in terms(part) for name in names for part in asked):
        return Stance.PAST
    # A message that is all question wants an answer; one that chats and then asks, only if it asks
    # for a fact.
    if sum(map(len, direct)) > _MOSTLY * sum(map(len, parts)):
        return Stance.QUESTION
    if any(has_cue("factual", part) for part in direct):
        return Stance.QUESTION
    if len(plain) < len(asked) or any(has_cue("own", part) for part in asked):
        return Stance.REQUEST
    return Stance.CHAT


def is_asking(sentence: str) -> bool:
    return has_cue("asks", sentence) or has_cue("errand", sentence)


def is_of_talk(text: str) -> bool:
    return has_cue("past", text) or has_cue("advised", text)


def surveys_the_talk(text: str) -> bool:
    """Whether it asks how often, or in what order, things came up. No one text answers that."""
    return has_cue("past", lowered := text.lower()) and has_cue("gathers", lowered)


def _wants_account(sentence: str) -> bool:
    return has_cue("recounts", sentence) and not sentence.endswith("?")


def _wants_help(sentence: str) -> bool:
    if has_cue("errand", sentence) and not has_cue("asks", sentence):
        return not _wants_account(sentence)
    return has_cue("advice", sentence)

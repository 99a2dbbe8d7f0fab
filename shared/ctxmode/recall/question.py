"""Reading a question: what to look for, who and when it is about, and how much it wants the past."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from functools import cache, lru_cache

from ctxmode.recall.cues import has_cue, spaced_words, unspaced_words
from ctxmode.recall.index import ASSISTANT, USER, wall_clock
from ctxmode.recall.keywords import code, is_character, keywords
from ctxmode.recall.query import Query
from ctxmode.recall.signals import Signals
from ctxmode.text.dates import periods
from ctxmode.text.sentences import sentences
from ctxmode.text.terms import terms

_READ_CHARS = 4000
_FOLLOW_UP_TERMS = 4

_CLEAR, _ADVICE, _PASSING = 1.0, 0.6, 0.2


@dataclass(frozen=True, slots=True)
class Question:
    weights: dict[int, float]
    """By keyword code. Empty for small talk."""
    speakers: list[str]
    role: int | None
    days: list[tuple[int, int]]
    asks_when: bool
    appetite: float
    """The share of the free room it deserves if something relevant is found."""


def read(query: Query, names: Collection[str], last_day: int, signals: Signals) -> Question:
    """`names` are the speakers in the log, and `last_day` is the day of its last message."""
    text = _gist(query.text)
    words = _subject(text)
    weights = _weigh(words, 1.0, signals)
    speakers = [name for name in names if _name_terms(name) and _name_terms(name)[0] in words]
    for name in speakers:
        # In the log a name mostly addresses its owner, and says little about the subject.
        weights |= {code(word): signals.name_word for word in _name_terms(name) if word in words}
    appetite = _appetite(text)
    if query.previous and signals.previous and _is_follow_up(text):
        weights = _weigh(_subject(_gist(query.previous)), signals.previous, signals) | weights
    role = ASSISTANT if has_cue("assistant", text) else USER if has_cue("user", text) else None
    days = _days(text, query.now, last_day) if appetite > _PASSING else []
    return Question(weights, speakers, role, days, has_cue("when", text), appetite)


def read_literally(query: Query, signals: Signals) -> dict[int, float]:
    """The weights for a search, where every word is meant."""
    return _weigh(keywords(query.text), 1.0, signals)


def _gist(text: str) -> str:
    """What is asked stands before or after whatever was pasted."""
    if len(text) > _READ_CHARS:
        text = f"{text[: _READ_CHARS // 2]}\n{text[-_READ_CHARS // 2 :]}"
    return unicodedata.normalize("NFKC", text).lower().replace("’", "'")


def _subject(text: str) -> list[str]:
    if not text.isascii():
        text = unspaced_words("empty").sub(" ", text)
    empty = _empty_terms()
    return [word for word in keywords(text) if word not in empty]


@cache
def _empty_terms() -> frozenset[str]:
    return frozenset(terms(" ".join(spaced_words("empty"))))


@lru_cache(maxsize=1024)
def _name_terms(name: str) -> list[str]:
    return terms(name)


def _weigh(words: list[str], weight: float, signals: Signals) -> dict[int, float]:
    return {code(word): weight * (signals.character if is_character(word) else 1) for word in words}


def _is_follow_up(text: str) -> bool:
    if not has_cue("asks", text):
        return False
    size = sum(not is_character(word) for word in _subject(text))
    most = _FOLLOW_UP_TERMS * (1 if text.isascii() else 2)
    return size == 0 or (size <= most and has_cue("follow_up", text))


def _appetite(text: str) -> float:
    """A message that is all question wants an answer; one that chats and then asks does not."""
    parts = sentences(text)
    asked = [part for part in parts if has_cue("asks", part)]
    if not asked:
        return _PASSING if len(parts) > 1 or not has_cue("past", text) else _ADVICE
    if has_cue("past", text):
        return _CLEAR
    direct = sum(len(part) for part in asked if not has_cue("listener", part))
    if direct > 0.6 * len(text):
        return _CLEAR
    if any(has_cue("advice", part) or has_cue("own", part) for part in asked):
        return _ADVICE
    return _PASSING


def _days(text: str, now: str, last_day: int) -> list[tuple[int, int]]:
    """The days named. Where all of them fall after the log, they count from its last message."""
    days: list[tuple[int, int]] = []
    for today in (wall_clock(now)[0] if now else last_day, last_day):
        named = periods(text, date.fromordinal(today))
        days = [(period.first.toordinal(), period.last.toordinal()) for period in named]
        if not days or min(days)[0] <= last_day:
            break
    return days

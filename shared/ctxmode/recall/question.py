"""Reading a question: what to look for, who and when it is about, and what it wants."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from enum import IntEnum
from functools import cache, lru_cache

from ctxmode.recall.cues import FIGURE, NAMING, TIME, cue, has_cue, spaced_words, unspaced_words
from ctxmode.recall.index import ASSISTANT, USER, day_of
from ctxmode.recall.keywords import code, is_character, keywords
from ctxmode.recall.query import Query
from ctxmode.recall.signals import Signals
from ctxmode.text.dates import Period, periods
from ctxmode.text.sentences import sentences
from ctxmode.text.terms import terms

_READ_CHARS = 4000
_FOLLOW_UP_TERMS = 4
_MOSTLY = 0.6
_COURTESY_CHARS = 48
_ANSWERS = {"when": TIME, "figure": FIGURE, "who": NAMING}


class Stance(IntEnum):
    CHAT = 0
    """It tells something, or asks after the listener."""
    REQUEST = 1
    """It wants help or follows up, and the past is only background."""
    QUESTION = 2
    """It wants a fact, which may or may not be in the log."""
    PAST = 3
    """It asks about the conversation, or about the people in it."""


@dataclass(frozen=True, slots=True)
class Question:
    weights: dict[int, float]
    """By keyword code. Empty for small talk."""
    stance: Stance
    speakers: Sequence[str] = ()
    role: int | None = None
    days: Sequence[tuple[int, int]] = ()
    wants: int = 0
    """The traits that its answer is likely to have."""
    vague: bool = False
    """It names no subject, speaker or time."""


def read(query: Query, names: Collection[str], last_day: int, signals: Signals) -> Question:
    """`names` are the speakers in the log, and `last_day` is the day of its last message."""
    text = _gist(query.text)
    parts = [text] if has_cue("one_question", text) else sentences(text)
    parts = [part for part in parts if len(part) > _COURTESY_CHARS or not has_cue("courtesy", part)]
    words = _subject(" ".join(parts))
    named = [name for name in names if _first_name(name) in words]
    speakers = [name for name in named if not _vocative(name).search(text)]
    stance = _stance(parts, speakers)
    # "Is it open today?" is about what was just said, unless a name comes before the pronoun.
    leans = stance > Stance.CHAT and not speakers and _leans(query.text, text)
    if leans and stance == Stance.QUESTION:
        stance = Stance.REQUEST
    # In the log a name mostly addresses its owner, and says little about the subject.
    asides = _terms_of("light").union(*map(keywords, named))
    subject = [word for word in words if word not in asides]
    weights = _weigh(subject, 1.0, signals)
    if leans and _is_thin(text, subject):
        before = (word for word in _subject(_gist(query.previous)) if word not in asides)
        weights = _weigh(before, signals.previous, signals) | weights
    if stance < Stance.QUESTION:
        return Question(weights, stance, role=USER if has_cue("advice", text) else None)

    times = _periods(text, query.now, last_day)
    dates = [
        word for time in times for word in _subject(text[time.start : time.end]) if word in subject
    ]
    weights |= _weigh(dates, signals.date_word, signals)
    return Question(
        weights=_weigh(words, signals.aside, signals) | weights,
        stance=stance,
        speakers=speakers,
        role=ASSISTANT if has_cue("assistant", text) else USER if has_cue("own", text) else None,
        days=_days(times),
        wants=sum(trait for cue, trait in _ANSWERS.items() if has_cue(cue, text)),
        vague=not (weights or speakers or times),
    )


def read_literally(
    query: Query, names: Collection[str], last_day: int, signals: Signals
) -> Question:
    """A search, where every word is meant."""
    words = terms(query.text)
    # One pair of characters is a word, and its halves are not what is looked for.
    if len(words) != 1 or query.text.isascii():
        words = keywords(query.text)
    days = _days(_periods(_gist(query.text), query.now, last_day))
    speakers = [name for name in names if _first_name(name) in words]
    return Question(_weigh(words, 1.0, signals), Stance.PAST, speakers, days=days)


def _gist(text: str) -> str:
    """What is asked stands before or after whatever was pasted."""
    if len(text) > _READ_CHARS:
        text = f"{text[: _READ_CHARS // 2]}\n{text[-_READ_CHARS // 2 :]}"
    return unicodedata.normalize("NFKC", text).lower().replace("’", "'")


def _subject(text: str) -> list[str]:
    if not text.isascii():
        text = unspaced_words("empty").sub(" ", text)
    empty = _terms_of("empty")
    return [word for word in keywords(text) if word not in empty]


@cache
def _terms_of(word_list: str) -> frozenset[str]:
    return frozenset(terms(" ".join(spaced_words(word_list))))


@lru_cache(maxsize=1024)
def _first_name(name: str) -> str | None:
    first = next(iter(terms(name)), None)
    return None if first in _terms_of("nameless") else first


@lru_cache(maxsize=1024)
def _vocative(name: str) -> re.Pattern[str]:
    name = re.escape(name.lower())
    return re.compile(rf"^(?:\w{{1,9}},? )?{name}[,!]|, ?{name}[.!?。]")


def _weigh(words: Iterable[str], weight: float, signals: Signals) -> dict[int, float]:
    if not weight:
        return {}
    return {code(word): weight * (signals.character if is_character(word) else 1) for word in words}


def _leans(written: str, text: str) -> bool:
    pronoun = cue("leans", text)
    return pronoun is not None and not has_cue("naming", written[: pronoun.start()])


def _is_thin(text: str, words: list[str]) -> bool:
    size = sum(not is_character(word) for word in words)
    return size <= _FOLLOW_UP_TERMS * (1 if text.isascii() else 2)


def _stance(parts: list[str], speakers: list[str]) -> Stance:
    asked = [part for part in parts if has_cue("asks", part)]
    if (asked or len(parts) == 1) and has_cue("past", " ".join(parts)):
        return Stance.PAST
    plain = [part for part in asked if not has_cue("advice", part)]
    direct = [part for part in plain if not has_cue("listener", part)]
    if any(has_cue("own", part) for part in direct):
        return Stance.PAST
    if any(_first_name(name) in terms(part) for name in speakers for part in asked):
        return Stance.PAST
    # A message that is all question wants an answer; one that chats and then asks does not.
    if sum(map(len, direct)) > _MOSTLY * sum(map(len, parts)):
        return Stance.QUESTION
    if len(plain) < len(asked) or any(has_cue("own", part) for part in asked):
        return Stance.REQUEST
    return Stance.CHAT


def _periods(text: str, now: str, last_day: int) -> list[Period]:
    """The times named. Where all of them fall after the log, they count from its last message."""
    named = periods(text, date.fromordinal(day_of(now) if now else last_day))
    if named and min(named).first.toordinal() > last_day:
        return periods(text, date.fromordinal(last_day))
    return named


def _days(times: list[Period]) -> list[tuple[int, int]]:
    return [(time.first.toordinal(), time.last.toordinal()) for time in times[:8]]

"""Reading a question: what to look for, who and when it is about, and what it wants."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache, lru_cache

from ctxmode.recall.cues import (
    FIGURE,
    NAMING,
    TIME,
    cue,
    has_cue,
    spaced_words,
    unspaced_words,
    without,
)
from ctxmode.recall.index import ASSISTANT, USER, clock
from ctxmode.recall.keywords import code, is_character, keywords
from ctxmode.recall.query import Query
from ctxmode.recall.related import Word, entry_of
from ctxmode.recall.signals import Signals
from ctxmode.recall.stance import Stance, is_asking, is_of_talk, stance_of
from ctxmode.text.dates import Period, periods
from ctxmode.text.ends import ends
from ctxmode.text.sentences import sentences
from ctxmode.text.terms import terms

_READ_CHARS = 4000
_FOLLOW_UP_TERMS = 4
_ANTECEDENT_TERMS = 3
_ENOUGH = 2.0
_EXPANDED = 10
_COURTESY_CHARS = 48
_ANSWERS = {"when": TIME, "figure": FIGURE, "who": NAMING}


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
    related: Mapping[int, Word] = field(default_factory=dict)
    """By keyword code, for the keywords that other words may stand in for."""
    personal: bool = False
    """What the user has told of themself may bear on it."""
    of_talk: bool = False
    """It asks what was said."""
    reacts: bool = False
    """It opens as a reply to the turn before, and so is mostly about that."""
    taste: bool = False
    """It wants something that suits the user."""
    gathers: bool = False
    """Its answer is put together from many places: how many, which ones, in what order."""


def read(query: Query, names: Collection[str], last_day: int, signals: Signals) -> Question:
    """`names` are the speakers in the log, and `last_day` is the day of its last message."""
    text = _gist(query.text)
    parts = [text] if has_cue("one_question", text) else sentences(text)
    parts = [part for part in parts if len(part) > _COURTESY_CHARS or not has_cue("courtesy", part)]
    words = _subject(without("framing", " ".join(parts)))
    named = [name for name in names if _first_name(name) in words]
    speakers = [name for name in named if not _vocative(name).search(text)]
    # In the log a name mostly addresses its owner, and says little about the subject.
    asides = _terms_of("light").union(*map(keywords, named))
    subject = [word for word in words if word not in asides]
    weights = _weigh(subject, 1.0, signals)
    asked = list(filter(is_asking, parts))
    stance = stance_of(parts, asked, [name for name in map(_first_name, speakers) if name])
    if stance == Stance.CHAT:
        return Question(weights, stance)

    if 0 < len(asked) < len(parts) and stance >= Stance.QUESTION:
        # People chat, or say which conversation they mean, before they come to the point.
        weights |= _preamble(subject, asked, is_of_talk(text), signals)
    related = _related(subject, weights) if signals.related else {}
    leans = not speakers and _leans(query.text, text)
    if stance == Stance.QUESTION and (leans or has_cue("reaction", text)):
        stance = Stance.REQUEST
    if leans and _is_thin(text, subject):
        before = (word for word in _subject(_gist(query.previous)) if word not in asides)
        weights = _weigh(before, signals.previous, signals) | weights
    taste = has_cue("taste", text)
    personal = taste or has_cue("personal", query.text[:_READ_CHARS])
    if stance == Stance.REQUEST:
        role = USER if personal else None
        return Question(weights, stance, role=role, related=related, personal=personal, taste=taste)

    of_talk = is_of_talk(text)
    point = text if of_talk or not asked else " ".join(asked)
    times = _periods(point, query.now, last_day)
    dates = {word for time in times for word in _subject(point[time.start : time.end])}
    weights |= _weigh(dates.intersection(subject), signals.date_word, signals)
    of_reply = has_cue("assistant", text) or has_cue("advised", text)
    role = ASSISTANT if of_reply else USER if has_cue("own", " ".join(asked) or text) else None
    personal = personal or role == USER or has_cue("happened", text)
    return Question(
        weights=_weigh(words, signals.aside, signals) | weights,
        stance=stance,
        speakers=speakers,
        role=role,
        days=_days(times),
        wants=sum(trait for cue, trait in _ANSWERS.items() if has_cue(cue, point)),
        vague=not (weights or speakers or times),
        related=related,
        personal=personal and role != ASSISTANT and not speakers,
        of_talk=of_talk,
        reacts=has_cue("reaction", text),
        gathers=has_cue("gathers", point) or has_cue("recounts", point),
    )


def read_literally(
    query: Query, names: Collection[str], last_day: int, signals: Signals
) -> Question:
    """A search, where every word is meant."""
    words = terms(query.text)
    # One pair of characters is a word, and its halves are not what is looked for.
    several = len(words) > 1
    if len(words) != 1 or query.text.isascii():
        words = keywords(query.text)
    days = _days(_periods(_gist(query.text), query.now, last_day))
    speakers = [name for name in names if _first_name(name) in words]
    weights = _weigh(words, 1.0, signals)
    # Whoever looks up one word wants that word.
    related = _related(words, weights) if several else {}
    return Question(weights, Stance.PAST, speakers, days=days, related=related)


def _gist(text: str) -> str:
    """What is asked stands before or after whatever was pasted."""
    return unicodedata.normalize("NFKC", ends(text, _READ_CHARS, 0.5)).lower().replace("’", "'")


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
    worths = map(_worth, sorted(words))
    return {key: weight * rarity * (signals.character if one else 1) for key, rarity, one in worths}


@lru_cache(maxsize=8192)
def _worth(word: str) -> tuple[int, float, bool]:
    return code(word), entry_of(word).rarity, is_character(word)


def _preamble(
    subject: list[str], asked: list[str], of_talk: bool, signals: Signals
) -> dict[int, float]:
    """Lower weights for the words before the point, and far lower if that needs none of them."""
    last = _subject(asked[-1])
    if (
        not of_talk
        and sum(_weigh(last, 1.0, signals).values()) >= _ENOUGH
        and not has_cue("leans", asked[-1])
    ):
        return _weigh(set(subject) - set(last), signals.preamble**3, signals)
    return _weigh(set(subject) - set(_subject(" ".join(asked))), signals.preamble, signals)


def _related(words: Iterable[str], weights: Mapping[int, float]) -> dict[int, Word]:
    known = {code(word): entry for word in words if len((entry := entry_of(word)).related)}
    return {key: known[key] for key in sorted(known, key=lambda key: -weights[key])[:_EXPANDED]}


def _leans(written: str, text: str) -> bool:
    """Whether a pronoun points to the turn before, and not to something said ahead of it here."""
    if (pronoun := cue("leans", text)) is None or has_cue("naming", written[: pronoun.start()]):
        return False
    before = [word for word in _subject(text[: pronoun.start()]) if not is_character(word)]
    return len(before) < _ANTECEDENT_TERMS * (1 if text.isascii() else 2)


def _is_thin(text: str, words: list[str]) -> bool:
    size = sum(not is_character(word) for word in words)
    return size <= _FOLLOW_UP_TERMS * (1 if text.isascii() else 2)


def _periods(text: str, now: str, last_day: int) -> list[Period]:
    """The times named. Where all of them fall after the log, they count from its last message."""
    named = periods(text, date.fromordinal(clock(now)[0] if now else last_day))
    if named and min(named).first.toordinal() > last_day:
        return periods(text, date.fromordinal(last_day))
    return named


def _days(times: list[Period]) -> list[tuple[int, int]]:
    return [(time.first.toordinal(), time.last.toordinal()) for time in times[:8]]

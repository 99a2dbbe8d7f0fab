"""The one reader of dates: the days that words name, and which day it is for the user."""

import re
from calendar import monthrange
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import cache, lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from ctxmode.languages import LANGUAGES, load

Parts = dict[str, Any]
Days = tuple[date, date, str]
"""The first day, the last, and what `Period.meant` says of them."""

_UNIT_DAYS = {"day": 1, "week": 7, "weekend": 7, "month": 30, "year": 365}
# Unlike lower() and NFKC, this leaves every character in its place.
_PLAIN = {point: chr(point % 0xFEE0).lower() for point in (*range(65, 91), *range(0xFF01, 0xFF5F))}
_SENTENCE_END = re.compile(r"[.!?]*(?:\n|$)|[.!?]+\s|[。！？]")
_CODE = re.compile(r"```.*?(?:```|$)|`[^`\n]*`", re.DOTALL)


class Period(NamedTuple):
    first: date
    last: date
    start: int
    end: int
    """Where its words are in the text."""
    meant: str = ""
    """In ISO form, where the words count from the day they were said and leave no doubt."""


def local(time: str, zone: str | None) -> str:
    """An ISO time on the user's clock.

    An offset of its own is kept. UTC is how servers stamp messages, so it gives way to `zone`.
    """
    if zone is None or (moment := datetime.fromisoformat(time)).utcoffset():
        return time
    place = ZoneInfo(zone)
    try:
        return (
            moment.astimezone(place) if moment.tzinfo else moment.replace(tzinfo=place)
        ).isoformat()
    except OverflowError:
        return time


def periods(text: str, today: date, *, ahead: bool = False) -> list[Period]:
    """The times that a text names, in its order.

    "Friday" or "3 March" alone is the latest such day, or with `ahead` the next one.
    """
    text = text.lower() if text.isascii() else text.translate(_PLAIN)
    found = []
    for language in LANGUAGES[:1] if text.isascii() else LANGUAGES:
        tables = load(language, "dates")
        for resolve, pattern in _patterns(language) if _hint(language).search(text) else ():
            for match in pattern.finditer(text):
                parts = {
                    name: int(word)
                    if word.isdecimal()
                    else tables.get(name, tables["number"])[word]
                    for name, word in match.groupdict().items()
                    if word
                }
                start, end = match.span()
                text = text[:start] + "|" * (end - start) + text[end:]
                try:
                    first, last, meant = resolve(parts | {"ahead": ahead}, today)
                except (ValueError, OverflowError):
                    continue  # It only looked like a date: 31 February, 9999 years ago.
                vague = match.groupdict().get("number") in tables["words"]["vague"]
                found.append(Period(first, last, start, end, "" if vague else meant))
    return sorted(found, key=lambda period: period.start)


@lru_cache(maxsize=4096)
def with_days(text: str, time: str) -> str:
    """Words said at `time`, with the day that each relative date meant.

    A date that ends its sentence is followed by its day. The others are repeated after the text,
    so that every sentence can still be quoted as it was written.
    """
    if not time or not (_hint("en", "relative").search(text.lower()) or not text.isascii()):
        return text
    prose = _CODE.sub(lambda code: " " * len(code[0]), text) if "`" in text else text
    pieces, later, at = [], dict[str, None](), 0
    day = datetime.fromisoformat(time).date()
    for period in periods(prose, day):
        if period.first == period.last == day and text.startswith(("?", "？"), period.end):
            continue  # "How can I help you today?"
        if period.meant and _SENTENCE_END.match(text, period.end):
            pieces += [text[at : period.end], f" ({period.meant})"]
            at = period.end
        elif period.meant:
            later[f"{text[period.start : period.end]} ({period.meant})"] = None
    return "".join([*pieces, text[at:], f" [{', '.join(later)}]" if later else ""])


@cache
def _hint(language: str, name: str = "any") -> re.Pattern[str]:
    return re.compile(load(language, "dates")["hints"][name])


@cache
def _patterns(language: str) -> list[tuple[Callable[[Parts, date], Days], re.Pattern[str]]]:
    tables = load(language, "dates")

    def choices(match: re.Match[str]) -> str:
        words = sorted(tables[match[1]], key=len, reverse=True)
        return "|".join([r"(?<![\d.])\d{1,4}", *words] if match[1] == "number" else words)

    return [
        (_RESOLVERS[kind], re.compile(re.sub(r"\{([a-z_]+)\}", choices, pattern)))
        for kind, patterns in tables["patterns"].items()
        for pattern in patterns
    ]


def _day(day: date, certain: bool = True) -> Days:
    return day, day, str(day) if certain else ""


def _month(today: date, back: int) -> Days:
    year, month = divmod(today.year * 12 + today.month - 1 - back, 12)
    first = date(year, month + 1, 1)
    return first, first.replace(day=monthrange(year, month + 1)[1]), str(first)[:7]


def _calendar(parts: Parts, today: date) -> Days:
    month, day = parts.get("month"), parts.get("day")
    named, now = (month or 0, day or today.day), (today.month, today.day)
    back = -(named < now) if parts.get("ahead") else named > now
    year = parts.get("year", today.year - parts.get("years_back", back))
    if month is None:
        first, last, size = date(year, 1, 1), date(year, 12, 31), 4
    else:
        first = date(year, month, day or 1)
        last, size = date(year, month, day or monthrange(year, month)[1]), 10 if day else 7
    return first, last, str(first)[:size] if "years_back" in parts else ""


def _season(parts: Parts, today: date) -> Days:
    """As in the northern hemisphere. "Last spring" is the latest that is over."""

    def of(year: int) -> Days:
        first = date(year, parts["season"], 1)
        return first, _month(first, -2)[1], ""

    if "year" in parts or "years_back" in parts:
        return of(parts.get("year") or today.year - parts["years_back"])
    near = [of(today.year + step) for step in range(-2, 2)]
    if parts["shift"] > 0:
        return max(days for days in near if days[1] < today)
    if parts["shift"] < 0:
        return min(days for days in near if days[0] > today)
    return min(near, key=lambda days: abs(days[0] + timedelta(45) - today))


def _ago(parts: Parts, today: date) -> Days:
    """Nobody means an exact day by "two months ago", so it spreads half a unit each way."""
    unit, count = parts["unit"], parts["number"]
    if unit == "weekend":
        return _period({"unit": unit, "shift": count}, today)
    size = _UNIT_DAYS[unit]
    middle, spread = today - timedelta(size * count), timedelta(size // 2)
    meant = str(middle) if unit == "day" else f"~{middle}"
    if unit in ("month", "year"):
        meant = _month(today, count)[2] if unit == "month" else str(today.year - count)
    return middle - spread, middle + spread, meant


def _hence(parts: Parts, today: date) -> Days:
    first, last, meant = _ago(parts | {"number": -parts["number"]}, today)
    # "I read it in three days" is how long it took.
    return first, last, "" if "doubt" in parts else meant


def _within(parts: Parts, today: date) -> Days:
    return today - timedelta(_UNIT_DAYS[parts["unit"]] * parts.get("number", 1)), today, ""


def _coming(parts: Parts, today: date) -> Days:
    return today, today + timedelta(_UNIT_DAYS[parts["unit"]] * parts.get("number", 1)), ""


def _weekday(parts: Parts, today: date) -> Days:
    back = today.weekday() - parts["weekday"]
    if "shift" in parts:
        # On a Saturday, "this Monday" may be either.
        return _day(today - timedelta(back + 7 * parts["shift"]), parts["shift"] != 0 or back <= 0)
    step = parts.get("side", 1 if parts["ahead"] else -1)
    return _day(today + timedelta(step * (-step * back % 7 or 7)), "side" in parts)


def _period(parts: Parts, today: date) -> Days:
    unit, back = parts["unit"], parts["shift"]
    if unit == "year":
        return _calendar({"years_back": back}, today)
    if unit == "month":
        return _month(today, back)
    monday = today - timedelta(today.weekday() + 7 * back)
    first, last = monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6)
    return first, last, f"{first} ~ {last}"


_RESOLVERS: dict[str, Callable[[Parts, date], Days]] = {
    "season": _season,
    "calendar": _calendar,
    "ago": _ago,
    "hence": _hence,
    "within": _within,
    "coming": _coming,
    "weekday": _weekday,
    "period": _period,
    "near": lambda parts, today: _day(today - timedelta(parts["near"])),
}

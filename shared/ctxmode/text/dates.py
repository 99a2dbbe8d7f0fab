"""The stretches of time that a question names, outright or counting back from today."""

import re
import unicodedata
from calendar import monthrange
from collections.abc import Callable
from datetime import date, timedelta
from functools import cache
from typing import Any, NamedTuple

from ctxmode.languages import LANGUAGES, load

Parts = dict[str, Any]
Days = tuple[date, date]

_UNIT_DAYS = {"day": 1, "week": 7, "weekend": 7, "month": 30, "year": 365}


class Period(NamedTuple):
    first: date
    last: date
    words: str
    """The words that named it, in lower case."""


def periods(text: str, today: date) -> list[Period]:
    """A date without a year is the latest such date up to today."""
    text = unicodedata.normalize("NFKC", text).lower()
    found = []
    for language in LANGUAGES[:1] if text.isascii() else LANGUAGES:
        tables = load(language, "dates")
        for resolve, pattern in _patterns(language):
            for match in pattern.finditer(text):
                parts = {
                    name: _value(word, tables.get(name, tables["number"]))
                    for name, word in match.groupdict().items()
                    if word
                }
                try:
                    found.append(Period(*resolve(parts, today), match[0]))
                except (ValueError, OverflowError):
                    continue  # It only looked like a date: 31 February, 9999 years ago.
            text = pattern.sub("|", text)
    return found


def _value(word: str, table: Parts) -> Any:
    return int(word) if word.isdecimal() else table[word]


@cache
def _patterns(language: str) -> list[tuple[Callable[[Parts, date], Days], re.Pattern[str]]]:
    tables = load(language, "dates")

    def choices(match: re.Match[str]) -> str:
        words = sorted(tables[match[1]], key=len, reverse=True)
        return "|".join([r"(?<!\d)\d{1,4}", *words] if match[1] == "number" else words)

    return [
        (_RESOLVERS[kind], re.compile(re.sub(r"\{([a-z_]+)\}", choices, pattern)))
        for kind, patterns in tables["patterns"].items()
        for pattern in patterns
    ]


def _calendar(parts: Parts, today: date) -> Days:
    month, day = parts.get("month"), parts.get("day")
    to_come = (month or 0, day or 0) > (today.month, today.day)
    year = parts.get("year", today.year - parts.get("years_back", to_come))
    if month is None:
        return date(year, 1, 1), date(year, 12, 31)
    return date(year, month, day or 1), date(year, month, day or monthrange(year, month)[1])


def _ago(parts: Parts, today: date) -> Days:
    """Nobody means an exact day by "two months ago", so it spreads half a unit each way."""
    unit = _UNIT_DAYS[parts["unit"]]
    middle, spread = today - timedelta(unit * parts["number"]), timedelta(unit // 2)
    return middle - spread, middle + spread


def _within(parts: Parts, today: date) -> Days:
    return today - timedelta(_UNIT_DAYS[parts["unit"]] * parts.get("number", 1)), today


def _weekday(parts: Parts, today: date) -> Days:
    back = today.weekday() - parts["weekday"]
    day = today - timedelta(back + 7 * parts["shift"] if "shift" in parts else back % 7 or 7)
    return day, day


def _period(parts: Parts, today: date) -> Days:
    unit, back = parts["unit"], parts["shift"]
    if unit == "year":
        return _calendar({"years_back": back}, today)
    if unit == "month":
        year, month = divmod(today.year * 12 + today.month - 1 - back, 12)
        return _calendar({"year": year, "month": month + 1}, today)
    if unit == "day":
        return _near({"near": back}, today)
    monday = today - timedelta(today.weekday() + 7 * back)
    return monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6)


def _near(parts: Parts, today: date) -> Days:
    day = today - timedelta(parts["near"])
    return day, day


_RESOLVERS = {
    "calendar": _calendar,
    "ago": _ago,
    "within": _within,
    "weekday": _weekday,
    "period": _period,
    "near": _near,
}

"""When a rule runs out, where its words say so. Days end at midnight in the message's time zone."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta

from ctxmode.languages import detect, load
from ctxmode.messages import moment


def expiry(sentence: str, time: str) -> str | None:
    """The ISO time at which a sentence said at `time` stops holding, or None if it does not."""
    words = load(detect(sentence), "facts")["expiry"]
    text = sentence.lower()
    if not time or re.search(words["recurring"], text):
        return None
    text = re.sub(words["subject"], "_", text)
    if re.search(words["standing"], text) and not re.search(words["firm_end"], text):
        return None

    def number(word: str) -> int:
        return int(words["numbers"].get(word, word))

    try:
        said = moment(time)
        if span := re.search(words["span"], text):
            minutes = number(span["count"] or "1") * words["minutes"][span["unit"]]
            return (said + timedelta(minutes=minutes)).isoformat(timespec="seconds")
        today = said.replace(hour=0, minute=0, second=0, microsecond=0)
        last = None
        if date := next(filter(None, (re.search(form, text) for form in words["dates"])), None):
            last = _named_date(date, today, number)
        elif day := re.search(words["weekday"], text):
            last = today + timedelta((number(day["day"]) - today.isoweekday()) % 7 or 7)
        elif re.search(words["tomorrow"], text):
            last = today + timedelta(1)
        elif re.search(words["week"], text):
            last = today + timedelta(7 - today.isoweekday())
        elif re.search(words["month"], text):
            last = (today.replace(day=28) + timedelta(4)).replace(day=1) - timedelta(1)
        elif re.search(words["today"], text):
            last = today
        return (last + timedelta(1)).isoformat() if last else None
    except (ValueError, OverflowError):
        # "Until February 30" or "until page 12": keeping the rule is the safe reading.
        return None


def _named_date(date: re.Match[str], today: datetime, number: Callable[[str], int]) -> datetime:
    year = int(date["year"] or today.year)
    day = today.replace(year=year, month=number(date["month"]), day=int(date["day"]))
    return day if date["year"] or day >= today else day.replace(year=year + 1)

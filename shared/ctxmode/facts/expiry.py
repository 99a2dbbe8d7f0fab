"""When a rule runs out, where its words say so. Days end at midnight in the message's time zone."""

import re
from datetime import datetime, timedelta

from ctxmode.languages import detect, load
from ctxmode.messages import moment
from ctxmode.text.dates import periods

_LEAD_CHARS = 5
"""A day may follow "until" after a short word, such as "the"."""


def expiry(sentence: str, time: str) -> str | None:
    """The ISO time at which a sentence said at `time` stops holding, or None if it does not."""
    language = detect(sentence)
    words, text = load(language, "expiry"), sentence.lower()
    if not time or re.search(words["recurring"], text):
        return None
    text = re.sub(words["subject"], "_", text)
    if re.search(words["standing"], text) and not re.search(words["firm_end"], text):
        return None
    said = moment(time)
    try:
        if span := re.search(words["span"], text):
            count = span["count"] or "1"
            number = int(load(language, "dates")["number"].get(count, count))
            end = said + timedelta(minutes=number * words["minutes"][span["unit"]])
            return end.isoformat(timespec="seconds")
        for lead in re.finditer(words["ends"], text):
            rest = text[lead.end() :]
            for other, plain in words["means"].items():
                rest = rest.replace(other, plain)
            named = periods(rest, said.date(), ahead=True)
            if named and named[0].start < _LEAD_CHARS and named[0].last >= said.date():
                after = named[0].last + timedelta(1)
                return datetime(after.year, after.month, after.day, tzinfo=said.tzinfo).isoformat()
    except (ValueError, OverflowError):
        pass  # "For the next many hours": keeping the rule is the safe reading.
    return None

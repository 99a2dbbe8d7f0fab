"""Choosing among the lines that could go into a summary."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from ctxmode.languages import LANGUAGES, load
from ctxmode.policy import Policy
from ctxmode.summary.cues import Reading
from ctxmode.text.terms import terms

BINDING = ("constraints", "open")
"""The fields whose items are given up last."""
OVERRUN = 4
"""How many times `summary_words` those items may take."""

_WEIGHTS = {"goals": 1.5, "decisions": 1.5, "feelings": 1.6}
_SEVERAL = re.compile(r" and |、|和|以及")
_SPEAKER = re.compile(r"^[^:：]{1,40}(?:: |：)")


@dataclass(slots=True)
class Item:
    text: str
    field: str
    reading: Reading
    size: float
    source: int
    """The message or the summary that it comes from."""
    weight: float = 1.0

    @property
    def worth(self) -> float:
        """What it tells for its length."""
        cues, content, specifics = self.reading
        told = min(len(content), 10) + 2.5 * min(specifics, 4) + 3 * ("time" in cues)
        weight = self.weight * _WEIGHTS.get(self.field, 1.0)
        weight *= 1.4 if "personal" in cues else 1.0
        weight *= 1.6 if _reports_done(self) else 1.0
        weight *= 0.4 if "courtesy" in cues else 1.0
        weight *= 0.5 if "question" in cues else 1.0
        return float(weight * told / (self.size + 6) ** 0.7)


def choose(items: Sequence[Item], room: float, policy: Policy) -> dict[str, list[str]]:
    """The fields of a summary of about `room` words, each in the order of the conversation."""
    # Of two equal lines the later stays: a rule that was lifted and set again holds.
    latest = {(item.field, item.text): item for item in items}
    items = [item for item in items if latest[item.field, item.text] is item]
    items = _without_closed(items)
    kept: set[int] = set()
    used = 0.0
    binding = [item for item in items if item.field in BINDING]
    for item in sorted(reversed(binding), key=_firmness, reverse=True):
        if used + item.size <= OVERRUN * policy.summary_words:
            kept.add(id(item))
            used += item.size
    left = max(room - used, room / 3)
    others = [(item.worth, item) for item in items if item.field not in BINDING]
    taken: dict[int, int] = {}
    sources = len({item.source for item in items})
    ranked = []
    # Each further line from one source counts for less, which spreads the summary over its range.
    for worth, item in sorted(others, key=lambda pair: -pair[0]):
        rank = taken[item.source] = taken.get(item.source, -1) + 1
        ranked.append((worth * (0.8 if sources > 1 else 1) ** rank, item))
    covered: set[str] = set()
    for _, item in sorted(ranked, key=lambda pair: -pair[0]):
        content = item.reading.content
        if item.size <= left and (
            len(content - covered) >= 0.4 * len(content) or _news(item, covered)
        ):
            kept.add(id(item))
            covered |= content
            left -= item.size
    fields: dict[str, list[str]] = {name: [] for name in policy.summary_fields}
    for item in items:
        if id(item) in kept:
            fields[item.field].append(item.text)
    return {name: lines for name, lines in fields.items() if lines}


def _news(item: Item, covered: set[str]) -> bool:
    """A line that repeats another but for a number may be a correction."""
    return any(not word.isalpha() for word in item.reading.content - covered)


def _firmness(item: Item) -> tuple[bool, bool]:
    """Where binding items overflow, the user's outrank the assistant's, and prohibitions lead."""
    return item.weight >= 1, item.field == "open" or "negative" in item.reading.cues


def _reports_done(item: Item) -> bool:
    cues = item.reading.cues
    return "closed" in cues and cues.isdisjoint(("unsure", "question", "open", "errand"))


def _without_closed(items: Sequence[Item]) -> list[Item]:
    waiting: dict[int, tuple[Item, set[str]]] = {}
    closed = set()
    for item in items:
        if item.field == "open":
            waiting[id(item)] = item, subject(item.text)
        elif waiting and _reports_done(item):
            done = subject(item.text)
            matches = [key for key, (task, about) in waiting.items() if _closes(done, about, task)]
            # "The report is done" closes nothing while two reports are open.
            exact = [key for key in matches if waiting[key][1] <= done]
            for key in exact or (matches if len(matches) == 1 else []):
                closed.add(key)
                del waiting[key]
    return [item for item in items if id(item) not in closed]


def _closes(done: set[str], about: set[str], task: Item) -> bool:
    if len(done & about) < 2:
        return False
    if about <= done:
        return True
    return done <= about and 2 * len(done) >= len(about) and not _SEVERAL.search(task.text)


def subject(text: str) -> set[str]:
    """What a line is about, whether it calls that open or done."""
    ignored, unspaced, irregular = _progress_words()
    found = terms(unspaced.sub(" ", _SPEAKER.sub("", text)))
    stems = {irregular.get(term, term) for term in found} - ignored
    # Chinese puts the object first once a thing is done, so characters compare better than pairs.
    return {part for term in stems for part in (term if term >= "\u3400" else [term])}


@cache
def _progress_words() -> tuple[set[str], re.Pattern[str], dict[str, str]]:
    data = [load(language, "summary") for language in LANGUAGES]
    listed = [word for each in data for word in each["progress"].split()]
    irregular = {
        terms(past)[0]: terms(verb)[0] for each in data for past, verb in each["irregular"].items()
    }
    unspaced = re.compile("|".join(word for word in listed if not word.isascii()))
    return set(terms(" ".join(word for word in listed if word.isascii()))), unspaced, irregular

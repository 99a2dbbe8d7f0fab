"""Choosing among the lines that could go into a summary."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from ctxmode.languages import LANGUAGES, load
from ctxmode.policy import Policy
from ctxmode.summary.cues import Cues
from ctxmode.text.terms import terms

BINDING = ("constraints", "open")
"""The fields whose items are given up last."""
ASSISTANT_WEIGHT = 0.6
OVERRUN = 4
"""How many times `summary_words` those items may take."""

_WEIGHTS = {"goals": 1.5, "decisions": 1.5, "feelings": 1.6}
_CUE_WEIGHTS = {
    "outcome": 1.6,
    "event": 1.5,
    "time": 1.4,
    "personal": 1.2,
    "listener": 0.8,
    "question": 0.7,
    "dangling": 0.65,
    "courtesy": 0.4,
}
_CODE = re.compile(r"[A-Za-z#_-]\d\d|\d[A-Z]{2}|[$€£¥]\d|\d{5}")
_SEVERAL = re.compile(r" and |、|和|以及")
_SPEAKER = re.compile(r"^[^:：]{1,40}(?:: |：)")


@dataclass(slots=True)
class Item:
    text: str
    field: str
    reading: Cues
    size: float
    source: int
    """The message or the summary that it comes from."""
    weight: float = 1.0

    @property
    def worth(self) -> float:
        """What it tells for its length."""
        cues, content, specifics = self.reading
        told = min(len(content), 12) + 2 * min(specifics, 3)
        weight = self.weight * _WEIGHTS.get(self.field, 1.0)
        for cue in cues:
            weight *= _CUE_WEIGHTS.get(cue, 1.0)
        if "closed" in cues and _reports_done(self):
            weight *= 1.6
        if specifics and _CODE.search(self.text):
            weight *= 1.6
        return float(weight * told / (self.size + 12) ** 0.7)


def choose(items: Sequence[Item], room: float, policy: Policy) -> dict[str, list[str]]:
    """The fields of a summary of about `room` words, each in the order of the conversation."""
    # Of two equal lines the later stays: a rule that was lifted and set again holds.
    latest = {(item.field, item.text): item for item in items}
    items = [item for item in items if latest[item.field, item.text] is item]
    items = _without_closed(items)
    kept: set[int] = set()
    used = 0.0
    binding = [item for item in items if item.field in BINDING]
    binding.reverse()
    for item in sorted(binding, key=_firmness, reverse=True):
        if used + item.size <= OVERRUN * policy.summary_words:
            kept.add(id(item))
            used += item.size
    left = max(room - used, room / 2)
    covered: set[str] = set()
    for item in _ranked([item for item in items if item.field not in BINDING]):
        if item.size <= left and _adds_to(covered, item.reading.content):
            kept.add(id(item))
            covered |= item.reading.content
            left -= item.size
    fields: dict[str, list[str]] = {name: [] for name in policy.summary_fields}
    for item in items:
        if id(item) in kept:
            fields[item.field].append(item.text)
    return {name: lines for name, lines in fields.items() if lines}


def _ranked(items: list[Item]) -> list[Item]:
    """Best first. Each further line of a source or field counts for less, to spread the choice."""
    sources: dict[int, float] = {}
    fields: dict[str, float] = {}
    ranked = []
    for worth, item in sorted(((item.worth, item) for item in items), key=lambda pair: -pair[0]):
        source, field = sources.get(item.source, 1.0), fields.get(item.field, 1.0)
        ranked.append((worth * source * field, item))
        sources[item.source] = 0.8 * source
        fields[item.field] = field * (0.95 if item.field == "state" else 0.75)
    return [item for _, item in sorted(ranked, key=lambda pair: -pair[0])]


def _adds_to(covered: set[str], content: set[str]) -> bool:
    new = content - covered
    # A line that repeats another but for a number may be a correction.
    return len(new) >= 0.4 * len(content) or not all(map(str.isalpha, new))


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

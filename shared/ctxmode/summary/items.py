"""Choosing among the lines that could go into a summary."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

from ctxmode.languages import LANGUAGES, load
from ctxmode.policy import Policy
from ctxmode.records import Place, Summary
from ctxmode.summary.cues import Cues, read, words
from ctxmode.text.identifiers import codes
from ctxmode.text.terms import terms

Fields = dict[str, list[str]]

BINDING = ("constraints", "open")
"""The fields whose items are given up last."""
OVERRUN = 4
"""How many times `summary_words` those items may take."""

_LEAST_WORTH = 0.25
_SAME_MATTER = 0.6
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


@dataclass(slots=True, eq=False)
class Item:
    text: str
    field: str
    reading: Cues
    size: float
    place: Place


def worth_of(text: str, field: str, reading: Cues, size: float) -> float:
    """What a line tells for its length."""
    cues, content, specifics = reading
    told = min(len(content), 12) + 2 * min(specifics, 3)
    weight = _WEIGHTS.get(field, 1.0)
    for cue in cues:
        weight *= _CUE_WEIGHTS.get(cue, 1.0)
    if _reports_done(reading):
        weight *= 1.6
    if specifics and _CODE.search(text):
        weight *= 1.6
    return float(weight * told / (size + 12) ** 0.7)


def stands_alone(field: str, reading: Cues, followed: bool) -> bool:
    """Whether a line can open an entry. A bare question needs its answer after it."""
    cues, content, _ = reading
    if field == "open" or "goal" in cues:
        return True
    passing = "question" in cues and "request" not in cues and not followed
    return "dangling" not in cues and len(content) >= 2 and not passing


def placed_lines(summary: Summary) -> Iterator[tuple[str, str, Place]]:
    """Each line with its field and place. A model's lines each stand alone, with no offset."""
    # What a summary lists as open was open at its end, so that comes last.
    for name in sorted(summary.fields, key=lambda name: name == "open"):
        texts, places = summary.fields[name], summary.places.get(name, ())
        for number, text in enumerate(texts):
            if len(places) == len(texts):
                yield name, text, places[number]
            else:
                worth = _WEIGHTS.get(name, 1.0) * (1 + 1 / (number + 1))
                yield name, text, Place(-1, summary.start, -1, worth, "")


def items_of(summary: Summary, wanted: Sequence[str]) -> Iterator[Item]:
    for name, text, place in placed_lines(summary):
        kept_as = name if name in wanted or name == "constraints" else "state"
        if kept_as in wanted:
            yield Item(text, kept_as, read(text), words(text), place)


def choose(
    items: Sequence[Item], room: float, policy: Policy
) -> tuple[Fields, dict[str, list[Place]]]:
    """The fields of a summary of at most about `room` words, in the order of the conversation."""
    items = sorted(items, key=lambda item: (item.place.position, item.place.offset))
    # Of two equal lines the later stays: an item that was closed and opened again is open.
    latest = {(item.field, item.text): item for item in items}
    items = [item for item in items if latest[item.field, item.text] is item]
    items = _without_restated(_without_closed(items))
    kept: set[Item] = set()
    used = 0.0
    for item in reversed(items):
        if item.field in BINDING and used + item.size <= OVERRUN * policy.summary_words:
            kept.add(item)
            used += item.size
    others = [item for item in items if item.field not in BINDING]
    kept.update(_best(others, max(room - used, room / 2)))
    fields: Fields = {}
    places: dict[str, list[Place]] = {}
    for item in sorted(items, key=lambda item: policy.summary_fields.index(item.field)):
        if item in kept:
            fields.setdefault(item.field, []).append(item.text)
            places.setdefault(item.field, []).append(item.place)
    return fields, places


def _best(items: Sequence[Item], room: float) -> Iterator[Item]:
    """No line comes without the first of its topic, and room that is left over stays so."""
    first = {item.place.topic: item for item in reversed(items)}
    begun, covered = {-1}, set[str]()
    ranked = sorted(items, key=lambda item: -item.place.worth)
    for (topic, worth), group in groupby(ranked, lambda item: (item.place.topic, item.place.worth)):
        if worth < _LEAST_WORTH:
            return
        equal = list(group)
        # A wish and what came of it stay or go together, unless they are all that there is.
        for together in [equal] if topic >= 0 and len(first) > 1 else [[item] for item in equal]:
            size = sum(item.size for item in together)
            content = {word for item in together for word in item.reading.content}
            follows = topic in begun or first[topic] is together[0]
            if follows and size <= room and _adds_to(covered, content):
                begun.add(topic)
                covered |= content
                room -= size
                yield from together


def _adds_to(covered: set[str], content: set[str]) -> bool:
    new = content - covered
    # A line that repeats another but for a number may be a correction.
    return len(new) >= 0.4 * len(content) or not all(map(str.isalpha, new))


def _without_restated(items: Sequence[Item]) -> list[Item]:
    """Within a topic, "the total is now $305" takes the place of "the total is $255"."""
    gone = set()
    for index, item in enumerate(items):
        if item.field == "state" and item.reading.cues & {"change", "outcome"}:
            for old in items[max(0, index - 8) : index]:
                told = set(filter(str.isalpha, old.reading.content))
                alike = len(told & item.reading.content) >= max(2, _SAME_MATTER * len(told))
                earlier = (
                    old.place.topic == item.place.topic >= 0
                    and old.place.position < item.place.position
                )
                if alike and earlier and old.field == "state" and not _other_code(old, item):
                    gone.add(old)
    return [item for item in items if item not in gone]


def _other_code(old: Item, new: Item) -> bool:
    before, after = ({code.value for code in codes(item.text)} for item in (old, new))
    return not before <= after


def _reports_done(reading: Cues) -> bool:
    cues = reading.cues
    return "closed" in cues and cues.isdisjoint(("unsure", "question", "open", "errand"))


def _without_closed(items: Sequence[Item]) -> list[Item]:
    waiting: dict[Item, set[str]] = {}
    closed = set()
    for item in items:
        if item.field == "open":
            waiting[item] = subject(item.text)
        elif waiting and _reports_done(item.reading):
            done = subject(item.text)
            matches = [task for task, about in waiting.items() if _closes(done, about, task)]
            # "The report is done" closes nothing while two reports are open.
            exact = [task for task in matches if waiting[task] <= done]
            for task in exact or (matches if len(matches) == 1 else []):
                closed.add(task)
                del waiting[task]
    return [item for item in items if item not in closed]


def still_open(summaries: Sequence[Summary]) -> list[Summary]:
    """The summaries, less the open items that a later one reports done."""
    if not any("open" in summary.fields for summary in summaries):
        return list(summaries)
    items = [item for summary in summaries for item in items_of(summary, ("state", "open"))]
    items.sort(key=lambda item: (item.place.position, item.place.offset))
    closed = {(item.text, item.place) for item in {*items} - {*_without_closed(items)}}
    return [only(s, lambda _, text, place: (text, place) not in closed) for s in summaries]


def only(summary: Summary, keeps: Callable[[str, str, Place], bool]) -> Summary:
    """The summary with the lines that pass a test of their field, text and place."""
    fields: Fields = {name: [] for name in summary.fields}
    places: dict[str, list[Place]] = {}
    for name, text, place in placed_lines(summary):
        if keeps(name, text, place):
            fields[name].append(text)
            places.setdefault(name, []).append(place)
    if fields == summary.fields:
        return summary
    fields = {name: texts for name, texts in fields.items() if texts}
    return replace(summary, fields=fields, places=places if summary.places else {})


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

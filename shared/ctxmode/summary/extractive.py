"""A summary made of the conversation's own sentences, with no model.

It goes into the system message, so who may say what is strict: only the user's own words become
goals and constraints, and a tool gives nothing but its name and identifiers.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from ctxmode.languages import load
from ctxmode.messages import calls_of
from ctxmode.policy import Policy
from ctxmode.records import Entry, Summary
from ctxmode.summary.cues import Reading, read, words
from ctxmode.summary.items import BINDING, Item, choose
from ctxmode.summary.speech import spoken, statements
from ctxmode.text.identifiers import identifiers

_SHARE_OF_SOURCE = 0.4
_FEWEST_WORDS = 20
_TOOL_CHARS = 600
_TOOL_VALUES = 3
_NOT_NAME = re.compile(r"[^\w .'-]+")
_PLAIN_VALUE = re.compile(r"[\w#$€£¥.@:/-]{3,40}")


def summarise(
    segment: Sequence[Entry], policy: Policy, count: Callable[[str], int], language: str
) -> Summary:
    """The level 0 summary of a segment, which must not be empty."""
    items: list[Item] = []
    size = 0.0
    for entry, tool in zip(segment, tool_names(segment), strict=True):
        if entry.role == "system":
            continue
        size += words(entry.text[:4000])
        if entry.role == "tool":
            items += _tool_items(entry, tool, policy, language)
        else:
            items += _spoken_items(entry, policy, language)
    room = min(policy.summary_words, max(_SHARE_OF_SOURCE * size, _FEWEST_WORDS))
    first, last = segment[0], segment[-1]
    fields = choose(items, room, policy)
    return Summary(0, first.position, last.position + 1, fields, first.task, first.time, last.time)


def tool_names(entries: Sequence[Entry]) -> list[str]:
    """For each entry, the tool that it is the result of, or an empty string."""
    names: list[str] = []
    waiting: list[tuple[str, str]] = []
    for entry in entries:
        name = ""
        if entry.role == "assistant":
            waiting = [(call["id"], call["function"]["name"]) for call in calls_of(entry.message)]
        elif entry.role == "tool":
            ids = [call_id for call_id, _ in waiting]
            wanted = entry.message.get("tool_call_id")
            name = waiting.pop(ids.index(wanted) if wanted in ids else 0)[1] if waiting else ""
            name = plain_name(entry.message.get("name") or name)
        names.append(name)
    return names


def plain_name(name: str | None) -> str:
    return _NOT_NAME.sub(" ", name[:40]).strip() if name else ""


def _spoken_items(entry: Entry, policy: Policy, language: str) -> Iterator[Item]:
    labels, user = load(language, "summary"), entry.role == "user"
    speaker = plain_name(entry.message.get("name")) or ("" if user else labels["assistant"])
    for sentence, heading in statements(spoken(entry)):
        reading = read(sentence)
        listed_as = read(heading).cues & {"rule", "open", "errand"} if heading else set()
        reading.cues.update(listed_as)
        field = next((f for f in _fields(reading.cues, user) if f in policy.summary_fields), None)
        if field is None or not _tells(sentence, reading, field, user):
            continue
        if listed_as and field == "constraints" and "negative" in read(heading).cues:
            sentence = f"{heading} {sentence}"  # "Never use:" is half of what the item says
        text = labels["said"].format(speaker=speaker, text=sentence) if speaker else sentence
        weight = 1.0 if user or entry.message.get("name") else 0.6
        yield Item(text, field, reading, words(text), entry.position, weight)


def _fields(cues: set[str], user: bool) -> Iterator[str]:
    """The fields that a sentence could go in, the most fitting first."""
    asks = "question" in cues
    if "open" in cues and "courtesy" not in cues and (not asks or (user and "request" in cues)):
        yield "open"
    if user and "reported" not in cues:
        if "rule" in cues and (not asks or "request" in cues):
            yield "constraints"
        if "errand" in cues and not asks:
            yield "open"
        if "feeling" in cues:
            yield "feelings"
        if "decision" in cues and not asks:
            yield "decisions"
        if "goal" in cues or "request" in cues or (asks and "personal" in cues):
            yield "goals"
    if not asks:
        yield "state"


def _tells(sentence: str, reading: Reading, field: str, user: bool) -> bool:
    cues, content, specifics = reading
    if sentence.endswith((":", "：", ":**")) and not (user and field == "goals"):
        return False
    if field in BINDING:
        return bool(content)
    if "courtesy" in cues and not specifics:
        return False
    return len(content) + specifics >= (3 if field == "state" and "closed" not in cues else 1)


def _tool_items(entry: Entry, tool: str, policy: Policy, language: str) -> Iterator[Item]:
    if "state" not in policy.summary_fields:
        return
    labels = load(language, "summary")
    head = entry.text[:_TOOL_CHARS]
    found = (
        identifier.value
        for identifier in identifiers(head, policy.patterns)
        if identifier.end < _TOOL_CHARS and _PLAIN_VALUE.fullmatch(identifier.value)
    )
    values = list(dict.fromkeys(value for value in found if "//" not in value))[:_TOOL_VALUES]
    text = labels["tool"].format(name=tool).strip()
    if values:
        text = labels["said"].format(speaker=text, text=", ".join(values))
    if values or tool:
        reading = Reading(set(), {tool, *values}, len(values))
        yield Item(text, "state", reading, words(text) + len(values), entry.position, 0.6)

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
from ctxmode.summary.cues import Cues, read, words
from ctxmode.summary.items import ASSISTANT_WEIGHT, BINDING, Item, choose
from ctxmode.summary.speech import spoken, statements
from ctxmode.text.identifiers import identifiers

_SHARE_OF_SOURCE = 0.4
_FEWEST_WORDS = 20
_TOOL_CHARS = 600
_TOOL_VALUES = 3
# Without the sentence around them, these say nothing. An address could also lead somewhere.
_INCIDENTAL = frozenset({"date", "time", "amount", "url", "email"})
_NOT_NAME = re.compile(r"[^\w .'-]+")
_PLAIN_VALUE = re.compile(r"[\w#$€£¥.@:/-]{3,40}")


def summarise(
    segment: Sequence[Entry], policy: Policy, count: Callable[[str], int], language: str
) -> Summary:
    """The level 0 summary of a segment, which must not be empty."""
    items: list[Item] = []
    named: set[str] = set()
    size = 0.0
    for entry, tool in zip(segment, tool_names(segment), strict=True):
        if entry.role == "system":
            continue
        size += words(entry.text[:4000])
        if entry.role == "tool":
            items += _tool_items(entry, tool, named, policy, language)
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
    # An assistant with a name is a party to the conversation, and not only its help desk.
    weight = 1.0 if user or entry.message.get("name") else ASSISTANT_WEIGHT
    prefix = labels["said"].format(speaker=speaker, text="") if speaker else ""
    for sentence, heading, listed in statements(spoken(entry)):
        reading = read(sentence)
        above = read(heading).cues if heading else set()
        if user or "open" in above:
            reading.cues.update(above & {"rule", "open", "errand"})
        field = _field(reading.cues, user, policy.summary_fields)
        if field is None or not _tells(sentence, reading, field, user):
            continue
        if field == "constraints" and {"rule", "negative"} <= above:
            sentence = f"{heading} {sentence}"  # "Never use:" is half of what the item says
        text = prefix + sentence
        # Out of its list, "Departure: 06:00" does not say of what.
        share = 0.5 if listed and not user else 1.0
        yield Item(text, field, reading, words(text), entry.position, weight * share)


def _field(cues: set[str], user: bool, wanted: Sequence[str]) -> str | None:
    """The most fitting of the wanted fields for a sentence."""
    asks = "question" in cues
    fitting = []
    if "open" in cues and "courtesy" not in cues and not asks:
        fitting.append("open")
    if user and "reported" not in cues:
        if ("errand" in cues or "open" in cues) and (not asks or "request" in cues):
            fitting.append("open")
        if "rule" in cues:
            fitting.append("constraints")
        if "feeling" in cues:
            fitting.append("feelings")
        if "decision" in cues and not asks:
            fitting.append("decisions")
        if "goal" in cues or "request" in cues or (asks and "listener" not in cues):
            fitting.append("goals")
    for field in fitting:
        if field in wanted:
            return field
    return "state" if "state" in wanted and not asks else None


def _tells(sentence: str, reading: Cues, field: str, user: bool) -> bool:
    cues, content, specifics = reading
    if sentence.endswith((":", "：", ":**")) and not (user and field == "goals"):
        return False
    if field in BINDING:
        return bool(content)
    if "question" in cues and "goal" not in cues and len(content) < 2:
        return False
    if "courtesy" in cues and not specifics:
        return False
    return len(content) + specifics >= (3 if field == "state" and "closed" not in cues else 1)


def _tool_items(
    entry: Entry, tool: str, named: set[str], policy: Policy, language: str
) -> Iterator[Item]:
    """The tool's name, with the identifiers that no earlier result has `named`."""
    if "state" not in policy.summary_fields:
        return
    labels = load(language, "summary")
    head = entry.text[:_TOOL_CHARS]
    found = (
        identifier.value
        for identifier in identifiers(head, policy.patterns)
        if identifier.kind not in _INCIDENTAL
        and identifier.end < _TOOL_CHARS
        and _PLAIN_VALUE.fullmatch(identifier.value)
    )
    values = [value for value in dict.fromkeys(found) if value not in named][:_TOOL_VALUES]
    named.update(values)
    text = labels["tool"].format(name=tool).strip()
    if values:
        text = labels["said"].format(speaker=text, text=", ".join(values))
    if values or tool:
        reading = Cues(set(), {tool, *values}, len(values))
        yield Item(
            text, "state", reading, words(text) + len(values), entry.position, ASSISTANT_WEIGHT
        )

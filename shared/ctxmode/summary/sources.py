"""What a model is shown to summarise, in pieces that fit its window."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from ctxmode.languages import load
from ctxmode.messages import calls_of
from ctxmode.records import Entry, Summary
from ctxmode.summary.items import placed_lines
from ctxmode.summary.known import Known, is_stale
from ctxmode.summary.statements import plain_name
from ctxmode.text.ends import ends
from ctxmode.text.markers import strip_state
from ctxmode.text.reasoning import without_reasoning
from ctxmode.text.utterance import utterance_of

_TOOL_CHARS = 1500
_ARGUMENT_CHARS = 400


class Line(NamedTuple):
    """One message, or one item of a summary, on one line so that it cannot pose as another."""

    label: str
    text: str
    voice: Literal["user", "assistant", "tool"]
    own: str
    """The part of the text that its speaker neither pasted nor quoted."""

    def __str__(self) -> str:
        return f"{self.label}: {self.text}"


def lines_of(
    sources: Sequence[Entry] | Sequence[Summary], language: str, known: Known
) -> list[Line]:
    """Without reasoning, markers, secrets and what the user asked to have forgotten."""
    entries = [source for source in sources if isinstance(source, Entry)]
    items = [
        Line(field, inert(text), "assistant" if field == "state" else "user", text)
        for source in sources
        if isinstance(source, Summary)
        for field, text, place in placed_lines(source)
        if known.veil(text, None, source.last_time) == text
        and not is_stale(text, place.position, known.changes)
    ]
    return [*_message_lines(entries, language, known), *items]


def _message_lines(entries: Sequence[Entry], language: str, known: Known) -> Iterator[Line]:
    labels = load(language, "summary")
    for entry, tool in zip(entries, _tool_names(entries), strict=True):

        def veiled(text: str, entry: Entry = entry) -> str:
            return known.veil(text, entry.position, entry.time)

        if entry.role == "tool":
            label = labels["model"]["data"].format(name=tool)
            yield Line(label, inert(veiled(ends(entry.text, _TOOL_CHARS, gap=" … "))), "tool", "")
        elif entry.role != "system":
            user = entry.role == "user"
            label = labels["user" if user else "assistant"]
            if name := plain_name(entry.message.get("name")):
                label += f" ({name})"
            text = strip_state(entry.text if user else without_reasoning(entry.text))
            if text := inert(veiled(text)):
                own = veiled(strip_state(utterance_of(entry).spoken))
                yield Line(label, text, "user" if user else "assistant", own)
            for call in calls_of(entry.message):
                name = plain_name(call["function"]["name"])
                arguments = veiled(ends(call["function"]["arguments"], _ARGUMENT_CHARS, gap=" … "))
                text = inert(labels["model"]["call"].format(name=name, arguments=arguments))
                yield Line(label, text, "tool", name)


def _tool_names(entries: Sequence[Entry]) -> Iterator[str]:
    """For each entry, the tool that it is the result of, or an empty string."""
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
        yield name


def pieces(lines: Sequence[Line], tokens: int, count: Callable[[str], int]) -> list[list[Line]]:
    """Runs of lines of at most `tokens` each. A longer line is spread over several."""
    runs: list[list[Line]] = []
    left = 0
    for line in lines:
        for part, cost in _split(line, tokens, count):
            if cost > left:
                runs.append([])
                left = tokens
            runs[-1].append(part)
            left -= cost
    return runs


def _split(line: Line, tokens: int, count: Callable[[str], int]) -> Iterator[tuple[Line, int]]:
    start = 0
    while True:
        size = 5 * tokens
        while True:
            end = _break(line.text, start, size)
            part = line._replace(text=line.text[start:end].strip())
            cost = count(str(part)) + 1
            if cost <= tokens or end - start <= 1:
                break
            size = max(1, int((end - start) * 0.95 * tokens / cost))
        yield part, cost
        if end >= len(line.text):
            return
        start = end


def _break(text: str, start: int, size: int) -> int:
    if start + size >= len(text):
        return len(text)
    for marks in ((". ", "! ", "? ", "。", "！", "？"), (" ", "，")):
        found = max(text.rfind(mark, start + size // 2, start + size) for mark in marks)
        if found >= 0:
            return found + 1
    return start + size


def inert(text: str) -> str:
    """The text on one line, encodable, and unable to close the tag that it stands in."""
    line = " ".join(text.replace("\0", " ").split()).replace("</", "<\\/")
    return line.encode("utf-8", "replace").decode()

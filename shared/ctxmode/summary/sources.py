"""What a model is shown to summarise, in pieces that fit its window."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from ctxmode.languages import load
from ctxmode.messages import calls_of
from ctxmode.records import Entry, Summary
from ctxmode.summary.extractive import plain_name, tool_names
from ctxmode.summary.speech import spoken, without_state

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


def lines_of(sources: Sequence[Entry] | Sequence[Summary], language: str) -> list[Line]:
    entries = [source for source in sources if isinstance(source, Entry)]
    items = [
        Line(field, inert(text), "assistant" if field == "state" else "user", text)
        for source in sources
        if isinstance(source, Summary)
        for field, texts in source.fields.items()
        for text in texts
    ]
    return [*_message_lines(entries, language), *items]


def _message_lines(entries: Sequence[Entry], language: str) -> Iterator[Line]:
    labels = load(language, "summary")
    for entry, tool in zip(entries, tool_names(entries), strict=True):
        if entry.role == "tool":
            label = labels["model"]["data"].format(name=tool)
            yield Line(label, inert(_ends(entry.text, _TOOL_CHARS)), "tool", "")
        elif entry.role != "system":
            user = entry.role == "user"
            label = labels["model"]["user"] if user else labels["assistant"]
            if name := plain_name(entry.message.get("name")):
                label += f" ({name})"
            if text := inert(without_state(entry.text)):
                yield Line(label, text, "user" if user else "assistant", spoken(entry))
            for call in calls_of(entry.message):
                name = plain_name(call["function"]["name"])
                arguments = _ends(call["function"]["arguments"], _ARGUMENT_CHARS)
                text = inert(labels["model"]["call"].format(name=name, arguments=arguments))
                yield Line(label, text, "tool", name)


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


def _ends(text: str, size: int) -> str:
    if len(text) <= size:
        return text
    head = _break(text, 0, size * 3 // 4)
    return f"{text[:head]} … {text[_break(text, len(text) - size // 2, size // 4) :]}"


def inert(text: str) -> str:
    """The text on one line, encodable, and unable to close the tag that it stands in."""
    line = " ".join(text.replace("\0", " ").split()).replace("</", "<\\/")
    return line.encode("utf-8", "replace").decode()

"""Labelled sections of remembered text.

Only our own labels start a line with a bracket. Every remembered line starts with a dash or a
quote mark, and a label spelt out inside it loses its brackets, so text cannot leave its section.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from ctxmode.assembly.parts import PartBuilder
from ctxmode.languages import LANGUAGES, load
from ctxmode.messages import moment, sendable


@dataclass(frozen=True)
class Section:
    name: str
    text: str = ""
    tokens: int = 0


@cache
def _imitations() -> re.Pattern[str]:
    labels = [label for code in LANGUAGES for label in load(code, "labels")["labels"].values()]
    return re.compile(rf"\[({'|'.join(map(re.escape, labels))})\]", re.IGNORECASE)


def quoted(text: str) -> str:
    """Remembered text, made safe to follow the start of a line of ours."""
    if not text.isprintable():
        text = "\n  > ".join(line for line in sendable(text).splitlines() if line.strip())
    if "[" in text:
        text = _imitations().sub(r"(\1)", text)
    # Local servers read a chat template's own markers even inside a message.
    return text.replace("<|", "< |")


def label(name: str, builder: PartBuilder) -> str:
    return f"[{builder.words('labels', name)}]"


def line_cost(line: str, builder: PartBuilder) -> int:
    return builder.counter.text(line + "\n")


def label_cost(name: str, builder: PartBuilder) -> int:
    return line_cost(label(name, builder), builder) + 1


def section(name: str, lines: Sequence[str], builder: PartBuilder) -> Section:
    if not lines:
        return Section(name)
    tokens = label_cost(name, builder) + sum(line_cost(line, builder) for line in lines)
    return Section(name, "\n".join([label(name, builder), *lines]), tokens)


def today_section(time: str, builder: PartBuilder) -> Section:
    """Without it, a model cannot tell how old a dated line is."""
    day = moment(time).date()
    weekday = builder.words("fillers", "weekdays").split()[day.weekday()]
    return section("today", [f"- {day}, {weekday}"], builder)


def joined(sections: Iterable[Section]) -> str:
    return "\n\n".join(section.text for section in sections if section.text)

"""Reading what a model sent back, however small the model."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from ctxmode.languages import LANGUAGES, load
from ctxmode.text.reasoning import answer_span

_LONGEST_REPLY = 20_000
_NOTHING = frozenset({"", "none", "n/a", "null", "nothing", "unknown", "...", "无", "暂无", "没有"})
_DEEPEST = 4
# Small models sometimes leave out the braces, and write a member a line.
_BARE_MEMBER = re.compile(r'^"?([A-Za-z ]{1,20})"?: ?(["\[].*["\]]),?\r?$', re.MULTILINE)


class Problem(NamedTuple):
    note: str
    """For the report, so it never quotes the conversation."""
    advice: str = "unreadable"
    """The key of what the model is told."""
    values: tuple[str, ...] = ()


class Draft(NamedTuple):
    fields: dict[str, list[str]]
    cut_off: bool


def read_draft(reply: str, names: Sequence[str]) -> Draft | Problem:
    """The fields of a reply, or why it has none."""
    text = _answer(reply)
    if text is None:
        return Problem("the reply never left <think>")
    if not text:
        return Problem("the reply was empty")
    if len(text) > _LONGEST_REPLY:
        return Problem("the reply was too long", "long")
    if "{" not in text and (members := _BARE_MEMBER.findall(text)):
        text = "{" + ", ".join(f'"{key}": {value}' for key, value in members) + "}"
    keyed = re.search(rf"""\{{\s*["']?(?:{"|".join(names)})""", text, re.IGNORECASE)
    start = keyed.start() if keyed else text.find("{")
    value, whole = _decoded(text[start:]) if start >= 0 else (None, True)
    if isinstance(value, list) and value:
        value = value[0]
    if not isinstance(value, dict):
        refused = _refusal().match(text)
        return Problem("the model refused" if refused else "the reply held no JSON object")
    fields: dict[str, list[str]] = {name: [] for name in names}
    last = None
    for key, given in value.items():
        # "Open items" and "goal" are near enough.
        name = next((n for n in names if n.removesuffix("s") in str(key).lower()), None)
        lines = [line for line in _lines(given) if line.lower().rstrip(".。") not in _NOTHING]
        if name and lines:
            fields[name] += (line for line in dict.fromkeys(lines) if not _refusal().match(line))
        last = name if lines else None
    # Text that stops inside a string may stop inside a number, or before a "not".
    if last and not whole and not text.rstrip(", \n`").endswith(('"', "]")):
        del fields[last][-1:]
    if not any(fields.values()):
        return Problem("the reply had nothing in any field")
    return Draft({name: lines for name, lines in fields.items() if lines}, not whole)


def read_list(reply: str) -> list[Any]:
    """The JSON list in a reply, or an empty one."""
    text = (_answer(reply) or "")[:_LONGEST_REPLY]
    value = _decoded(text[text.index("[") :])[0] if "[" in text else None
    return value if isinstance(value, list) else []


def _answer(reply: str) -> str | None:
    start, end = answer_span(reply)
    return None if start == end < len(reply) else reply[start:end].strip()


def _decoded(text: str) -> tuple[Any, bool]:
    """The value that the text starts with, and whether its end was there."""
    from json_repair import loads

    try:
        return json.JSONDecoder(parse_float=str).raw_decode(text)[0], True
    except (ValueError, RecursionError):
        pass
    opening, closing = "{}" if text.startswith("{") else "[]"
    whole = text.count(closing) >= text.count(opening)
    try:
        return loads(text[: text.rfind(closing) + 1] if whole else text), whole
    except (ValueError, RecursionError):
        return None, whole


def _lines(value: Any, depth: int = 0) -> Iterator[str]:
    if depth > _DEEPEST or value is None:
        return
    if isinstance(value, list):
        for item in value:
            yield from _lines(item, depth + 1)
    elif isinstance(value, dict):
        pairs = ((key, ", ".join(_lines(item, depth + 1))) for key, item in value.items())
        yield " ".join("; ".join(f"{key}: {text}" for key, text in pairs if text).split())
    else:
        for line in str(value).splitlines():
            yield " ".join(line.split()).removeprefix("- ")


@cache
def _refusal() -> re.Pattern[str]:
    patterns = (load(language, "summary")["refusal"] for language in LANGUAGES)
    return re.compile("|".join(patterns), re.VERBOSE | re.IGNORECASE)

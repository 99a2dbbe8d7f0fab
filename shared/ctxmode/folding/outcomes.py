"""The line of a tool's result that matters most."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ctxmode.folding.actions import Action
from ctxmode.folding.clipping import opening
from ctxmode.folding.documents import parse
from ctxmode.folding.failures import own_lines
from ctxmode.folding.outline import is_identifier
from ctxmode.folding.vocabulary import pattern
from ctxmode.text.identifiers import codes

_PARSED = 200_000
_LINE_CHARS = 140
_MOST_IDENTIFIERS = 10
_OUTCOME_KEY = re.compile(r"(?:status|state|total|amount|balance|count|状态|金额)$", re.I)
_PATHS = re.compile(r"^\S*\.[a-z]\w{0,4}(?::|$)", re.MULTILINE)
_OUTPUT_KEYS = ("stdout", "output")


def outcome_of(action: Action) -> str:
    """Why it failed, a test run's verdict, the identifiers it gave, or else how it ends."""
    if action.failure is not None:
        return action.failure
    if found := identifiers_of(action):
        return found
    lines = own_lines(_output(action.result))
    verdicts = [line for line in lines[-12:] if pattern("verdict").search(line)]
    if verdicts or action.programs:
        return opening("".join((verdicts or lines)[-1:]).strip("= "), _LINE_CHARS)
    return opening(" ".join(lines[:12]), _LINE_CHARS // 2 if action.read else _LINE_CHARS)


def passed(action: Action) -> bool:
    """Whether the result is the log of tests that passed."""
    if action.kind != "run" or action.failure is not None:
        return False
    return bool(pattern("verdict").search(action.result[-600:]))


def identifiers_of(action: Action) -> str:
    """The identifiers and states in the result of a call on records, less those it was given."""
    if action.programs or not action.call.endswith(")") or _on_files(action):
        return ""
    document = parse(action.result) if len(action.result) <= _PARSED else None
    if document is None:
        if action.kind == "search" and _PATHS.search(action.result[:400]):
            return ""
        if len(action.result) <= _LINE_CHARS:
            return opening(action.result, _LINE_CHARS) if codes(action.result) else ""
        pairs: Iterator[tuple[str, str]] = (
            ("", code.value) for code in codes(action.result[:4000])
        )
    else:
        pairs = _pairs(document.value)
    named: dict[str, list[str]] = {}
    new = dict.fromkeys(pair for pair in pairs if f"={pair[1]}" not in action.call)
    for key, value in islice(new, _MOST_IDENTIFIERS):
        named.setdefault(key, []).append(value)
    listed = "; ".join(f"{key and f'{key}: '}{', '.join(values)}" for key, values in named.items())
    return f"{listed}, …" if len(new) > _MOST_IDENTIFIERS else listed


def _on_files(action: Action) -> bool:
    return any("/" in name or "." in name for name in (*action.read, *action.changed))


def _pairs(value: Any) -> Iterator[tuple[str, str]]:
    """Outermost first. The states of inner records mean nothing apart from those records."""
    queue = deque([("", value, 0)])
    for _ in range(600):
        if not queue:
            return
        key, item, depth = queue.popleft()
        if isinstance(item, dict):
            queue += ((name, inner, depth + 1) for name, inner in islice(item.items(), 60))
        elif isinstance(item, list):
            queue += ((key, inner, depth + 1) for inner in item[:40])
        elif isinstance(item, str) and not pattern("secret_name").search(key):
            state = depth == 1 and len(item) < 40 and _OUTCOME_KEY.search(key)
            if state or is_identifier(key, item):
                yield opening(key, 40), opening(item, 64)


def _output(result: str) -> str:
    document = parse(result) if len(result) <= _PARSED else None
    if document and isinstance(document.value, dict):
        texts = (document.value.get(key) for key in _OUTPUT_KEYS)
        return next((text for text in texts if isinstance(text, str)), result)
    return result

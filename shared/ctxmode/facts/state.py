"""The state protocol: an assistant ends a reply with `[STATE_UPDATE] {json}`."""

import json
import re
from typing import Any

from ctxmode.languages import load
from ctxmode.limits import NESTING
from ctxmode.text.reasoning import without_reasoning
from ctxmode.text.voices import relayed

_STATE_CHARS = 100_000
_REPAIR_CHARS = 8_000
"""Repair is slow on long input, so only this much of a broken update is read."""
_MOST_UPDATES = 8

_LETTERS = [*"STATE", r"[_＿ \-]", *"UPDATE"]
_MARKER = re.compile(rf"[\[【［] ?{''.join(_LETTERS)} ?[\]】］]", re.IGNORECASE)
_DECORATION = r"(?:```[a-z]{0,8}\s{0,4}|[*`]{1,2})"
_DECORATED = re.compile(rf"{_DECORATION}\Z")
# The end of a text that may yet grow into a marker, with the space and markup before it.
_UNFINISHED = re.compile(
    rf"\s{{0,8}}{_DECORATION}?(?P<marker>[\[【［] ?"
    + "".join(f"(?:{letter}" for letter in _LETTERS)
    + " ?"
    + ")?" * len(_LETTERS)
    + r")?\Z",
    re.IGNORECASE,
)
_UNFINISHED_CHARS = 48
_LEAD = re.compile(r"[\s*`:：]{0,40}(?:json|jso|js|j)?\s{0,40}", re.IGNORECASE)
_TRAIL = re.compile(r"\s{0,8}```|[*`]{0,2}")
_STRUCTURE = re.compile(r'[{}｛｝"\\\n]')
_FULL_WIDTH = str.maketrans("｛｝［］【】：，“”＂", '{}[][]:,"""')
_STRING_OR_MARK = re.compile(
    r'"(?:[^"\\\n]|\\.)*+"|[“「＂](?P<wide>[^”」＂"\n]*+)[”」＂"]|[｛｝［］【】：，“”＂]'
)


def state_instruction(language: str) -> str:
    """What to add to the system prompt so that the model reports its state."""
    return str(load(language, "state")["instruction"])


def state_request(language: str) -> str:
    """Asks for the whole state, not only what changed."""
    return str(load(language, "state")["request"])


class StateFilter:
    """Keeps state updates out of a streamed reply, wherever the chunks are cut.

    Show the user what `feed` returns for each chunk, and what `close` returns at the end.
    """

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._held = ""
        self._step = self._prose
        self._depth = 0
        self._in_string = False
        self._marked_up = False
        self._bodies: list[list[str]] = []

    def feed(self, chunk: str) -> str:
        """The text that is now known not to be part of an update."""
        return self._run(self._held + chunk, last=False)

    def close(self) -> str:
        """Whatever was held back. The filter can then take another reply."""
        rest = self._run(self._held, last=True)
        self._reset()
        return rest

    def _run(self, text: str, last: bool) -> str:
        shown: list[str] = []
        at = 0
        while at < len(text):
            step = self._step
            at = step(text, at, last, shown)
            if self._step == step:
                break
        self._held = text[at:]
        return "".join(shown)

    def _prose(self, text: str, at: int, last: bool, shown: list[str]) -> int:
        marker = _MARKER.search(text, at)
        end = marker.start() + 1 if marker else len(text)
        lead = _UNFINISHED.search(text, max(at, end - _UNFINISHED_CHARS), end)
        cut = lead.start() if lead else end
        if marker:
            shown.append(text[at:cut])
            self._marked_up = bool(_DECORATED.search(text, cut, marker.start()))
            self._step = self._lead
            return marker.end()
        # A reply cut off well into the marker should not show its first half.
        if last and not (lead and len(lead["marker"] or "") > len("[STATE")):
            cut = end
        shown.append(text[at:cut])
        return cut

    def _lead(self, text: str, at: int, last: bool, shown: list[str]) -> int:
        lead = _LEAD.match(text, at)
        end = lead.end() if lead else at
        if end == len(text):
            return end if last else at
        if text[end] not in "{｛":
            self._step = self._prose
            return at
        self._marked_up |= text.count("`", at, end) > 1
        self._depth, self._in_string, self._step = 0, False, self._body
        self._bodies.append([])
        return end

    def _body(self, text: str, at: int, last: bool, shown: list[str]) -> int:
        end = at
        while found := _STRUCTURE.search(text, end):
            mark, end = found[0], found.end()
            if mark == "\\":
                if end == len(text):
                    self._bodies[-1].append(text[at : end - 1])
                    return end - 1
                end += 1
            elif mark in '"\n':
                # No JSON string spans lines, so a stray quote does not swallow the reply.
                self._in_string = mark == '"' and not self._in_string
            elif not self._in_string:
                self._depth += 1 if mark in "{｛" else -1
                if not self._depth:
                    self._step = self._trail if self._marked_up else self._prose
                    break
        else:
            end = len(text)
        self._bodies[-1].append(text[at:end])
        return end

    def _trail(self, text: str, at: int, last: bool, shown: list[str]) -> int:
        if not last and len(text) - at < 12:
            return at
        self._step = self._prose
        trail = _TRAIL.match(text, at)
        return trail.end() if trail else at


def strip_state(text: str) -> str:
    """A whole reply without its state updates."""
    if "[" not in text and "【" not in text and "［" not in text:
        return text
    return StateFilter()._run(text, last=True)


def state_updates(text: str) -> list[dict[str, Any]]:
    """The last few readable updates of a text, in order, less those it only quotes or ponders."""
    if not _MARKER.search(text):
        return []
    text = without_reasoning(text)
    starts = [marker.start() for marker in _MARKER.finditer(text)][-_MOST_UPDATES:]
    quoted = relayed(text, starts)
    bodies: list[str] = []
    # Each marker is read afresh, so that a cut-off update does not hide the next.
    for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
        if start in quoted:
            continue
        reader = StateFilter()
        reader._run(text[start : min(end, start + _STATE_CHARS)], last=True)
        bodies += map("".join, reader._bodies)
    return [state for body in bodies if isinstance(state := _decode(body), dict) and state]


def parse_state(text: str) -> dict[str, Any] | None:
    """The last readable update of a text, or None."""
    updates = state_updates(text)
    return updates[-1] if updates else None


def _decode(body: str) -> object:
    if _too_deep(body):
        return None
    if not body.isascii():
        body = _STRING_OR_MARK.sub(_narrowed, body)
    try:
        return json.loads(body)
    except ValueError:
        state = repaired_json(body)
    if not isinstance(state, dict) or not state or (body[-1] == "}" and len(body) <= _REPAIR_CHARS):
        return state
    # The last value of a cut-off update may be half of itself; the old one is safer.
    ended = len(body) <= _REPAIR_CHARS and body.rstrip().endswith(('"', ",", "]"))
    if not ended or not state[next(reversed(state))]:
        state.popitem()
    return state


def _narrowed(match: re.Match[str]) -> str:
    """JSON's own punctuation for a Chinese keyboard's. What stands inside a string is kept."""
    if match["wide"] is not None:
        return json.dumps(match["wide"], ensure_ascii=False)
    return match[0] if len(match[0]) > 1 else match[0].translate(_FULL_WIDTH)


def _too_deep(text: str) -> bool:
    depth = 0
    for bracket in re.findall(r"[\[\]{}｛｝［］]", text):
        depth = depth + 1 if bracket in "[{｛［" else max(0, depth - 1)
        if depth > NESTING:
            return True
    return False


def repaired_json(text: str) -> object:
    """A model's attempt at JSON, or None where nothing can be made of it."""
    import json_repair

    try:
        return json_repair.loads(text[:_REPAIR_CHARS])
    except (ValueError, RecursionError):
        return None

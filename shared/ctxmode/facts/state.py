"""The state protocol: an assistant ends a reply with `[STATE_UPDATE] {json}`."""

import json
import re
from typing import Any

from ctxmode.languages import load
from ctxmode.limits import NESTING
from ctxmode.text.markers import MARKER, marked_bodies
from ctxmode.text.reasoning import without_reasoning
from ctxmode.text.voices import relayed

_STATE_CHARS = 100_000
_REPAIR_CHARS = 8_000
"""Repair is slow on long input, so only this much of a broken update is read."""
_MOST_UPDATES = 8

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


def state_updates(text: str) -> list[dict[str, Any]]:
    """The last few readable updates of a text, in order, less those it only quotes or ponders."""
    if not MARKER.search(text):
        return []
    text = without_reasoning(text)
    starts = [marker.start() for marker in MARKER.finditer(text)][-_MOST_UPDATES:]
    quoted = relayed(text, starts)
    bodies: list[str] = []
    # Each marker is read afresh, so that a cut-off update does not hide the next.
    for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
        if start not in quoted:
            bodies += marked_bodies(text[start : min(end, start + _STATE_CHARS)])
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

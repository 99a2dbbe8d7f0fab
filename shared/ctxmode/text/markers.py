"""Finding `[STATE_UPDATE] {json}` in a reply, whole or streamed."""

import re

_LETTERS = [*"STATE", r"[_＿ \-]", *"UPDATE"]
MARKER = re.compile(rf"[\[【［] ?{''.join(_LETTERS)} ?[\]】］]", re.IGNORECASE)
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
        marker = MARKER.search(text, at)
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


def marked_bodies(text: str) -> list[str]:
    """What follows each marker, from its opening brace to its closing one or the end."""
    reader = StateFilter()
    reader._run(text, last=True)
    return ["".join(body) for body in reader._bodies]

"""The part of a message that its speaker said, as against pasted, quoted or signalled."""

import re
from functools import cache

from ctxmode.languages import LANGUAGES, load
from ctxmode.records import Entry
from ctxmode.text.sentences import sentences

_USER_CHARS, _ASSISTANT_CHARS = 6000, 900
_LONGEST_SENTENCE = 420
_MARKER = "[STATE_UPDATE]"
_BLOCK = re.compile(
    r"""
      (```|~~~|\"\"\").*?(?:\1|\Z)
    | <([A-Za-z][\w-]{0,30})(?:[ ][^<>]{0,200})?>.*?(?:</\2>|\Z)
    | ^[ ]{0,3}>[^\n]*
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_QUOTATION = re.compile(r'"[^"]*"|“[^“”]*”|「[^「」]*」')
_INNER_STOP = re.compile(r"[.!?]\s|[。！？；].{2}|\n")
_BULLET = re.compile(r"(?:[-*•+]|\d{1,2}[.)、](?!\d)|#{1,6})\s*(?:\[ \]\s*)?")
_SET_ASIDE = "\n\x1e\n"


def spoken(entry: Entry) -> str:
    """A user's or an assistant's own words. Of a very long message, only those at its ends."""
    text, user = without_state(entry.text), entry.role == "user"
    if not user:
        text = text.rpartition("</think>")[2]
    text = _ends(text, _USER_CHARS if user else _ASSISTANT_CHARS)
    if any(mark in text for mark in ("```", ">", '"""', "~~~")):
        text = _BLOCK.sub(_SET_ASIDE, text)
    if '"' in text or not text.isascii():
        text = _QUOTATION.sub(lambda m: _SET_ASIDE if _INNER_STOP.search(m[0]) else m[0], text)
    if user and (":" in text or "：" in text or "--" in text):
        for handover in _handover().finditer(text):
            # Unless marks show where the pasted text ends, it runs to the end of the message.
            if not text[handover.end() :].lstrip(" \r\n").startswith("\x1e"):
                return text[: handover.end()]
    return text


def statements(text: str) -> list[tuple[str, str, bool]]:
    """Each sentence on one line, the line that introduces its list, and whether it is in one."""
    found, heading = [], ""
    for line in text.splitlines():
        line = " ".join(line.split())
        if not line:
            continue
        if bullet := _BULLET.match(line) if not line.startswith("**") else None:
            line = line[bullet.end() :]
        else:
            heading = ""
        box = "todo:" if bullet and "[ ]" in bullet[0] else ""
        for sentence in sentences(line):
            found += [(part, box or heading, bool(bullet)) for part in _parts(sentence)]
        if not bullet and line.rstrip("*").endswith((":", "：")):
            heading = line[-120:]
    return found


def _parts(sentence: str) -> list[str]:
    """A sentence too long for a summary, in runs of clauses."""
    longest = _LONGEST_SENTENCE if sentence.isascii() else _LONGEST_SENTENCE // 2
    parts: list[str] = []
    while len(sentence) > longest:
        cut = max(sentence.rfind(mark, longest // 3, longest) for mark in (", ", "; ", "，"))
        cut = cut if cut > 0 else sentence.rfind(" ", longest // 3, longest)
        if cut < 0:
            return parts
        parts.append(sentence[: cut + 1].strip())
        sentence = sentence[cut + 1 :].strip()
    return [*parts, sentence] if sentence else parts


def without_state(text: str) -> str:
    """The text without its state markers and their JSON."""
    if _MARKER not in text:
        return text
    closing = text.rfind("}", text.rindex(_MARKER))
    after = text[closing + 1 :].replace("[/STATE_UPDATE]", "") if closing >= 0 else ""
    return f"{text[: text.index(_MARKER)]}\n{after.lstrip().removeprefix('```')}"


def _ends(text: str, size: int) -> str:
    if len(text) <= size:
        return text
    head, tail = text[: size * 2 // 3], text[-size // 3 :]
    # The sentences that the cuts fall in are left out.
    stops = ("\n", ". ", "。")
    end = max(head.rfind(stop) for stop in stops)
    start = min((tail.find(stop) for stop in stops if stop in tail), default=len(tail))
    # An odd number of fences in the middle would turn the tail's code into speech.
    fence = "```" * (text.count("```", end + 1, len(text) - len(tail) + start) % 2)
    return f"{head[: end + 1] or head}\n{fence}\n{tail[start + 1 :]}"


@cache
def _handover() -> re.Pattern[str]:
    patterns = (load(language, "summary")["paste"] for language in LANGUAGES)
    return re.compile("|".join(patterns), re.VERBOSE | re.IGNORECASE | re.MULTILINE)

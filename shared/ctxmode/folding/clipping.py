"""Cutting text to a number of tokens, with work bounded by that number."""

import unicodedata
from collections.abc import Callable

from ctxmode.languages import load
from ctxmode.text.ends import cut_points

Counter = Callable[[str], int]

_JOINER = "\u200d"
_FLAG_LETTERS = "".join(map(chr, range(0x1F1E6, 0x1F200)))
_HEAD_SHARE = 0.6
_LONGEST_WORD = 24


def clip(text: str, tokens: int, count: Counter, language: str) -> str:
    """The text if it fits, or else its start and end around a marker. Never empty."""
    if not text or fits(text, tokens, count):
        return text
    # A marker is worth its tokens only beside some of the text.
    for marker in (f"\n{load(language, 'folding')['characters']}\n", "[…{n}…]", "…"):
        if marker != "…" and 1.5 * count(marker.format(n=len(text))) > tokens:
            continue

        def render(keep: int, marker: str = marker) -> str:
            return excerpt(text, keep, marker)

        if found := fullest(render, len(text) - 1, tokens, count, guess=3 * tokens):
            return found
    return "…" if count("…") <= tokens or count(".") > tokens else "."


def fits(text: str, tokens: int, count: Counter) -> bool:
    """Whether the text is within `tokens`, without counting far past that."""
    size = 8 * max(tokens, 0) + 64
    while size < len(text):
        # A cut word can cost more than the whole one, hence the allowance.
        if count(text[:size]) > tokens + 8:
            return False
        size *= 4
    return count(text) <= tokens


def fullest(
    render: Callable[[int], str | None], most: int, tokens: int, count: Counter, guess: int = 1
) -> str | None:
    """The rendering that fits with about the largest amount from 1 to `most`.

    What is returned was itself counted, so a counter that is not monotonic costs room, not safety.
    """
    best, low, high, amount = None, 0, most + 1, max(1, min(guess, most))
    while high - low > max(1, low // 40):
        text = render(amount)
        if text is not None and fits(text, tokens, count):
            best, low = text, amount
        else:
            high = amount
        amount = min(2 * low, most) if high > most else (low + high) // 2
    return best


def excerpt(text: str, keep: int, marker: str) -> str:
    """About `keep` characters from both ends. `{n}` in the marker is how many are left out."""
    if len(text) <= keep:
        return text
    end, start = cut_points(text, keep, _HEAD_SHARE)
    end, start = _cut(text, end, -1), _cut(text, start, 1)
    return text[:end] + marker.format(n=start - end) + text[start:]


def opening(text: str, keep: int) -> str:
    """The start of the text, on one line."""
    line = " ".join(text.lstrip()[: 8 * keep].split())
    return line if len(line) <= keep else line[: _cut(line, keep, -1)].rstrip() + "…"


def _cut(text: str, at: int, step: int) -> int:
    """The nearest place to cut, going by `step`. Half a number would read as another number."""
    for place in range(at, at + step * _LONGEST_WORD, step):
        if not 0 < place < len(text):
            break
        pair = text[place - 1 : place + 1]
        if not (pair.isascii() and pair.isalnum()):
            at = place
            break
    while 0 < at < len(text) and _inside_character(text, at):
        at += step
    return at


def _inside_character(text: str, at: int) -> bool:
    before, after = text[at - 1], text[at]
    if before in _FLAG_LETTERS and after in _FLAG_LETTERS:
        return (at - len(text[:at].rstrip(_FLAG_LETTERS))) % 2 == 1
    return (
        _JOINER in (before, after)
        or unicodedata.category(after).startswith("M")
        or "\U0001f3fb" <= after <= "\U0001f3ff"  # skin tones
        or "\U000e0020" <= after <= "\U000e007f"  # the tags of regional flags
        or "\u1160" <= after <= "\u11ff"  # the rest of a decomposed Hangul syllable
        or ("\ud800" <= before <= "\udbff" and "\udc00" <= after <= "\udfff")
    )

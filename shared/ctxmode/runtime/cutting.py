"""Telling from its usage figures that a server reads only part of a prompt, and says nothing.

Ollama does that. It drops the oldest messages until the rest fit, or keeps half a window of one
that is too long, and reports the tokens that it kept. A low figure can also come from a thriftier
tokenizer, or leave out cached tokens. Two things tell those apart from a cut: a window's figure
stops growing, and a prompt that fits the window is read whole.
"""

from dataclasses import dataclass, replace
from math import sqrt

LEAST_TELLING = 400
"""No window is so small that a figure below this would be its edge."""
_FAR_BELOW = 0.55
"""Vocabularies differ by less than this on most text."""
_BELOW = 0.85
_GROWTH = 1.05
_LEAP = 1.25
_HALF = 0.45
"""A window keeps at least about half of what it has read before."""


@dataclass(frozen=True)
class Reading:
    """What a server has shown of how much it reads."""

    most: int = 0
    """The largest figure so far. The window is at least this."""
    rate: float = 0.0
    """Its tokens for one of ours, up to 1, in a prompt that it read whole."""
    cut: float = 0.0
    """The same in the prompt that seems to have been cut, if one does."""


def after(known: Reading, sent: int, read: int) -> Reading:
    """`sent` is our count of the text that any server must read, and `read` is its figure."""
    rate = min(1.0, read / sent)
    if known.cut:
        if read > _GROWTH * known.most:
            return Reading(read, max(known.rate, rate))
        if sent <= known.most and rate < sqrt(known.cut * (known.rate or 1.0)):
            # This prompt fits the supposed window and came out as low: the server counts low.
            return Reading(known.most, rate)
        return known
    if read < max(LEAST_TELLING, _HALF * known.most):
        return known
    expected = sent * (known.rate or 1.0)
    stopped = read <= _GROWTH * known.most
    if expected > known.most and read < expected * (_BELOW if stopped else _FAR_BELOW):
        return replace(known, most=max(known.most, read), cut=rate)
    if stopped:
        return known
    # After a leap the prompt may have been cut a little, so its rate must not become the usual one.
    leapt = expected > _LEAP * known.most
    return Reading(read, max(known.rate, rate) if leapt else rate)

"""Which language a text is in, among more than have word lists, and a summary's labels in it."""

import re
from functools import cache

from ctxmode.languages import LANGUAGES, load

_SAMPLE_CHARS = 2000
_WORD = re.compile(r"[^\W\d_]+")
_SCRIPT_SHARE = 0.1
_FEWEST_COMMON = 2


@cache
def _tongues() -> dict[str, dict[str, str]]:
    return load(".", "tongues")


def tongue_of(text: str) -> str:
    """A language's code, or an empty string where it is none of those known or cannot be told."""
    text = text[:_SAMPLE_CHARS].lower()
    found = _WORD.findall(text)
    letters = sum(map(len, found))
    scores = {
        code: sum(map(set(tongue["common"].split()).__contains__, found))
        for code, tongue in _tongues().items()
        if "common" in tongue
    }
    best = max(scores, key=scores.__getitem__)
    spaced = best if scores[best] >= max(_FEWEST_COMMON, len(found) / 12) else ""
    for code, tongue in _tongues().items():
        written = len(re.findall(tongue["script"], text)) if code not in scores else 0
        # A name in another script does not change the language of the sentence around it.
        if written > _SCRIPT_SHARE * letters and not (spaced and written < len(found)):
            return code
    return spaced


def name_of(code: str) -> str:
    """As a model is told it."""
    return _tongues()[code]["name"] if code else "the language of the conversation"


def word_in(code: str, name: str) -> str:
    """A speaker, a field or the section's label. English stands in for an unknown language."""
    if name in _tongues().get(code, ()):
        return _tongues()[code][name]
    language = code if code in LANGUAGES else "en"
    labels = load(language, "labels")
    words = labels["fields"] | labels["labels"] | load(language, "summary")
    return str(words.get(name, name))

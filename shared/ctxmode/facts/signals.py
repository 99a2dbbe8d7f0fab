"""Weighs how much a sentence looks like a standing instruction, whatever its construction.

No list of constructions is complete. But an instruction nearly always limits something, holds in
general and is not a story, a reaction or an errand, and single words give each of those away.
"""

from collections.abc import Sequence
from typing import Any


class Signals:
    """The classes of words and phrases in one language's `signals.toml`."""

    def __init__(self, classes: dict[str, dict[str, Any]], spaced: bool) -> None:
        self.weights: dict[str, int] = {name: c["weight"] for name, c in classes.items()}
        self.telling = {name for name, c in classes.items() if c.get("telling")}
        """The classes that make a sentence worth reading, however little it weighs."""
        self._against = {name for name, weight in self.weights.items() if weight < 0}
        self._classes: dict[tuple[str, ...], set[str]] = {}
        # "Can't wait" is no negation, and 特别 holds no 别.
        self._whole: set[tuple[str, ...]] = set()
        lengths: dict[str, set[int]] = {}
        for name, entry in classes.items():
            for phrase in _phrases(entry, spaced):
                self._classes.setdefault(phrase, set()).add(name)
                lengths.setdefault(phrase[0], set()).add(len(phrase))
                if entry.get("whole"):
                    self._whole.add(phrase)
        self._lengths = {first: sorted(found, reverse=True) for first, found in lengths.items()}

    def among(self, words: Sequence[str]) -> set[str]:
        """The classes that occur in a sentence's words, or in its characters."""
        found: set[str] = set()
        words, free = tuple(words), 0
        for at, lengths in enumerate(map(self._lengths.get, words)):
            if lengths is None or at < free:
                continue
            for length in lengths:
                if classes := self._classes.get(phrase := words[at : at + length]):
                    if "pivot" in classes:
                        found -= self._against
                    found |= classes
                    if phrase in self._whole:
                        free = at + length
                        break
        return found


def _phrases(entry: dict[str, Any], spaced: bool) -> list[tuple[str, ...]]:
    words = entry["words"].split()
    if entry.get("plural"):
        words += [f"{word}s" for word in words]
    joined = [f"{lead}-{word}" for lead in entry.get("after", "-").split() for word in words]
    parts = [phrase.strip("-").split("-") for phrase in joined]
    return [tuple(part if spaced else "".join(part)) for part in parts]

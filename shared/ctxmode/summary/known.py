"""What the facts know of the messages that are being summarised."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ctxmode.records import Fact, Summary
from ctxmode.summary.cues import read
from ctxmode.text.terms import terms

_MOST_OF_A_RULE = 0.6


class Change(NamedTuple):
    """Something that held from the message at `since` until that at `position`."""

    old: frozenset[str]
    new: frozenset[str]
    """The terms that only its replacement has."""
    since: int
    position: int
    paraphrased: bool = False
    """It is a sentence, which a line may repeat in other words, and not a value."""


def is_stale(line: str, position: int, changes: Sequence[Change]) -> bool:
    """Whether a line from that position tells what was changed later, and not the change."""
    later = [change for change in changes if change.position > position and change.old]
    words = set(terms(line)) if later else set()
    # "No hire car" tells of the change, although it names only what was dropped.
    return any(
        len(change.old & words) >= (_MOST_OF_A_RULE if change.paraphrased else 1) * len(change.old)
        and (change.paraphrased or not (_tells_of(words, change.new) or _denies(line)))
        for change in later
    )


def _denies(line: str) -> bool:
    return not read(line).cues.isdisjoint(("negative", "declined"))


def _tells_of(words: set[str], new: frozenset[str]) -> bool:
    return any(abbreviates(term, word) for term in new for word in words)


def abbreviates(short: str, word: str) -> bool:
    """Whether one is the other, or may stand for it as "pg" does for "postgresql"."""
    if short == word or not (short.isascii() and short.isalpha() and len(short) > 1):
        return short == word
    letters = iter(word)
    return word.startswith(short) or (
        len(short) <= 3 and short[0] == word[0] and all(letter in letters for letter in short)
    )


@dataclass(frozen=True)
class Known:
    said: Callable[[int], Sequence[Fact]] = lambda position: ()
    """The facts of the message at a position, current or not."""
    veil: Callable[[str, int | None, str], str] = lambda text, position, time: text
    """A text without secrets and what the user asked to have forgotten."""
    changes: Sequence[Change] = ()

    def within(self, summary: Summary) -> "Known":
        """With only the changes of what was said before the summary's end."""
        return replace(self, changes=[c for c in self.changes if c.since < summary.end])


NOTHING_KNOWN = Known()

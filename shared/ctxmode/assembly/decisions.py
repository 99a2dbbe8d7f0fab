"""What assembly weighed for one prompt, and what became of each candidate.

These are stored with the prompt, and `why` reads them instead of ranking again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ctxmode.records import Fact, Hit

Fate = Literal["sent", "repeated", "no room", "too weak", "outdated", "does not apply"]
"""repeated: the prompt says it elsewhere. too weak: it has too little to do with the question.
does not apply: it was meant for another job, speaker or occasion."""

Recalling = Literal["off", "not needed", "no room", "searched"]
"""How far recall got. not needed: the question has too little to do with the past."""


class WeighedFact(NamedTuple):
    fact: Fact
    fate: Fate
    score: float | None = None


class WeighedPassage(NamedTuple):
    session: str
    position: int
    fate: Fate
    score: float
    offset: int = 0
    text: str = ""
    """Of one that was sent: the stretch of its message's text that starts at `offset`."""

    @classmethod
    def of(cls, hit: Hit, fate: Fate) -> "WeighedPassage":
        return cls(hit.session, hit.position, fate, hit.score, hit.offset, hit.text)


@dataclass(frozen=True)
class Decisions:
    """Both lists are best first, and hold every candidate that was sent."""

    facts: Sequence[WeighedFact] = ()
    passages: Sequence[WeighedPassage] = ()
    recall: Recalling = "off"
    recall_setting: str = "recall_share"
    """The setting that would give recall more room."""

"""What the rest of a prompt already says, so that no excerpt says it again."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ctxmode.assembly.anchors import Anchors
from ctxmode.assembly.parts import Part
from ctxmode.assembly.quotations import Brought
from ctxmode.assembly.recent import whole_positions
from ctxmode.assembly.sections import joined
from ctxmode.assembly.summaries import Digest
from ctxmode.assembly.turns import Turn
from ctxmode.recall import sentences_kept
from ctxmode.records import Hit

_SHORTEST_MESSAGE, _SHORTEST_SENTENCE = 20, 6
_SENTENCE_END = re.compile(r"[.!。！\n]|$| [(|\[]")


@dataclass(frozen=True)
class Shown:
    session: str
    positions: Collection[int]
    texts: Collection[str]
    """Of its messages."""
    cut: str
    """The text of those that are not whole."""
    remembered: str
    """The text of its rules, facts, quotations and summaries."""
    places: Collection[tuple[str, int | None]]
    """The messages that the facts come from."""
    quotes: bool
    """It has quotations, which may be of any conversation."""
    summarised: int = 0
    """The position up to which the summaries go."""

    @classmethod
    def of(
        cls, session: str, question: Part, turns: Sequence[Turn], brought: Brought, *facts: Anchors
    ) -> "Shown":
        parts = [question, *(part for turn in turns for part in turn.parts)]
        return cls(
            session=session,
            positions=whole_positions(turns, question).union(brought.positions),
            texts={part.text for part in parts},
            cut="\n".join(part.text for part in parts if part.notes),
            remembered=joined([brought.section, *(some.section for some in facts)]),
            places={(fact.session, fact.position) for some in facts for fact in some.facts},
            quotes=bool(brought.section.text),
        )

    def with_digest(self, digest: Digest) -> "Shown":
        end = max((summary.end for summary in digest.summaries), default=0)
        return replace(self, remembered=f"{self.remembered}\n{digest.section.text}", summarised=end)

    def rest_of(self, hit: Hit) -> list[Hit]:
        """The stretches of a passage that would be new."""
        own = hit.session == self.session
        if own and hit.position in self.positions:
            return []
        if len(hit.text) > _SHORTEST_MESSAGE and (hit.text in self.texts or hit.text in self.cut):
            return []
        # The same words in another message are another event, so the source has to agree too.
        summarised = own and hit.position < self.summarised
        if summarised or self.quotes or (hit.session, hit.position) in self.places:
            return sentences_kept(hit, self._lacks)
        return [hit]

    def _lacks(self, sentence: str) -> bool:
        """There it may have lost its full stop, or gained the day that its last word meant."""
        words = sentence.rstrip(".!。！")
        if len(words) < _SHORTEST_SENTENCE or (at := self.remembered.find(words)) < 0:
            return True
        return _SENTENCE_END.match(self.remembered, at + len(words)) is None

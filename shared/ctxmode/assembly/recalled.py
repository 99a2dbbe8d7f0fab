"""What assembly asks of recall. It gets text through these, and does no I/O itself."""

from collections.abc import Sequence
from typing import Protocol

from ctxmode.recall import Excerpt, Ranking


class Recall(Protocol):
    def rank(self, visible_from: int, kept_from: int, tokens: int) -> Ranking:
        """Rank up to `tokens` of passages from before `kept_from`, and from other sessions."""

    def excerpts(self, ranking: Ranking) -> Sequence[Excerpt]:
        """Best first. Their text is fetched only now."""

"""Putting the last prompt's question to recall again, to see how a message fared."""

from functools import cached_property

from sqlalchemy import select

from ctxmode import recall
from ctxmode.assembly.rendering import one_line
from ctxmode.explain.explanation import Fate, Finding
from ctxmode.explain.kept import KeptPrompt
from ctxmode.explain.places import Said
from ctxmode.policy import Policy
from ctxmode.runtime.context import ReadView
from ctxmode.runtime.recalling import gist
from ctxmode.store import log, schema
from ctxmode.text.terms import terms

Ranks = dict[tuple[str, int], tuple[int, float]]
"""By session and position, a message's rank and score."""

_NEARLY = 0.7


class Reranking:
    """By keywords only: explaining a prompt calls no model."""

    def __init__(self, view: ReadView, last: KeptPrompt) -> None:
        self._view = view
        self._last = last
        self._scores: dict[tuple[str, int], float] = {}
        for session, position, score in reversed(last.report.excerpts):
            self._scores[session, position] = score

    def score(self, said: Said) -> float | None:
        """Of a message that the prompt quoted."""
        return self._scores.get((said.session, said.position))

    def finding(self, said: Said, name: str) -> Finding | None:
        if (score := self.score(said)) is not None:
            detail = f"{name}, with a score of {score:.2f}"
        elif ranked := self._ranks.get((said.session, said.position)):
            rank, score = ranked
            detail = f"no: {name} ranks {rank} of {len(self._ranks)}, with a score of {score:.2f}"
        else:
            return None
        return Finding("recalled", detail, said.session, said.position, round(score, 4))

    def fate(self, said: Said) -> Fate:
        """Of a message that only recall could have brought into the prompt."""
        policy, key = self._last.policy, (said.session, said.position)
        asked = f'the question "{one_line(self._last.question["text"], 60)}"'
        if policy.mode not in ("retrieve", "auto"):
            return Fate("not recalled", f"{policy.mode} mode does not recall", "mode")
        if not policy.recalls:
            return Fate("not recalled", "recall has no share of the budget", "recall_share")
        if not self._last.question["text"].strip():
            return Fate("not recalled", "the prompt had no question to recall for")
        if key in self._scores:
            reason = "another part of its message was recalled, and this part was not"
            return Fate("cut", reason, self._bound())
        if key in self._ranks:
            reason = f"recall finds it for {asked}, but better passages took the room"
            if not self._scores:
                reason = f"recall finds it for {asked}, but the prompt had no room to spare"
            return Fate("cut", reason, self._bound())
        if key in self._ranks_at_any_threshold:
            reason = f"{asked} has too little to do with the past for anything to be recalled"
            return Fate("not recalled", reason, "recall_threshold")
        if set(terms(self._last.question["text"])) & set(terms(said.text)):
            reason = f"other passages match {asked} better than it does"
            return Fate("not recalled", f"{reason}; pin() would always send it")
        reason = f"it has no keyword in common with {asked}"
        if self._has_vectors:
            return Fate("not recalled", f"{reason}, and the embedder did not make up for that")
        return Fate("not recalled", f"{reason}; an embedder would match by meaning", "embedder")

    def _bound(self) -> str:
        """The setting that limited recall. It takes less than its share, or more, by the room."""
        report = self._last.report
        room = report.limit - sum(report.sections.get(name, 0) for name in ("system", "tools"))
        share = self._last.policy.recall_share * room
        filled = _NEARLY * share <= report.sections.get("excerpts", 0) <= share
        return "recall_share" if filled else "window"

    @cached_property
    def _ranks(self) -> Ranks:
        return self._ranked(self._last.policy) if self._last.policy.recalls else {}

    @cached_property
    def _ranks_at_any_threshold(self) -> Ranks:
        return self._ranked(self._last.policy.replace(recall_threshold=0))

    @cached_property
    def _has_vectors(self) -> bool:
        own = select(schema.vectors.c.position).where(
            schema.vectors.c.session == self._view.head.id
        )
        return self._view.db.scalar(own.limit(1)) is not None

    def _ranked(self, policy: Policy) -> Ranks:
        # For the whole budget: more than that, no share could bring in.
        ranking = recall.rank(self._query, self._view.indexes, policy, policy.budget)
        ranks: Ranks = {}
        for found in ranking.candidates:
            ranks.setdefault((found.session, found.position), (len(ranks) + 1, found.score))
        return ranks

    @cached_property
    def _query(self) -> recall.Query:
        view, last = self._view, self._last
        asked_at = last.question["position"]
        earlier = [position for position in last.report.positions if position < asked_at]
        entries = sorted(log.pick(view.db, view.head.id, earlier), key=lambda e: e.position)
        turn = max((n for n, entry in enumerate(entries) if entry.role == "user"), default=0)
        return recall.Query(
            gist(last.question["text"]),
            previous=gist("\n".join(e.text for e in entries[turn:] if e.role != "tool")),
            now=last.question["time"],
            session=view.head.name,
            task=last.task,
            horizon=asked_at,
            visible_from=min(earlier, default=asked_at),
            outdated={m.name: view.book.outdated_positions(m.name) for m in view.family},
        )

"""How a message fared in recall, by what was recorded with the prompt."""

from functools import cached_property

from sqlalchemy import select

from ctxmode.assembly.decisions import WeighedPassage
from ctxmode.explain.explanation import Fate, Finding
from ctxmode.explain.past import PastPrompt
from ctxmode.explain.places import Said
from ctxmode.runtime.recalling import gist
from ctxmode.runtime.view import ReadView
from ctxmode.store import log, schema
from ctxmode.text.terms import terms


class Recalled:
    def __init__(self, view: ReadView, prompt: PastPrompt) -> None:
        self._policy = prompt.policy
        self._found = prompt._found
        self._view = view
        self._prompt = prompt
        self._ranks: dict[tuple[str, int], tuple[int, WeighedPassage]] = {}
        for one in sorted(self._found.passages, key=lambda one: -one.score):
            rank, best = self._ranks.setdefault(one[:2], (len(self._ranks) + 1, one))
            if one.fate == "sent" != best.fate:
                self._ranks[one[:2]] = rank, one

    def finding(self, said: Said, name: str) -> Finding | None:
        if (said.session, said.position) not in self._ranks:
            return None
        rank, passage = self._ranks[said.session, said.position]
        detail = name if passage.fate == "sent" else f"no ({passage.fate}): {name} ranks {rank}"
        detail += f", with a score of {passage.score:.2f}"
        return Finding("recalled", detail, said.session, said.position, passage.score)

    def fate(self, said: Said) -> Fate:
        """Of a message that only recall could have brought into the prompt."""
        policy, found = self._policy, self._found
        if policy.mode not in ("retrieve", "auto"):
            return Fate("not recalled", f"{policy.mode} mode does not recall", "mode")
        if not policy.recalls:
            return Fate("not recalled", "recall has no share of the budget", "recall_share")
        if not found.asked_time:
            return Fate("not recalled", "the prompt had no question to recall for")
        if weighed := self._ranks.get((said.session, said.position)):
            return self._of_candidate(weighed[1])
        if found.recall == "no room":
            return Fate("cut", "the prompt had no room to spare for recall", found.recall_setting)
        if self._keywords and self._keywords.isdisjoint(terms(said.text)):
            reason = "it has no keyword in common with the question"
            if self._has_vectors:
                return Fate("not recalled", f"{reason}, and the embedder did not make up for that")
            return Fate("not recalled", f"{reason}; an embedder would match by meaning", "embedder")
        if found.recall == "not needed":
            reason = "the question has too little to do with the past for anything to be recalled"
            return Fate("not recalled", reason, "recall_threshold")
        reason = "it is not among the best matches for the question; pin() would always send it"
        return Fate("not recalled", reason)

    @cached_property
    def _keywords(self) -> set[str]:
        """Of the question. None are known where it is neither in the prompt nor in the log."""
        pieces = (piece for message in self._prompt._pieces for piece in message)
        own = [
            p for p in pieces if p.section == "question" and "question" not in self._prompt.missing
        ]
        logged = log.pick(self._view.db, self._view.head.id, [self._found.asked_at])
        text = own[-1].text if own else "".join(entry.text for entry in logged)
        return set(terms(gist(text)))

    @cached_property
    def _has_vectors(self) -> bool:
        vectors = schema.vectors.c
        own = select(vectors.position).where(vectors.session == self._view.head.id)
        return self._view.db.scalar(own.limit(1)) is not None

    def _of_candidate(self, passage: WeighedPassage) -> Fate:
        setting = self._found.recall_setting
        match passage.fate:
            case "sent" | "repeated":
                reason = "another part of its message was sent, and this part was not"
                return Fate("cut", reason, setting)
            case "no room":
                return Fate("cut", "recall found it, but had too little room for it", setting)
            case "too weak":
                reason = "recall found it, but it has too little to do with the question"
                return Fate("not recalled", reason, "recall_threshold")
            case "outdated":
                return Fate("superseded", "recall found it, but it was changed or withdrawn later")
        return Fate("not recalled", "recall found it, but it was meant for another occasion")

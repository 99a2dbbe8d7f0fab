"""What a session remembers, for its page: facts, summaries, drafts and an agent's ledger."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, get_args

from ctxmode.assembly.anchors import statement
from ctxmode.explain.places import facts_of_every_task
from ctxmode.facts import Occasion
from ctxmode.messages import now
from ctxmode.pointing import Catalogue
from ctxmode.records import Entry, Fact, FactKind
from ctxmode.runtime import ledgers
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.view import ReadView
from ctxmode.store import summaries
from ctxmode.store.prompts import Record

_PLAIN = ("kind", "source", "session", "position", "time", "task", "reach", "agent", "shared")
_NAMED_IN_A_NOTE = 200


class ShownFacts:
    """The page is shared as one conversation, so of the others it has only what a prompt had."""

    def __init__(self, view: ReadView, records: Sequence[Record]) -> None:
        self._view = view
        items = (item for record in records for item in record.items if item.kind == "fact")
        self._sent = {item.data[0] for item in items if item.data[1] == "sent"}
        every = facts_of_every_task(view)
        self._facts = list(filter(self._is_shown, every))
        self.elsewhere = sum(not self._is_shown(f) and not f.superseded_by for f in every)
        self._statements = {statement(fact)[:_NAMED_IN_A_NOTE] for fact in self._facts}

    def _is_shown(self, fact: Fact) -> bool:
        return fact.session in ("", self._view.head.name) or fact.id in self._sent

    def sessions(self) -> set[str]:
        return {fact.session for fact in self._facts}

    def subject(self, subject: str) -> str:
        """Of a note, which quotes a fact that was left out."""
        kind, colon, words = subject.partition(": ")
        hidden = colon and kind in get_args(FactKind) and words not in self._statements
        return f"{kind} (not shown on this page)" if hidden else subject

    def rows(self) -> list[dict[str, Any]]:
        view, rows = self._view, []
        profile = {fact.id for fact in view.book.profile(view.occasion())}
        for fact in self._facts:
            holds = Occasion(view.head.name, fact.task or "", now()).holds(fact)
            status = "current" if holds else "expired"
            if later := fact.superseded_by:
                status = "lifted" if later.kind in ("retire", "forget") else "replaced"
            after = self._row(later) if later and self._is_shown(later) else None
            rows.append(
                self._row(fact) | {"status": status, "later": after, "profile": fact.id in profile}
            )
        return rows

    def _row(self, fact: Fact) -> dict[str, Any]:
        words = {"key": fact.key, "value": fact.value, "quote": fact.quote}
        if fact.session not in ("", self._view.head.name):
            place = fact.session, fact.position, fact.time
            told = self._view.book.veil(statement(fact), *place, asked="")
            words = {"key": "", "value": told, "quote": ""}
        return {name: getattr(fact, name) for name in _PLAIN} | words


def summaries_of(view: ReadView) -> list[dict[str, Any]]:
    every = map(asdict, summaries.every(view.db, view.head))
    return [{name: one[name] for name in one if name != "places"} for one in every]


def drafts_of(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    """The one that was worked on last comes first."""
    catalogues = defaultdict[str, Catalogue](Catalogue)
    for entry in entries:
        catalogues[entry.task].add(entry)
    works = [work for catalogue in catalogues.values() for work in catalogue.works if work.versions]
    return [
        {"genres": sorted(work.genres), "versions": [one.position for one in work.versions]}
        for work in sorted(works, key=lambda work: -work.versions[-1].position)
    ]


def ledger_of(context: SessionContext, view: ReadView) -> list[dict[str, Any]]:
    return list(map(asdict, ledgers.current(context, view).items))

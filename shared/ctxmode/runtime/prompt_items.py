"""A prompt as the items of its record. `explain.reading` turns them back into the prompt."""

import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection

from ctxmode.assembly.decisions import WeighedFact, WeighedPassage
from ctxmode.assembly.parts import Part
from ctxmode.assembly.prompt import Built
from ctxmode.assembly.report import Note, Prompt
from ctxmode.assembly.sections import Section
from ctxmode.runtime.message_items import OWN_TEXT, message_item, original_of
from ctxmode.runtime.section_items import line_items, quote_items
from ctxmode.store.prompts import UNKNOWN, Item, Source
from ctxmode.store.session_rows import SessionRow

_UNSENT_KEPT = 20
_FROM_OUTSIDE = ("references", "examples")


class Itemiser:
    """For one prompt. What the prompt `before` it had too is not worked out again."""

    def __init__(
        self,
        db: Connection,
        head: SessionRow,
        question: Mapping[str, Any],
        before: "Itemiser | None",
    ) -> None:
        self._db = db
        self._head = head
        self._question = question
        self.asked_at: int = question["position"]
        self._known: Mapping[Hashable, Any] = before._made if before else {}
        self._made: dict[Hashable, Any] = {}

    def items(self, built: Built, prompt: Prompt, settings: Mapping[str, Any]) -> list[Item]:
        """All but the text of the system prompt. Those that change least come first."""
        head, report, decisions = self._head, prompt.report, built.decisions
        sections = [section for section in built.sections if section.text]
        items = [
            Item("settings", (json.dumps(settings), report.mode, head.state.task, head.epoch)),
            Item("prefix", (report.fingerprint, report.reserved, *map(tuple, report.summaries))),
            *(self._message(part, sections) for part in built.parts),
        ]
        for section in sections:
            items += [Item("section", (section.name,)), *self._section(section, built)]
        asked = self.asked_at, self._question["time"], decisions.recall, decisions.recall_setting
        items += [
            *map(self._note, report.notes),
            *self._facts(decisions.facts),
            _passages(decisions.passages),
            Item("keys", (), tuple(report.facts), UNKNOWN),
            Item("turn", asked),
            *self._unlogged(built.parts),
        ]
        self._known = {}
        return items

    def _message(self, part: Part, sections: Sequence[Section]) -> Item:
        key = part.digest, *[entry.position for entry in part.entries]
        item: Item | None
        item, filling = self._known.get(key, (None, ()))
        # Holes are numbered by the prompt's sections, and an unlogged question's place can move.
        if item is None or -1 in key or any(sections[n : n + 1] != [one] for n, one in filling):
            item = message_item(part, sections, self._head, self._db)
            filling = [(hole[2], sections[hole[2]]) for hole in item.data[2] if hole[2] != OWN_TEXT]
        self._made[key] = item, filling
        return item

    def _section(self, section: Section, built: Built) -> list[Item]:
        name, text, decisions = section.name, section.text, built.decisions
        if name == "system":
            return []
        if name in _FROM_OUTSIDE:
            return [Item("text", (), (text,), outside=True)]
        if name == "excerpts":
            return quote_items(text, [one for one in decisions.passages if one.fate == "sent"])
        before, lines = self._known.get(name, ("", []))
        if before != text:
            facts = [one.fact for one in decisions.facts if one.fate == "sent"]
            known = {line.texts[0]: line for line in lines}
            lines = line_items(text, facts, self._covered_by(name, built), known)
        self._made[name] = text, lines
        return list(lines)

    def _covered_by(self, name: str, built: Built) -> Source | None:
        """The stretch of this session's log that a section was written from, where it is known."""
        if name == "summaries" and (ranges := built.prompt.report.summaries):
            return Source(self._head.name, 0, max(end for _, end in ranges))
        return Source(self._head.name, 0, self._head.length) if name == "ledger" else None

    def _note(self, note: Note) -> Item:
        if (item := self._known.get(note)) is None:
            data = note.action, note.start, note.end, note.setting
            if note.start is not None and note.subject.startswith("message"):
                item = Item("note", (*data, note.subject), (note.reason,))
            else:
                item = Item("note", data, (note.reason, note.subject), UNKNOWN)
        self._made[note] = item
        return item

    def _facts(self, weighed: Sequence[WeighedFact]) -> Iterator[Item]:
        unsent = 0
        for fact, fate, score in weighed:
            if fate == "sent" or (unsent := unsent + 1) <= _UNSENT_KEPT:
                data = fact.id, fate, score and round(score, 4)
                # A shared fact's id is written out, for its deletion to find who was shown it.
                item = self._known.get(data) or Item("fact", data, (fact.id,) * bool(fact.shared))
                self._made[data] = item
                yield item

    def _unlogged(self, parts: Sequence[Part]) -> Iterator[Item]:
        """A question that is not in the log yet. It is usually added right after its prompt."""
        for part in parts[-1:]:
            for entry in part.entries:
                if entry.position < 0:
                    yield Item("question", (), (original_of(entry),), outside=True)


def _passages(weighed: Sequence[WeighedPassage]) -> Item:
    unsent, kept = 0, []
    for one in weighed:
        unsent += one.fate != "sent"
        if one.fate == "sent" or unsent <= _UNSENT_KEPT:
            kept.append((one.session, one.position, one.fate, round(float(one.score), 4)))
    # By column, which compresses better.
    return Item("passages", tuple(zip(*kept, strict=True)))

"""What the page shows of a session, as JSON.

Prompts mostly repeat one another, so each distinct line, message and note is written once and
referred to by number.
"""

import json
from collections.abc import Hashable, Iterator
from dataclasses import asdict
from typing import Any

from ctxmode.blocks import type_of
from ctxmode.explain.past import PastPrompt, Piece, words_of
from ctxmode.explain.reading import RecordReader
from ctxmode.facts import Occasion
from ctxmode.messages import Message, blocks_of, calls_of, is_text, now
from ctxmode.records import Entry, Fact
from ctxmode.runtime.context import ReadView
from ctxmode.session import Session
from ctxmode.store import log, prompts, summaries
from ctxmode.tokens import PROMPT_OVERHEAD

_SHOWN_AS_TEXT = ("role", "name", "content", "tool_calls")


class _Table(dict[Hashable, int]):
    def number(self, item: Hashable) -> int:
        return self.setdefault(item, len(self))


class _Tables:
    def __init__(self) -> None:
        self.lines, self.messages, self.notes = _Table(), _Table(), _Table()

    def text(self, text: str) -> tuple[int, ...]:
        return tuple(map(self.lines.number, text.split("\n")))

    def entry(self, entry: Entry) -> list[Any]:
        others = [type_of(b) for b in blocks_of(entry.message) if not is_text(b)]
        about = entry.position, entry.role, entry.message.get("name"), entry.time, entry.task
        return [*about, self.text(words_of(entry.message)), others]

    def prompt(self, kept: PastPrompt) -> dict[str, Any]:
        report = kept.report
        notes = ((note.action, note.subject, note.reason, note.setting) for note in report.notes)
        return {
            "mode": report.mode,
            "task": kept._found.task,
            "messages": list(map(self._message, kept.messages, kept._pieces)),
            "notes": list(map(self.notes.number, notes)),
            "excerpts": report.excerpts,
        }

    def _message(self, message: Message, pieces: list[Piece]) -> int:
        rest = {key: value for key, value in message.items() if key not in _SHOWN_AS_TEXT}
        rest["call_ids"] = [call["id"] for call in calls_of(message)]
        rest["blocks"] = [block for block in blocks_of(message) if not is_text(block)]
        rest = {key: value for key, value in rest.items() if value}
        parts = tuple((piece.section, self.text(piece.text)) for piece in pieces)
        extra = json.dumps(rest, ensure_ascii=False) if rest else ""
        return self.messages.number((message["role"], message.get("name"), parts, extra))


def contents_of(session: Session) -> dict[str, Any]:
    tables = _Tables()
    with session._context.read_view() as view:
        db, head = view.db, view.head
        records = list(prompts.read(db, head.id))
        figures = [one.figures._asdict() | {"number": one.number} for one in records]
        kept = map(RecordReader(db, head).prompt, (one for one in records if one.items))
        contents = {
            "session": head.name,
            "user": head.owner,
            "figures": [one | {"full_tokens": _full(one, view)} for one in figures],
            "prompts": {one.number: tables.prompt(one) for one in kept if one},
            "log": [tables.entry(entry) for entry in log.forward(db, head.id, 0, head.length)],
            "summaries": [asdict(summary) for summary in summaries.every(db, head)],
            "facts": list(_facts(view)),
        }
    return contents | {name: list(table) for name, table in vars(tables).items()}


def _full(figure: dict[str, Any], view: ReadView) -> int:
    """The prompt that sends the whole log would also hold what the log does not."""
    beside = ("tools", "system") if view.head.state.system is None else ("tools",)
    extra = sum(figure["sections"].get(name, 0) for name in beside)
    return int(PROMPT_OVERHEAD + figure["history_tokens"] + extra)


def _facts(view: ReadView) -> Iterator[dict[str, Any]]:
    """Of every task, oldest first."""
    tasks = sorted({"", view.head.state.task, *log.tasks(view.db, view.head)})
    scopes = [Occasion(view.head.name, task, now()) for task in tasks]
    found = {fact: occasion for occasion in scopes for fact in view.book.history(occasion)}
    for fact in sorted(found, key=lambda fact: fact.time) if len(tasks) > 1 else found:
        if fact.kind != "retire":
            later = fact.superseded_by
            status = "current" if found[fact].holds(fact) else "expired"
            if later:
                status = "lifted" if later.kind == "retire" else "replaced"
            yield _fact(fact) | {"status": status, "later": later and _fact(later)}


def _fact(fact: Fact) -> dict[str, Any]:
    names = ("kind", "key", "value", "source", "quote", "session", "position", "time", "task")
    return {name: getattr(fact, name) for name in names}

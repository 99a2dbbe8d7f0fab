"""What the page shows of a session, as JSON.

Prompts mostly repeat the log and one another, so each distinct text is written once and referred
to by number. They come in groups, of which the page unpacks one at a time.
"""

import json
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ctxmode.blocks import type_of
from ctxmode.explain.past import PastPrompt, Piece, words_of
from ctxmode.explain.reading import RecordReader
from ctxmode.inspector.memories import ShownFacts, drafts_of, ledger_of, summaries_of
from ctxmode.messages import Message, blocks_of, calls_of, is_text
from ctxmode.records import Entry
from ctxmode.runtime.view import ReadView
from ctxmode.session import Session
from ctxmode.store import log, prompts
from ctxmode.store.prompts import Record
from ctxmode.tokens import PROMPT_OVERHEAD

GROUP = 100
_SHOWN_AS_TEXT = ("role", "name", "content", "tool_calls")
_LONGEST_FIELD = 2000


class Contents(NamedTuple):
    session: dict[str, Any]
    groups: list[dict[str, Any]]


class _Table(dict[Hashable, int]):
    def number(self, item: Hashable) -> int:
        return self.setdefault(item, len(self))


class _Group:
    def __init__(self, texts: _Table, facts: ShownFacts, name: str) -> None:
        self._texts, self._facts, self._name = texts, facts, name
        self._messages, self._notes = _Table(), _Table()
        self._prompts: dict[int, dict[str, Any]] = {}

    def add(self, prompt: PastPrompt, before: PastPrompt | None) -> None:
        found = prompt._found
        notes = (replace(n, subject=self._facts.subject(n.subject)) for n in prompt.report.notes)
        # The names of other conversations are shown only where a prompt quoted them.
        passages = [p for p in found.passages if p.fate == "sent" or p.session == self._name]
        self._prompts[prompt.number] = {
            "mode": prompt.report.mode,
            "task": found.task,
            "messages": list(
                map(self._message, prompt.messages, prompt._pieces, prompt._positions)
            ),
            "repeated": _repeated(prompt, before),
            "notes": [self._notes.number(tuple(vars(note).values())) for note in notes],
            "passages": [(p.session, p.position, p.fate, round(p.score, 2)) for p in passages],
            "missing": prompt.missing,
        }

    def _message(self, message: Message, pieces: list[Piece], positions: tuple[int, ...]) -> int:
        texts = tuple((one.section, *map(self._texts.number, one.fragments)) for one in pieces)
        about = message["role"], message.get("name"), positions
        return self._messages.number((*about, texts, _besides_words(message)))

    def as_json(self) -> dict[str, Any]:
        tables = {"messages": list(self._messages), "notes": list(self._notes)}
        return {"prompts": self._prompts, **tables}


def _repeated(prompt: PastPrompt, before: PastPrompt | None) -> int | None:
    """How many of its first messages the prompt before began with, if that one is kept."""
    if before is None:
        return None
    pairs = zip(prompt.messages, before.messages, strict=False)
    same = next((n for n, (one, other) in enumerate(pairs) if one != other), None)
    # Tool definitions come before the messages, so where they changed nothing is repeated.
    if not prompt.report.reused_tokens:
        return 0
    return min(len(prompt.messages), len(before.messages)) if same is None else same


def _besides_words(message: Message) -> str:
    if len(message) == 2 and isinstance(message["content"], str):
        return ""
    rest = {key: value for key, value in message.items() if key not in _SHOWN_AS_TEXT}
    rest["call_ids"] = [call["id"] for call in calls_of(message)]
    rest["blocks"] = [block for block in blocks_of(message) if not is_text(block)]
    rest = {key: _without_data(value) for key, value in rest.items() if value}
    return json.dumps(rest, ensure_ascii=False) if rest else ""


def _without_data(value: Any) -> Any:
    """Inline pictures and signatures are long, and have no spaces."""
    if isinstance(value, dict):
        return {key: _without_data(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_data, value))
    is_data = isinstance(value, str) and len(value) > _LONGEST_FIELD and value.isascii()
    return f"{value[:60]}… ({len(value):,} characters)" if is_data and " " not in value else value


def contents_of(session: Session) -> Contents:
    texts = _Table()
    with session._context.read_view() as view:
        head = view.head
        records = list(prompts.read(view.db, head.id))
        entries = list(log.forward(view.db, head.id, 0, head.length))
        logged = [_logged(entry, texts) for entry in entries]
        facts = ShownFacts(view, records)
        groups = list(_groups(view, records, texts, facts))
        own = {
            "name": head.name,
            "figures": [_figures(record, view) for record in records],
            "group": GROUP,
            "log": logged,
            "texts": list(texts),
            "summaries": summaries_of(view),
            "facts": facts.rows(),
            "factsElsewhere": facts.elsewhere,
            "quoted": bool((_quoted(records) | facts.sessions()) - {"", head.name}),
            "drafts": drafts_of(entries),
            "ledger": ledger_of(session._context, view),
        }
    return Contents(own, groups)


def _groups(
    view: ReadView, records: Sequence[Record], texts: _Table, facts: ShownFacts
) -> Iterator[dict[str, Any]]:
    reader, before = RecordReader(view.db, view.head, records), None
    for first in range(0, len(records), GROUP):
        group = _Group(texts, facts, view.head.name)
        for record in records[first : first + GROUP]:
            if prompt := reader.prompt(record) if record.items else None:
                group.add(prompt, before)
            before = prompt
        yield group.as_json()


def _quoted(records: Sequence[Record]) -> set[str]:
    return {item.data[0] for record in records for item in record.items if item.kind == "quote"}


def _logged(entry: Entry, texts: _Table) -> list[Any]:
    others = [type_of(block) for block in blocks_of(entry.message) if not is_text(block)]
    about = entry.position, entry.role, entry.message.get("name"), entry.time[:16], entry.task
    return [*about, texts.number(words_of(entry.message)), others]


def _figures(record: Record, view: ReadView) -> dict[str, Any]:
    """The prompt that sends the whole log would also hold what the log does not."""
    figures = record.figures
    beside = ("tools", "system") if view.head.state.system is None else ("tools",)
    extra = sum(figures.sections.get(name, 0) for name in beside)
    full = PROMPT_OVERHEAD + figures.history_tokens + extra
    return figures._asdict() | {"number": record.number, "full_tokens": full}

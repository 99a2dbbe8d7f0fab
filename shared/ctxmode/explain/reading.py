"""Turning the record of a prompt back into the prompt. `runtime.prompt_items` wrote it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from sqlalchemy import Connection

from ctxmode.assembly.decisions import WeighedPassage
from ctxmode.assembly.report import Note, Report
from ctxmode.assembly.sections import quoted
from ctxmode.explain.past import (
    DELETED,
    NOT_KEPT,
    Circumstances,
    PastPrompt,
    Piece,
    own_sections,
    words_of,
)
from ctxmode.messages import Message, blocks_of, is_text, text_of
from ctxmode.recall.passages import searchable
from ctxmode.runtime.message_items import OWN_TEXT
from ctxmode.runtime.section_items import UNMATCHED
from ctxmode.store import log, patches, prompts, session_rows
from ctxmode.store.prompts import Item, Record
from ctxmode.store.session_rows import SessionRow

_MESSAGE_KINDS = ("message", "template", "patch")
_SECTION_KINDS = ("line", "quote", "text")


class _Read(NamedTuple):
    message: Message
    pieces: list[Piece]
    missing: bool = False


def past(db: Connection, head: SessionRow, number: int | None = None) -> PastPrompt | None:
    """By default the last. None if it is not kept."""
    number = head.state.prompts if number is None else number
    record = next(prompts.read(db, head.id, number, number), None)
    return RecordReader(db, head).prompt(record) if record and record.items else None


class RecordReader:
    """The prompts that one reader gives share their messages, which must then not be changed."""

    def __init__(self, db: Connection, head: SessionRow, every: Iterable[Record] = ()) -> None:
        """Give `every` record, if all are to be read, and none is fetched a second time."""
        self._systems = _kept_systems(every) if every else None
        self._db = db
        self._head = head
        self._ids: dict[str, int] = {head.name: head.id}
        self._live: dict[tuple[str, int], Message | None] = {}
        self._messages: dict[tuple[Item, str], _Read] = {}
        self._quotes: dict[tuple[Any, ...], str] = {}

    def prompt(self, record: Record) -> PastPrompt | None:
        of = defaultdict[str, list[Item]](list)
        for item in record.items:
            of["message" if item.kind in _MESSAGE_KINDS else item.kind].append(item)
        if of["whole"]:
            return _from_format_1(record, of["whole"][0])
        self._fetch(
            [(self._head.name, at) for item in of["message"] for at, _ in item.data[1]]
            + [item.data[:2] for item in of["quote"]]
        )
        sections = list(self._sections(record, of["system"]))
        unlogged = [item.texts[0] for item in of["question"]]
        owns = own_sections([item.data[0] for item in of["message"]])
        read = [
            self._message(item, own, sections, unlogged)
            for item, own in zip(of["message"], owns, strict=True)
        ]
        missing = [own for one, own in zip(read, owns, strict=True) if one.missing]
        missing += [piece.section for piece in sections if _is_marked(piece)]
        positions = [tuple(at for at, _ in item.data[1]) for item in of["message"]]
        found = _circumstances(record, of)
        return PastPrompt(
            record.number,
            record.figures.time,
            [one.message for one in read],
            _report(record, of, positions, found.passages),
            list(dict.fromkeys(missing)),
            [one.pieces for one in read],
            positions,
            found,
        )

    def _fetch(self, places: Iterable[tuple[Any, ...]]) -> None:
        wanted = defaultdict[str, set[int]](set)
        for name, position in places:
            if (name, position) not in self._live:
                self._live[name, position] = None
                wanted[name].add(position)
        for name, positions in wanted.items():
            if name not in self._ids:
                other = session_rows.read(self._db, name)
                self._ids[name] = other.id if other and other.owner == self._head.owner else 0
            for entry in log.pick(self._db, self._ids[name], sorted(positions)):
                self._live[name, entry.position] = entry.message

    def _ever_at(self, name: str, position: int) -> Iterator[Message]:
        yield from filter(None, [self._live[name, position]])
        yield from patches.moved_from(self._db, self._ids[name], position)

    def _sections(self, record: Record, systems: Sequence[Item]) -> Iterator[Piece]:
        groups: list[tuple[str, list[Item]]] = []
        for item in record.items:
            if item.kind == "section":
                groups.append((item.data[0], []))
            elif item.kind in _SECTION_KINDS:
                groups[-1][1].append(item)
        for name, items in groups:
            if name == "system":
                yield Piece(name, self._system(systems[0], record.number))
            elif items[0].kind == "line":
                yield Piece(name, _lines(item.texts[0] for item in items))
            else:
                yield Piece(name, tuple(text for item in items for text in self._quoted(item)))

    def _system(self, item: Item, number: int) -> tuple[str, ...]:
        """Its first use counted as text from outside, but a later prompt may have kept it."""
        if not item.outside or None not in item.texts:
            return _lines(item.texts)
        if (systems := self._systems) is None:
            last = number + prompts.LONGEST_BLOCK
            systems = _kept_systems(prompts.read(self._db, self._head.id, number + 1, last))
        return _lines(systems.get(item.data, [NOT_KEPT]))

    def _quoted(self, item: Item) -> Iterator[str]:
        text, mark = item.texts[0], UNMATCHED if item.sources else ""
        yield (NOT_KEPT if item.outside else DELETED) if text is None else text.removesuffix(mark)
        if item.kind == "quote":
            if item.data not in self._quotes:
                name, position, offset, length, checksum = item.data
                texts = (
                    searchable(one)[offset : offset + length]
                    for one in self._ever_at(name, position)
                )
                printed = (quoted(one.strip()) for one in texts)
                same = (one for one in printed if patches.checksum(one) == checksum)
                self._quotes[item.data] = next(same, DELETED)
            yield self._quotes[item.data]

    def _message(
        self, item: Item, own: str, sections: Sequence[Piece], unlogged: Sequence[str | None]
    ) -> _Read:
        if read := self._messages.get((item, own)):
            return read
        role, references, holes, *borrowed = item.data
        self._fetch((self._head.name, at) for at, _ in borrowed)
        originals = [self._original(at, crc, unlogged) for at, crc in (*references, *borrowed)]
        marker = NOT_KEPT if own == "question" and None in unlogged else DELETED
        known = [one for one in originals if one is not None]
        missing = len(known) < len(originals) or None in item.texts
        if None in item.texts or (missing and item.kind != "template"):
            rest = {"role": role, "content": "\n\n" * len(holes) + marker}
            holes = [(-1, 2 * place, hole[2]) for place, hole in enumerate(holes)]
        elif item.kind == "patch":
            rest = json.loads(patches.patched("".join(known), item.texts[0] or ""))
        else:
            rest = json.loads(known[0] if item.kind == "message" else item.texts[0] or "")

        def filling(number: int) -> Piece:
            if number != OWN_TEXT:
                return sections[number]
            return Piece(own, (json.loads(known[0])["content"] if known else marker,))

        fillings = [(block, offset, filling(number)) for block, offset, number in holes]
        read = _Read(*_filled(rest, own, fillings), missing)
        if not holes and own != "question":
            self._messages[item, own] = read
        return read

    def _original(self, position: int, checksum: int, copies: Sequence[str | None]) -> str | None:
        def candidates() -> Iterator[str]:
            for message in self._ever_at(self._head.name, position):
                yield patches.as_text(patches.sendable_part(message))
            yield from filter(None, copies)

        return next((text for text in candidates() if patches.checksum(text) == checksum), None)


def _kept_systems(records: Iterable[Record]) -> dict[tuple[Any, ...], Sequence[str | None]]:
    items = (item for record in records for item in record.items if item.kind == "system")
    return {item.data: item.texts for item in items if not item.outside}


def _lines(lines: Iterable[str | None]) -> tuple[str, ...]:
    marked = (DELETED if line is None else line for line in lines)
    return tuple(text for line in marked for text in ("\n", line))[1:]


def _is_marked(piece: Piece) -> bool:
    return DELETED in piece.fragments or NOT_KEPT in piece.fragments


def _filled(
    rest: Message, own: str, fillings: Sequence[tuple[int, int, Piece]]
) -> tuple[Message, list[Piece]]:
    """The message with its sections put back, and its words piece by piece."""
    if not fillings:
        return rest, [Piece(own, (words_of(rest),))]
    message, pieces = deepcopy(rest), list[Piece]()
    texts = [(-1, message, "content")]
    if not isinstance(message["content"], str):
        texts = [(n, block, "text") for n, block in enumerate(blocks_of(message)) if is_text(block)]
    for number, holder, key in texts:
        made, end = [], 0
        for _, offset, piece in (one for one in fillings if one[0] == number):
            made += [Piece(own, (holder[key][end:offset],)), piece]
            end = offset
        made.append(Piece(own, (holder[key][end:],)))
        holder[key] = "".join(piece.text for piece in made)
        pieces += [Piece(own, ("\n",)), *made] if pieces else made
    pieces.append(Piece(own, (words_of(message)[len(text_of(message)) :],)))
    return message, [piece for piece in pieces if any(piece.fragments)]


def _circumstances(record: Record, of: dict[str, list[Item]]) -> Circumstances:
    settings, _, task, epoch = of["settings"][0].data
    asked_at, time, recall, setting = of["turn"][0].data
    passages = [WeighedPassage(*one) for one in zip(*of["passages"][0].data, strict=True)]
    fates = {item.data[0]: item.data[1:] for item in of["fact"]}
    place = task, record.figures.length, epoch, asked_at, time
    return Circumstances(json.loads(settings), *place, recall, setting, passages, fates)


def _report(
    record: Record,
    of: dict[str, list[Item]],
    positions: Sequence[Sequence[int]],
    passages: Sequence[WeighedPassage],
) -> Report:
    figures = record.figures._asdict()
    fingerprint, reserved, *summaries = of["prefix"][0].data
    return Report(
        **{name: figures[name] for name in prompts.Figures._fields[2:]},
        mode=of["settings"][0].data[1],
        notes=list(map(_note, of["note"])),
        positions=[at for held in positions for at in held if at < record.figures.length],
        facts=[key for key in of["keys"][0].texts if key is not None],
        summaries=list(map(list, summaries)),
        excerpts=[[one.session, one.position, one.score] for one in passages if one.fate == "sent"],
        fingerprint=fingerprint,
        reserved=reserved,
    )


def _note(item: Item) -> Note:
    action, start, end, setting, *named = item.data
    reason, subject = (DELETED if text is None else text for text in (*item.texts, *named))
    return Note(action, subject, reason, start, end, setting)


def _from_format_1(record: Record, item: Item) -> PastPrompt | None:
    """That format kept a prompt whole, and did not say where its sections were."""
    if item.texts[0] is None:
        return None
    body = json.loads(item.texts[0])
    messages, report = body["messages"], Report.from_dict(body["report"])
    owns = own_sections([message["role"] for message in messages])
    found = Circumstances(
        settings=body["policy"],
        **{name: body[name] for name in ("task", "length", "epoch")},
        asked_at=body["question"]["position"],
        asked_time=body["question"]["time"],
        passages=[WeighedPassage(name, at, "sent", score) for name, at, score in report.excerpts],
    )
    pieces = [[Piece(own, (words_of(one),))] for own, one in zip(owns, messages, strict=True)]
    nowhere: list[tuple[int, ...]] = [()] * len(messages)
    return PastPrompt(record.number, body["time"], messages, report, [], pieces, nowhere, found)

"""The record of every prompt, at a small part of its size.

A prompt is a list of items: references to the log, lines of its sections, notes. Prompts are stored
in blocks of up to 100. Within a block, a row holds only the items that the prompt before it lacked,
and only the texts that no earlier row has.

Text that may have to be deleted stands in `texts` and `outside`, uncompressed, and nowhere else.
Deleting it blanks it there, so that no reference has to change.
"""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, groupby
from typing import Any, NamedTuple

import zstandard
from pydantic_core import to_json
from sqlalchemy import Column, Connection, Integer, LargeBinary, bindparam, func, null, select

from ctxmode.store import schema
from ctxmode.store.prepared import Prepared
from ctxmode.store.reader import Reader

FIGURES_KEPT = 10_000
OUTSIDE_KEPT = 5
"""How many of the latest prompts keep their text from outside the log."""
LONGEST_BLOCK = 100

table = schema.per_session(
    "prompts",
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("block", Integer, nullable=False),
    Column("figures", schema.Document, nullable=False),
    Column("layout", LargeBinary),
    Column("texts", schema.Document),
    Column("outside", schema.Document),
)


class Figures(NamedTuple):
    """What is kept of a prompt even when its text is not. Stored in this order."""

    time: str
    length: int
    """Of the log at the time."""
    tokens: int
    budget: int
    limit: int
    history_tokens: int
    reused_tokens: int
    compacted: bool
    sections: dict[str, int]


class Source(NamedTuple):
    """What a text was made from: a stretch of a session's log, and perhaps one fact."""

    session: str | None
    start: int = 0
    stop: int = 0
    fact: str = ""


UNKNOWN = (Source(None),)
"""The sources of a text that may quote anything of its user's, and so goes with any deletion."""


class Item(NamedTuple):
    kind: str
    data: tuple[Any, ...] = ()
    """Numbers, names and tuples of them; never what somebody said."""
    texts: tuple[str | None, ...] = ()
    """None where one was deleted or has expired."""
    sources: tuple[Source, ...] = ()
    outside: bool = False


class Record(NamedTuple):
    number: int
    figures: Figures
    items: Sequence[Item]
    """Empty if only the figures are kept."""


@dataclass(frozen=True)
class Tail:
    """What the next row is written against."""

    block: int = 0
    items: Sequence[Item] = ()
    texts: Mapping[str, int] = field(default_factory=dict)
    size: int = 0
    """How many texts the block has, blanked ones included."""
    outside: frozenset[int] = frozenset()
    """The rows that may still hold text from outside the log."""
    thinned: int = 0
    """Rows before this one are known to hold only figures."""


_c = table.c
_OWN = _c.session == bindparam("key")
_ROW = _OWN & (_c.number == bindparam("at"))
_BLOCK = Prepared(select(_c.block).where(_ROW))
_BETWEEN = _OWN & _c.number.between(bindparam("low"), bindparam("high"))
_ROWS = Prepared(
    select(*_c["number", "block", "figures", "layout", "texts", "outside"])
    .where(_BETWEEN)
    .order_by(_c.number)
)
_INSERT = Prepared(table.insert())
_EXPIRE = Prepared(table.update().where(_ROW).values(outside=null()))
_THIN = Prepared(
    table.update()
    .where(_BETWEEN, _c.layout.is_not(None))
    .values(layout=null(), texts=null(), outside=null())
)
_DROP = Prepared(table.delete().where(_BETWEEN))
_LAST = 2**31 - 1


def add(db: Connection, session: int, record: Record, tail: Tail, keep: int) -> Tail:
    """Write the next prompt. Beyond the last `keep`, prompts lose their text a block at a time."""
    number = record.number
    length = min(LONGEST_BLOCK, keep // 20)
    if not tail.items or number - tail.block >= length:
        thinned = _make_room(db, session, number, tail.thinned, keep)
        tail = Tail(number, outside=tail.outside, thinned=thinned)
    if (expired := number - OUTSIDE_KEPT) in tail.outside:
        _EXPIRE.write(db, {"key": session, "at": expired})
        tail = replace(tail, outside=tail.outside - {expired})
    row, tail = _encoded(record if keep else record._replace(items=()), tail)
    _INSERT.write(db, row | {"session": session})
    return tail


def _make_room(db: Connection, session: int, number: int, thinned: int, keep: int) -> int:
    def first_needed(kept: int) -> int:
        return _block_of(db, session, number - kept + 1) if kept > 1 else number

    if number > keep and (first := first_needed(keep)) > thinned:
        _THIN.write(db, {"key": session, "low": thinned, "high": first - 1})
        thinned = first
    if number > (most := max(keep, FIGURES_KEPT)):
        _DROP.write(db, {"key": session, "low": 0, "high": first_needed(most) - 1})
    return thinned


def _block_of(db: Connection | Reader, session: int, number: int) -> int:
    rows = _BLOCK.read(db, {"key": session, "at": number})
    return int(rows[0][0]) if rows else number


def _encoded(record: Record, tail: Tail) -> tuple[dict[str, Any], Tail]:
    """A step is a stretch to copy from the prompt before, an outside item, or a new item.

    They are told apart by their lengths: 2, 3 and 4.
    """
    before, places = tail.items, dict(zip(tail.items, count()))
    known, size = dict(tail.texts), tail.size
    steps: list[list[Any]] = []
    texts: list[str | None] = []
    outside: list[tuple[str | None, ...]] = []
    following = end = len(before)
    for item in record.items:
        if item.outside:
            steps.append([item.kind, item.data, len(item.texts)])
            outside.append(item.texts)
            following = end
        elif following < end and before[following] == item:
            steps[-1][1] = following = following + 1
        elif (place := places.get(item)) is not None:
            steps.append([place, following := place + 1])
        else:
            for text in item.texts:
                if text is not None and text not in known:
                    known[text] = size + len(texts)
                    texts.append(text)
            numbers = [known[text] for text in item.texts if text is not None]
            steps.append([item.kind, item.data, numbers, item.sources])
            following = end
    row = {
        "number": record.number,
        "block": tail.block,
        "figures": list(record.figures),
        "layout": zstandard.compress(to_json(steps), 1) if steps else None,
        "texts": texts or None,
        "outside": outside or None,
    }
    items, holding = record.items, tail.outside
    if outside:
        # They are never copied, so the next row needs only their places.
        items = [item._replace(texts=()) if item.outside else item for item in items]
        holding |= {record.number}
    return row, Tail(tail.block, items, known, size + len(texts), holding, tail.thinned)


def _steps(layout: bytes | None) -> list[list[Any]]:
    try:
        return list(json.loads(zstandard.decompress(layout))) if layout else []
    except (zstandard.ZstdError, ValueError):
        raise schema.damaged() from None


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _decoded(rows: Iterable[Sequence[Any]], low: int) -> Iterator[Record]:
    """Rows before `low` are only followed, which costs far less than making their items."""
    for _, block in groupby(rows, lambda row: row[1]):
        texts: list[str | None] = []
        before: list[Any] = []
        for number, _, figures, layout, added, outside in block:
            texts += added or ()
            apart, held = iter(outside or ()), []
            for step in _steps(layout):
                if len(step) == 2:
                    held += before[step[0] : step[1]]
                elif len(step) == 3:
                    own = tuple(next(apart, [None] * step[2]))
                    held.append(Item(step[0], _frozen(step[1]), own, outside=True))
                else:
                    held.append(step)
            if number >= low:
                held = [one if type(one) is Item else _item(one, texts) for one in held]
                yield Record(number, Figures(*figures), held)
            before = held


def _item(step: Sequence[Any], texts: Sequence[str | None]) -> Item:
    kind, data, places, sources = step
    own = tuple(texts[place] for place in places)
    return Item(kind, _frozen(data), own, tuple(map(Source._make, sources)))


def read(
    db: Connection | Reader, session: int, low: int = 0, high: int = _LAST
) -> Iterator[Record]:
    span = {"key": session, "low": _block_of(db, session, low), "high": high}
    return _decoded(_ROWS.read(db, span), low)


def tail_of(db: Connection, session: int, number: int) -> Tail:
    """For a process that did not write the last prompt itself."""
    block = _block_of(db, session, number)
    rows = _ROWS.read(db, {"key": session, "low": block, "high": number})
    items = [item for record in _decoded(rows, number) for item in record.items]
    texts = [text for row in rows for text in row[4] or ()]
    known = {text: place for place, text in enumerate(texts) if text is not None}
    unseen = range(max(number - OUTSIDE_KEPT, 0) + 1, block)
    outside = frozenset([*unseen, *(row[0] for row in rows if row[5])])
    return Tail(block, items, known, len(texts), outside)


def erase(
    db: Connection,
    session: int,
    *,
    finds: Callable[[str], bool] = lambda text: False,
    messages: Mapping[str, Collection[int] | None] | None = None,
    facts: Collection[str] = (),
) -> None:
    """Blank what a session's prompts hold of deleted things, and all text from outside the log.

    `messages` gives, by session name, the positions that were deleted or changed, or None for the
    whole session. `facts` are ids. The caller must also renew the session's `facts_epoch`.
    """
    changed = messages or {}

    def is_deleted(source: Source) -> bool:
        if source.session is None or source.fact in facts:
            return True
        positions = changed.get(source.session, ())
        return positions is None or any(source.start <= at < source.stop for at in positions)

    rows = _ROWS.read(db, {"key": session, "low": 0, "high": _LAST})
    for _, grouped in groupby(rows, lambda row: row[1]):
        block = list(grouped)
        doomed = {
            place
            for row in block
            for step in _steps(row[3])
            if len(step) == 4 and any(is_deleted(Source(*source)) for source in step[3])
            for place in step[2]
        }
        first = 0
        for number, _, _, _, texts, outside in block:
            left = [
                None if text is None or place in doomed or finds(text) else text
                for place, text in enumerate(texts or (), first)
            ]
            first += len(left)
            if outside or left != (texts or []):
                blanked = table.update().where(_ROW).values(texts=left or None, outside=None)
                db.execute(blanked, {"key": session, "at": number})


def showing(db: Connection, shared_fact: str) -> Sequence[int]:
    """The sessions whose prompts weighed a shared fact, by its id. This reads the whole table."""
    needle = bindparam("needle", shared_fact.encode(), LargeBinary)
    find = func.instr if db.dialect.name == "sqlite" else func.pg_catalog.position
    return db.scalars(select(_c.session).where(find(_c.texts, needle) > 0).distinct()).all()


def from_format_1(
    session: int, figures: Iterable[Mapping[str, Any]], reports: Iterable[Mapping[str, Any]]
) -> list[dict[str, Any]]:
    """Rows for `table`, from the bodies of a session's figures and reports in format 1."""
    whole = {report["number"]: json.dumps(report, ensure_ascii=False) for report in reports}
    rows = []
    for figure in figures:
        number = figure["number"]
        items = [Item("whole", (), (whole[number],), UNKNOWN)] if number in whole else []
        record = Record(number, Figures(*(figure[name] for name in Figures._fields)), items)
        rows.append(_encoded(record, Tail(number))[0] | {"session": session})
    return rows

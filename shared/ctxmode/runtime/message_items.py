"""A prompt's messages as items of its record.

The sections are cut out of a message first, and leave holes. What is left is a `message` of the
log as it stands there, a short `template` of ours, or else a `patch` against the log.
"""

from collections.abc import Sequence

from sqlalchemy import Connection

from ctxmode.assembly.parts import Part
from ctxmode.assembly.sections import Section
from ctxmode.messages import Message, is_text, media_of
from ctxmode.records import Entry
from ctxmode.store import log, patches
from ctxmode.store.prompts import Item, Source
from ctxmode.store.session_rows import SessionRow

Hole = tuple[int, int, int]
"""The content block, or -1; the offset in what is left of its text; the section, or OWN_TEXT."""

OWN_TEXT = -1
_LONGEST_TEMPLATE = 200
_PLAIN_KEYS = {"role", "content", "name"}


def original_of(entry: Entry) -> str:
    return patches.as_text(patches.sendable_part(entry.message))


def message_item(part: Part, sections: Sequence[Section], head: SessionRow, db: Connection) -> Item:
    """A question that is not in the log gets the next position, which it usually takes."""
    originals = [original_of(entry) for entry in part.entries]
    positions = [entry.position if entry.position >= 0 else head.length for entry in part.entries]
    references = tuple(zip(positions, map(patches.checksum, originals), strict=True))
    first = part.entries[0].message if len(originals) == 1 else {}
    if first and part.message == patches.sendable_part(first):
        return Item("message", (part.role, references, ()))

    wanted = [
        (number, section.text)
        for number, section in enumerate(sections)
        if section.name != "system" or part.role == "system"
    ]
    is_plain = part.message.keys() <= _PLAIN_KEYS and isinstance(part.message["content"], str)
    if is_plain and isinstance(first.get("content"), str):
        frame, holes = _cut(part.message, [*wanted, (OWN_TEXT, first["content"])])
        if (
            any(hole[2] == OWN_TEXT for hole in holes)
            and len(frame["content"]) <= _LONGEST_TEMPLATE
        ):
            return Item("template", (part.role, references, holes), (patches.as_text(frame),))
    rest, holes = _cut(part.message, wanted)
    data = part.role, references, holes
    if not originals:
        return Item("template", data, (patches.as_text(rest),))
    lenders = _lenders(part, head, db)
    borrowed = [(entry.position, patches.checksum(original_of(entry))) for entry in lenders]
    originals += map(original_of, lenders)
    difference = patches.patch("".join(originals), patches.as_text(rest))
    sources = tuple(Source(head.name, at, at + 1) for at, _ in (*references, *borrowed))
    return Item("patch", (*data, *borrowed), (difference,), sources)


def _lenders(part: Part, head: SessionRow, db: Connection) -> list[Entry]:
    """The earlier messages whose pictures were added to a question that asks about them."""
    own = [block for entry in part.entries for block in media_of(entry.message)]
    wanted = [block for block in media_of(part.message) if block not in own]
    found: list[Entry] = []
    if wanted and part.role == "user":
        for entry in log.backward(db, head.id, 0, head.length, log.STORED_COUNTS, head.state.task):
            if len(left := [one for one in wanted if one not in media_of(entry.message)]) < len(
                wanted
            ):
                found.append(entry)
            if not (wanted := left):
                break
    return found


def _cut(message: Message, wanted: Sequence[tuple[int, str]]) -> tuple[Message, tuple[Hole, ...]]:
    content = message["content"]
    holes: list[Hole] = []

    def without(block: int, text: str) -> str:
        # What is cut is masked, so that nothing is found inside it again.
        spans = []
        for number, piece in wanted:
            if piece and (start := text.find(piece)) >= 0:
                spans.append((start, len(piece), number))
                text = text[:start] + "\0" * len(piece) + text[start + len(piece) :]
        left, end = "", 0
        for start, length, number in sorted(spans):
            left += text[end:start]
            holes.append((block, len(left), number))
            end = start + length
        return left + text[end:]

    if isinstance(content, str):
        content = without(-1, content)
    elif content:
        content = [
            block | {"text": without(number, block["text"])} if is_text(block) else block
            for number, block in enumerate(content)
        ]
    return message | {"content": content}, tuple(holes)

"""Keeping vectors for a user's messages: made once, in batches, and tied to their model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from ctxmode.recall import pack_vectors, passage_texts
from ctxmode.recall.vectors import STORED
from ctxmode.records import Entry
from ctxmode.session.desk import Desk, Meaning, Visit
from ctxmode.steps import Failure
from ctxmode.store import log, vectors
from ctxmode.store.heads import Marks

_MESSAGES = 256
_TEXTS = 32
_FALLBACK = "recall by meaning, so keywords alone are used"


def meaning_of(desk: Desk, text: str) -> Meaning | None:
    """None if the embedder fails."""
    if desk.rests(_FALLBACK):
        return None
    if desk.meaning is None or desk.meaning.text != text:
        rows = desk.models.embed_question(text)
        if isinstance(rows, Failure):
            desk.fell_back(_FALLBACK, rows, recurring=True)
            return None
        desk.meaning = Meaning(text, rows[0], f"{desk.models.embedder_name}/{rows.shape[1]}")
    return desk.meaning


def load(visit: Visit, model: str) -> list[tuple[Marks, list[int]]]:
    """Bring stored vectors into the indexes. Returns the positions that still have none."""
    missing = []
    for marks, index in zip(visit.family, visit.indexes, strict=True):
        index.set_vectors(model, vectors.pick(visit.db, marks.id, model, index.unembedded(model)))
        if positions := index.unembedded(model):
            missing.append((marks, positions))
    return missing


def catch_up(desk: Desk, meaning: Meaning) -> bool:
    """Embed what has not been yet. False if the embedder failed."""
    with desk.visit() as visit:
        missing = load(visit, meaning.model)
    for marks, positions in missing:
        for first in range(0, len(positions), _MESSAGES):
            with desk.reading() as (db, _):
                entries = list(log.pick(db, marks.id, positions[first : first + _MESSAGES]))
            packed = _embedded(desk, entries, len(meaning.vector))
            if isinstance(packed, Failure):
                desk.fell_back(_FALLBACK, packed, recurring=True)
                return False
            with desk.amending(marks.name) as (db, head):
                if head is None or head.epoch != marks.epoch:
                    break
                vectors.add(db, head.id, meaning.model, packed)
    return True


def _embedded(desk: Desk, entries: Sequence[Entry], width: int) -> dict[int, bytes] | Failure:
    passages = {entry.position: passage_texts(entry.message) for entry in entries}
    texts = list(dict.fromkeys(text for some in passages.values() for text in some if text))
    known = {"": np.zeros(width, np.float32)}
    for first in range(0, len(texts), _TEXTS):
        batch = texts[first : first + _TEXTS]
        rows = desk.models.embed(batch)
        if isinstance(rows, Failure):
            return rows
        if rows.shape[1] != width:
            return Failure("the embedder's vectors differ in length")
        known.update(zip(batch, rows, strict=True))
    return {
        position: pack_vectors([known[text] for text in some]) if any(some) else b""
        for position, some in passages.items()
    }


def topics(
    db: Connection, session: int, model: str, entries: Sequence[Entry]
) -> dict[int, NDArray[np.float32]]:
    """By position, the vector of each message's first passage."""
    width = int(model.rpartition("/")[2])
    stored = vectors.pick(db, session, model, [entry.position for entry in entries])
    return {
        at: np.frombuffer(data, STORED, width).astype(np.float32) for at, data in stored if data
    }

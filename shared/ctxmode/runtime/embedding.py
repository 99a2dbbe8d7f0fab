"""Keeping vectors for a user's messages: made once, in batches, and tied to their model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from ctxmode.messages import fingerprint
from ctxmode.recall import pack_vectors, passage_texts
from ctxmode.recall.passages import VERSION
from ctxmode.recall.vectors import STORED
from ctxmode.records import Entry
from ctxmode.runtime.context import Meaning, SessionContext
from ctxmode.runtime.view import ReadView
from ctxmode.steps import Failure
from ctxmode.store import log, vectors
from ctxmode.store.session_rows import Marks

_MESSAGES = 256
_TEXTS = 32
_FALLBACK = "recall by meaning, so keywords alone are used"


def meaning_of(context: SessionContext, text: str) -> Meaning | None:
    """None if the embedder fails."""
    if context.rests(_FALLBACK):
        return None
    name = context.models.embedder_name
    # An application may make a new Session for each round of a tool loop.
    key = ("question", name, fingerprint(text))
    if (vector := context.shared_memo.get(key)) is None:
        rows = context.models.embed_question(text)
        if isinstance(rows, Failure):
            context.fell_back(_FALLBACK, rows, recurring=True)
            return None
        vector = context.shared_memo[key] = rows[0]
    # A vector belongs to a passage, so another way of cutting passages needs new ones.
    context.meaning = Meaning(text, vector, f"{name}/{VERSION}/{len(vector)}")
    return context.meaning


def load(view: ReadView, model: str) -> list[tuple[Marks, list[int]]]:
    """Bring stored vectors into the indexes. Returns the positions that still have none."""
    missing = []
    for marks, index in zip(view.family, view.indexes, strict=True):
        index.set_vectors(model, vectors.pick(view.db, marks.id, model, index.unembedded(model)))
        if positions := index.unembedded(model):
            missing.append((marks, positions))
    return missing


def catch_up(context: SessionContext, meaning: Meaning) -> bool:
    """Embed what has not been yet. False if the embedder failed."""
    with context.read_view() as view:
        missing = load(view, meaning.model)
    for marks, positions in missing:
        for first in range(0, len(positions), _MESSAGES):
            with context.reading() as (db, _):
                entries = list(log.pick(db, marks.id, positions[first : first + _MESSAGES]))
            packed = _embedded(context, entries, len(meaning.vector))
            if isinstance(packed, Failure):
                context.fell_back(_FALLBACK, packed, recurring=True)
                return False
            with context.amending(marks.name) as (db, head):
                if head is None or head.epoch != marks.epoch:
                    break
                vectors.add(db, head.id, meaning.model, packed)
    return True


def _embedded(
    context: SessionContext, entries: Sequence[Entry], width: int
) -> dict[int, bytes] | Failure:
    passages = {entry.position: passage_texts(entry.message) for entry in entries}
    texts = list(dict.fromkeys(text for some in passages.values() for text in some if text))
    known = {"": np.zeros(width, np.float32)}
    for first in range(0, len(texts), _TEXTS):
        batch = texts[first : first + _TEXTS]
        rows = context.models.embed(batch)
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

"""Conversations, with questions about them and the words that answer each."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctxmode.errors import InputError
from ctxmode.messages import Message
from ctxmode.text.terms import squash
from ctxmode.transcripts.dialects import to_messages
from ctxmode.transcripts.files import Document, Route, read_documents


@dataclass(frozen=True)
class Probe:
    question: str
    evidence: tuple[str, ...]
    """Text from the conversation that a model needs in order to answer."""
    answer: str | None = None
    category: str | None = None


@dataclass(frozen=True)
class Case:
    id: str
    messages: list[Message]
    probes: list[Probe]


def read_cases(path: str | os.PathLike[str]) -> list[Case]:
    """The cases in a JSON or JSON Lines file, which may be compressed with xz or gzip.

    Raises `InputError`, naming the line and the cause, unless the whole file can be read.
    """
    cases: list[Case] = []
    for document in read_documents(Path(path)):
        records: list[tuple[Any, Route]] = [(document.value, ())]
        if isinstance(document.value, list):
            records = [(record, (number,)) for number, record in enumerate(document.value)]
        for record, route in records:
            cases.append(_case(record, len(cases) + 1, document, route))
    if not cases:
        raise InputError(f"{path} holds no cases.")
    return cases


def _case(record: Any, number: int, document: Document, route: Route) -> Case:
    messages: list[Message] = []
    probes = []
    at = route
    try:
        if not isinstance(record, dict) or not isinstance(record.get("messages"), list):
            raise InputError('a case is an object with a list of "messages" and one of "probes".')
        if not isinstance(given := record.get("probes") or [], list):
            raise InputError('"probes" is not a list.')
        for index, message in enumerate(record["messages"]):
            at = (*route, "messages", index)
            messages += to_messages(message, f"message {index + 1}")
        for index, probe in enumerate(given):
            at = (*route, "probes", index)
            probes.append(_probe(probe, f"probe {index + 1}"))
    except InputError as error:
        raise type(error)(f"{document.place(at)}: {error}") from None
    return Case(_text(record.get("id")) or str(number), messages, probes)


def _probe(record: Any, label: str) -> Probe:
    question = record.get("question") if isinstance(record, dict) else None
    if not isinstance(question, str) or not question.strip():
        raise InputError(f'{label} has no "question".')
    evidence = record.get("evidence")
    pieces = [evidence] if isinstance(evidence, str) else evidence
    if not pieces or not isinstance(pieces, list):
        raise InputError(f'{label} has no "evidence": a list of texts from the conversation.')
    for piece in pieces:
        if not isinstance(piece, str) or not squash(piece):
            raise InputError(f"{label} has the evidence {piece!r:.40}, which holds no words.")
    return Probe(question, tuple(pieces), *map(_text, map(record.get, ("answer", "category"))))


def _text(value: object) -> str | None:
    return None if value is None else str(value)

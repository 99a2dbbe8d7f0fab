"""Requests for a model, as data.

An operation that needs a model is a generator: it yields a request and is sent the answer, or a
`Failure`. The session's two drivers carry requests out, so sync and async share one body.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from ctxmode.messages import Message


@dataclass(frozen=True, slots=True)
class Ask:
    """Answered with the model's text."""

    messages: list[Message]


@dataclass(frozen=True, slots=True)
class Embed:
    """Answered with a float32 array that has one unit-length row for each text."""

    texts: list[str]
    kind: Literal["query", "passage"] = "passage"


@dataclass(frozen=True, slots=True)
class Failure:
    """The model raised, timed out or returned something of the wrong type."""

    reason: str


T = TypeVar("T")
Steps = Generator[Ask | Embed, Any, T]

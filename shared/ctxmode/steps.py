"""Requests for a model, as data.

A strategy that needs a model is a generator: it yields a request and is sent the answer, or a
`Failure`. The session carries requests out, so a strategy does no I/O.
"""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ctxmode.messages import Message


@dataclass(frozen=True, slots=True)
class Ask:
    """Answered with the model's text."""

    messages: list[Message]


@dataclass(frozen=True, slots=True)
class Failure:
    """The model raised, timed out or returned something of the wrong type."""

    reason: str
    error: Exception | None = field(default=None, compare=False)


T = TypeVar("T")
Steps = Generator[Ask, Any, T]

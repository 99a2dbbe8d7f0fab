"""A question put to recall."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from ctxmode.recall.arrays import Array


@dataclass(frozen=True, slots=True, eq=False)
class Query:
    text: str
    previous: str = ""
    """The turn before, which a follow-up is read with."""
    now: str = ""
    """When the question is asked, in ISO 8601. Left empty: when the last message was written."""
    session: str = ""
    task: str | None = None
    """Only this task's messages are returned. None stands for any task."""
    horizon: int | None = None
    """The current session is read as if it ended before this position."""
    visible_from: int | None = None
    """The current session is in the prompt from here on: it lends score but is not returned."""
    kept_from: int | None = None
    """Of that, what lies before here may make way for recall, and so may be returned after all."""
    vector: Array | None = None
    outdated: Callable[[str], Collection[int]] = lambda session: ()
    """The positions of a session's messages whose value was superseded or withdrawn."""
    intent: str | None = None

"""An export from a chat product, read one conversation at a time."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ctxmode.errors import InputError
from ctxmode.messages import Message
from ctxmode.transcripts.files import Source
from ctxmode.transcripts.products import exported, is_exported, title_of
from ctxmode.transcripts.streaming import items_of

_LOOKED_AT = 20


class Transcript(NamedTuple):
    id: str | None
    messages: list[Message]
    tools: list[dict[str, Any]] | None = None
    user: str | None = None


def is_export(sources: Sequence[Source]) -> bool:
    """Any other file is read whole, by a parser that can say where a mistake is."""
    try:
        return any(map(is_exported, islice(items_of(sources[0]), _LOOKED_AT)))
    except InputError:
        return False


def conversations_of(
    sources: Sequence[Source],
    skip: Callable[[str], None],
    advance: Callable[[int], None] = lambda size: None,
) -> Iterator[Transcript]:
    """`skip` is told the name of each that cannot be read, and why; `advance`, the bytes read."""
    for source in sources:
        for number, record in enumerate(items_of(source, advance), 1):
            try:
                name, messages, user = exported(record)
            except InputError as error:
                skip(f"{source.name}, conversation {number}{title_of(record)}: {error}")
            else:
                if messages:
                    yield Transcript(name, messages, user=user)

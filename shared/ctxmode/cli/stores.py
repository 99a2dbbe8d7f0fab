"""Opening the store and the session that a command names."""

import os
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click
from sqlalchemy import select

from ctxmode.cli import terminal
from ctxmode.errors import InputError
from ctxmode.explain.reading import past
from ctxmode.history import retention
from ctxmode.messages import check_name
from ctxmode.policy import Policy
from ctxmode.session import Session
from ctxmode.store import Storage, schema, session_rows
from ctxmode.store.database import url_of
from ctxmode.stores import Store
from ctxmode.transcripts import Transcript

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
FINISHED = "What was deleted earlier is now gone from the store's files too."


def opened(location: str, *, create: bool = False) -> Store:
    """Closed when the command ends."""
    return click.get_current_context().with_resource(Store(location, create=create))


def has_session(store: Store, name: str) -> bool:
    with store._database.transaction() as db:
        return session_rows.read(db, check_name("session id", name)) is not None


def last_settings(store: Store, name: str) -> dict[str, Any]:
    """Those of the policy that the session's last prompt was built under, if it is kept."""
    with store._database.transaction() as db:
        head = session_rows.read(db, check_name("session id", name))
        last = past(db, head) if head else None
    return last._found.settings if last else {}


def existing_session(location: str | Store, name: str, *, counts: bool = False) -> Session:
    """Under its last policy, less the tokenizer: that may be a file on another machine.

    Unless the command `counts` tokens, no vocabulary is loaded.
    """
    store = location if isinstance(location, Store) else opened(location)
    if not has_session(store, name):
        near = get_close_matches(name, [info.id for info in store.sessions()], n=1)
        hint = f"Did you mean {near[0]!r}?" if near else "`ctxmode sessions` lists those it has."
        raise InputError(f"The store has no session {name!r}. {hint}")
    policy = Policy(**last_settings(store, name) | {"tokenizer": None if counts else len})
    return store.session(name, policy=policy)


def is_unfinished(store: Storage) -> bool:
    """Whether a reader blocked the last deletion from clearing the store's files."""
    return bool(store._reader.scalar(select(schema.meta.c.unpurged)))


def finish_deleting(store: Storage) -> bool:
    """For a deletion that is run again, and no longer finds what it names."""
    if unfinished := is_unfinished(store):
        retention.purge(store)
        terminal.say(FINISHED, aside=True)
    return unfinished


def session_ids(transcripts: Sequence[Transcript], file: Path, given: str | None) -> list[str]:
    """The id given, or else each conversation's own, or else the name of the file."""
    stem = given or file.name.lstrip(".").partition(".")[0]
    if len(transcripts) == 1:
        return [check_name("session id", given or transcripts[0].id or stem)]
    return [
        check_name("session id", one.id if one.id and not given else f"{stem}-{number}")
        for number, one in enumerate(transcripts, 1)
    ]


def check_free(store: Store, ids: Sequence[str]) -> None:
    """Before anything is written."""
    for name, times in Counter(ids).items():
        if times > 1:
            raise InputError(
                f"{times} conversations in the file have the id {name!r}. "
                "Give --session NAME to number them NAME-1, NAME-2 and so on."
            )
        if has_session(store, name):
            raise InputError(
                f"The store already has a session {name!r}. Give another id with --session."
            )


def check_output(output: Path, location: str) -> None:
    url = url_of(location)
    is_file = url.get_backend_name() == "sqlite" and url.database
    if is_file and output.exists() and os.path.samefile(output, str(url.database)):
        raise InputError(f"{output} is the store itself. Give another file to write.")

"""`ctxmode forget`."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

import click

from ctxmode.assembly.rendering import counted, one_line
from ctxmode.cli import stores, terminal
from ctxmode.messages import moment
from ctxmode.stores import Store

_AGE = re.compile(r"([0-9]{1,5}) ?([hdw])")
_UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}
_WAYS = (
    "Give one of: SESSION with --fact, --message, --text or --all; "
    "or, with no SESSION, --user, --shared or --older-than."
)


class _Deletion(NamedTuple):
    what: str
    carry_out: Callable[[], int]
    unit: str = "session"
    """What `carry_out` counts."""


@click.command(short_help="Delete a fact, a message, a text, a session or a user.")
@click.argument("store")
@click.argument("session", required=False)
@click.option("--fact", metavar="KEY", help="A fact, with the words it came from. See `facts`.")
@click.option("--message", type=int, metavar="POSITION", help="One message. The first is 0.")
@click.option("--text", help="A text, wherever it stands in the user's sessions.")
@click.option("--all", "whole", is_flag=True, help="The whole session.")
@click.option("--user", help="All of a user's sessions and memory.")
@click.option("--shared", metavar="NAME", help="A shared memory.")
@click.option("--older-than", metavar="AGE", help="Sessions not written for 12h, 90d or 4w.")
@terminal.yes_option
@terminal.json_option
def forget(
    store: str,
    session: str | None,
    fact: str | None,
    message: int | None,
    text: str | None,
    whole: bool,
    user: str | None,
    shared: str | None,
    older_than: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Delete for good, from the log, summaries, facts, index and kept prompts.

    \b
      ctxmode forget chats.db chat-42 --text "4111 1111 1111 1111"
      ctxmode forget chats.db chat-42 --all
      ctxmode forget chats.db --user ana
      ctxmode forget chats.db --older-than 90d --yes
    """
    of_session = sum(option is not None for option in (fact, message, text)) + whole
    of_store = sum(option is not None for option in (user, shared, older_than))
    if (of_session, of_store) != ((0, 1) if session is None else (1, 0)):
        raise click.UsageError(_WAYS)
    opened = stores.opened(store)
    if session is None:
        deletion = _in_store(opened, user, shared, older_than)
    elif not stores.has_session(opened, session) and stores.finish_deleting(opened):
        deletion, yes = _Deletion("", lambda: 0), True
    else:
        deletion = _in_session(opened, session, fact, message, text)
    if not yes:
        terminal.confirm(f"Delete {deletion.what}, for good?")
    unfinished = stores.is_unfinished(opened)
    count = deletion.carry_out()
    if unfinished and not count:
        terminal.say(stores.FINISHED, aside=True)
    if as_json:
        terminal.show_json({"forgotten": count})
    elif count:
        terminal.say(f"Forgotten: {counted(count, deletion.unit)}.")
    else:
        terminal.say("Nothing matched, so nothing more was deleted.")


def _in_session(
    store: Store, name: str, fact: str | None, message: int | None, text: str | None
) -> _Deletion:
    session = stores.existing_session(store, name, counts=True)
    carry_out = partial(session.forget, fact=fact, message=message, text=text)
    if message is not None:
        return _Deletion(f"message {message} of {name!r}", carry_out, "message")
    if fact is None and text is None:
        return _Deletion(f"the session {name!r}", partial(session.store.forget, session=name))
    what = f"the fact {fact!r}" if text is None else f'"{one_line(text, 60)}"'
    return _Deletion(f"{what} from {name!r} and its user's other sessions", carry_out, "place")


def _in_store(
    store: Store, user: str | None, shared: str | None, older_than: str | None
) -> _Deletion:
    if shared is not None:
        forget = partial(store.forget, shared=shared)
        return _Deletion(f"the shared memory {shared!r}", forget, "fact")
    if older_than is None:
        sessions = counted(len(store.sessions(user)), "session")
        return _Deletion(
            f"{sessions} of {user!r} and their memory", partial(store.forget, user=user)
        )
    given = _AGE.fullmatch(older_than.strip().lower())
    if given is None:
        problem = f"{older_than!r} is not a number of hours, days or weeks, such as 12h, 90d or 4w."
        raise click.BadParameter(problem, param_hint="--older-than")
    age, now = int(given[1]) * _UNITS[given[2]], datetime.now(UTC)
    old = sum(now - moment(info.updated) > age for info in store.sessions())
    what = f"{counted(old, 'session')} not written for {older_than}"
    return _Deletion(what, partial(store.prune, age))

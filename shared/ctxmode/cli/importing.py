"""`ctxmode import`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ctxmode.assembly.rendering import counted
from ctxmode.cli import stores, terminal
from ctxmode.cli.policies import Choice, policy_options
from ctxmode.errors import InputError, SnapshotError
from ctxmode.history import snapshot_format, syncing
from ctxmode.messages import check_name, digest, fingerprint
from ctxmode.session import Session
from ctxmode.transcripts.conversations import transcripts_in
from ctxmode.transcripts.exports import conversations_of, is_export
from ctxmode.transcripts.files import Document, Source, read_documents, sources_of

_NOT_ONE_USER = "the file is of several users, whom --user would make one"


@click.command("import", short_help="Read a snapshot, transcripts or an export into a store.")
@click.argument("store")
@click.argument("file", type=stores.FILE_OR_FOLDER)
@click.option("--session", metavar="ID", help="The id to give it. By default the file's.")
@click.option("--user", help="Whose it is. A user's sessions share facts and recall.")
@click.option("--replace", is_flag=True, help="Let a snapshot replace the messages of a session.")
@policy_options
@terminal.json_option
def import_(
    store: str,
    file: Path,
    session: str | None,
    user: str | None,
    replace: bool,
    choice: Choice,
    as_json: bool,
) -> None:
    """Read FILE into STORE, which is created if need be.

    FILE is a snapshot, an export from ChatGPT, Claude or Open WebUI (zipped or not), or transcripts
    in any format that `replay` reads. A later export adds only what is new. The policy matters
    only for its tokenizer and its patterns for facts.
    """
    user = None if user is None else check_name("user", user)
    streamed = is_export(sources := sources_of(file))
    documents = [] if streamed else read_documents(file)
    first = documents[0].value if documents else None
    skipped: list[str] = []
    if isinstance(first, dict) and first.get("format") == snapshot_format.FORMAT:
        if len(documents) > 1:
            raise SnapshotError(f"{documents[1].place()}: something follows the snapshot.")
        counts = _restore(first, store, session, user, replace, choice)
    elif replace:
        raise click.UsageError(f"--replace is for snapshots, and {file} is not one.")
    elif streamed:
        counts = _merge(sources, store, session, user, choice, skipped)
    else:
        counts = _add(file, documents, store, session, user, choice)
    if skipped and not counts:
        raise InputError(f"No conversation in {file} could be imported.")
    if as_json:
        terminal.show_json([{"id": name, "messages": count} for name, count in counts.items()])
    else:
        terminal.say(_outcome(counts, len(skipped)))


def _outcome(counts: dict[str, int], skipped: int) -> str:
    new = [name for name, count in counts.items() if count]
    into = f"the session {new[0]!r}" if len(new) == 1 else f"{len(new):,} sessions"
    said = f"Imported {counted(sum(counts.values()), 'message')} into {into}."
    if known := len(counts) - len(new):
        said += f" {counted(known, 'conversation')} had nothing new."
    return f"{said} Skipped {counted(skipped, 'conversation')}." if skipped else said


def _merge(
    sources: Sequence[Source],
    location: str,
    prefix: str | None,
    user: str | None,
    choice: Choice,
    skipped: list[str],
) -> dict[str, int]:
    """Each conversation goes in as it is read, so an import that was stopped can be run again."""

    def skip(problem: str) -> None:
        skipped.append(problem)
        terminal.say(f"Skipped {problem}", aside=True)

    policy, store = choice.policy(), stores.opened(location, create=True)
    counts: dict[str, int] = {}
    accounts: dict[str | None, None] = {}
    total = sum(source.size or 0 for source in sources) or None
    with terminal.progress("Importing", total, of_bytes=True) as advance:
        try:
            for one in conversations_of(sources, skip, advance):
                opening = one.messages[0]
                name = one.id or fingerprint(f"{digest(opening)} {opening.get('created_at')}")
                name = f"{prefix}-{name}" if prefix else name
                accounts.setdefault(one.user)
                try:
                    if user and one.user not in (None, next(filter(None, accounts), None)):
                        raise InputError(f"{_NOT_ONE_USER}.")
                    session = Session(name, policy=policy, store=store, user=user or one.user)
                    new = syncing.merge(session._context, one.messages)
                except InputError as error:
                    skip(f"the conversation {name!r}: {error}")
                else:
                    counts[name] = counts.get(name, 0) + new
        except InputError as error:
            kept = f"The {counted(len(counts), 'conversation')} before that went in"
            raise InputError(f"{error} {kept}; importing a whole copy adds the rest.") from None
    if counts and not user and not any(accounts):
        terminal.say("With no --user, these conversations share no memory.", aside=True)
    return counts


def _restore(
    data: dict[str, Any],
    location: str,
    name: str | None,
    user: str | None,
    replace: bool,
    choice: Choice,
) -> dict[str, int]:
    saved = snapshot_format.read(data)
    name, policy = name or saved.session, choice.policy(saved.policy)
    store = stores.opened(location, create=True)
    if not replace and stores.has_session(store, name):
        raise InputError(
            f"The store already has a session {name!r}. Give another id with --session, or "
            "--replace to replace its messages."
        )
    owner = user or saved.user
    Session.restore(data, name, replace=replace, store=store, policy=policy, user=owner)
    return {name: sum(not one.branch and one.message is not None for one in saved.messages)}


def _add(
    file: Path,
    documents: list[Document],
    location: str,
    name: str | None,
    user: str | None,
    choice: Choice,
) -> dict[str, int]:
    transcripts = [one for one in transcripts_in(documents, file) if one.messages]
    ids, policy = stores.session_ids(transcripts, file, name), choice.policy()
    owners = {check_name("user", one.user) for one in transcripts if one.user}
    if user and len(owners) > 1:
        raise InputError(f"{file}: {_NOT_ONE_USER}. Leave it out.")
    store = stores.opened(location, create=True)
    stores.check_free(store, ids)
    with terminal.progress("Importing", len(ids)) as advance:
        for id_, transcript in zip(ids, transcripts, strict=True):
            owner = user or transcript.user
            Session(id_, policy=policy, store=store, user=owner).add(transcript.messages)
            advance()
    return {id_: len(one.messages) for id_, one in zip(ids, transcripts, strict=True)}

"""Moving conversations in and out of stores: `export`, `import` and `copy`."""

from pathlib import Path
from typing import Any

import click

from ctxmode.assembly.rendering import counted
from ctxmode.cli import stores, terminal
from ctxmode.cli.policies import Choice, policy_options
from ctxmode.errors import InputError, SnapshotError
from ctxmode.history import snapshot_format
from ctxmode.session import Session
from ctxmode.transcripts.conversations import transcripts_in
from ctxmode.transcripts.files import Document, read_documents


@click.command(short_help="Write a session as a snapshot or a transcript.")
@click.argument("store")
@click.argument("session")
@click.option("-o", "--output", type=stores.NEW_FILE, help="By default, standard output.")
@click.option("--compact", is_flag=True, help="Only facts, summaries and the last turns.")
@click.option("--transcript", is_flag=True, help="Only the messages, as OpenAI chat dicts.")
def export(store: str, session: str, output: Path | None, compact: bool, transcript: bool) -> None:
    """Write SESSION as JSON. `import` and Session.restore read it back."""
    if compact and transcript:
        raise click.UsageError("Give --compact or --transcript, not both.")
    found = stores.existing_session(store, session, counts=compact)
    data: dict[str, Any]
    if transcript:
        data = {"id": session, "messages": found.messages()}
    else:
        data = found.snapshot(compact=compact)
        data["policy"] = stores.last_settings(found.store, session)
    if output is None:
        terminal.show_json(data)
        return
    stores.check_output(output, store)
    snapshot_format.write(data, output)
    terminal.say(f"Wrote {counted(len(data['messages']), 'message')} to {output}.")


@click.command("import", short_help="Read a snapshot or transcripts into a store.")
@click.argument("store")
@click.argument("file", type=stores.FILE)
@click.option("--session", metavar="ID", help="The id to give it. By default the file's.")
@click.option("--user", help="Whose it is. A user's sessions share facts and recall.")
@click.option("--replace", is_flag=True, help="Let a snapshot set aside a session with its id.")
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

    FILE is a snapshot, or transcripts in any format that `replay` reads. The policy matters only
    for its tokenizer and its patterns for facts.
    """
    documents = read_documents(file)
    first = documents[0].value if documents else None
    if isinstance(first, dict) and first.get("format") == snapshot_format.FORMAT:
        if len(documents) > 1:
            raise SnapshotError(f"{documents[1].place()}: something follows the snapshot.")
        counts = _restore(first, store, session, user, replace, choice)
    elif replace:
        raise click.UsageError(f"--replace is for snapshots, and {file} is not one.")
    else:
        counts = _add(file, documents, store, session, user, choice)
    if as_json:
        terminal.show_json([{"id": name, "messages": count} for name, count in counts.items()])
        return
    into = (
        f"the session {next(iter(counts))!r}" if len(counts) == 1 else f"{len(counts):,} sessions"
    )
    terminal.say(f"Imported {counted(sum(counts.values()), 'message')} into {into}.")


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
            "--replace to set its messages aside."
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
    store = stores.opened(location, create=True)
    stores.check_free(store, ids)
    with terminal.progress("Importing", len(ids)) as advance:
        for id_, transcript in zip(ids, transcripts, strict=True):
            Session(id_, policy=policy, store=store, user=user).add(transcript.messages)
            advance()
    return {id_: len(one.messages) for id_, one in zip(ids, transcripts, strict=True)}


@click.command(short_help="Copy every session to another store.")
@click.argument("source")
@click.argument("target")
@terminal.json_option
def copy(source: str, target: str, as_json: bool) -> None:
    """Copy every session in the store SOURCE, whole, to the store TARGET.

    Sessions that are already there are skipped, so an interrupted copy can be run again.
    """
    copied = stores.opened(source).copy_to(stores.opened(target, create=True))
    if as_json:
        terminal.show_json({"sessions": copied})
    else:
        terminal.say(f"Copied {counted(copied, 'session')}.")

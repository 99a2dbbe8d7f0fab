"""`ctxmode export`."""

from pathlib import Path
from typing import Any

import click

from ctxmode.assembly.rendering import counted
from ctxmode.cli import stores, terminal
from ctxmode.history import snapshot_format
from ctxmode.session import Session
from ctxmode.store import log


@click.command(short_help="Write a session as a snapshot or a transcript.")
@click.argument("store")
@click.argument("session")
@click.option("-o", "--output", type=stores.NEW_FILE, help="By default, standard output.")
@click.option("--compact", is_flag=True, help="Only facts, summaries and the last turns.")
@click.option("--transcript", is_flag=True, help="Only the messages, as OpenAI chat dicts.")
def export(store: str, session: str, output: Path | None, compact: bool, transcript: bool) -> None:
    """Write SESSION as JSON, which `import` reads back."""
    if compact and transcript:
        raise click.UsageError("Give --compact or --transcript, not both.")
    found = stores.existing_session(store, session, counts=compact)
    if transcript:
        data = _transcript(found)
    else:
        data = found.snapshot(compact=compact)
        data["policy"] = stores.last_settings(found.store, session)
    if output is None:
        terminal.show_json(data)
        return
    stores.check_output(output, store)
    snapshot_format.write(data, output)
    terminal.say(f"Wrote {counted(len(data['messages']), 'message')} to {output}.")


def _transcript(session: Session) -> dict[str, Any]:
    with session._context.reading() as (db, head):
        entries = log.forward(db, head.id, 0, head.length)
        messages = [entry.message | {"created_at": entry.time} for entry in entries]
    # A transcript cannot say which messages were a guest's, incognito, or for one agent only.
    user = None if head.mixed or head.audience != "" else head.owner
    if head.owner and not user:
        left_out = "Not all of it is shared with its user's other sessions, so the user is left out"
        terminal.say(f"{left_out}. A snapshot keeps that.", aside=True)
    return {"format": "ctxmode.transcript", "id": session.id, "user": user, "messages": messages}

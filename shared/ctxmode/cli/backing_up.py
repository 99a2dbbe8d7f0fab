"""Whole stores: `copy`, `backup` and `restore`."""

from pathlib import Path

import click

from ctxmode.assembly.rendering import counted
from ctxmode.cli import stores, terminal
from ctxmode.store import backups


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


@click.command(short_help="Back up a SQLite store, even while it is in use.")
@click.argument("store")
@click.argument("file", type=stores.NEW_FILE)
def backup(store: str, file: Path) -> None:
    """Write STORE, as it is at this moment, to FILE. An earlier backup there is replaced."""
    terminal.say(f"Backed up {counted(backups.back_up(store, file), 'session')} to {file}.")


@click.command(short_help="Put a SQLite store back to a backup.")
@click.argument("store")
@click.argument("file", type=stores.FILE)
@terminal.yes_option
def restore(store: str, file: Path, yes: bool) -> None:
    """Make STORE hold exactly what the backup FILE does. It is created if need be.

    This is safe after a crash, and while other processes have the store open.
    """
    if not yes:
        terminal.confirm(f"Go back to {file}? All writes and deletions since then are undone.")
    count, moved = backups.restore(store, file)
    if moved:
        terminal.say(f"The store was too damaged to open, and is now {moved}.")
    terminal.say(f"Restored {counted(count, 'session')}.")

"""Everything the commands print. Whatever a conversation holds, it is shown and never obeyed."""

import json
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

import click
from rich.console import Console
from rich.progress import DownloadColumn, MofNCompleteColumn, Progress

from ctxmode.assembly.rendering import UNPRINTABLE, Rows, printable, text_table

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")


def say(text: str = "", *, aside: bool = False) -> None:
    """What is said `aside` goes to standard error, and so not down a pipe."""
    # A progress bar swaps the stream while it runs, to keep lines clear of it.
    click.echo(printable(text), file=sys.stderr if aside else None)


def confirm(question: str) -> None:
    """Ends the command unless the answer is yes."""
    click.confirm(printable(question), abort=True, err=True)


def table(rows: Rows, numbers: Collection[int] = ()) -> None:
    heading, _, body = text_table(rows, numbers).partition("\n")
    click.secho(heading, bold=True)
    click.echo(body)


def show_json(data: object) -> None:
    text = json.dumps(data, ensure_ascii=False, indent=2)
    # As bytes, because JSON is UTF-8 whatever the console's encoding.
    click.echo(UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode())


@contextmanager
def progress(
    doing: str, total: int | None, *, of_bytes: bool = False
) -> Iterator[Callable[..., None]]:
    """A bar on standard error, if that is a terminal. Call what it yields after each step."""
    with Progress(
        *Progress.get_default_columns(),
        DownloadColumn() if of_bytes else MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    ) as bar:
        task = bar.add_task(doing, total=total)
        yield lambda steps=1: bar.advance(task, steps)

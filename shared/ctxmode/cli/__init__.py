"""The `ctxmode` command."""

import io
import sys
from typing import Any

import click

from ctxmode import __version__
from ctxmode.assembly.rendering import printable
from ctxmode.cli import (
    backing_up,
    chatting,
    evaluating,
    exporting,
    forgetting,
    importing,
    looking,
    planning,
    remembering,
    replaying,
)
from ctxmode.errors import CtxModeError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly when the output goes to `head`.
        except (CtxModeError, OSError) as error:
            raise click.ClickException(printable(str(error))) from None


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="ctxmode")
def main() -> None:
    """Try out context policies, and see what a model was sent.

    STORE is a SQLite file or a postgresql:// URL, and SESSION is the id of a conversation in it.

    \b
    To begin with:
      ctxmode replay chat.json --window 4096 --store chats.db
      ctxmode report chats.db chat -o report.html
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console that lacks Chinese shows escapes, and the command goes on.
        sys.stdout.reconfigure(errors="backslashreplace")


for _command in (
    replaying.replay,
    evaluating.evaluate,
    planning.plan,
    chatting.chat,
    looking.report,
    looking.why,
    looking.sessions,
    looking.facts,
    remembering.memory,
    exporting.export,
    importing.import_,
    backing_up.copy,
    backing_up.backup,
    backing_up.restore,
    forgetting.forget,
):
    main.add_command(_command)

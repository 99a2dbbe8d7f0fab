"""`ctxmode memory`: what is remembered about a user, or kept for a team."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click

from ctxmode.assembly.anchors import statement
from ctxmode.assembly.rendering import counted, one_line
from ctxmode.cli import stores, terminal
from ctxmode.cli.looking import fact_as_json, source_of
from ctxmode.errors import InputError
from ctxmode.history import snapshot_format
from ctxmode.memory import Memory
from ctxmode.records import Fact, Reach
from ctxmode.transcripts.files import read_documents

_REACH = click.Choice(["lasting", "conversation"])


@click.group(short_help="List, change, export and import a user's or a team's memory.")
def memory() -> None:
    """What is remembered about a user, or kept for a team.

    \b
      ctxmode memory list chats.db --user ana
      ctxmode memory add chats.db --shared acme "Quote prices in euros."
    """


def _of_owner(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command, for STORE and --user or --shared, a function that opens the memory."""

    @click.argument("store")
    @click.option("--user", metavar="NAME", help="Whose memory it is.")
    @click.option("--shared", metavar="NAME", help="Or which shared memory.")
    @wraps(command)
    def run(store: str, user: str | None, shared: str | None, **options: Any) -> None:
        if (user is None) == (shared is None):
            raise click.UsageError("Give either --user or --shared.")

        def open_memory(create: bool = False) -> Memory:
            opened = stores.opened(store, create=create)
            return opened.user(user) if user is not None else opened.shared(shared or "")

        command(open_memory, **options)

    return run


Opener = Callable[..., Memory]


def _show(found: Sequence[Fact], as_json: bool) -> None:
    if as_json:
        terminal.show_json([*map(fact_as_json, found)])
    elif found:
        rows = [["id", "kind", "reach", "date", "from", "text"]]
        for fact in found:
            text = one_line(statement(fact), 100) + " (no longer holds)" * bool(fact.superseded_by)
            reach = fact.reach + (f", agent {fact.agent}" if fact.agent else "")
            rows.append([fact.id, fact.kind, reach, fact.time[:10], source_of(fact), text])
        terminal.table(rows)
    else:
        terminal.say("There are no facts.")


def _show_one(fact: Fact, as_json: bool) -> None:
    if as_json:
        terminal.show_json(fact_as_json(fact))
    else:
        _show([fact], as_json)


@memory.command("list")
@_of_owner
@click.option("--reach", type=_REACH, help="Only those that reach this far.")
@click.option("--history", is_flag=True, help="Also those that were replaced or lifted.")
@click.option("--profile", is_flag=True, help="Only who the user is.")
@terminal.json_option
def list_(opener: Opener, reach: Reach | None, history: bool, profile: bool, as_json: bool) -> None:
    """List the facts, oldest first, with their ids."""
    if profile and (reach or history):
        raise click.UsageError("--profile goes with neither --reach nor --history.")
    _show(opener().profile() if profile else opener().facts(reach=reach, history=history), as_json)


@memory.command()
@_of_owner
@click.argument("query")
@click.option("-k", "--limit", type=click.IntRange(min=1), default=10, help="10 by default.")
@terminal.json_option
def search(opener: Opener, query: str, limit: int, as_json: bool) -> None:
    """List the facts that bear on QUERY, best first."""
    _show(opener().search(query, limit), as_json)


@memory.command()
@_of_owner
@click.argument("text")
@click.option("--agent", metavar="NAME", help="Only for conversations with this agent.")
@terminal.json_option
def add(opener: Opener, text: str, agent: str | None, as_json: bool) -> None:
    """Remember TEXT in every conversation."""
    _show_one(opener().add(text, agent=agent), as_json)


@memory.command()
@_of_owner
@click.argument("fact", metavar="ID")
@click.argument("text", required=False)
@click.option("--reach", type=_REACH, help="Every conversation, or only the one it was said in.")
@terminal.json_option
def edit(opener: Opener, fact: str, text: str | None, reach: Reach | None, as_json: bool) -> None:
    """Change a fact's words, or how far it reaches."""
    if text is None and reach is None:
        raise click.UsageError("Give a new TEXT, or --reach.")
    _show_one(opener().edit(fact, text, reach=reach), as_json)


@memory.command()
@_of_owner
@click.argument("fact", metavar="ID")
@terminal.yes_option
def delete(opener: Opener, fact: str, yes: bool) -> None:
    """Delete a fact for good, with the words that it came from."""
    held = opener()
    found = next((one for one in held.facts(history=True) if one.id == fact), None)
    if found is None and stores.finish_deleting(held._store):
        return
    if found and not yes:
        terminal.confirm(f'Delete "{one_line(statement(found), 60)}", for good?')
    held.delete(fact)
    terminal.say("Deleted.")


@memory.command()
@_of_owner
@click.option("-o", "--output", type=stores.NEW_FILE, help="By default, standard output.")
def export(opener: Opener, output: Path | None) -> None:
    """Write all that is stored, conversations included, as JSON."""
    data = opener().export()
    if output is None:
        terminal.show_json(data)
    else:
        snapshot_format.write(data, output)
        terminal.say(f"Wrote {_contents(data)} to {output}.")


@memory.command("import")
@_of_owner
@click.argument("file", type=stores.FILE)
def import_(opener: Opener, file: Path) -> None:
    """Read what `memory export` wrote. It can be run again."""
    documents = read_documents(file)
    data = documents[0].value if len(documents) == 1 else None
    if not isinstance(data, dict) or data.get("format") != "ctxmode.memory":
        raise InputError(f"{file} is not what `ctxmode memory export` writes.")
    held = opener(create=True)
    held.restore(data)
    terminal.say(f"Imported. The memory now holds {counted(len(held.facts()), 'fact')}.")


def _contents(data: dict[str, Any]) -> str:
    conversations = counted(len(data["conversations"]), "conversation")
    return f"{counted(len(data['facts']), 'fact')} and {conversations}"

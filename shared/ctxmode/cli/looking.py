"""The commands that only read: `report`, `why`, `sessions` and `facts`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ctxmode.assembly.rendering import one_line
from ctxmode.cli import stores, terminal
from ctxmode.inspector import write_page
from ctxmode.records import Fact
from ctxmode.store.facts import FACT


@click.command(short_help="Write a web page that shows a session's prompts.")
@click.argument("store")
@click.argument("session")
@click.option(
    "-o",
    "--output",
    type=stores.NEW_FILE,
    default="report.html",
    show_default=True,
    help="The page.",
)
def report(store: str, session: str, output: Path) -> None:
    """Write one self-contained page: tokens over the turns, exact prompts, summaries and facts.

    It works offline, and holds the whole conversation.
    """
    found = stores.existing_session(store, session)
    stores.check_output(output, store)
    write_page(found, output)
    terminal.say(f"Wrote {output}.")


@click.command(short_help="Say whether a text reached the model, and if not, why.")
@click.argument("store")
@click.argument("session")
@click.argument("text")
@click.option("--prompt", type=int, metavar="N", help="Counting from 1. By default the last.")
@terminal.json_option
def why(store: str, session: str, text: str, prompt: int | None, as_json: bool) -> None:
    """Follow TEXT, a few words of the conversation, to one of the session's prompts.

    Says where it is stored, whether it is anchored, summarised or recalled, whether it was sent,
    and which setting would change that.
    """
    explanation = stores.existing_session(store, session).why(text, prompt)
    if as_json:
        terminal.show_json(explanation.to_dict())
    else:
        terminal.say(str(explanation))


@click.command(short_help="List the sessions in a store.")
@click.argument("store")
@click.option("--user", help="Only this user's.")
@terminal.json_option
def sessions(store: str, user: str | None, as_json: bool) -> None:
    """List the sessions in STORE, the most recently written first."""
    found = stores.opened(store).sessions(user)
    if as_json:
        terminal.show_json([asdict(info) for info in found])
    elif found:
        rows = [[i.id, i.user or "", f"{i.messages:,}", i.created, i.updated] for i in found]
        terminal.table([["session", "user", "messages", "created", "updated"], *rows], [2])
    else:
        terminal.say("There are no sessions.")


@click.command(short_help="List a session's rules and facts.")
@click.argument("store")
@click.argument("session")
@click.option("--history", is_flag=True, help="Also those that were replaced or lifted.")
@terminal.json_option
def facts(store: str, session: str, history: bool, as_json: bool) -> None:
    """List the rules and facts that hold in SESSION, with those of its user's other sessions."""
    found = stores.existing_session(store, session).facts(history=history)
    if as_json:
        terminal.show_json([*map(fact_as_json, found)])
    else:
        print_facts(found, session)


def fact_as_json(fact: Fact) -> dict[str, Any]:
    later = fact.superseded_by
    return FACT.dump(fact) | {"session": fact.session, "superseded_by": later and FACT.dump(later)}


def source_of(fact: Fact, session: str = "") -> str:
    source = fact.source if fact.position is None else f"message {fact.position}"
    return source if fact.session in (session, "") else f"{source} of {fact.session}"


def print_facts(found: Sequence[Fact], session: str) -> None:
    rows = [["kind", "key", "reach", "from", "value"]]
    for fact in found:
        value = one_line(fact.value, 100)
        if later := fact.superseded_by:
            replaced = f"replaced by {one_line(later.value, 40)}"
            value += f" ({'lifted' if later.kind == 'retire' else replaced})"
        rows.append([fact.kind, fact.key, fact.reach, source_of(fact, session), value])
    if found:
        terminal.table(rows)
    else:
        terminal.say("There are no facts.")

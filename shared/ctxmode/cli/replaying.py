"""`ctxmode replay`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from ctxmode.assembly.rendering import counted, one_line
from ctxmode.assembly.report import Report
from ctxmode.cli import stores, terminal
from ctxmode.cli.policies import Choice, policy_options
from ctxmode.errors import BudgetError
from ctxmode.messages import Message, role_of
from ctxmode.policy import Policy
from ctxmode.session import Session
from ctxmode.stores import Store
from ctxmode.tokens import PROMPT_OVERHEAD
from ctxmode.transcripts import Transcript, read_transcripts

_LISTED = 20
_COLUMNS = {
    "messages": "messages",
    "prompts": "prompts",
    "full_tokens": "full history",
    "sent_tokens": "sent",
    "largest_prompt": "largest",
    "compactions": "compactions",
}


@dataclass
class Tally:
    """Sums over the prompts of one conversation, or of several."""

    id: str
    budget: int
    messages: int = 0
    turns: list[dict[str, Any]] = field(default_factory=list)

    def count(self, report: Report) -> None:
        full = PROMPT_OVERHEAD + report.history_tokens + report.sections.get("tools", 0)
        self.turns.append(
            {
                "sent_tokens": report.tokens,
                "full_tokens": full,
                "reused_tokens": report.reused_tokens,
                "compacted": report.compacted,
            }
        )

    def figures(self) -> dict[str, Any]:
        names = ("sent_tokens", "full_tokens", "reused_tokens")
        return {
            "messages": self.messages,
            "prompts": len(self.turns),
            **{name: sum(turn[name] for turn in self.turns) for name in names},
            "largest_prompt": max((turn["sent_tokens"] for turn in self.turns), default=0),
            "compactions": sum(turn["compacted"] for turn in self.turns),
            "full_over_budget": sum(turn["full_tokens"] > self.budget for turn in self.turns),
        }

    def row(self) -> list[str]:
        figures = self.figures()
        sent, full = figures["sent_tokens"], figures["full_tokens"]
        shares = (sent / full, figures["reused_tokens"] / sent) if sent else (0, 0)
        cells = [f"{figures[name]:,}" for name in _COLUMNS]
        return [one_line(self.id, 30), *cells, *(f"{share:.0%}" for share in shares)]


@click.command(short_help="Run a transcript through a policy, and count the tokens sent.")
@click.argument("file", type=stores.FILE_OR_FOLDER)
@policy_options
@click.option("--store", "location", metavar="STORE", help="Keep it, for `report` and `why`.")
@click.option("--session", metavar="ID", help="The id to keep it under. By default the file's.")
@terminal.json_option
def replay(
    file: Path, choice: Choice, location: str | None, session: str | None, as_json: bool
) -> None:
    """Build the prompt for each reply in FILE, and compare it with sending the full history.

    FILE is JSON or JSON Lines with one conversation or many: OpenAI messages, ShareGPT, a
    LangChain or LlamaIndex dump, or an export from ChatGPT, Claude or Open WebUI. No model is
    called.

    \b
      ctxmode replay chat.json --window 4096
      ctxmode replay chat.json --policy support --store chats.db
    """
    policy = choice.policy()
    if location is None:
        policy = policy.replace(reports_kept=0)
    transcripts = read_transcripts(file, lambda why: terminal.say(f"Skipped {why}", aside=True))
    ids = stores.session_ids(transcripts, file, session)
    target = stores.opened(location, create=True) if location else None
    if target:
        stores.check_free(target, ids)
    # In memory first, so that a replay that fails or is interrupted leaves nothing behind.
    scratch = Store() if target else None
    tallies = _replayed(list(zip(ids, transcripts, strict=True)), policy, scratch)
    if scratch and target:
        scratch.copy_to(target)
    total = Tally("total", policy.budget, sum(tally.messages for tally in tallies))
    total.turns = [turn for tally in tallies for turn in tally.turns]
    if as_json:
        each = [{"id": one.id, **one.figures(), "turns": one.turns} for one in tallies]
        terminal.show_json({"budget": policy.budget, **total.figures(), "conversations": each})
        return
    _print(tallies, total)
    if target:
        kept = f"the session {ids[0]!r}" if len(ids) == 1 else f"{len(ids):,} sessions"
        terminal.say(f"Kept as {kept}. `ctxmode report STORE SESSION` shows each prompt.")


def _replayed(
    named: Sequence[tuple[str, Transcript]], policy: Policy, store: Store | None
) -> list[Tally]:
    tallies = []
    steps = sum(1 for _, transcript in named for _ in _calls(transcript.messages))
    with terminal.progress("Replaying", steps) as advance:
        for name, (_, messages, tools, user) in named:
            session = Session(name, policy=policy, store=store, user=user)
            tally, added = Tally(name, policy.budget, len(messages)), 0
            for position in _calls(messages):
                session.add(messages[added:position])
                added = position
                try:
                    tally.count(session.assemble(tools=tools).report)
                except BudgetError as error:
                    where = f"In {name!r}, after {counted(position, 'message')}"
                    raise click.ClickException(f"{where}: {error}") from None
                advance()
            session.add(messages[added:])
            tallies.append(tally)
    return tallies


def _calls(messages: Sequence[Message]) -> Iterator[int]:
    """The positions at which a model was called, or at the end would be called next."""
    waiting = False
    for position, role in enumerate(map(role_of, messages)):
        if role == "assistant" and waiting:
            yield position
        waiting = waiting if role == "system" else role != "assistant"
    if waiting:
        yield len(messages)


def _print(tallies: Sequence[Tally], total: Tally) -> None:
    rows = [["conversation", *_COLUMNS.values(), "of full", "prefix reuse"]]
    rows += [tally.row() for tally in tallies[:_LISTED]]
    if len(tallies) > _LISTED:
        rows.append([f"({len(tallies) - _LISTED:,} more)", *[""] * (len(rows[0]) - 1)])
    if len(tallies) > 1:
        rows.append(total.row())
    terminal.table(rows, range(1, len(rows[0])))
    figures = total.figures()
    terminal.say(
        f"\nThe budget is {total.budget:,} tokens. The full history would have been over it in "
        f"{figures['full_over_budget']:,} of {counted(figures['prompts'], 'prompt')}."
    )

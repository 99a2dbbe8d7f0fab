"""`ctxmode eval`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from ctxmode import evaluation
from ctxmode.assembly.rendering import counted, one_line
from ctxmode.cli import stores, terminal
from ctxmode.cli.policies import Choice, policy_options
from ctxmode.embeddings import DEFAULT_MODEL, LocalEmbedder
from ctxmode.evaluation import Contender, Result
from ctxmode.policy import Policy
from ctxmode.tokens import counter_for


@click.command("eval", short_help="Compare policies by the evidence that their prompts hold.")
@click.argument("cases", type=stores.FILE)
@policy_options
@click.option(
    "--embedder",
    metavar="MODEL",
    help="Also run each policy with this embedding model: a Hugging Face name, a folder, or "
    "'default'. Needs the embeddings extra.",
)
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the first N cases.")
@click.option("--misses", is_flag=True, help="List the questions whose evidence was not all sent.")
@terminal.json_option
def evaluate(
    cases: Path,
    choice: Choice,
    embedder: str | None,
    limit: int | None,
    misses: bool,
    as_json: bool,
) -> None:
    """Measure how much of each question's evidence stands in its prompt, word for word.

    Repeat --policy to compare several. Two baselines run beside them at the same budget: the
    recent turns only, and plain BM25. No chat model is called.

    \b
    CASES is JSON Lines, a case a line:
      {"messages": [...], "probes": [{"question": "...", "evidence": ["..."]}]}

    \b
      ctxmode eval cases.jsonl --budget 4000 -p auto -p compress -p mine.toml
    """
    policies = {name: choice.named(name) for name in choice.names} or {"default": choice.policy()}
    found = evaluation.read_cases(cases)[:limit]
    for policy in policies.values():
        counter_for(policy).text("warm")  # Or the first would be timed loading its vocabulary.
    own = [evaluation.policy_contender(name, policy) for name, policy in policies.items()]
    if embedder:
        model = LocalEmbedder(DEFAULT_MODEL if embedder == "default" else embedder)
        own += [
            evaluation.policy_contender(f"{name} + embedder", policy, embedder=model)
            for name, policy in policies.items()
        ]
    contenders = [*own, *_baselines(list(policies.values()))]
    steps = len(contenders) * sum(len(case.probes) for case in found)
    with terminal.progress("Evaluating", steps) as advance:
        results = evaluation.evaluate(found, contenders, advance)
    if as_json:
        terminal.show_json([result.to_dict() for result in results])
        return
    _print(results)
    if misses:
        _print_misses(results[: len(own)])


def _baselines(policies: Sequence[Policy]) -> list[Contender]:
    """A pair for each budget and tokenizer, since no other comparison is fair."""
    distinct = {(policy.budget, policy.tokenizer): policy for policy in policies}
    tokenizers = {policy.tokenizer for policy in policies}
    return [
        replace(one, name=f"{one.name} ({tokenizer or 'default'})") if len(tokenizers) > 1 else one
        for (_, tokenizer), policy in distinct.items()
        for one in evaluation.baselines(policy)
    ]


def _print(results: Sequence[Result]) -> None:
    rows = [["policy", "evidence %", "budget", "mean tokens", "largest", "ms a prompt", "seconds"]]
    for one in results:
        tokens = (f"{size:,.0f}" for size in (one.budget, one.mean_tokens, one.max_tokens))
        times = (f"{time:.1f}" for time in (one.median_milliseconds, one.seconds))
        rows.append([one.name, f"{one.recall:.1f}", *tokens, *times])
    terminal.table(rows, range(1, 7))
    if categories := list(results[0].categories):
        rows = [["category", *(one.name for one in results)]]
        rows += [[name, *(f"{one.categories[name]:.1f}" for one in results)] for name in categories]
        terminal.say()
        terminal.table(rows, range(1, len(results) + 1))
    terminal.say(f"\n{counted(results[0].probes, 'question')}.")
    for one in results:
        for cause, count in one.failures.items():
            terminal.say(f"{one.name}: {counted(count, 'prompt')} scored 0 ({cause}).")


def _print_misses(results: Sequence[Result]) -> None:
    rows = [
        [result.name, one_line(one.case, 30), f"{one.recall:.0f}", one_line(one.question, 100)]
        for result in results
        for one in result.outcomes
        if one.recall < 100
    ]
    terminal.say()
    if rows:
        terminal.table([["policy", "case", "evidence %", "question"], *rows], [2])
    else:
        terminal.say("No policy missed anything.")

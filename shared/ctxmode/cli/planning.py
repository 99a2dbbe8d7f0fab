"""`ctxmode plan`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ctxmode.cli import stores, terminal
from ctxmode.cli.kv_cache import Shape, read_shape
from ctxmode.cli.policies import Choice, policy_options
from ctxmode.errors import InputError
from ctxmode.policy import Policy

_SIZE = click.IntRange(1, 2**31)


@click.command(short_help="Show a window's budget split, and the KV cache it needs.")
@policy_options
@click.option(
    "--system",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="The tokens of your system prompt and tool definitions.",
)
@click.option("--config", type=stores.FILE, help="The model's config.json.")
@click.option("--layers", type=_SIZE, metavar="N", help="Layers that keep keys and values.")
@click.option("--kv-heads", type=_SIZE, metavar="N", help="Key-value heads a layer.")
@click.option("--head-size", type=_SIZE, metavar="N", help="Numbers a head.")
@click.option("--bits", type=click.IntRange(1, 64), default=16, metavar="N", help="16 by default.")
@terminal.json_option
def plan(
    choice: Choice, system: int, config: Path | None, bits: int, as_json: bool, **sizes: Any
) -> None:
    """Show how a policy splits a window, and how much memory the model's KV cache needs for it.

    A token takes 2 x layers x KV heads x head size x bytes. Flags override --config, which also
    gives the window if nothing else does.

    \b
      ctxmode plan --window 131072 --layers 32 --kv-heads 8 --head-size 128
      ctxmode plan --policy small-model --system 1500 --config config.json
    """
    given = {name: size for name, size in sizes.items() if size}
    shape = replace(read_shape(config) if config else Shape(), **given)
    if given.keys() - {"layers"}:
        shape = replace(shape, latent=None)
    policy = choice.policy()
    if shape.window and "window" not in policy.model_fields_set:
        policy = policy.replace(window=shape.window)
    each = shape.bytes_a_token(bits)
    if each is None and (config or given):
        flags = (f"--{name.replace('_', '-')}" for name in sizes if not getattr(shape, name))
        lacking = f"{config} does not give the model's whole shape. " if config else ""
        raise InputError(f"{lacking}The KV cache also needs {' and '.join(sorted(flags))}.")
    split = _split(policy, system)
    if as_json:
        cache = each and {
            **{
                name: getattr(shape, name) for name in ("layers", "kv_heads", "head_size", "latent")
            },
            "bits": bits,
            "bytes_a_token": round(each),
            "bytes": round(shape.bytes_for(policy.window, bits)),
            "caveat": shape.caveat,
        }
        terminal.show_json(
            {"window": policy.window, "budget": policy.budget, "split": split, "kv_cache": cache}
        )
        return
    parts = [*split.items(), ("window", policy.window)]
    rows = [[name, f"{size:,}", f"{size / policy.window:.0%}"] for name, size in parts if size]
    terminal.table([["part", "tokens", "of window"], *rows], (1, 2))
    terminal.say(f"\nThe budget is {policy.budget:,} tokens. What one part leaves, others use.")
    if each is None:
        terminal.say("For the KV cache, give --config, or --layers, --kv-heads and --head-size.")
        return
    formula = f"2 x {shape.layers} layers x {shape.kv_heads} KV heads x {shape.head_size}"
    if shape.latent:
        formula = f"{shape.layers} layers x {shape.latent} numbers of latent attention"
    terminal.say(
        f"KV cache: {formula} x {bits / 8:g} bytes = {_in_units(each)} a token, "
        f"{_in_units(shape.bytes_for(policy.window, bits))} for the window. {shape.caveat}".rstrip()
    )


def _split(policy: Policy, system: int) -> dict[str, int]:
    """A mode's recent turns take the shares of the layers that it does without."""
    room = policy.budget - system
    if room <= 0:
        raise InputError(f"--system {system} leaves nothing of a budget of {policy.budget:,}.")
    summaries = policy.summary_share if policy.summarises else 0.0
    recall = policy.recall_share if policy.recalls else 0.0
    unused = policy.summary_share - summaries + policy.recall_share - recall
    shares = {
        "recent turns": policy.recent_share + unused,
        "rules and facts": policy.facts_share,
        "summaries": summaries,
        "recall": recall,
    }
    if policy.mode == "direct":
        shares = dict.fromkeys(shares, 0.0) | {"recent turns": 1.0}
    sizes = {name: int(share * room) for name, share in shares.items()}
    rest = {"question and slack": room - sum(sizes.values()), "reply": policy.output_reserve}
    return {"system and tools": system, **sizes, **rest}


def _in_units(size: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{round(size, 2):g} {unit}"
        size /= 1024
    return f"{round(size, 2):g} TiB"

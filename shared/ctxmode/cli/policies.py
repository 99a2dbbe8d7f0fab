"""The options that choose a policy."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

import click

from ctxmode.errors import PolicyError
from ctxmode.policy import Mode, Policy

Command = Callable[..., None]

_PRESETS = list(tomllib.loads((files("ctxmode") / "presets.toml").read_text("utf-8")))
_NAMES = f"a preset ({', '.join(_PRESETS)}) or a mode ({', '.join(get_args(Mode))})"
_TOKENS = click.IntRange(min=1)


@dataclass(frozen=True)
class Choice:
    """What the options asked for: named policies, and settings that override each of them."""

    names: tuple[str, ...]
    changes: dict[str, Any]

    def policy(self, otherwise: dict[str, Any] | None = None) -> Policy:
        """The one policy. `otherwise` holds the settings to start from if none is named."""
        if len(self.names) > 1:
            raise click.UsageError("Give --policy once. Only eval compares several.")
        if self.names:
            return self.named(self.names[0])
        settings = dict(otherwise or {})
        if "window" in self.changes:
            settings.pop("output_reserve", None)
        return Policy(**settings | self.changes)

    def named(self, name: str) -> Policy:
        if name in _PRESETS:
            return Policy.preset(name, **self.changes)
        if name in get_args(Mode):
            return Policy(**{"mode": name} | self.changes)
        if not Path(name).exists():
            raise PolicyError(f"There is no file {name}. --policy takes a TOML file, {_NAMES}.")
        return Policy.from_toml(name).replace(**self.changes)


def policy_options(command: Command) -> Command:
    """Adds the options, and passes them on as one argument, `choice`."""

    @click.option("-p", "--policy", multiple=True, metavar="NAME", help=f"A TOML file, {_NAMES}.")
    @click.option("-w", "--window", type=_TOKENS, metavar="N", help="The model's context window.")
    @click.option(
        "--budget",
        type=_TOKENS,
        metavar="N",
        help="The most tokens in a prompt. By default the window less a reserve for the reply.",
    )
    @click.option(
        "--tokenizer", metavar="NAME", help="A tiktoken encoding or model, or a tokenizer.json."
    )
    @click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        help="Any other setting, such as recall_share=0.3. Repeat it for several.",
    )
    @wraps(command)
    def with_choice(
        policy: tuple[str, ...],
        window: int | None,
        budget: int | None,
        tokenizer: str | None,
        settings: tuple[str, ...],
        **rest: Any,
    ) -> None:
        changes = dict(map(_setting, settings))
        if window:
            changes["window"] = window
        if budget:
            if window and budget > window:
                raise click.UsageError(f"--budget {budget} is more than --window {window}.")
            changes |= {"window": window or budget, "output_reserve": (window or budget) - budget}
        if tokenizer:
            changes["tokenizer"] = tokenizer
        command(choice=Choice(policy, changes), **rest)

    return with_choice


def _setting(given: str) -> tuple[str, Any]:
    key, equals, value = given.partition("=")
    if not equals:
        raise click.BadParameter(f"{given!r} is not like recall_share=0.3.", param_hint="--set")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value.strip()  # A shell has taken the quotes off a text.

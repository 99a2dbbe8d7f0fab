"""Learning from a provider that it counts more than we do, or has a smaller window."""

import time
from math import ceil
from typing import Any

from ctxmode.assembly.report import Prompt
from ctxmode.errors import InputError
from ctxmode.overflow import Overflow, overflow_of
from ctxmode.policy import Policy
from ctxmode.runtime.context import SessionContext
from ctxmode.store.session_rows import SessionRow

_CEILING_SECONDS = 3600
"""A server can be restarted with a larger window, so a learned one is tried again in time."""
_MOST_ALLOWANCE = 0.6


def _learned(context: SessionContext, head: SessionRow) -> dict[str, Any]:
    key = f"{context.counter.name}/{context.policy.budget}"
    known = head.state.limits
    return known if known.get("key") == key else {"key": key}


def limit_of(context: SessionContext, head: SessionRow, *, allowance: bool = True) -> int:
    """The most tokens that a prompt may have by our count."""
    learned, budget = _learned(context, head), context.policy.budget
    ceiling: int = learned["ceiling"] if learned.get("until", 0) > time.time() else budget
    return min(ceiling, budget - (learned.get("allowance", 0) if allowance else 0))


def record_usage(context: SessionContext, prompt: Prompt, input_tokens: int) -> None:
    if not isinstance(input_tokens, int) or input_tokens < 0:
        raise InputError(f"input_tokens must be a whole number; got {input_tokens!r:.40}.")
    budget, ours = context.policy.budget, prompt.tokens + prompt.report.reserved
    # In a short prompt, a chat template's fixed text would pass for a large ratio.
    telling = ours >= budget / 4
    if input_tokens == 0 or (input_tokens <= ours and not prompt.report.corrected):
        return
    wanted = budget - budget * ours // input_tokens if telling else input_tokens - ours
    wanted = min(max(wanted, 0), int(_MOST_ALLOWANCE * budget))
    with context.amending() as (_, head):
        if head is None:
            return
        learned = _learned(context, head)
        held = learned.get("allowance", 0)
        # In steps, because every change of the limit can change the start of the prompt.
        if wanted > held or (telling and wanted < held - budget // 10):
            step = ceil(budget / 50)
            head.state.limits = learned | {"allowance": wanted and wanted + step}


def record_overflow(context: SessionContext, prompt: Prompt, error: BaseException) -> bool:
    overflow = overflow_of(error)
    if overflow is None:
        return False
    ceiling = _ceiling(overflow, prompt.tokens + prompt.report.reserved, context.policy)
    with context.writing() as (_, head):
        until = time.time() + _CEILING_SECONDS
        head.state.limits = _learned(context, head) | {"ceiling": ceiling, "until": until}
    context.emit("overflow", tokens=prompt.tokens, window=overflow.window, limit=ceiling)
    return True


def _ceiling(overflow: Overflow, sent: int, policy: Policy) -> int:
    if not overflow.window:
        return int(0.6 * sent)
    reserve = overflow.output_tokens or min(policy.output_reserve, overflow.window // 5)
    ours_per_theirs = min(1.0, sent / overflow.prompt_tokens) if overflow.prompt_tokens else 1.0
    fits = 0.97 * ours_per_theirs * (overflow.window - reserve)
    if fits >= sent and not overflow.prompt_tokens:
        # It should have fitted, so their count is above ours, and we are not told by how much.
        return int(0.7 * sent)
    return max(1, int(min(fits, 0.95 * sent)))

"""Learning from a provider that it counts more than we do, or has a smaller window."""

import time
from dataclasses import astuple
from math import ceil
from typing import Any

from ctxmode.assembly.report import Prompt
from ctxmode.errors import InputError
from ctxmode.messages import calls_of, media_of, text_of
from ctxmode.overflow import Overflow, overflow_of
from ctxmode.policy import Policy
from ctxmode.runtime import cutting
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.cutting import Reading
from ctxmode.store.session_rows import SessionRow
from ctxmode.usage import prompt_tokens

Learned = dict[str, Any]

_CEILING_SECONDS = 3600
"""A server can be restarted with another window, so a learned one is tried again in time."""
_MOST_ALLOWANCE = 0.6
_MOST_TEMPLATE = 4000
"""What a provider adds to a prompt, with the definitions of its built-in tools."""
_LEAST_FOR_A_RATIO = 250
_LEAST_FRAMING = 3
"""What the thriftiest chat template puts around a message."""
_TOOLS_READ = 0.6
"""OpenAI prints tool definitions in a shorter form than the JSON that we count."""


def _learned(context: SessionContext, head: SessionRow) -> Learned:
    key = f"{context.counter.name}/{context.policy.budget}"
    known = head.state.limits
    return known if known.get("key") == key else {"key": key}


def _ceilings(learned: Learned, *, inferred: bool = True) -> list[int]:
    found = [learned["ceiling"]] if learned.get("until", 0) > time.time() else []
    return [*found, learned["cut ceiling"]] if inferred and _reading(learned).cut else found


def _reading(learned: Learned) -> Reading:
    return Reading(*learned["reading"]) if learned.get("read until", 0) > time.time() else Reading()


def learned_ceiling(context: SessionContext, head: SessionRow) -> int | None:
    """The most that the provider has been found to take, by our count, whatever the budget."""
    return min(_ceilings(_learned(context, head)), default=None)


def limit_of(context: SessionContext, head: SessionRow, *, allowance: bool = True) -> int:
    """The most tokens that a prompt may have by our count.

    Without `allowance`, what was only inferred from usage figures is disregarded.
    """
    learned = _learned(context, head)
    budget = context.policy.budget - int(learned.get("allowance", 0) if allowance else 0)
    return min([budget, *_ceilings(learned, inferred=allowance)])


def learn_from(context: SessionContext, prompt: Prompt, reply: object) -> bool:
    """As `record_usage`, with the figure in a reply of any client, if it has one."""
    return record_usage(context, prompt, prompt_tokens(reply) or 0)


def record_usage(context: SessionContext, prompt: Prompt, input_tokens: int) -> bool:
    """True if the figure shows that the server cut the prompt, and the next will be smaller."""
    if not isinstance(input_tokens, int) or input_tokens < 0:
        raise InputError(f"input_tokens must be a whole number; got {input_tokens!r:.40}.")
    ours = prompt.tokens + prompt.report.reserved
    low = input_tokens <= ours and input_tokens < cutting.LEAST_TELLING
    if input_tokens == 0 or (low and not prompt.report.corrected):
        return False
    if input_tokens > 4 * ours + _MOST_TEMPLATE and not any(map(media_of, prompt.messages)):
        # No tokenizer makes so much of a text. It is a sum over a server tool's passes.
        return False
    text = _text_tokens(context, prompt)

    def updated(learned: Learned) -> Learned:
        allowed = _with_allowance(learned, prompt.budget, ours, input_tokens)
        return _with_reading(allowed, context.policy, ours, text, input_tokens)

    # Most figures teach nothing new, and then nothing is written.
    if updated(known := _learned(context, context.head())) == known:
        return False
    with context.amending() as (_, head):
        if head is None:
            return False
        before = _learned(context, head)
        learned = head.state.limits = updated(before)
    if cut := bool(_reading(learned).cut and not _reading(before).cut):
        window, limit = _reading(learned).most, learned["cut ceiling"]
        context.emit("overflow", tokens=prompt.tokens, window=window, limit=limit)
    return cut


def _text_tokens(context: SessionContext, prompt: Prompt) -> int:
    """What every server reads. Media may cost far less than we allow, and reasoning nothing."""
    count = context.counter.text
    tools = int(_TOOLS_READ * prompt.report.sections.get("tools", 0))
    return (
        tools
        + _LEAST_FRAMING * len(prompt.messages)
        + sum(
            count(text_of(message))
            + sum(count(c["function"]["arguments"]) for c in calls_of(message))
            for message in prompt.messages
        )
    )


def _with_allowance(learned: Learned, budget: int, ours: int, theirs: int) -> Learned:
    by_ratio = max(budget - budget * ours // theirs, 0)
    # In a short prompt, a chat template's fixed text would pass for a large ratio. So a short one
    # raises the allowance only by its excess, but can show that the allowance is too large.
    wanted = min(by_ratio if ours >= budget / 4 else theirs - ours, int(_MOST_ALLOWANCE * budget))
    held = learned.get("allowance", 0)
    # In steps, because every change of the limit can change the start of the prompt.
    step = ceil(budget / 50)
    if wanted > held:
        return learned | {"allowance": wanted + step}
    if ours >= min(budget / 4, _LEAST_FOR_A_RATIO) and by_ratio < held - budget // 10:
        return learned | {"allowance": by_ratio and by_ratio + step}
    return learned


def _with_reading(learned: Learned, policy: Policy, ours: int, text: int, theirs: int) -> Learned:
    known = _reading(learned)
    reading = cutting.after(known, text, theirs) if text >= _LEAST_FOR_A_RATIO else known
    if reading != known:
        until = time.time() + _CEILING_SECONDS
        learned = learned | {"reading": list(astuple(reading)), "read until": until}
    if reading.cut and not known.cut:
        return learned | {"cut ceiling": _ceiling(Overflow(reading.most), ours, policy)}
    if reading.cut and ours < theirs:
        # The server counts more than we do, so its window holds fewer of our tokens.
        fits = int(_room(Overflow(reading.most), policy) * ours / theirs)
        if learned["cut ceiling"] / 2 < ours and fits < 0.95 * learned["cut ceiling"]:
            return learned | {"cut ceiling": fits}
    return learned


def record_overflow(context: SessionContext, prompt: Prompt, error: BaseException) -> bool:
    overflow = overflow_of(error)
    if overflow is None:
        return False
    ceiling = _ceiling(overflow, prompt.tokens + prompt.report.reserved, context.policy)
    # A session that had a log and is gone now has been deleted, and must not come back.
    with context.amending() if prompt.report.history_tokens else context.writing() as (_, head):
        if head is not None:
            until = time.time() + _CEILING_SECONDS
            head.state.limits = _learned(context, head) | {"ceiling": ceiling, "until": until}
    context.emit("overflow", tokens=prompt.tokens, window=overflow.window, limit=ceiling)
    return True


def _room(overflow: Overflow, policy: Policy) -> float:
    """What a window leaves for the prompt, by the provider's count."""
    window = overflow.window or 0
    return 0.97 * (window - (overflow.output_tokens or min(policy.output_reserve, window // 5)))


def _ceiling(overflow: Overflow, sent: int, policy: Policy) -> int:
    if not overflow.window:
        return int(0.6 * sent)
    ours_per_theirs = min(1.0, sent / overflow.prompt_tokens) if overflow.prompt_tokens else 1.0
    fits = ours_per_theirs * _room(overflow, policy)
    if fits >= sent and not overflow.prompt_tokens:
        # It should have fitted, so their count is above ours, and we are not told by how much.
        return int(0.7 * sent)
    return max(1, int(min(fits, 0.95 * sent)))

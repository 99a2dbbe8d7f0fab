"""Keeping each prompt's figures, and the latest prompts whole."""

from dataclasses import replace
from typing import Any, NamedTuple

from ctxmode.assembly.prompt import Built
from ctxmode.assembly.report import Prompt
from ctxmode.errors import StoreError
from ctxmode.messages import Message, now
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.events import logger
from ctxmode.store import bounded_logs
from ctxmode.store.session_rows import SessionRow
from ctxmode.tokens import is_media

FIGURES_KEPT = 10_000
_FIGURES = ("tokens", "budget", "limit", "sections", "history_tokens", "reused_tokens", "compacted")


class Outcome(NamedTuple):
    built: Built
    question: dict[str, Any]
    """Its text, position and time, so that `why` can rank for it again."""
    reply_at: int
    """The position that the reply will have."""


def recorded(
    context: SessionContext, seen: SessionRow, outcome: Outcome, compacted: bool
) -> Prompt:
    """The prompt with its report complete. A store that cannot keep it does not fail the turn."""
    built = outcome.built
    report = built.prompt.report
    said = {(note.subject, note.reason) for note in report.notes}
    while context.mishaps:
        if ((note := context.mishaps.popleft()).subject, note.reason) not in said:
            report.notes.append(note)
    reused = [
        size
        for link, size in zip(built.chain, built.sizes, strict=True)
        if link in seen.state.links
    ]
    report = replace(report, compacted=compacted, reused_tokens=max(reused, default=0))
    prompt = replace(built.prompt, report=report)
    if seen.id:
        try:
            _keep(context, seen, outcome, prompt)
        except StoreError as error:
            logger.warning("The report for session %r was not kept: %s", context.id, error)
    return prompt


def _keep(context: SessionContext, seen: SessionRow, outcome: Outcome, prompt: Prompt) -> None:
    built = outcome.built
    with context.amending() as (db, head):
        # Text that was forgotten or cleared since the prompt was built must not be written again.
        if head is None or (head.epoch, head.facts_epoch) != (seen.epoch, seen.facts_epoch):
            return
        state, chain = head.state, built.chain
        state.prompts += 1
        state.links = list(
            {*chain[:1], *chain[max(prompt.stable - 1, 0) : prompt.stable], *chain[-1:]}
        )
        signed = {str(position) for position in built.signed}
        state.sent = {at: link for at, link in state.sent.items() if at in signed}
        if chain:
            state.sent[str(outcome.reply_at)] = chain[-1]
        place = {"number": state.prompts, "time": now(), "length": seen.length}
        figures = {name: getattr(prompt.report, name) for name in _FIGURES}
        bounded_logs.figures.add(db, head.id, state.prompts, place | figures, FIGURES_KEPT)
        whole = {
            "task": seen.state.task,
            "epoch": seen.epoch,
            "facts": seen.facts,
            "question": outcome.question,
            "policy": context.settings,
            "report": prompt.report.to_dict(),
            "messages": [_without_media(message) for message in prompt.messages],
        }
        bounded_logs.reports.add(
            db, head.id, state.prompts, place | whole, context.policy.reports_kept
        )


def _without_media(message: Message) -> Message:
    if not isinstance(message["content"], list):
        return message
    blocks = [
        {"type": block.get("type")} if is_media(block) else block for block in message["content"]
    ]
    return message | {"content": blocks}

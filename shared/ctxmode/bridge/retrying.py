"""Sending a prompt, and a smaller one when the provider says that it was too long."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from ctxmode.assembly.report import Prompt
from ctxmode.session import Session

T = TypeVar("T")


def sent(session: Session, send: Callable[[Prompt], T], **request: Any) -> tuple[Prompt, T]:
    """The prompt that was accepted, and the reply. `request` goes to `assemble`."""
    retries = session.policy.overflow_retries
    while True:
        prompt = session.assemble(**request)
        try:
            return prompt, send(prompt)
        except Exception as error:
            if not session.record_overflow(prompt, error) or (retries := retries - 1) < 0:
                raise


async def asent(
    session: Session, send: Callable[[Prompt], Awaitable[T]], **request: Any
) -> tuple[Prompt, T]:
    retries = session.policy.overflow_retries
    while True:
        prompt = await session.aassemble(**request)
        try:
            return prompt, await send(prompt)
        except Exception as error:
            if not await session.arecord_overflow(prompt, error) or (retries := retries - 1) < 0:
                raise

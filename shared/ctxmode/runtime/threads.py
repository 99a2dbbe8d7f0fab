"""How one body of blocking code serves both sync and async callers.

An async twin runs its sync method on a thread, so storage and models never block the loop. An async
model is still awaited on the caller's loop, where its connections live.
"""

import asyncio
import contextvars
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial, wraps
from time import monotonic
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

callers_loop: contextvars.ContextVar[asyncio.AbstractEventLoop | None] = contextvars.ContextVar(
    "callers_loop", default=None
)
callers_context: contextvars.ContextVar[contextvars.Context | None] = contextvars.ContextVar(
    "callers_context", default=None
)
"""Inside a model's call: the context that it was kept out of, for an adapter's tracing."""


@cache
def _pool() -> ThreadPoolExecutor:
    # Not the loop's own few threads: some of these wait for a model that may need one of those.
    return ThreadPoolExecutor(256, "ctxmode")


@cache
def _own_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="ctxmode-loop", daemon=True).start()
    return loop


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_own_loop.cache_clear)


def twin(blocking: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The async form of a function or method."""

    @wraps(blocking)
    async def run(*args: P.args, **kwargs: P.kwargs) -> T:
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        context.run(callers_loop.set, loop)
        return await loop.run_in_executor(_pool(), context.run, partial(blocking, *args, **kwargs))

    return run


def within(seconds: float, function: Callable[..., Any], *args: Any) -> Any:
    """Call a sync or async function, and raise `TimeoutError` rather than wait longer.

    It runs outside the caller's context, so that a framework does not take an inner model's
    tokens for part of the reply that it is streaming.
    """
    deadline = monotonic() + seconds
    called: Future[Any] = Future()

    def call() -> None:
        try:
            called.set_result(function(*args))
        except BaseException as error:  # noqa: BLE001 - raised again in the caller's thread
            called.set_exception(error)

    blank = contextvars.Context()
    blank.run(callers_context.set, contextvars.copy_context())
    # A daemon, so that a call which never returns does not keep the process alive.
    threading.Thread(target=blank.run, args=(call,), name="ctxmode-model", daemon=True).start()
    result = called.result(seconds)
    if not inspect.isawaitable(result):
        return result
    loop = callers_loop.get()
    if loop is None or not loop.is_running():
        loop = _own_loop()
    awaited = contextvars.Context().run(asyncio.run_coroutine_threadsafe, _awaited(result), loop)
    try:
        return awaited.result(max(0, deadline - monotonic()))
    finally:
        awaited.cancel()


async def _awaited(result: Awaitable[T]) -> T:
    return await result

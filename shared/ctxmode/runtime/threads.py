"""How one body of blocking code serves both sync and async callers.

An async twin runs its sync method on a thread, so storage and models never block the loop. An async
model is still awaited on the caller's loop, where its connections live. When the caller gives up,
the thread stops waiting for models and commits nothing more.
"""

import asyncio
import contextvars
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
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
given_up: contextvars.ContextVar[Future[None] | None] = contextvars.ContextVar(
    "given_up", default=None
)
"""Done once the caller no longer waits for what this thread is doing."""
_last_in_line: dict[Hashable, Future[Any]] = {}
_lining_up = threading.RLock()


def stop_if_given_up() -> None:
    if (signal := given_up.get()) is not None and signal.done():
        raise asyncio.CancelledError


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
    os.register_at_fork(after_in_child=_last_in_line.clear)


def twin(
    blocking: Callable[P, T], line: Callable[[Any], Hashable] | None = None
) -> Callable[P, Coroutine[Any, Any, T]]:
    """The async form of a function or method.

    `line` gives a key for its first argument. Calls with one key run in the order they were made.
    """

    @wraps(blocking)
    async def run(*args: P.args, **kwargs: P.kwargs) -> T:
        context, signal = contextvars.copy_context(), Future[None]()
        context.run(callers_loop.set, asyncio.get_running_loop())
        context.run(given_up.set, signal)
        work = partial(context.run, partial(blocking, *args, **kwargs))
        running = _pool().submit(work) if line is None else _lined_up(line(args[0]), work)
        try:
            return await asyncio.wrap_future(running)
        except asyncio.CancelledError:
            signal.set_result(None)
            raise

    return run


def _lined_up(key: Hashable, work: Callable[[], T]) -> Future[T]:
    """It takes no thread until its turn, and its place in line is kept even if it is cancelled."""
    result, over = Future[T](), Future[None]()

    def run() -> None:
        try:
            if result.set_running_or_notify_cancel():
                result.set_result(work())
        except BaseException as error:  # noqa: BLE001 - raised again in the caller
            result.set_exception(error)
        finally:
            with _lining_up:
                if _last_in_line.get(key) is over:
                    del _last_in_line[key]
            over.set_result(None)

    with _lining_up:
        before, _last_in_line[key] = _last_in_line.get(key), over
    if before is None:
        _pool().submit(run)
    else:
        before.add_done_callback(lambda _: _pool().submit(run))
    return result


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
    result = _result(called, seconds)
    if not inspect.isawaitable(result):
        return result
    loop = callers_loop.get()
    if loop is None or not loop.is_running():
        loop = _own_loop()
    awaited = contextvars.Context().run(asyncio.run_coroutine_threadsafe, _awaited(result), loop)
    try:
        return _result(awaited, max(0, deadline - monotonic()))
    finally:
        awaited.cancel()


def _result(future: Future[T], seconds: float) -> T:
    if (signal := given_up.get()) is None:
        return future.result(seconds)
    both: list[Future[Any]] = [future, signal]
    wait(both, seconds, FIRST_COMPLETED)
    stop_if_given_up()
    return future.result(0)


async def _awaited(result: Awaitable[T]) -> T:
    return await result

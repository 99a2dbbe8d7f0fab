"""At most one thread for each session, doing its upkeep while turns go on."""

import os
import threading
from asyncio import CancelledError
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field

from ctxmode.errors import CtxModeError
from ctxmode.runtime import embedding, model_jobs
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.events import logger
from ctxmode.runtime.models import Allowance
from ctxmode.runtime.threads import callers_loop, given_up
from ctxmode.store import Storage

_GRACE_SECONDS = 2
"""So long, and no longer, may a model that hangs hold up `close`."""


@dataclass
class _Worker:
    allowance: Allowance
    done: threading.Event
    given_up: Future[None] = field(default_factory=Future)
    again: bool = True


_workers: dict[tuple[Storage, str], _Worker] = {}
_lock = threading.Lock()


def _start_afresh() -> None:
    global _lock
    _lock = threading.Lock()
    _workers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


def everything(context: SessionContext, allowance: Allowance) -> None:
    model_jobs.extract_facts(context, allowance)
    model_jobs.improve_summaries(context, allowance)
    if context.models.embedder is None or allowance.stopped:
        return
    # Any text tells the length of the model's vectors, which is part of its name.
    if meaning := context.meaning or embedding.meaning_of(context, "ctxmode"):
        embedding.catch_up(context, meaning)


def start(context: SessionContext) -> None:
    key, loop = (context.store, context.id), callers_loop.get()
    with _lock:
        if key in _workers:
            _workers[key].again = True
            return
        worker = _workers[key] = _Worker(Allowance(context.models, None), threading.Event())

    def wanted() -> bool:
        with _lock:
            again, worker.again = worker.again and not worker.allowance.spent, False
            if not again:
                del _workers[key]
            return again

    def work() -> None:
        callers_loop.set(loop)
        given_up.set(worker.given_up)
        try:
            while wanted():
                everything(context, worker.allowance)
        except CtxModeError as error:
            logger.warning("Background work on session %r stopped: %s", context.id, error)
        except CancelledError:
            logger.info("Background work on session %r was left for later.", context.id)
        finally:
            with _lock:
                if _workers.get(key) is worker:
                    del _workers[key]
            worker.done.set()

    # A daemon: what it has not committed stays pending, for whichever process comes next.
    threading.Thread(target=work, name="ctxmode-upkeep", daemon=True).start()


def wait(context: SessionContext, *, stop: bool) -> None:
    """Until the worker has finished: all its work, or with `stop` the piece in hand."""
    if worker := _workers.get((context.store, context.id)):
        worker.allowance.stopped |= stop
        if stop and not worker.done.wait(_GRACE_SECONDS):
            with suppress(InvalidStateError):
                worker.given_up.set_result(None)
        worker.done.wait()

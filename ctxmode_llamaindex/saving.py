"""A memory as JSON, for an agent's context: where its conversation is, and never a password.

A workflow takes its context through JSON at the start of every run, also within one process. So
the JSON names the object that it came from, and while that object lives, it is taken up again.
"""

import threading
import uuid
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ctxmode import Policy, Session, Store
from ctxmode.bridge import SessionPool, location_of
from ctxmode.errors import SnapshotError
from ctxmode.policy import settings_of
from ctxmode.runtime.events import logger
from ctxmode_llamaindex.messages import GivenMessage
from ctxmode_llamaindex.views import pool_of

_VERSION = 1
_MODELS = ("llm", "embedder", "ner", "on_event")
_claiming = threading.Lock()


@dataclass
class Binding:
    """A memory's session. It is opened on first use, so that a restored one can be completed."""

    session_id: str
    options: dict[str, Any]
    snapshot: dict[str, Any] | None = None
    """The conversation itself, where the store did not outlive the process."""
    missing: tuple[str, ...] = ()
    """The options that could not be saved."""
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    revision: int = 0
    """Goes up when the conversation changes, or is taken up again."""
    private_store: Store | None = None
    """The store that was made because none was given."""

    @cached_property
    def pool(self) -> SessionPool[GivenMessage]:
        options = {key: value for key, value in self.options.items() if key != "user"}
        return pool_of(**options | {"store": options["store"] or self.private_store})

    @cached_property
    def session(self) -> Session:
        session = self.pool.session(self.session_id, self.options.get("user"))
        if self.snapshot and not session.messages() and not session.facts():
            Session.restore(self.snapshot, session.id, store=session.store, user=session.user)
        self.snapshot = None
        if self.missing:
            logger.warning(
                "Session %r was restored without its %s. Give them to CtxModeMemory.from_context.",
                self.session_id,
                ", ".join(self.missing),
            )
        return session

    def with_options(self, options: dict[str, Any]) -> "Binding":
        """The same conversation, opened with some options replaced."""
        missing = tuple(name for name in self.missing if name not in options)
        binding = Binding(self.session_id, self.options | options, self.snapshot, missing)
        if "session" in vars(self):
            store, moves = self.session.store, options.get("store") is not None
            in_memory = location_of(store) is None
            binding.snapshot = self.session.snapshot() if moves and in_memory else None
            binding.private_store = store
        _ = binding.session  # Refuses a wrong option before it replaces a right one.
        return binding

    def claim(self, data: dict[str, Any]) -> bool:
        """Whether saved data goes on with this very conversation, and not with a copy.

        A store that was given has the last word. Without one, the data is the conversation: an
        older state, or one that is restored twice, must not see what was said since.
        """
        with _claiming:
            same = self.revision == data["revision"]
            self.revision += same
        return same or self.options["store"] is not None

    def saved(self) -> dict[str, Any]:
        policy: Policy = self.options["policy"]
        settings = settings_of(policy)
        missing = [name for name in _MODELS if self.options.get(name) is not None]
        if any(getattr(policy, name) for name in policy.model_fields_set - settings.keys()):
            missing.append("policy")
        # One that was never opened is still as it was saved.
        store, snapshot = self.options["store"], self.snapshot
        if "session" in vars(self):
            store = location_of(self.session.store)
            snapshot = None if store else self.session.snapshot()
        return {
            "version": _VERSION,
            "token": self.token,
            "revision": self.revision,
            "session_id": self.session_id,
            "user": self.options.get("user"),
            "policy": settings,
            "store": store,
            "snapshot": snapshot,
            "missing": sorted({*missing, *self.missing}),
        }

    @classmethod
    def restored(cls, data: dict[str, Any], origin: "Binding | None") -> "Binding":
        if data.get("version") != _VERSION:
            raise SnapshotError("This is not a saved CtxModeMemory, or a newer ctxmode saved it.")
        if origin:
            return cls(origin.session_id, origin.options, data["snapshot"], origin.missing)
        options = {"user": data["user"], "policy": Policy(**data["policy"]), "store": data["store"]}
        return cls(data["session_id"], options, data["snapshot"], tuple(data["missing"]))

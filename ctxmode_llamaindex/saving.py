"""A memory as JSON, for an agent's context: where its conversation is, and never a password."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ctxmode import Policy, Session, Store
from ctxmode.bridge import SessionPool, location_of
from ctxmode.errors import SnapshotError
from ctxmode.policy import settings_of
from ctxmode.session.events import logger
from ctxmode_llamaindex.messages import GivenMessage
from ctxmode_llamaindex.views import pool_of

_VERSION = 1
_MODELS = ("llm", "embedder", "ner", "on_event")


@dataclass
class Binding:
    """A memory's session. It is opened on first use, so that a restored one can be completed."""

    session_id: str
    options: dict[str, Any]
    snapshot: dict[str, Any] | None = None
    """The conversation itself, where the store did not outlive the process."""
    missing: tuple[str, ...] = ()
    """The options that could not be saved."""

    @cached_property
    def pool(self) -> SessionPool[GivenMessage]:
        return pool_of(**{key: value for key, value in self.options.items() if key != "user"})

    @cached_property
    def session(self) -> Session:
        session = self.pool.session(self.session_id, self.options.get("user"))
        if self.snapshot and not session.messages() and not session.facts():
            Session.restore(self.snapshot, session.id, store=session.store, user=session.user)
        if self.missing:
            logger.warning(
                "Session %r was restored without its %s. Give them to CtxModeMemory.from_context.",
                self.session_id,
                ", ".join(self.missing),
            )
        return session

    def with_options(self, options: dict[str, Any]) -> "Binding":
        missing = tuple(name for name in self.missing if name not in options)
        if "session" not in vars(self):
            return Binding(self.session_id, self.options | options, self.snapshot, missing)
        store = self.session.store
        moves = "store" in options and location_of(store) is None
        snapshot = self.session.snapshot() if moves else None
        return Binding(
            self.session_id, self.options | {"store": store} | options, snapshot, missing
        )

    def saved(self) -> dict[str, Any]:
        policy: Policy = self.options["policy"]
        settings = settings_of(policy)
        missing = [name for name in _MODELS if self.options.get(name) is not None]
        if any(getattr(policy, name) for name in policy.model_fields_set - settings.keys()):
            missing.append("policy")
        store, snapshot = self.options.get("store"), self.snapshot
        if "session" in vars(self) or isinstance(store, Store):
            store = location_of(self.session.store)
            snapshot = None if store else self.session.snapshot()
        elif store is not None:
            store = location_of(self.pool.store)
        return {
            "version": _VERSION,
            "session_id": self.session_id,
            "user": self.options.get("user"),
            "policy": settings,
            "store": store,
            "snapshot": snapshot,
            "missing": sorted({*missing, *self.missing}),
        }

    @classmethod
    def restored(cls, data: dict[str, Any]) -> "Binding":
        if data.get("version") != _VERSION:
            raise SnapshotError("This is not a saved CtxModeMemory, or a newer ctxmode saved it.")
        options = {"user": data["user"], "policy": Policy(**data["policy"]), "store": data["store"]}
        return cls(data["session_id"], options, data["snapshot"], tuple(data["missing"]))

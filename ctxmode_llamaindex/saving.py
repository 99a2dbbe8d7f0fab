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
from ctxmode.bridge import ModelSpec, SessionPool, location_of, policy_for
from ctxmode.errors import SnapshotError
from ctxmode.policy import settings_of
from ctxmode.runtime.events import logger
from ctxmode_llamaindex.messages import GivenMessage
from ctxmode_llamaindex.models import spec_of
from ctxmode_llamaindex.turns import user_of
from ctxmode_llamaindex.views import pool_of

_VERSION = 1
_FUNCTIONS = ("llm", "embedder", "ner", "on_event", "on_fact")
_SCOPES = ("agent", "shared", "learn")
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
    sized: tuple[ModelSpec | None, Policy] | None = None
    """The answering model that was seen last, and the policy for it."""
    latest: Session | None = None

    @cached_property
    def pool(self) -> SessionPool[GivenMessage]:
        options = {key: value for key, value in self.options.items() if key != "user"}
        if "on_fact" in self.missing:
            options["learn"] = False  # Nothing is kept that the application could not approve.
        pool = pool_of(**options | {"store": options["store"] or self.private_store})
        if self.snapshot:
            user = self.options.get("user")
            owner = self.snapshot.get("user") if callable(user) or user is None else user
            session = pool.session(self.session_id, owner)
            if not session.messages() and not session.facts():
                Session.restore(self.snapshot, session.id, store=session.store, user=owner)
        self.snapshot = None
        if self.missing:
            logger.warning(
                "Session %r was restored without its %s. Give them to CtxModeMemory.from_context.",
                self.session_id,
                ", ".join(self.missing),
            )
        return pool

    @property
    def user(self) -> str | None:
        return user_of(self.options.get("user"), self.session_id)

    def see(self, llm: object) -> Policy:
        """The policy for this answering model, or without one, for the one that was seen last."""
        model, sized = spec_of(llm), self.sized
        if sized is None or model not in (None, sized[0]):
            summariser = spec_of(self.options.get("llm"))
            policy = policy_for(self.options["policy"], model or summariser, summariser)
            sized = self.sized = model, policy
        return sized[1]

    def session(self, llm: object = None) -> Session:
        """For the current run's user."""
        policy, user, session = self.see(llm), self.user, self.latest
        if session is None or session.policy is not policy or session.user != user:
            session = self.latest = self.pool.session(self.session_id, user, policy)
        return session

    def open(self) -> "Binding":
        """Refuses a wrong option now, not in the first turn."""
        _ = self.pool if callable(self.options.get("user")) else self.session()
        return self

    @property
    def location(self) -> str | None:
        """One that was never opened is still as it was saved."""
        return location_of(self.pool.store) if "pool" in vars(self) else self.options["store"]

    def is_same(self, other: "Binding") -> bool:
        """Whether both are one user's one conversation."""
        return other is self or (
            (self.session_id, self.user, self.location)
            == (other.session_id, other.user, other.location)
        )

    def _snapshot(self) -> dict[str, Any] | None:
        """The conversation, if its store is in memory."""
        if "pool" not in vars(self):
            return self.snapshot
        return None if self.location else self.pool.opened(self.session_id, None).snapshot()

    def with_options(self, options: dict[str, Any]) -> "Binding":
        """The same conversation, opened with some options replaced."""
        missing = tuple(name for name in self.missing if name not in options)
        binding = Binding(self.session_id, self.options | options, self.snapshot, missing)
        if "pool" in vars(self):
            binding.snapshot = None if options.get("store") is None else self._snapshot()
            binding.private_store = self.pool.store
        return binding.open()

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
        settings, user = settings_of(policy), self.options.get("user")
        missing = [name for name in _FUNCTIONS if self.options.get(name) is not None]
        if any(getattr(policy, name) for name in policy.model_fields_set - settings.keys()):
            missing.append("policy")
        if callable(user):
            missing.append("user")
        return {
            "version": _VERSION,
            "token": self.token,
            "revision": self.revision,
            "session_id": self.session_id,
            "user": None if callable(user) else user,
            "scopes": {name: self.options[name] for name in _SCOPES if name in self.options},
            "policy": settings,
            "store": self.location,
            "snapshot": self._snapshot(),
            "missing": sorted({*missing, *self.missing}),
        }

    @classmethod
    def restored(cls, data: dict[str, Any], origin: "Binding | None") -> "Binding":
        if data.get("version") != _VERSION:
            raise SnapshotError("This is not a saved CtxModeMemory, or a newer ctxmode saved it.")
        if origin:
            return cls(origin.session_id, origin.options, data["snapshot"], origin.missing)
        options = {"user": data["user"], "policy": Policy(**data["policy"]), "store": data["store"]}
        options |= data.get("scopes", {})
        return cls(data["session_id"], options, data["snapshot"], tuple(data["missing"]))

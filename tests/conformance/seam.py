"""The contract between the conformance suite and a seam: one place where ctxmode joins a framework.

A seam builds the framework's real chain, engine or agent from a `Setup`, around a real client of
`setup.server`, and returns a `Chat`. The suite scripts the server and judges what it received.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from ctxmode import Policy, Store
from tests.support.server import ChatServer

MODES = ("sync", "async", "stream", "astream")


@dataclass
class Setup:
    server: ChatServer
    policy: Policy
    store: Store
    session_id: str = "chat"
    system: str = "You are a travel agent. Answer briefly."
    """For the framework's own system prompt, where it has one."""
    tools: list = field(default_factory=list)
    """Plain functions with docstrings. Only a seam with `tools` is given any."""
    documents: tuple = tuple(
        f"Leaflet {number}: the harbour ferry leaves on the hour, and tickets are sold on board."
        for number in range(3)
    )
    """What the retriever returns, for a seam that has one."""

    @property
    def options(self):
        """The keywords that every adapter takes."""
        return {"session_id": self.session_id, "policy": self.policy, "store": self.store}


@dataclass
class Chat:
    """One conversation. Each function takes a question and returns the whole answer as text.

    Those for "async" and "astream" are coroutine functions. One conversation uses one mode, and one
    event loop. A mode that is not among the seam's `modes` may be left out.
    """

    ask: Callable | None = None
    aask: Callable | None = None
    stream: Callable | None = None
    astream: Callable | None = None

    async def say(self, mode, question):
        function = getattr(self, {"sync": "ask", "async": "aask"}.get(mode, mode))
        return await function(question) if mode.startswith("a") else function(question)


@dataclass(frozen=True)
class Seam:
    name: str
    open: Callable[[Setup], Chat]
    modes: tuple = MODES
    """Leave one out only if the framework itself does not offer it."""
    tools: bool = False
    """Whether it runs a tool loop."""
    worded: Callable = lambda reply: reply
    """From the script's `Reply` to what the model says, for agents that call tools in text."""
    aside: Callable = lambda request: False
    """Whether a request is the framework's own, to rephrase the question. It is answered with the
    question as it stands and judged like the others, but the rule need only be in one of the two.
    """

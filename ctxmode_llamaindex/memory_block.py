"""An add-on for LlamaIndex's own `Memory`, which keeps the window and hands over what it evicts."""

from typing import Any

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import BaseMemoryBlock
from pydantic import PrivateAttr

from ctxmode import InputError, Policy, Session
from ctxmode.bridge import SessionPool, twin
from ctxmode_llamaindex.messages import GivenMessage
from ctxmode_llamaindex.models import limited, policy_for
from ctxmode_llamaindex.views import View, for_any_client, pool_of, to_dicts

_DEFAULT_TOKENS = 2000


class CtxModeMemoryBlock(BaseMemoryBlock[list[ChatMessage]]):
    """Puts the rules, the summaries and the relevant parts of evicted turns ahead of the history.

    It takes at most `token_limit` tokens: by default the policy's budget, or 2,000 without one.
    Without a `session_id` it goes by that of each `Memory`, so that one block can serve many. The
    other keywords are those of `ctxmode.Session`.
    """

    _pool: SessionPool[GivenMessage] = PrivateAttr()
    _session_id: str | None = PrivateAttr()
    _user: str | None = PrivateAttr()

    def __init__(
        self,
        session_id: str | None = None,
        *,
        token_limit: int | None = None,
        policy: Policy | None = None,
        user: str | None = None,
        name: str = "ctxmode",
        **options: Any,
    ) -> None:
        own = {key: options.pop(key) for key in BaseMemoryBlock.model_fields if key in options}
        super().__init__(name=name, **own)
        if token_limit is None and policy is None:
            token_limit = _DEFAULT_TOKENS
        self._pool = pool_of(policy=limited(policy_for(None, policy), token_limit), **options)
        self._session_id, self._user = session_id, user

    def session(self, session_id: str | None = None) -> Session:
        """The evicted part of a conversation, by the `session_id` of its `Memory`."""
        name = self._session_id or session_id
        if name is None:
            raise InputError("CtxModeMemoryBlock needs a session_id: its own, or its Memory's.")
        return self._pool.session(name, self._user)

    async def aput(
        self,
        messages: list[ChatMessage],
        from_short_term_memory: bool = False,
        session_id: str | None = None,
    ) -> None:
        # The base class passes the session on by writing it into the messages.
        if self.accept_short_term_memory or not from_short_term_memory:
            await self.session(session_id).aadd(to_dicts(messages))

    async def _aput(self, messages: list[ChatMessage]) -> None:
        await self.aput(messages)

    async def _aget(
        self, messages: list[ChatMessage] | None = None, **block_kwargs: Any
    ) -> list[ChatMessage]:
        asked = [message.content for message in messages or () if message.role == "user"]
        session = self.session(block_kwargs.get("session_id"))
        return await twin(_past)(session, asked[-1] if asked else None)


def _past(session: Session, question: str | None) -> list[ChatMessage]:
    """As turns, because text would become a second system message beside the engine's."""
    # The question is counted although the host sends it, so a long one only guides by its start.
    start = question and question[: session.policy.budget // 8]
    request: dict[str, Any] = {"question": start, "layout": "history", "reserve": 0}
    prompt = for_any_client(session, session.assemble, request)
    return View.of(session, request, prompt, any_client=True).messages

"""An add-on for LlamaIndex's own `Memory`, which keeps the window and hands over what it evicts.

`Memory` does not tell a block of `reset` or `set`. So whenever it asks for the block's content, the
block compares what it holds with the messages that the `Memory` has archived.
"""

from functools import partial
from typing import Any

from cachetools import LRUCache
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import BaseMemoryBlock, Memory
from llama_index.core.storage.chat_store.base_db import MessageStatus
from pydantic import PrivateAttr

from ctxmode import InputError, Policy, Session
from ctxmode.bridge import Host, SessionPool, policy_for, twin
from ctxmode.messages import digest, role_of
from ctxmode_llamaindex import internals
from ctxmode_llamaindex.messages import GivenMessage
from ctxmode_llamaindex.models import limited, spec_of
from ctxmode_llamaindex.tracing import traced
from ctxmode_llamaindex.turns import User, user_of
from ctxmode_llamaindex.views import View, pool_of, respelling, to_dicts, with_room_for

_DEFAULT_TOKENS = 2000
_MEMORIES_KEPT = 100_000


class CtxModeMemoryBlock(BaseMemoryBlock[list[ChatMessage]]):
    """Puts the rules, the summaries and the relevant parts of evicted turns ahead of the history.

    It takes at most `token_limit` tokens: by default the policy's budget, or 2,000 without one.
    Without a `session_id` it goes by that of each `Memory`, so that one block can serve many. The
    other keywords are those of `CtxModeMemory`.
    """

    _pool: SessionPool[GivenMessage] = PrivateAttr()
    _session_id: str | None = PrivateAttr()
    _user: User = PrivateAttr()
    _stored: bool = PrivateAttr()
    _trace_text: bool = PrivateAttr()
    _handed: LRUCache[str, tuple[int, bool]] = PrivateAttr()
    """By the id of a `Memory`: how many messages it should have archived, and whether that count
    goes back to a comparison with them."""

    def __init__(
        self,
        session_id: str | None = None,
        *,
        token_limit: int | None = None,
        policy: Policy | None = None,
        user: User = None,
        name: str = "ctxmode",
        trace_text: bool = False,
        **options: Any,
    ) -> None:
        own = {key: options.pop(key) for key in BaseMemoryBlock.model_fields if key in options}
        super().__init__(name=name, **own)
        if token_limit is None and policy is None:
            token_limit = _DEFAULT_TOKENS
        policy = policy_for(limited(policy, token_limit), None, spec_of(options.get("llm")))
        self._pool, self._stored = (
            pool_of(policy=policy, **options),
            options.get("store") is not None,
        )
        self._session_id, self._user, self._trace_text = session_id, user, trace_text
        self._handed = LRUCache(_MEMORIES_KEPT)

    def session(self, session_id: str | None = None) -> Session:
        """The evicted part of a conversation, by the `session_id` of its `Memory`."""
        name = self._session_id or session_id
        if name is None:
            raise InputError("CtxModeMemoryBlock needs a session_id: its own, or its Memory's.")
        return self._pool.session(name, user_of(self._user, name))

    def delete(self, memory: Memory) -> None:
        """Delete a conversation from its `Memory` and from ctxmode's store."""
        self.session(memory.session_id).clear()
        memory.reset()

    async def adelete(self, memory: Memory) -> None:
        await self.session(memory.session_id).aclear()
        await memory.areset()

    async def aput(
        self,
        messages: list[ChatMessage],
        from_short_term_memory: bool = False,
        session_id: str | None = None,
    ) -> None:
        # The base class passes the session on by writing it into the messages.
        if self.accept_short_term_memory or not from_short_term_memory:
            await self.session(session_id).aadd(to_dicts(messages))
        if from_short_term_memory and session_id is not None:
            count, compared = self._handed.get(session_id, (0, False))
            self._handed[session_id] = count + len(messages), compared

    async def _aput(self, messages: list[ChatMessage]) -> None:
        await self.aput(messages)

    async def _aget(
        self, messages: list[ChatMessage] | None = None, **block_kwargs: Any
    ) -> list[ChatMessage]:
        memory = internals.asking_memory()
        asked = [message.content for message in messages or () if message.role == "user"]
        host = Host(self.session(block_kwargs.get("session_id")))
        host.traced = partial(traced, text=self._trace_text)
        if memory and self.accept_short_term_memory:
            await self._follow(memory, host)
        return await twin(_past)(host, asked[-1] if asked else None)

    async def _follow(self, memory: Memory, host: Host) -> None:
        key = memory.session_id
        count = await memory.sql_store.count_messages(key, MessageStatus.ARCHIVED)
        expected, compared = self._handed.get(key, (0, False))
        # Another process may have reset a chat store on disk. One in memory has just begun, and
        # says nothing of what was stored before.
        shared = internals.outlives_process(memory) and host.session.id == key
        if count != expected or (shared and not compared):
            archived = await memory.aget_all(MessageStatus.ARCHIVED)
            await twin(self._hold_only)(host, archived)
        self._handed[key] = count, True

    def _hold_only(self, host: Host, archived: list[ChatMessage]) -> None:
        given, logged = to_dicts(archived), host.session.messages()
        new, old = ([digest(m) for m in one if role_of(m) != "system"] for one in (given, logged))
        if new[: len(old)] != old and not self._stored:
            host.session.clear()
        elif new[:1] != old[:1] or len(new) < len(old):
            host.set_aside()
        if given:
            host.session.reconcile(given)


def _past(host: Host, question: str | None) -> list[ChatMessage]:
    """As turns, because text would become a second system message beside the engine's."""
    # The question is counted although the engine sends it, so a long one only guides by its start.
    start = question and question[: host.session.policy.budget // 8]
    request: dict[str, Any] = {"question": start, "layout": "history", "reserve": 0}
    prompt = with_room_for(respelling, host, host.assemble, request)
    return View.of(host, request, prompt, None).messages

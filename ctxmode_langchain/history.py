"""The history for `RunnableWithMessageHistory`."""

from collections.abc import Hashable, Sequence
from typing import Any, Unpack

from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import BaseMessage, SystemMessage
from langchain_core.runnables import ensure_config

from ctxmode import Session
from ctxmode.bridge import Host, check_reserve, twin
from ctxmode_langchain.messages import from_dict, listed, to_dicts
from ctxmode_langchain.models import Options, core_options
from ctxmode_langchain.prompts import messages_of
from ctxmode_langchain.runs import run_of
from ctxmode_langchain.views import Viewed, marked, unmarked


class CtxModeChatMessageHistory(BaseChatMessageHistory, Viewed):
    """A history that keeps every message, and gives a chain only what fits.

    It sees neither the chain's template nor the question, and leaves `reserve` tokens for them: by
    default a quarter of the budget. The other keywords are those of `Session`.
    """

    def __init__(
        self,
        session_id: str | None = None,
        *,
        reserve: int | None = None,
        **options: Unpack[Options],
    ) -> None:
        check_reserve(reserve)
        self.session = Session(session_id, **core_options(options))
        self._reserve = reserve

    @property
    def messages(self) -> list[BaseMessage]:
        """The whole transcript; but to the chain that this history is wrapped around, `view()`."""
        if ensure_config()["configurable"].get("message_history") is not self:
            return [from_dict(message) for message in self.session.messages()]
        # The wrapper reads again after the call, and finds the new input by this list's length.
        notes = _notes()
        if self not in notes:
            notes[self] = self.view()
        return list(notes[self])

    @messages.setter
    def messages(self, messages: Sequence[BaseMessage]) -> None:
        self.session.reconcile(to_dicts(unmarked(listed(messages))))
        _notes().pop(self, None)

    def view(self, question: str | None = None) -> list[BaseMessage]:
        """The past within the budget. Given the question, it also recalls what that needs."""
        host = Host(self.session)
        reserve = host.room("template") if self._reserve is None else self._reserve
        prompt = self.session.assemble(question, reserve=reserve, layout="history")
        system = host.system_prompt()
        return marked([*([SystemMessage(system)] if system else []), *messages_of(prompt)])

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        _notes().pop(self, None)
        self.session.add(to_dicts(unmarked(listed(messages))))

    def clear(self) -> None:
        _notes().pop(self, None)
        self.session.clear()

    async def aget_messages(self) -> list[BaseMessage]:
        return await twin(lambda: self.messages)()

    aview = twin(view)


def _notes() -> dict[Hashable, Any]:
    """Those of the outermost run, so that one history can serve calls that overlap or fail."""
    run = run_of(ensure_config())
    return [*run.outwards()][-1].notes if run else {}

"""The memory for classic chains."""

import re
from typing import Any, Unpack

from langchain_classic.memory.chat_memory import BaseChatMemory
from langchain_classic.memory.utils import get_prompt_input_key
from langchain_core.messages import BaseMessage, SystemMessage, get_buffer_string

from ctxmode import InputError, Session
from ctxmode.bridge import Host, check_reserve, twin
from ctxmode_langchain.history import CtxModeChatMessageHistory
from ctxmode_langchain.models import Options
from ctxmode_langchain.prompts import messages_of


class CtxModeMemory(BaseChatMemory):
    """Takes the place of `ConversationBufferMemory` and its kin, with their keywords.

    It sees the chain's inputs but not its template, and leaves `reserve` tokens for that: by
    default a quarter of the budget, and where the input is `question`, as in retrieval chains,
    room for documents too. The other keywords are those of `Session`.
    """

    chat_memory: CtxModeChatMessageHistory
    memory_key: str = "history"
    human_prefix: str = "Human"
    ai_prefix: str = "AI"
    reserve: int | None = None

    def __init__(
        self,
        session_id: str | None = None,
        *,
        chat_memory: CtxModeChatMessageHistory | None = None,
        memory_key: str = "history",
        input_key: str | None = None,
        output_key: str | None = None,
        return_messages: bool = False,
        human_prefix: str = "Human",
        ai_prefix: str = "AI",
        reserve: int | None = None,
        **options: Unpack[Options],
    ) -> None:
        check_reserve(reserve)
        if chat_memory is None:
            chat_memory = CtxModeChatMessageHistory(session_id, **options)
        elif not isinstance(chat_memory, CtxModeChatMessageHistory):
            raise InputError(
                "chat_memory must be a CtxModeChatMessageHistory. To bring in another kind, leave "
                "it out and call import_history(memory.session, history)."
            )
        elif session_id is not None or options:
            raise InputError("Give the session id and its options to chat_memory, not to both.")
        super().__init__(
            chat_memory=chat_memory,
            input_key=input_key,
            output_key=output_key,
            return_messages=return_messages,
        )
        self.memory_key = memory_key
        self.human_prefix = human_prefix
        self.ai_prefix = ai_prefix
        self.reserve = reserve

    @property
    def session(self) -> Session:
        return self.chat_memory.session

    @property
    def buffer(self) -> str | list[BaseMessage]:
        """The whole transcript, in the form that `return_messages` asks for."""
        return self.buffer_as_messages if self.return_messages else self.buffer_as_str

    @property
    def buffer_as_messages(self) -> list[BaseMessage]:
        return self.chat_memory.messages

    @property
    def buffer_as_str(self) -> str:
        return self._written(self.buffer_as_messages)

    @property
    def memory_variables(self) -> list[str]:
        return [self.memory_key]

    def load_memory_variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        key, host = self._question_key(inputs), Host(self.session)
        question = inputs.get(key) if key else None
        system = host.system_prompt()
        others = [
            value
            for name, value in inputs.items()
            if name not in (key, self.memory_key) and isinstance(value, str)
        ]
        reserve = self.reserve
        if reserve is None:
            reserve = host.room("documents" if key == "question" else "template")
        prompt = self.session.assemble(
            question if isinstance(question, str) else None,
            # Under this layout it is only counted, which is what the other inputs need.
            system="\n".join(filter(None, [system, *others])),
            reserve=reserve,
            layout="history",
        )
        messages = [*([SystemMessage(system)] if system else []), *messages_of(prompt)]
        return {self.memory_key: messages if self.return_messages else self._written(messages)}

    async def aload_memory_variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return await twin(self.load_memory_variables)(inputs)

    def _question_key(self, inputs: dict[str, Any]) -> str | None:
        if self.input_key or not inputs.keys() - {self.memory_key, "stop"}:
            return self.input_key
        try:
            return get_prompt_input_key(inputs, self.memory_variables)
        except ValueError:
            raise InputError(
                f"The chain has the inputs {', '.join(inputs)}. Name the user's with input_key."
            ) from None

    def _written(self, messages: list[BaseMessage]) -> str:
        """A line of a message that looks like a speaker's is indented, so that it is none."""
        speakers = map(re.escape, (self.human_prefix, self.ai_prefix, "System", "Tool"))
        forged = re.compile(rf"\n(?=(?:{'|'.join(speakers)}):)")
        return "\n".join(
            forged.sub("\n  ", get_buffer_string([message], self.human_prefix, self.ai_prefix))
            for message in messages
        )

"""Prompts and transcripts as lists of LlamaIndex's messages."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from llama_index.core.base.llms.types import ChatMessage, TextBlock
from llama_index.core.llms import LLM

from ctxmode import InputError, Prompt
from ctxmode.bridge import Dialect, Host, SessionPool, check_keywords
from ctxmode.languages import detect, load
from ctxmode.messages import Message, calls_of, checked
from ctxmode_llamaindex.clients import for_model, with_geminis_ids
from ctxmode_llamaindex.messages import GivenMessage, came_parsed, key_of, sendable_message, to_dict
from ctxmode_llamaindex.models import core_models
from ctxmode_llamaindex.text_tool_calls import as_calls, as_spoken, as_transcript


def pool_of(llm: Any = None, embedder: Any = None, **options: Any) -> SessionPool[GivenMessage]:
    """Sessions that take LlamaIndex's messages and models."""
    check_keywords(options)
    return SessionPool(Dialect(to_dict, key_of), **core_models(llm, embedder), **options)


def checked_examples(examples: Sequence[str]) -> list[str]:
    if not isinstance(examples, list | tuple) or not all(isinstance(e, str) for e in examples):
        raise InputError("examples must be a list of texts.")
    return list(examples)


class Verbatim(ChatMessage):
    """Context engines make a template of the history. This message has no variables in it."""

    def get_template_vars(self) -> list[str]:
        return []

    def format_vars(self, **kwargs: Any) -> Self:
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ChatMessage) and dict(self) == dict(other)


def respelling(host: Host, prompt: Prompt) -> int:
    """The tokens that a prompt gains when the arguments of its calls become dicts.

    Every client takes a dict, and some nothing else; but OpenAI's spells it out at length.
    """
    count = host.counter.message
    return sum(
        count(message | {"tool_calls": [*map(_respelled, calls)]}) - count(message)
        for message, source in zip(prompt.messages, prompt.sources, strict=True)
        if (calls := calls_of(message)) and not came_parsed(source)
    )


def _respelled(call: dict[str, Any]) -> dict[str, Any]:
    arguments = json.dumps(json.loads(call["function"]["arguments"]))
    return call | {"function": call["function"] | {"arguments": arguments}}


def with_room_for(
    surplus: Callable[[Host, Prompt], int],
    host: Host,
    assemble: Callable[..., Prompt],
    request: dict[str, Any],
) -> Prompt:
    """A prompt that still fits with what its receiver counts beyond ctxmode's figure."""
    reserve, allowed = request["reserve"], 0
    while True:
        prompt = assemble(**request | {"reserve": reserve + allowed})
        extra = surplus(host, prompt)
        if extra <= allowed or prompt.tokens + extra <= prompt.report.limit + allowed:
            return prompt
        # In steps: a smaller prompt has a smaller surplus, and the whole may exceed the budget.
        allowed = min(extra, allowed + max(prompt.tokens // 4, 1))


def prompt_messages(prompt: Prompt, llm: LLM | None, *, cached: bool = False) -> list[ChatMessage]:
    """New objects every time, because agents change the messages that they get.

    Without a model they suit any client, and the prompt needs room for `respelling`.
    """
    heard = as_spoken(prompt.messages, prompt.sources)
    messages = [
        sendable_message(message, None if spoken else source, parse=llm is None)
        for (message, spoken), source in zip(heard, prompt.sources, strict=True)
    ]
    messages = with_geminis_ids(messages, prompt.sources)
    return for_model(llm, messages, cached=cached) if llm else messages


def to_dicts(messages: Iterable[GivenMessage]) -> list[Message]:
    """Chat dicts for `Session.add`, from LlamaIndex's messages."""
    return [to_dict(message) for message in as_calls(list(messages))]


def from_dicts(messages: Iterable[Mapping[str, Any]]) -> list[ChatMessage]:
    """LlamaIndex's messages, from chat dicts such as those of `Session.messages`."""
    stored = [checked(message, f"Message {number}") for number, message in enumerate(messages, 1)]
    return list(as_transcript(stored))


def _ending_on_the_reply(
    messages: list[ChatMessage], sources: list[Message | None]
) -> tuple[list[ChatMessage], list[Message | None]]:
    """Callers read the answer off the end of the list, so a closing note goes before its turn."""
    asked = [n for n, source in enumerate(sources) if source and source["role"] == "user"]
    if not asked or sources[-2:] != [None, None] or messages[-2].role != "user":
        return messages, sources
    order = [*range(asked[-1]), -2, -1, *range(asked[-1], len(messages) - 2)]
    return [messages[n] for n in order], [sources[n] for n in order]


@dataclass(frozen=True)
class View:
    """What a memory handed to its host, and the request that it was built from."""

    request: dict[str, Any]
    prompt: Prompt
    messages: list[ChatMessage]
    sources: list[Message | None]
    """For each message, the one in the log that it was made from."""

    @classmethod
    def of(
        cls,
        host: Host,
        request: dict[str, Any],
        prompt: Prompt,
        llm: LLM | None,
        *,
        cached: bool = False,
    ) -> Self:
        messages, sources = prompt_messages(prompt, llm, cached=cached), list(prompt.sources)
        layout, system = request["layout"], ""
        if layout == "history":
            system = host.system_prompt()
        elif layout == "user" and messages[0].role == "system":
            system, sources = messages.pop(0).content or "", sources[1:]
        if layout == "history" and request.get("question") is None:
            messages, sources = _ending_on_the_reply(messages, sources)
        # The host may add a system message of its own, or drop ours. A user turn always survives.
        if system and messages:
            messages[0].blocks.insert(0, TextBlock(text=f"{system}\n\n"))
        elif system:
            noted = load(detect(system), "labels")["fillers"]["noted"]
            messages = [ChatMessage(system, role="user"), ChatMessage(noted, role="assistant")]
            sources = [None, None]
        if layout == "history":
            messages = [Verbatim.model_construct(**dict(message)) for message in messages]
        return cls(request, prompt, messages, sources)

    def as_logged(self, given: Sequence[GivenMessage]) -> list[GivenMessage]:
        """A list in which this view's messages are replaced by those that they were made from."""
        made_from = dict(zip(map(id, self.messages), self.sources, strict=True))
        found = (made_from.get(id(message), message) for message in given)
        return [message for message in found if message is not None]

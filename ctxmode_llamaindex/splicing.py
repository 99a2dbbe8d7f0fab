"""Finding the memory's place in a prompt that an engine has written, and fitting the rest to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from llama_index.core.base.llms.generic_utils import messages_to_history_str
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.llms import LLM
from llama_index.core.schema import MetadataMode, NodeWithScore

from ctxmode import Policy, Reference
from ctxmode.bridge import chosen_references
from ctxmode_llamaindex.markers import with_text

Given = str | Sequence[ChatMessage]


@dataclass(frozen=True)
class Splice:
    around: list[ChatMessage]
    """The prompt without the memory's part."""
    join: Callable[[list[ChatMessage]], Given]
    """The prompt with these messages as that part."""


def in_place_of(given: Given, view: list[ChatMessage]) -> Splice | None:
    """Where the view that the memory gave the engine stands."""
    if isinstance(given, str):
        before, found, after = given.partition(messages_to_history_str(view))
        rest = [ChatMessage(before + after)]
        splice = Splice(rest, lambda new: before + messages_to_history_str(new) + after)
        return splice if found else None
    messages = list(given)
    starts = (n for n in range(len(messages)) if messages[n : n + len(view)] == view)
    if (start := next(starts, None)) is not None:
        head, tail = messages[:start], messages[start + len(view) :]
        return Splice([*head, *tail], lambda new: [*head, *new, *tail])
    # The engines that rephrase a question write the history into one message.
    if messages and (inner := in_place_of(messages[-1].content or "", view)):
        head, role = messages[:-1], messages[-1].role
        return Splice(
            [*head, *inner.around], lambda new: [*head, ChatMessage(inner.join(new), role=role)]
        )
    return None


def before_the_question(given: Given, llm: LLM, said: str = "") -> Splice:
    """For a prompt that has no history. `said` is the user's message, if the prompt rewords it."""
    lead = f"{said}\n\n" if said and not holds(given, said) else ""
    if not isinstance(given, str):
        *head, last = given
        last = with_text(last, lead + (last.content or "")) if lead else last
        return Splice([*head, last], lambda new: [*head, *new, last])
    # A local model's prompt opens with the tokens of its chat template.
    opening = llm.completion_to_prompt("\0").partition("\0")[0] if llm.completion_to_prompt else ""
    opening = opening if given.startswith(opening) else ""
    rest = lead + given.removeprefix(opening)
    return Splice(
        [ChatMessage(opening + rest)],
        lambda new: opening + "\n\n".join(filter(None, [messages_to_history_str(new), rest])),
    )


def holds(given: Given, text: str) -> bool:
    texts = [given] if isinstance(given, str) else [message.content or "" for message in given]
    return any(text in one for one in texts)


def replaced(given: Given, old: str, new: str) -> Given:
    if isinstance(given, str):
        return given.replace(old, new, 1)
    messages = list(given)
    place = next(n for n, message in enumerate(messages) if old in (message.content or ""))
    messages[place] = with_text(
        messages[place], (messages[place].content or "").replace(old, new, 1)
    )
    return messages


def best_of(
    documents: str, nodes: Sequence[NodeWithScore], question: str, policy: Policy, tokens: int
) -> str:
    """An engine's retrieved text, cut to these tokens: the worst nodes go first."""
    texts = [found.node.get_content(MetadataMode.LLM).strip() for found in nodes]
    references = [
        Reference(text, "", found.score) for text, found in zip(texts, nodes, strict=True)
    ]
    if "\n\n".join(filter(None, texts)) != documents:
        references = [Reference(documents)]
    every = policy.replace(references=len(references))
    chosen = sorted(chosen_references(question, references, every, tokens), key=lambda c: c[0])
    return "\n\n".join(reference.text for _, reference in chosen)

"""Which human messages hold the user's words, and which a template or a middleware wrote.

The user's are those that the outermost run was given. What was added on the way to the model is
context, however imperative it sounds.
"""

import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages

from ctxmode.messages import text_of
from ctxmode_langchain.runs import Run

_QUESTION_KEYS = ("question", "input", "query")
_LOOKED_BACK = 200
_SHORTEST_QUOTED = 8
"""In UTF-8 bytes. A shorter input, such as an id, may stand in a message by chance."""
_COMPARED_CHARS = 2000


def messages_in(given: Any) -> Sequence[Any]:
    """Those of a graph's state or a chain's input, in any form that LangChain takes."""
    found = (
        given.get("messages") if isinstance(given, Mapping) else getattr(given, "messages", given)
    )
    if isinstance(found, list):
        return found
    return [] if found is None or found is given else [found]


def _typed(given: Any) -> list[str]:
    """The questions at the end of a run's input."""
    if messages := messages_in(given):
        return _last_questions(messages)
    fields = given if isinstance(given, Mapping) else {"input": given}
    texts = {key: value for key, value in fields.items() if isinstance(value, str)}
    question = next((texts.pop(key) for key in _QUESTION_KEYS if key in texts), "")
    # One that another field holds may be no more than a search made from the user's message.
    alone = not any(question in other for other in texts.values())
    return [question] * (alone and len(question.encode(errors="replace")) >= _SHORTEST_QUOTED)


def _last_questions(given: Sequence[Any]) -> list[str]:
    questions: list[str] = []
    for item in reversed(given[-_LOOKED_BACK:]):
        try:
            (message,) = convert_to_messages([item])
        except (ValueError, TypeError, KeyError, NotImplementedError):  # A list of something else.
            return []
        if _is_answer(message):
            break
        if isinstance(message, HumanMessage):
            questions.insert(0, _text(message))
    return questions


def _is_answer(message: BaseMessage) -> bool:
    return isinstance(message, AIMessage) and not message.tool_calls


def _text(message: BaseMessage) -> str:
    return text_of({"content": message.content})


def _open_turn(messages: Sequence[BaseMessage]) -> int:
    """The place after the last answer."""
    for place in reversed(range(max(len(messages) - _LOOKED_BACK, 0), len(messages))):
        if _is_answer(messages[place]):
            return place + 1
    return max(len(messages) - _LOOKED_BACK, 0)


def _humans(messages: Sequence[BaseMessage], first: int) -> dict[int, str]:
    places = range(max(first, len(messages) - _LOOKED_BACK, 0), len(messages))
    return {n: _text(messages[n]) for n in places if isinstance(messages[n], HumanMessage)}


def _found(typed: str, messages: Sequence[BaseMessage]) -> tuple[int, tuple[int, int]] | None:
    """The message that holds a question, and the question's span in it."""
    latest = _humans(messages, _open_turn(messages))
    if (place := _equal(typed, latest)) is not None:
        return place, (0, len(typed))
    whole_words = re.compile(rf"(?<![A-Za-z0-9]){re.escape(typed)}(?![A-Za-z0-9])")
    for place, text in latest.items() if typed.strip() else ():
        if typed in text and (spans := [match.span() for match in whole_words.finditer(text)]):
            return place, spans[-1]
    # In a graph of several agents, others may have answered it already.
    place = _equal(typed, _humans(messages, 0))
    return None if place is None else (place, (0, len(typed)))


def _equal(typed: str, texts: dict[int, str]) -> int | None:
    return next((place for place in reversed(texts) if texts[place] == typed), None)


def holds_the_question(messages: Sequence[BaseMessage], run: Run) -> bool | None:
    """Whether the list has what the outermost graph was asked. None if that was no message."""
    graphs = [one.parent for one in run.outwards() if one.kind in ("node", "sent") and one.parent]
    typed = _typed(graphs[-1].inputs) if graphs and messages_in(graphs[-1].inputs) else []
    return _found(typed[-1], messages) is not None if typed else None


def attributed(messages: list[BaseMessage], run: Run | None) -> list[BaseMessage]:
    """The list, with what the user did not write in its last turn marked as such."""
    if run is None:
        return messages
    for outer in reversed([*run.outwards()]):
        typed = _typed(outer.inputs)
        own = dict(filter(None, (_found(text, messages) for text in typed)))
        # A question that is nowhere was rewritten, as by redaction, and is still the user's.
        if len(own) < len(typed) and outer is run.graph and messages_in(outer.inputs):
            latest = _humans(messages, _open_turn(messages))
            for text in (text for text in typed if _found(text, messages) is None):
                own |= _most_like(text, {n: latest[n] for n in latest if n not in own})
        if own:
            return _marked(messages, own)
    return messages


def _most_like(typed: str, texts: dict[int, str]) -> dict[int, tuple[int, int]]:
    def likeness(place: int) -> float:
        pair = typed[:_COMPARED_CHARS], texts[place][:_COMPARED_CHARS]
        return SequenceMatcher(None, *pair).ratio()

    return {place: (0, len(texts[place])) for place in sorted(texts, key=likeness)[-1:]}


def _marked(messages: list[BaseMessage], own: dict[int, tuple[int, int]]) -> list[BaseMessage]:
    changed = {}
    for place, text in _humans(messages, _open_turn(messages[: min(own)])).items():
        if "own_words" not in messages[place].additional_kwargs and own.get(place) != (
            0,
            len(text),
        ):
            changed[place] = with_own_words(
                messages[place], [*own[place]] if place in own else False
            )
    messages = list(messages) if changed else messages
    for place, message in changed.items():
        messages[place] = message
    return messages


def with_own_words(message: BaseMessage, own: list[int] | bool) -> BaseMessage:
    kwargs = message.additional_kwargs | {"own_words": own}
    return message.model_copy(update={"additional_kwargs": kwargs})

"""Messages that earlier middleware put into one request, and not into the agent's state.

They are no part of the conversation, so they stay out of the log and go back into the prompt.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from langchain_core.messages import BaseMessage, HumanMessage, merge_message_runs

from ctxmode_langchain.authorship import with_own_words
from ctxmode_langchain.prompts import is_system


@dataclass
class Insertions:
    opening: list[BaseMessage] = field(default_factory=list)
    before_question: list[BaseMessage] = field(default_factory=list)
    after_question: list[BaseMessage] = field(default_factory=list)
    closing: list[BaseMessage] = field(default_factory=list)

    @property
    def messages(self) -> list[BaseMessage]:
        return [*self.opening, *self.before_question, *self.after_question, *self.closing]

    def put_into(self, prompt: list[BaseMessage]) -> list[BaseMessage]:
        """`prompt` has no system message. Human messages that come to stand together are joined."""
        if not self.messages:
            return prompt
        asked = max(n for n, message in enumerate(prompt) if isinstance(message, HumanMessage))
        question = [*self.before_question, prompt[asked], *self.after_question]
        whole = [*self.opening, *prompt[:asked], *question, *prompt[asked + 1 :], *self.closing]
        joined: list[BaseMessage] = merge_message_runs(whole, chunk_separator="\n\n")
        return joined


def separated(
    request: Sequence[BaseMessage], state: Sequence[BaseMessage]
) -> tuple[list[BaseMessage], Insertions]:
    """The conversation in a request, and what was inserted into it."""
    known = {message.id for message in state}
    question = next((m.id for m in reversed(state) if isinstance(m, HumanMessage)), None)
    ids = [message.id for message in request]
    if question is None or question not in ids:  # Made anew, so ids tell nothing.
        return list(request), Insertions()
    if not known <= set(ids):
        # A stranger may be a rewritten message of the state, and has to keep its place.
        return [
            with_own_words(m, False) if isinstance(m, HumanMessage) and m.id not in known else m
            for m in request
        ], Insertions()
    own = [place for place, name in enumerate(ids) if name in known]
    asked, found, conversation = ids.index(question), Insertions(), []
    for place, message in enumerate(request):
        if (
            message.id in known
            or is_system(message)
            or (message.type == "tool" and place < own[-1])
        ):
            conversation.append(message)
        elif place < own[0]:
            found.opening.append(message)
        elif place > own[-1]:
            found.closing.append(message)
        else:
            (found.before_question if place < asked else found.after_question).append(message)
    return conversation, found

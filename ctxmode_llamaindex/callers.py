"""What each kind of caller needs of `get`, as keywords of `Session.assemble`.

SimpleChatEngine    get(initial_token_count=n)   the question is in the log, n tokens precede it
the other engines   get(input=question)          they add instructions, nodes and the question
a built-in agent    get(), then get(input=...)   the question is in the log; it adds its tools
any agent           get() after the answer       for the call that fills in its `output_cls`
"""

from typing import Any

from llama_index.core import Settings
from llama_index.core.chat_engine import CondensePlusContextChatEngine, ContextChatEngine

from ctxmode import Prompt
from ctxmode.bridge import Host
from ctxmode.bridge.unseen import prefix_room
from ctxmode.messages import Message, calls_of, role_of, text_of
from ctxmode_llamaindex.models import spec_of
from ctxmode_llamaindex.structured import output_reserve
from ctxmode_llamaindex.turns import Exchange, Turn
from ctxmode_llamaindex.views import respelling


def is_running(turn: Turn, exchange: Exchange, host: Host, question: str | None) -> bool:
    """Whether the question that the caller means is in the log, and waits for its answer."""
    if turn.kind == "agent":  # A run that is resumed from a saved context has put no question.
        return exchange.asked is not None or (not exchange.answered and host.awaits_reply())
    if turn.kind != "application":
        return exchange.asked is not None
    asked = exchange.asked or host.last_said() or {}
    if question is not None and (asked.get("role") != "user" or text_of(asked) != question):
        return False
    if host.awaits_reply():
        return True
    # Another request's turn may stand after it, or it was answered through the session.
    if exchange.asked and not _is_open(exchange.asked, host.session.messages()):
        exchange.asked = None
    return exchange.asked is not None


def _is_open(question: Message, logged: list[Message]) -> bool:
    answered = False
    for message in reversed(logged):
        if role_of(message) != "user":
            answered |= role_of(message) == "assistant" and not calls_of(message)
        elif text_of(message) == text_of(question):
            return not answered
        else:
            answered = False
    return False


def for_running_turn(prefix: int | None, unseen: int) -> dict[str, Any]:
    if prefix is None:
        return {"layout": "user", "reserve": unseen}
    if not prefix:
        return {"layout": "system", "reserve": 0}
    return {"layout": "user", "system": "", "reserve": prefix_room(prefix)}


def for_history(turn: Turn, host: Host, question: str | None, unseen: int) -> dict[str, Any]:
    if turn.agent is not None:
        # A workflow's own way of structuring the output goes before its agent's.
        own = turn.runner.output_cls or turn.runner.structured_output_fn
        schema = (turn.runner if own else turn.agent).output_cls
        unseen = output_reserve(host, turn.agent.system_prompt, schema) if schema else 0
    return {"question": question, "layout": "history", "reserve": unseen}


def surplus(turn: Turn, host: Host, prompt: Prompt) -> int:
    """How much more room a history takes in its receiver's own count.

    A Context engine gives its nodes what its tokenizer says is left of the model's window. Its
    default one needs half as many tokens again for Chinese.
    """
    if turn.llm is None:
        return respelling(host, prompt)
    packs = isinstance(turn.runner, ContextChatEngine | CondensePlusContextChatEngine)
    if not packs or not (model := spec_of(turn.llm)) or not model.window:
        return 0
    slack = max(model.window - host.session.policy.window, 0)
    if slack > 2 * prompt.tokens:
        return 0
    theirs = len(Settings.tokenizer("\n".join(map(text_of, prompt.messages))))
    return max(theirs - prompt.tokens - slack, 0)

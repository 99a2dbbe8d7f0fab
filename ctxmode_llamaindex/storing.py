"""Storing what an engine or agent puts, so that each answer stays with its own question."""

from ctxmode import Prompt
from ctxmode.blocks import is_signed
from ctxmode.bridge import Host, SessionPool
from ctxmode.messages import Message, blocks_of, calls_of, role_of
from ctxmode_llamaindex.markers import with_shown
from ctxmode_llamaindex.messages import GivenMessage
from ctxmode_llamaindex.models import spec_of
from ctxmode_llamaindex.turns import Exchange, Turn


def put(
    given: list[Message],
    turn: Turn,
    exchange: Exchange,
    host: Host,
    pool: SessionPool[GivenMessage],
) -> None:
    messages = [_annotated(message, turn, exchange) for message in given]
    roles = [message.get("role") for message in messages]
    if roles == ["user"] and exchange.sent:
        # Most engines store the question only after the model has answered it.
        sent, exchange.sent = exchange.sent, None
        if turn.kind != "application" and _is_deleted(host, sent):
            pool.last_session = None  # Its answer will find no question, and is dropped too.
        else:
            _ask_late(messages[0], host, pool)
    elif roles == ["user"]:
        host.ask(messages[0])
    elif exchange.asked and not {"user", "system"} & {*roles}:
        host.answer([exchange.asked], messages)
    else:
        host.session.add(messages)
    for message in messages:
        if role_of(message) == "user":
            exchange.asked, exchange.answered = message, False
        elif role_of(message) == "assistant" and not calls_of(message):
            exchange.asked, exchange.answered = None, True


def _annotated(message: Message, turn: Turn, exchange: Exchange) -> Message:
    """With what the turn knows of it, and LlamaIndex's message does not say."""
    if message["role"] == "user" and any(outer.kind == "agent" for outer in turn.enclosing()):
        return {"own_words": False} | message  # An agent wrote it, as a brief or as a query.
    if message.get("tool_call_id") in turn.failed_calls:
        return message | {"status": "error"}
    if any(map(is_signed, blocks_of(message))) and (model := spec_of(turn.llm)):
        message = message | {"model": model.name}  # Models differ in what thinking they take back.
    return with_shown(message) if exchange.markers else message


def _is_deleted(host: Host, sent: Prompt) -> bool:
    """Whether the conversation that a prompt drew on, or else its user, has gone since."""
    if not (sent.report.positions or sent.report.facts) or host.last_said():
        return False
    return bool(sent.report.positions) or not host.session.facts()


def _ask_late(question: Message, host: Host, pool: SessionPool[GivenMessage]) -> None:
    shown = pool.last_prompt()
    host.ask(question)
    if shown:  # The session may only now exist, which would look like a deletion.
        pool.remember(host.session, shown)

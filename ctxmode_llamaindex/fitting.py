"""What `CtxModeLLM` does with one prompt, by the kind of turn that it is called in."""

from dataclasses import dataclass, field
from typing import Any

from llama_index.core.llms import LLM, ChatMessage

from ctxmode import Prompt
from ctxmode.assembly.report import Note
from ctxmode.bridge import Host
from ctxmode.bridge.unseen import documents_room
from ctxmode_llamaindex import internals, splicing
from ctxmode_llamaindex.memory import CtxModeMemory
from ctxmode_llamaindex.messages import to_dict
from ctxmode_llamaindex.splicing import Given, Splice
from ctxmode_llamaindex.turns import Call, Turn
from ctxmode_llamaindex.views import View


@dataclass(frozen=True)
class Plan:
    llm: LLM
    host: Host
    request: dict[str, Any]
    splice: Splice
    limit: int
    """The budget that it was made for."""
    notes: list[Note] = field(default_factory=list)
    is_turn: bool = True
    """False for a query that an agent makes in the middle of its own turn."""

    def remade(self, prompt: Prompt) -> Given:
        prompt.report.notes.extend(self.notes)
        # The other engines put each question's nodes first, so nothing would be read again.
        cached = self.request["layout"] != "history"
        return self.splice.join(
            View.of(self.host, self.request, prompt, self.llm, cached=cached).messages
        )


def plan_for(given: Given, call: Call, llm: LLM, memory: CtxModeMemory) -> Plan | None:
    """None for a prompt in which the memory has no part."""
    turn, host = call.turn, memory._host(llm)
    exchange, owner = memory._exchange(turn), owner_of(turn, memory)
    view, question = exchange.view, turn.question
    request: dict[str, Any]
    if turn.kind == "query engine":
        request = {"question": question, "layout": "history", "examples": memory._examples}
    elif view and (view.messages or turn.kind == "chat engine"):
        request = view.request
        host = host if request["layout"] == "history" else memory._host(llm, exchange.asked)
    else:
        return None

    def spliced(prompt: Given) -> Splice | None:
        if view and view.messages:
            return splicing.in_place_of(prompt, view.messages)
        return splicing.before_the_question(prompt, llm, _users_message(turn))

    def size(splice: Splice) -> int:
        return sum(host.counter.message(to_dict(message)) for message in splice.around)

    if not given or (splice := spliced(given)) is None:
        return None
    limit, added, notes = host.limit(), size(splice), []
    if call.documents and splicing.holds(splice.around, call.documents):
        whole = host.counter.text(call.documents)
        wanted = view.prompt.tokens if view else limit
        if whole > (room := documents_room(limit, added - whole, wanted)):
            policy = host.session.policy
            best = splicing.best_of(call.documents, turn.nodes, question, policy, room)
            splice = spliced(splicing.replaced(given, call.documents, best)) or splice
            reason = f"they have {whole} tokens, and there is room for {room}"
            added, notes = size(splice), [Note("clipped", "the nodes", reason, setting="window")]
    # The question is counted in any case.
    reserve = max(added - host.counter.text(request.get("question") or ""), 0)
    is_turn = owner is None or owner.kind != "agent"
    return Plan(llm, host, request | {"reserve": reserve}, splice, limit, notes, is_turn)


def owner_of(turn: Turn, memory: CtxModeMemory) -> Turn | None:
    """The chat engine or agent around a query, if it stores this conversation's turn itself."""
    for outer in turn.enclosing() if turn.kind == "query engine" else ():
        held = internals.memory_of(outer.runner)
        same = isinstance(held, CtxModeMemory) and held._binding.is_same(memory._binding)
        if same or memory.session_id in outer.exchanges:
            return outer
    return None


def _users_message(turn: Turn) -> str:
    """A chat engine queries with a model's rewording of it."""
    around = turn.parent if turn.kind == "query engine" else None
    return around.question if around and around.kind == "chat engine" else ""


def keep_query(turn: Turn, memory: CtxModeMemory, answer: str | None) -> None:
    """Store a query and its answer. The answer is None if the stream was stopped or failed."""
    memory.put(ChatMessage(_users_message(turn) or turn.question))
    if answer is not None:
        memory.put(ChatMessage(answer, role="assistant"))

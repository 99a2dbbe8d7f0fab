"""What these tests say, and the engines that they say it to."""

from llama_index.core.llms import ChatMessage

from ctxmode import Policy, Store
from ctxmode_llamaindex import CtxModeLLM, CtxModeMemory
from tests.conformance.seam import Setup
from tests.conformance.seams_llamaindex import ENGINES
from tests.support.routes import Refusal
from tests.support.server import Reply

BUDGET = 1500
POLICY = Policy(window=BUDGET + 500, output_reserve=500, tokenizer="cl100k_base")
RULE = "Never book me on a night flight."
LONG = " ".join(f"Street {n} has a market, a museum and a walk by the water." for n in range(12))


def memory_of(session_id=None, **options):
    return CtxModeMemory.from_defaults(session_id, **{"policy": POLICY} | options)


def engine_of(kind, server, memory, llm=None, **settings):
    setup = Setup(server, POLICY, Store(), **settings)
    return ENGINES[kind](setup, llm or server.openai_like(), memory)


def turns(*texts):
    roles = ["user", "assistant"]
    return [ChatMessage(text, role=roles[n % 2]) for n, text in enumerate(texts)]


def long_talk(count=12, opening=RULE):
    later = (text for n in range(count) for text in (f"What is in town {n}?", LONG))
    return turns(opening, "Understood.", *later)


def texts(messages):
    return [message.content for message in messages]


def script(server, *replies):
    """Have the server give these replies in order. A pair is a tool's name and its arguments."""
    queue = [Reply(calls=[reply]) if isinstance(reply, tuple) else reply for reply in replies]
    server.respond = lambda request: queue.pop(0)


def down(request):
    raise Refusal("Down.", status=500)


class AsCompletion(CtxModeLLM):
    """The same server, as a model that takes one text."""

    def __init__(self, llm):
        super().__init__(llm, memory_of())

    @property
    def metadata(self):
        return self._llm.metadata.model_copy(update={"is_chat_model": False})

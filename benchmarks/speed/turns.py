"""A turn in ctxmode and in each peer: take the question, build the prompt, take the reply."""

from itertools import count, cycle, islice
from statistics import median, quantiles
from time import process_time

from ctxmode import Policy, Session
from ctxmode.evaluation import read_cases

BUDGET = 4000
POLICY = Policy(window=BUDGET, output_reserve=0, tokenizer="cl100k_base")
SUMMARY = "The two friends talked about their families, their work and their plans."


class Script:
    """The cases' own messages, over and over. Every fourth question is one about the past."""

    def __init__(self, path):
        cases = read_cases(path)
        self.texts = [message["content"] for case in cases for message in case.messages]
        self.questions = [probe.question for case in cases for probe in case.probes]

    def history(self, size, start=0):
        texts = islice(cycle(self.texts), start % len(self.texts), None)
        roles = islice(cycle(("user", "assistant")), size)
        return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]

    def turns(self, every=4):
        texts, questions = cycle(self.texts), cycle(self.questions)
        for number in count(1):
            # Numbered, so that no cache of counts has seen these texts in the history.
            question, reply = f"{next(texts)} ({number})", f"{next(texts)} ({number})"
            yield next(questions) if number % every == 0 else question, reply


def timed(contenders, script, turns, every=4):
    """The median and 99th percentile in ms of CPU. Contenders take turns, to share any noise."""
    times = {name: [] for name in contenders}
    for number, (question, reply) in enumerate(islice(script.turns(every), turns + 1)):
        for name, turn in contenders.items():
            start = process_time()
            turn(question, reply)
            times[name] += [1000 * (process_time() - start)] if number else []
    return {
        name: (median(some), quantiles(some, n=100, method="inclusive")[98])
        for name, some in times.items()
    }


def take_turn(session, question, reply):
    session.add({"role": "user", "content": question})
    session.assemble()
    session.add({"role": "assistant", "content": reply})


def ctxmode(history, store, name="chat", kept=True):
    def opened():
        return Session(name, policy=POLICY, store=store)

    session = opened()
    session.add(history)
    return lambda question, reply: take_turn(session if kept else opened(), question, reply)


def on_a_list(history, prompt_of):
    """For LangChain's helpers, which are given the whole list each turn."""
    from langchain_core.messages import AIMessage, HumanMessage, convert_to_messages

    messages = convert_to_messages([m | {"id": str(n)} for n, m in enumerate(history)])
    ids = map(str, count(len(messages)))

    def turn(question, reply):
        messages.append(HumanMessage(question, id=next(ids)))
        prompt_of(messages)
        messages.append(AIMessage(reply, id=next(ids)))

    return turn


def exact_count(messages):
    from tests.support.prompts import encoding

    return sum(4 + len(encoding().encode_ordinary(message.content)) for message in messages)


def trim(history, exact):
    from langchain_core.messages import trim_messages
    from langchain_core.messages.utils import count_tokens_approximately

    counter = exact_count if exact else count_tokens_approximately
    settings = {"max_tokens": BUDGET, "token_counter": counter, "start_on": "human"}
    return on_a_list(history, lambda messages: trim_messages(messages, **settings))


def scripted_model():
    from langchain_core.language_models import FakeListChatModel

    return FakeListChatModel(responses=[SUMMARY])


def summarization_middleware(history):
    from langchain.agents.middleware import SummarizationMiddleware

    middleware = SummarizationMiddleware(
        scripted_model(),
        trigger=("tokens", BUDGET),
        keep=("tokens", 1500),
        token_counter=exact_count,
        trim_tokens_to_summarize=None,
    )

    def prompt_of(messages):
        if update := middleware.before_model({"messages": messages}, None):
            messages[:] = update["messages"][1:]

    return on_a_list(history, prompt_of)


def langmem(history):
    from langmem.short_term import summarize_messages

    model, running = scripted_model(), [None]

    def prompt_of(messages):
        running[0] = summarize_messages(
            messages, running_summary=running[0], model=model, max_tokens=BUDGET
        ).running_summary

    return on_a_list(history, prompt_of)


def llamaindex_memory(history, folder):
    from llama_index.core.llms import ChatMessage
    from llama_index.core.memory import Memory

    uri = f"sqlite+aiosqlite:///{folder / 'memory.db'}" if folder else None
    memory = Memory.from_defaults(token_limit=BUDGET, async_database_uri=uri)
    for first in range(0, len(history), 50):
        memory.put_messages([ChatMessage(**message) for message in history[first : first + 50]])

    def turn(question, reply):
        memory.put(ChatMessage(role="user", content=question))
        memory.get()
        memory.put(ChatMessage(role="assistant", content=reply))

    return turn


def ctxmode_trimmer(history, store):
    from ctxmode_langchain import CtxModeTrimmer

    return on_a_list(history, CtxModeTrimmer(policy=POLICY, store=store, session_id="chat").invoke)


def ctxmode_middleware(history, store):
    from langchain.agents.middleware import ModelRequest, ModelResponse
    from langgraph.runtime import Runtime

    from ctxmode_langchain import CtxModeMiddleware

    middleware = CtxModeMiddleware(policy=POLICY, store=store, session_id="chat")
    model = scripted_model()

    def prompt_of(messages):
        request = ModelRequest(model=model, messages=messages, runtime=Runtime())
        middleware.wrap_model_call(request, lambda request: ModelResponse(result=[]))

    return on_a_list(history, prompt_of)

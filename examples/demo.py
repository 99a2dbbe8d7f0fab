"""One long conversation: a LangChain agent, then a snapshot, then a LlamaIndex chat engine.

    python examples/demo.py
    python examples/demo.py --base-url http://localhost:8080/v1 --model my-model

A server's key, if it needs one, is read from OPENAI_API_KEY.
"""

import argparse
import os
import sys
import tempfile
import textwrap
from itertools import cycle
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import FakeListChatModel
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.callbacks import CallbackManager, LlamaDebugHandler
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.llms import CompletionResponse, MockLLM
from llama_index.core.llms.callbacks import llm_completion_callback

from ctxmode import Policy, Session
from ctxmode_langchain import CtxModeMiddleware
from ctxmode_llamaindex import CtxModeMemory

SYSTEM = "You are a travel agent."
POLICY = Policy(window=1500, output_reserve=300)
RULE, BOOKING = "Never text me; email only.", "KX-48213"
CITIES = ["Porto", "Ghent", "Kraków", "Bergen", "Turin", "Tartu", "Graz", "Lyon"]
QUESTIONS = [
    "What is there to see in {} on a rainy day?",
    "How far is the station in {} from the old town?",
    "Is the market in {} open on Sundays?",
    "Which day trips start from {}?",
    "When is {} least crowded?",
]
REPLIES = [
    "The old town is compact, and most of the sights are within a short walk of the main square.",
    "Trams run every ten minutes, and a day ticket costs less than three single rides.",
    "Mornings are quietest. The covered market and the museums open early on most days.",
]


class ScriptedLLM(MockLLM):
    @llm_completion_callback()
    def complete(self, prompt, formatted=False, **kwargs):
        return CompletionResponse(text=REPLIES[len(prompt) % len(REPLIES)])


class Recorder(BaseCallbackHandler):
    def on_chat_model_start(self, serialized, messages, **kwargs):
        self.sent = [(message.type, message.text) for message in messages[0]]


def models(base_url, name):
    if base_url is None:
        print("The model is scripted: it gives stock replies. The frameworks are the real ones.")
        return FakeListChatModel(responses=REPLIES), ScriptedLLM()
    from langchain_openai import ChatOpenAI
    from llama_index.llms.openai_like import OpenAILike

    print(f"The model is {name}.")
    key = os.environ.get("OPENAI_API_KEY") or "none"
    shared = {"model": name, "api_key": key, "max_tokens": POLICY.output_reserve}
    chat = ChatOpenAI(base_url=base_url, **shared)
    return chat, OpenAILike(api_base=base_url, is_chat_model=True, **shared)


def through_langchain(model, questions, store):
    middleware, recorder = CtxModeMiddleware(policy=POLICY, store=store), Recorder()
    agent = create_agent(
        model, system_prompt=SYSTEM, middleware=[middleware], checkpointer=InMemorySaver()
    )
    config = {"configurable": {"thread_id": "trip"}, "callbacks": [recorder]}
    for question in questions:
        agent.invoke({"messages": [{"role": "user", "content": question}]}, config)
    show("LangChain agent", len(questions), recorder.sent, middleware.last_prompt("trip"))
    return middleware.session("trip")


def through_llamaindex(llm, questions, store):
    recorder = LlamaDebugHandler(print_trace_on_end=False)
    memory = CtxModeMemory.from_defaults("trip", policy=POLICY, store=store)
    engine = SimpleChatEngine.from_defaults(llm=llm, memory=memory, system_prompt=SYSTEM)
    llm.callback_manager = CallbackManager([recorder])
    for question in questions:
        reply = engine.chat(question)
    payloads = [start.payload for start, _ in recorder.get_llm_inputs_outputs()]
    messages = [payload["messages"] for payload in payloads if "messages" in payload][-1]
    sent = [(message.role.value, message.content) for message in messages]
    show("LlamaIndex chat engine", len(memory.get_all()) // 2, sent, memory.last_prompt)
    print(f"\nIts reply: {printable(str(reply))}")
    return "\n".join(text for _, text in sent)


def printable(text):
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def show(title, turn, sent, prompt):
    print(f"\n=== {title}: what the model was sent at turn {turn} ===\n")
    for role, text in sent:
        print(f"{role:>9} | " + textwrap.indent(printable(text), " " * 9 + " | ")[12:])
    print(f"\n{prompt.report}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--base-url", help="an OpenAI-compatible server")
    parser.add_argument("--model", help="the model's name on that server")
    arguments = parser.parse_args()
    if (arguments.base_url is None) != (arguments.model is None):
        parser.error("give both --base-url and --model, or neither")
    chat_model, llm = models(arguments.base_url, arguments.model)
    cities = cycle(CITIES)
    talk = [question.format(next(cities)) for question in QUESTIONS * 10]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        opening = f"My booking number is {BOOKING}. {RULE}"
        first = through_langchain(chat_model, [opening, *talk[:39]], folder / "first.db")
        first.snapshot(folder / "trip.json")
        second = Session.restore(folder / "trip.json", store=folder / "second.db")
        print(f"\nA snapshot took all {len(second.messages())} messages to another store.")
        sent = through_llamaindex(llm, [*talk[39:], "What is my booking number?"], second.store)
        first.store.close()
        second.store.close()
    print()
    for early in (RULE, BOOKING):
        print(f'"{early}" from turn 1 is {"still" if early in sent else "NOT"} in the prompt.')
    return 0 if RULE in sent and BOOKING in sent else 1


if __name__ == "__main__":
    sys.exit(main())

"""Hold long conversations with a real llama-server, through LangChain and through LlamaIndex.

    llama-server -m MODEL.gguf -c 2048 -np 1 --jinja --chat-template-file Qwen3.5-4B.jinja
    python benchmarks/llama_server.py --url http://127.0.0.1:8080/v1

Each framework runs with the server's window and with four times that. The figures are read from the
HTTP exchanges, so token counts are the server's own. Exits with 1 if a ctxmode run fails a check,
or if the server lets the controls through.
"""

import argparse
import json
import random
import sys
from dataclasses import dataclass, field
from itertools import count

import httpx
from chat_model import TIMEOUT_SECONDS
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.llms.openai_like import OpenAILike
from openai import APIStatusError

from ctxmode import Policy
from ctxmode.messages import text_of
from ctxmode_langchain import CtxModeMiddleware
from ctxmode_llamaindex import CtxModeLLM, CtxModeMemory

SYSTEM = "You help to plan a touring exhibition."
RULE = "Never book anything on a Sunday."
TURNS = 30
CLIENT = {"model": "local", "api_key": "unused", "temperature": 0, "max_tokens": 32}
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}

TOWNS = ["Leeds", "Ghent", "Porto", "Lyon", "Graz", "Malmo", "Turin", "Brno", "Cork", "Basel"]
REMARKS = [
    "The hall in {town} has {n} square metres, and its loading door opens on a side street.",
    "A carrier from {town} quoted {n} euros for the crates, with insurance but without unpacking.",
    "The curator in {town} would like {n} more catalogues for the schools that visit each morning.",
    "Last year the museum in {town} sold {n} tickets a day, mostly to families and to students.",
    "The lights in {town} are old, and an electrician thinks that {n} of the lamps need replacing.",
    "A newspaper in {town} asked for {n} words about the collection and two photographs of it.",
    "The hotel near the station in {town} has {n} rooms, and it is a short walk from the gallery.",
]
QUESTIONS = ["What should we do first?", "Is that a problem?", "How does that compare with {town}?"]


def conversation():
    pick = random.Random(0)
    yield f"We are taking a glass collection to ten towns. {RULE}"
    for turn in range(1, TURNS):
        town = TOWNS[turn // 3]
        remarks = (r.format(town=town, n=pick.randrange(40, 900)) for r in pick.sample(REMARKS, 3))
        yield " ".join([*remarks, pick.choice(QUESTIONS).format(town=pick.choice(TOWNS))])


@dataclass
class Wire:
    """Every request of one run, and what the server made of it."""

    url: str
    answered: list = field(default_factory=list)
    """The prompt's messages, and the usage."""
    refusals: list = field(default_factory=list)
    """The type of each error."""

    def options(self):
        client = httpx.Client(event_hooks={"response": [self._note]}, timeout=TIMEOUT_SECONDS)
        return CLIENT | {"http_client": client, "timeout": TIMEOUT_SECONDS, "max_retries": 0}

    def _note(self, response):
        body = json.loads(response.read())
        if response.is_success:
            self.answered.append((json.loads(response.request.content)["messages"], body["usage"]))
        else:
            self.refusals.append(body["error"]["type"])


def opening_hours(town: str) -> str:
    """Look up when the museum in a town is open."""
    return f"The museum in {town} is open from 10:00 to 18:00."


def langchain_agent(wire, policy):
    """A function that takes a turn, and the session. With no policy, the agent is left as it is."""
    # A tiny model cannot write a tool call, so every fifth turn comes with a scripted round.
    extra_body, turns = NO_THINKING | {"tool_choice": "none"}, count(1)
    middleware = [CtxModeMiddleware(policy=policy)] if policy else []
    agent = create_agent(
        ChatOpenAI(base_url=wire.url, extra_body=extra_body, **wire.options()),
        tools=[opening_hours],
        system_prompt=SYSTEM,
        middleware=middleware,
        checkpointer=InMemorySaver(),
    )

    def take_turn(text):
        turn, messages = next(turns), [HumanMessage(text)]
        if turn % 5 == 0:
            town = next(town for town in TOWNS if town in text)
            call = {"id": f"call_{turn}", "name": "opening_hours", "args": {"town": town}}
            result = ToolMessage(opening_hours(town), tool_call_id=call["id"])
            messages += [AIMessage("", tool_calls=[call]), result]
        agent.invoke({"messages": messages}, {"configurable": {"thread_id": "tour"}})

    return take_turn, middleware[0].session("tour") if policy else None


def llamaindex_engine(wire, policy):
    llm = OpenAILike(
        api_base=wire.url,
        is_chat_model=True,
        additional_kwargs={"extra_body": NO_THINKING},
        **wire.options(),
    )
    memory = CtxModeMemory(policy=policy)
    engine = SimpleChatEngine.from_defaults(
        llm=CtxModeLLM(llm, memory), memory=memory, system_prompt=SYSTEM
    )
    return engine.chat, memory.session


def run(name, host, url, policy):
    """Print a row of the table. Returns the refusals, and whether all else was as promised."""
    wire, said = Wire(url), []
    take_turn, session = host(wire, policy)
    for text in conversation():
        try:
            take_turn(text)
        except APIStatusError:
            break
        said.append(text)
    sizes = [usage["prompt_tokens"] for _, usage in wire.answered]
    cached = sum(usage["prompt_tokens_details"]["cached_tokens"] for _, usage in wire.answered)
    ruled = sum(any(RULE in text_of(m) for m in messages) for messages, _ in wire.answered)
    cells = (
        name,
        policy.window if policy else "",
        len(said),
        len(wire.refusals),
        f"{ruled} of {len(sizes)}",
        max(sizes, default=0),
        f"{cached} of {sum(sizes)} ({cached / max(sum(sizes), 1):.0%})",
    )
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
    logged = [text_of(m) for m in session.messages() if m["role"] == "user"] if session else []
    return wire.refusals, len(said) == TURNS and ruled == len(sizes) and logged == said


def refuses_second_system_message(url):
    messages = [{"role": role, "content": "Hello."} for role in ("system", "user") * 2]
    request = {"messages": messages, "max_tokens": 1}
    response = httpx.post(f"{url}/chat/completions", json=request, timeout=TIMEOUT_SECONDS)
    return response.is_error and "System message" in response.text


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--url", required=True, help="such as http://127.0.0.1:8080/v1")
    url = parser.parse_args().url.rstrip("/")
    settings = httpx.get(f"{url.removesuffix('/v1')}/props", timeout=TIMEOUT_SECONDS).json()
    window = settings["default_generation_settings"]["n_ctx"]
    if not refuses_second_system_message(url):
        sys.exit("The server takes a second system message. Start it with the Qwen3.5 template.")

    print(f"llama-server {settings['build_info']}, with a context of {window} tokens\n")
    print("| run | window | turns | refusals | rule present | largest prompt | cached tokens |")
    print("|---|---|---|---|---|---|---|")
    overflow = ["exceed_context_size_error"]
    refusals, _ = run("LangChain agent without ctxmode", langchain_agent, url, None)
    if refusals != overflow:
        sys.exit(f"Without ctxmode the context should overflow, but the refusals were {refusals}.")
    hosts = {"LangChain agent": langchain_agent, "LlamaIndex chat engine": llamaindex_engine}
    failed = []
    for name, host in hosts.items():
        for size, expected in ((window, set()), (4 * window, set(overflow))):
            refusals, kept = run(name, host, url, Policy(window=size))
            if set(refusals) != expected or not kept:
                failed.append(f"{name} with window={size} (refusals: {refusals})")
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()

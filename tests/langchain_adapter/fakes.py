"""A scripted chat model that keeps what it was sent, and shorthands for agents."""

from collections.abc import Callable

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import Field

from ctxmode import Policy

SMALL = Policy(window=1500, output_reserve=300, tokenizer="cl100k_base")
RULE = "Never book me on a night flight."


class Model(BaseChatModel):
    respond: Callable = lambda messages: "Noted."
    prompts: list = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        self.prompts.append(messages)
        reply = self.respond(messages)
        reply = AIMessage(reply) if isinstance(reply, str) else reply
        return ChatResult(generations=[ChatGeneration(message=reply)])

    @property
    def seen(self):
        """The text of the latest prompt."""
        return text(self.prompts[-1])


def text(messages):
    return "\n".join(message.text for message in messages)


def calling(name, **args):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"call-{name}"}])


def calls_once(name, **args):
    """Calls the tool, and then answers with its result."""
    return lambda messages: (
        f"Found: {messages[-1].text}" if messages[-1].type == "tool" else calling(name, **args)
    )


def agent_with(middleware, model, tools=(), **settings):
    settings.setdefault("checkpointer", InMemorySaver())
    stack = middleware if isinstance(middleware, list) else [middleware]
    return create_agent(model, tools, middleware=stack, **settings)


def thread(name="t", **more):
    return {"configurable": {"thread_id": name, **more}}


def ask(agent, question, config=None, **settings):
    config = thread() if config is None else config
    return agent.invoke({"messages": [HumanMessage(question)]}, config, **settings)


def chatter(turns):
    """About 70 tokens a turn."""
    sights = "The old town has a market, a museum and a long walk by the water. " * 3
    return [
        message
        for number in range(turns)
        for message in (HumanMessage(f"What is at stop {number}?"), AIMessage(sights))
    ]


def said(session):
    return [message["content"] for message in session.messages()]

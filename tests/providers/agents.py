"""One agent in each framework, behind the same two methods."""

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from ctxmode import Policy
from ctxmode_langchain import CtxModeMiddleware
from ctxmode_llamaindex import CtxModeFunctionAgent, CtxModeMemory, from_dicts
from tests.support.clients import langchain_model, llamaindex_model
from tests.support.server import Reply

POLICY = Policy(window=2000, output_reserve=500, tokenizer="cl100k_base")
QUESTION = "Which cabins are free?"


def fetch(page: str) -> str:
    """Fetch a page."""
    return f"Page {page[:8]}. " + "The cabin has a window and two beds. " * 25


class LangChain:
    def __init__(
        self, provider, server, policy=POLICY, tools=(fetch,), before=(), after=(), **settings
    ):
        self.middleware = CtxModeMiddleware(policy=policy)
        model, stack = (
            langchain_model(provider, server, **settings),
            [*before, self.middleware, *after],
        )
        self.agent = create_agent(model, tools, middleware=stack, checkpointer=InMemorySaver())

    async def ask(self, *messages):
        config = {"configurable": {"thread_id": "t"}, "recursion_limit": 200}
        return self.agent.invoke({"messages": list(messages)}, config)["messages"][-1].text

    @property
    def session(self):
        return self.middleware.session("t")


class LlamaIndex:
    def __init__(self, provider, server, policy=POLICY, streaming=False, **settings):
        self.memory = CtxModeMemory.from_defaults(policy=policy)
        llm = llamaindex_model(provider, server, **settings)
        self.agent = CtxModeFunctionAgent(llm=llm, tools=[fetch], streaming=streaming)

    async def ask(self, *messages):
        *history, question = messages
        self.memory.put_messages(from_dicts(history))
        return str(await self.agent.run(question, memory=self.memory, max_iterations=100))

    @property
    def session(self):
        return self.memory.session


def loop(server, *rounds):
    """Have the server give these replies, and then answer in words."""
    queue = list(rounds)
    server.respond = lambda request: queue.pop(0) if queue else Reply("Done.", thinking="So.")


def reading(count, **more):
    return [
        Reply(calls=[("fetch", {"page": f"页 {n}"})], thinking=f"Thought {n}.", **more)
        for n in range(count)
    ]


def chatter(turns):
    """About 70 tokens a turn."""
    sights = "The old town has a market, a museum and a long walk by the water. " * 3
    return [
        {"role": role, "content": text}
        for number in range(turns)
        for role, text in (("user", f"What is at stop {number}?"), ("assistant", sights))
    ]

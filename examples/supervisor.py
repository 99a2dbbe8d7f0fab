"""A supervisor with two subagents, all sharing one user's memory.

Ana mentions an allergy on Monday. On Friday, in a new thread, the supervisor briefs its subagents.
They are told of her allergy, and what the supervisor tells them does not become a rule of hers.

    python examples/supervisor.py

The models are scripted, so it needs no key. Any chat model can take the place of each.
"""

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, get_buffer_string
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from ctxmode import Store
from ctxmode_langchain import CtxModeMiddleware, from_dicts


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **settings):
        return self


def scripted(*replies):
    return Scripted(messages=iter(replies))


def delegating(name, brief):
    return AIMessage("", tool_calls=[{"name": name, "args": {"brief": brief}, "id": name}])


store = Store()  # Store("chats.db") would outlast the process.


def subagent(name, job, model):
    """An agent as a tool. It finds the user in the run that calls it."""
    memory = CtxModeMiddleware(store=store)
    agent = create_agent(model, system_prompt=job, middleware=[memory])

    @tool(name, description=job)
    def delegate(brief: str) -> str:
        answer = agent.invoke({"messages": brief})["messages"][-1].text
        print(f"\n--- what {name} was sent")
        print(get_buffer_string(from_dicts(memory.last_prompt().messages)))
        return answer

    return delegate


supervisor = create_agent(
    scripted(
        "Noted.",
        delegating("dining", "Find dinner in Ghent. Always reply with one line."),
        delegating("trains", "Find a train to Ghent on Saturday."),
        "Take the 09:12 train, and have dinner at De Kade, which cooks without peanuts.",
    ),
    tools=[
        subagent("dining", "Finds restaurants.", scripted("De Kade cooks without peanuts.")),
        subagent("trains", "Finds trains.", scripted("The 09:12 is direct.")),
    ],
    system_prompt="You plan trips, and hand the details to your subagents.",
    middleware=[CtxModeMiddleware(store=store)],
    checkpointer=InMemorySaver(),
)

for day, question in (
    ("monday", "I am allergic to peanuts."),
    ("friday", "Can you plan Saturday in Ghent?"),
):
    config = {"configurable": {"thread_id": day, "user_id": "ana"}}
    answer = supervisor.invoke({"messages": question}, config)["messages"][-1].text
    print(f"\nAna: {question}\nSupervisor: {answer}")

print("\n--- what is remembered about Ana")
for fact in store.user("ana").facts(reach="lasting"):
    print(fact.quote)

"""Users' memories through LangGraph's `BaseStore`."""

from uuid import UUID

import pytest
from langchain.tools import ToolRuntime, tool
from langgraph.store.memory import InMemoryStore

from ctxmode import InputError, Store
from ctxmode_langchain import CtxModeMiddleware, CtxModeStore
from tests.langchain_adapter.fakes import RULE, Model, agent_with, ask, calls_once, thread

ANA, BEN = ("memories", "ana"), ("memories", "ben")


@pytest.fixture
def memories():
    return CtxModeStore(Store())


def test_a_tool_and_the_middleware_work_on_the_same_memories(memories):
    @tool
    def remember(content: str, runtime: ToolRuntime) -> str:
        """Keep a memory."""
        runtime.store.put(ANA, "diet", {"content": content})
        return "Kept."

    model = Model(respond=calls_once("remember", content="I am allergic to peanuts."))
    agent = agent_with(CtxModeMiddleware(store=memories.store), model, [remember], store=memories)
    ask(agent, RULE, thread(user_id="ana"))
    (rule,) = [item for item in memories.search(ANA) if item.value == {"content": RULE}]
    memories.delete(ANA, str(UUID(rule.key)))  # As langmem's tool does.
    model.respond = lambda _: "Soup."
    ask(agent, "Dinner?", thread("new", user_id="ana"))
    assert "peanuts" in model.seen
    assert "night" not in model.seen


@pytest.mark.parametrize(
    "value",
    [
        {"content": "I like trains. My budget is 300 euros."},
        {"content": '{"a": 1}'},
        {"food": "饺子", "times": [1, 2]},
        {"content": {"name": "Ana"}, "kind": "Profile"},
    ],
)
async def test_an_item_is_read_as_it_was_written_and_by_its_user_only(memories, value):
    for written in ({"content": "Old."}, value, None, value):
        await memories.aput(ANA, "key", written)
        assert getattr(await memories.aget(ANA, "key"), "value", None) == written
    assert memories.get(BEN, "key") is None
    memories.put(BEN, "key", {"content": "Ben's."})
    assert [item.value for item in memories.search(ANA)] == [value]


def test_a_search_ranks_filters_and_pages(memories):
    for number, food in enumerate(["soup", "pizza", "rice"]):
        memories.put(ANA, food, {"likes": food, "rank": number})
    assert memories.search(ANA, query="pizza", limit=1)[0].key == "pizza"
    assert [item.key for item in memories.search(ANA, filter={"rank": {"$lt": 1}})] == ["soup"]
    assert [item.key for item in memories.search(ANA, offset=1, limit=1)] == ["pizza"]


def test_other_namespaces_go_to_another_store_or_are_refused(memories):
    for namespace in (("memories",), ("cache", "ana"), (*ANA, "more")):
        with pytest.raises(InputError, match="namespace"):
            memories.search(namespace)
    both = CtxModeStore(memories.store, ("{user_id}", "notes"), others=InMemoryStore())
    both.put(("cache",), "key", {"a": 1})
    both.put(("ana", "notes"), "key", {"content": "I like trains."})
    assert both.get(("cache",), "key").value == {"a": 1}
    assert memories.get(ANA, "key").value == {"content": "I like trains."}
    assert both.list_namespaces() == [("ana", "notes"), ("cache",)]
    assert both.list_namespaces(suffix=("notes",), max_depth=1) == [("ana",)]

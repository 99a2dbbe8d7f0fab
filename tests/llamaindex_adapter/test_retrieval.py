import pytest
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.schema import MetadataMode, NodeWithScore, TextNode
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters

from ctxmode import InputError, Store
from ctxmode_llamaindex import CtxModeNodePostprocessor, CtxModeRetriever
from tests.llamaindex_adapter.talk import LONG, POLICY, long_talk, memory_of
from tests.support.prompts import text_tokens


@pytest.fixture(scope="module")
def store():
    store = Store()
    for user, code in {"ana": "7719", "bo": "5523"}.items():
        history = long_talk(3, opening=f"My locker opens with {code}.")
        memory_of(f"{user}-1", user=user, store=store, chat_history=history)
    return store


async def test_a_query_engine_answers_from_its_own_users_past(server, store):
    retriever = CtxModeRetriever(user="ana", store=store)
    engine = RetrieverQueryEngine.from_args(retriever, llm=server.openai_like())
    for response in (engine.query("What opens my locker?"), await engine.aquery("My locker?")):
        assert response.source_nodes[0].metadata["session"] == "ana-1"
    assert all("7719" in r.text and "5523" not in r.text for r in server.requests)


@pytest.mark.parametrize("keyword", ["k", "similarity_top_k"])
def test_the_number_of_nodes_can_be_set(store, keyword):
    nodes = CtxModeRetriever("bo-1", store=store, **{keyword: 2}).retrieve("market museum")
    assert len(nodes) == 2
    assert nodes[0].score >= nodes[1].score > 0


def filtered(*filters, **options):
    made = [MetadataFilter(key=key, operator=op, value=value) for key, op, value in filters]
    return MetadataFilters(filters=made, **options)


@pytest.mark.parametrize(
    ("filters", "found"),
    [
        ([], {"March", "April", "May"}),
        ([("time", ">=", "2025-04-01")], {"April", "May"}),
        ([("time", ">", "2025-03-01"), ("time", "<", "2025-05-01")], {"April"}),
        ([("time", "==", "2025-03-01")], {"March"}),
        ([("time", "<=", 1743508800)], {"March", "April"}),
        ([("session", "in", ["March", "May"])], {"March", "May"}),
        ([("speaker", "==", "assistant")], {"April"}),
        ([("task", "==", "other")], set()),
    ],
)
async def test_filters_narrow_the_search(filters, found):
    store = Store()
    for number, month in enumerate(["March", "April", "May"], 3):
        said = {"content": f"The ferry in {month}.", "created_at": f"2025-0{number}-01T12:00:00Z"}
        role = "assistant" if month == "April" else "user"
        memory_of(month, user="ana", store=store, chat_history=[said | {"role": role}])
    retriever = CtxModeRetriever(user="ana", store=store, filters=filtered(*filters))
    for nodes in (retriever.retrieve("ferry"), await retriever.aretrieve("ferry")):
        assert {node.metadata["session"] for node in nodes} == found


@pytest.mark.parametrize(
    "filters",
    [
        filtered(("colour", "==", "red")),
        filtered(("session", "!=", "a")),
        filtered(("time", ">", "last week")),
        filtered(("role", "==", "user"), ("name", "==", "Ana")),
        filtered(("session", "==", "a"), ("role", "==", "user"), condition="or"),
        {"session": "a"},
    ],
)
def test_a_filter_that_cannot_be_applied_is_refused(filters):
    with pytest.raises(InputError):
        CtxModeRetriever(user="ana", filters=filters)


def test_a_retriever_needs_a_session_of_its_own_user(store):
    with pytest.raises(InputError, match="session_id or a user"):
        CtxModeRetriever(store=store)
    with pytest.raises(InputError, match="another user"):
        CtxModeRetriever("bo-1", user="ana", store=store).retrieve("locker")


def node(text, score, **metadata):
    return NodeWithScore(node=TextNode(text=text, metadata=metadata), score=score)


def test_nodes_come_best_first_and_once():
    nodes = [node("The bus.", 0.2), node("The ferry.", 0.9), node("The  ferry.", 0.5, page=2)]
    assert CtxModeNodePostprocessor().postprocess_nodes(nodes, query_str="?") == nodes[1::-1]


@pytest.mark.parametrize("tokens", [30, 200, 500])
def test_nodes_fit_with_their_metadata_and_the_originals_stay_whole(tokens):
    nodes = [node(f"Leaflet {n}. {LONG}", 1 - n / 10, about="ferries " * 30) for n in range(5)]
    postprocessor = CtxModeNodePostprocessor(policy=POLICY, tokens=tokens)
    kept = postprocessor.postprocess_nodes(nodes, query_str="When?")
    printed = "\n\n".join(found.node.get_content(MetadataMode.LLM) for found in kept)
    assert text_tokens(printed) <= tokens
    assert tokens == 30 or text_tokens(printed) > tokens // 2
    assert all(found.text.endswith(LONG) for found in nodes)

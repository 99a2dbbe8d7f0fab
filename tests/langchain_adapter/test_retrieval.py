"""The retriever, the compressor and the example selector."""

import pytest
from langchain_classic.retrievers import ContextualCompressionRetriever
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.prompts import FewShotPromptTemplate, PromptTemplate
from langchain_tests.integration_tests import RetrieversIntegrationTests

from ctxmode import InputError, Session, Store
from ctxmode_langchain import (
    CtxModeChatMessageHistory,
    CtxModeCompressor,
    CtxModeExampleSelector,
    CtxModeRetriever,
)
from tests.langchain_adapter.fakes import chatter
from tests.support.prompts import text_tokens


def ferries():
    store = Store()
    said = [f"The ferry to {city} was late." for city in ("Oslo", "Riga", "Kiel", "Turku", "Visby")]
    Session("chat", store=store).add({"role": "user", "content": text} for text in said)
    return {"session_id": "chat", "store": store}


class TestStandardRetriever(RetrieversIntegrationTests):
    @property
    def retriever_constructor(self):
        return CtxModeRetriever

    @property
    def retriever_constructor_params(self):
        return ferries()

    @property
    def retriever_query_example(self):
        return "ferry"


def test_a_document_says_where_it_came_from_and_can_be_compressed():
    retriever = ContextualCompressionRetriever(
        base_retriever=CtxModeRetriever(**ferries()), base_compressor=CtxModeCompressor()
    )
    best = retriever.invoke("ferry to Kiel")[0]
    assert best.page_content == "The ferry to Kiel was late."
    assert (best.metadata["source"], best.metadata["role"]) == ("chat#2", "user")


class Pets(Embeddings):
    def __init__(self):
        self.embedded = []

    def embed_documents(self, texts):
        self.embedded += texts
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        return [1.0, 0.0] if "puppy" in text or "dog" in text else [0.0, 1.0]


def test_langchains_embeddings_find_what_keywords_cannot():
    store = Store()
    history = CtxModeChatMessageHistory("chat", store=store)
    history.add_messages([*chatter(10), ("user", "Our puppy chewed a sofa."), *chatter(10)])
    assert not CtxModeRetriever("chat", store=store).invoke("dog")
    found = CtxModeRetriever("chat", store=store, embedder=Pets()).invoke("dog")
    assert found[0].page_content == "Our puppy chewed a sofa."


async def test_documents_fit_best_first_without_repeats():
    documents = [
        Document("Trains run daily. " * 400, metadata={"score": 0.5}, id="long"),
        Document("The ferry leaves at nine.", metadata={"score": 0.9, "source": "a"}, id="best"),
        Document("The ferry leaves at nine.", metadata={"score": 0.8}, id="repeat"),
    ]
    kept = await CtxModeCompressor(tokens=200).acompress_documents(documents, "When is the ferry?")
    assert [document.id for document in kept] == ["best", "long"]
    assert kept[0] == documents[1]
    assert sum(text_tokens(document.page_content) for document in kept) <= 200
    assert documents[0].page_content == "Trains run daily. " * 400


EXAMPLES = [
    {"q": "Where is the station?", "a": "refund ticket ferry"},
    {"q": "Refund my hotel", "a": "second"},
    {"q": "My puppy is ill", "a": "vet"},
    {"q": "Refund my ferry ticket", "a": "best"},
]


def test_the_best_example_is_first_and_the_second_best_last():
    template = FewShotPromptTemplate(
        example_selector=CtxModeExampleSelector(EXAMPLES),
        example_prompt=PromptTemplate.from_template("{a}"),
        suffix="{q}",
        input_variables=["q"],
    )
    first, _, last, _ = template.format(q="Can I refund a ferry ticket?").split("\n\n")
    assert (first, last) == ("best", "second")


@pytest.mark.parametrize("wrapped", [lambda pets: pets, lambda pets: pets.embed_documents])
def test_an_example_is_embedded_once(wrapped):
    pets = Pets()
    selector = CtxModeExampleSelector(EXAMPLES[:2], k=1, embedder=wrapped(pets))
    selector.select_examples({"q": "dog"})
    selector.add_example(EXAMPLES[2])
    assert selector.select_examples({"q": "dog"}) == [EXAMPLES[2]]
    assert [text for text in pets.embedded if text != "dog"] == [e["q"] for e in EXAMPLES[:3]]


async def test_a_filter_narrows_the_search():
    store = Store()
    for name, day in (("spring", "2025-03-01"), ("autumn", "2025-10-01")):
        said = {"content": f"The {name} ferry was late.", "created_at": day}
        Session(name, store=store, user="ana").add(
            said | {"role": "user"}, said | {"role": "assistant"}
        )
    retriever = CtxModeRetriever(store=store, user="ana", filter={"speaker": "user"})

    def found(documents):
        return {(one.metadata["session"], one.metadata["role"]) for one in documents}

    assert found(retriever.invoke("ferry")) == {("spring", "user"), ("autumn", "user")}
    assert found(retriever.invoke("ferry", filter={"since": "2025-06-01"})) == {("autumn", "user")}
    assert found(await retriever.ainvoke("ferry", filter={"session": "spring"})) == {
        ("spring", "user")
    }
    with pytest.raises(InputError, match="since"):
        retriever.invoke("ferry", filter={"user": "ben"})

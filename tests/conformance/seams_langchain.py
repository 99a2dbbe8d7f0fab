"""Where ctxmode joins LangChain."""

from functools import partial
from operator import itemgetter

from langchain.agents import create_agent
from langchain_classic.chains import ConversationalRetrievalChain, ConversationChain
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda, RunnableWithMessageHistory
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from ctxmode import Session
from ctxmode_langchain import (
    CtxModeChatMessageHistory,
    CtxModeMemory,
    CtxModeMiddleware,
    CtxModeTrimmer,
    to_dicts,
)
from tests.conformance.seam import Chat, Seam


def graph_chat(graph, config):
    def given(question):
        return {"messages": [("user", question)]}

    def ended(state):
        return state["messages"][-1].text

    def streamed(events):
        chunks = [data[0] for kind, data in events if kind == "messages"]
        return "".join(chunk.text for chunk in chunks if isinstance(chunk, AIMessage))

    async def aask(question):
        return ended(await graph.ainvoke(given(question), config))

    async def astream(question):
        return streamed([e async for e in graph.astream(given(question), config, **modes)])

    modes = {"stream_mode": ["messages", "values"]}
    return Chat(
        lambda question: ended(graph.invoke(given(question), config)),
        aask,
        lambda question: streamed(list(graph.stream(given(question), config, **modes))),
        astream,
    )


def chain_chat(chain, given, config=None, text=str, after=lambda question, answer: None):
    def ended(question, pieces):
        answer = "".join(map(text, pieces))
        after(question, answer)
        return answer

    async def aask(question):
        return ended(question, [await chain.ainvoke(given(question), config)])

    async def astream(question):
        return ended(question, [piece async for piece in chain.astream(given(question), config)])

    return Chat(
        lambda question: ended(question, [chain.invoke(given(question), config)]),
        aask,
        lambda question: ended(question, chain.stream(given(question), config)),
        astream,
    )


def agent(client, checkpointed, setup):
    middleware = CtxModeMiddleware(policy=setup.policy, store=setup.store)
    graph = create_agent(
        getattr(setup.server, client)(),
        setup.tools,
        system_prompt=setup.system,
        middleware=[middleware],
        checkpointer=InMemorySaver() if checkpointed else None,
    )
    return graph_chat(graph, {"configurable": {"thread_id": setup.session_id}})


def last_reply_added(setup):
    """Outside a graph, a trimmer stores a reply only when it next sees the list."""
    session = Session(setup.session_id, store=setup.store)
    return lambda messages: session.add(to_dicts(messages[-1:]))


def graph_node(setup):
    model = setup.server.chat_openai()
    model = model.bind_tools(setup.tools) if setup.tools else model
    trimmer = CtxModeTrimmer(model=model, policy=setup.policy, store=setup.store)
    node = (
        RunnableLambda(lambda state: [SystemMessage(setup.system), *state["messages"]])
        | trimmer
        | model
        | (lambda reply: {"messages": [reply]})
    )
    graph = StateGraph(MessagesState).add_node("model", node).add_edge(START, "model")
    graph.add_node("tools", ToolNode(setup.tools)).add_edge("tools", "model")
    graph.add_conditional_edges("model", tools_condition)
    config = {"configurable": {"thread_id": setup.session_id}}
    return graph_chat(graph.compile(InMemorySaver()), config)


def trimmed_chain(before_template, setup):
    template = ChatPromptTemplate([("system", setup.system), ("placeholder", "{messages}")])
    trimmer, messages = CtxModeTrimmer(**setup.options), []
    as_input = RunnableLambda(lambda given: {"messages": given})
    prompt = {"messages": trimmer} | template if before_template else as_input | template | trimmer

    def after(question, answer):
        messages.extend([("user", question), ("ai", answer)])
        last_reply_added(setup)(messages)

    chain = prompt | setup.server.chat_openai() | StrOutputParser()
    return chain_chat(chain, lambda question: [*messages, ("user", question)], after=after)


def with_history(history_key, trimmed, setup):
    asked = [("human", "{input}")] if history_key else []
    past = ("placeholder", "{history}" if history_key else "{input}")
    prompt = ChatPromptTemplate([("system", setup.system), past, *asked])
    chain = RunnableWithMessageHistory(
        (prompt | CtxModeTrimmer() if trimmed else prompt) | setup.server.chat_openai(),
        lambda name: CtxModeChatMessageHistory(name, policy=setup.policy, store=setup.store),
        input_messages_key="input",
        history_messages_key=history_key,
    )
    config = {"configurable": {"session_id": setup.session_id}}
    return chain_chat(chain, lambda question: {"input": question}, config, lambda reply: reply.text)


def conversation_chain(return_messages, setup):
    parts = [("system", setup.system), MessagesPlaceholder("history"), ("human", "{input}")]
    chain = ConversationChain(
        llm=setup.server.chat_openai(),
        memory=CtxModeMemory(return_messages=return_messages, **setup.options),
        **({"prompt": ChatPromptTemplate(parts)} if return_messages else {}),
    )
    return chain_chat(chain, lambda question: {"input": question}, text=itemgetter("response"))


class Shelf(BaseRetriever):
    texts: tuple

    def _get_relevant_documents(self, query, *, run_manager):
        return [Document(text) for text in self.texts]


def retrieval_chain(return_messages, setup):
    """The answer's prompt is one that shows the history, which the chain's default does not."""
    parts = [("system", setup.system + "\n{context}\n{chat_history}"), ("human", "{question}")]
    chain = ConversationalRetrievalChain.from_llm(
        setup.server.chat_openai(),
        Shelf(texts=setup.documents),
        combine_docs_chain_kwargs={"prompt": ChatPromptTemplate(parts)},
        memory=CtxModeMemory(
            memory_key="chat_history", return_messages=return_messages, **setup.options
        ),
        get_chat_history=None if return_messages else str,
    )
    return chain_chat(chain, lambda question: {"question": question}, text=itemgetter("answer"))


def rephrasing(request):
    return request.text.endswith("Standalone question:")


SEAMS = [
    Seam("langchain-middleware-openai", partial(agent, "chat_openai", True), tools=True),
    Seam("langchain-middleware-anthropic", partial(agent, "chat_anthropic", True), tools=True),
    Seam("langchain-middleware-no-checkpointer", partial(agent, "chat_openai", False), tools=True),
    Seam("langchain-trimmer-graph-node", graph_node, tools=True),
    Seam("langchain-trimmer-after-template", partial(trimmed_chain, False)),
    Seam("langchain-trimmer-before-template", partial(trimmed_chain, True)),
    Seam("langchain-history", partial(with_history, "history", False)),
    Seam("langchain-history-without-key", partial(with_history, None, False)),
    Seam("langchain-history-and-trimmer", partial(with_history, "history", True)),
    Seam("langchain-history-without-key-and-trimmer", partial(with_history, None, True)),
    Seam("langchain-conversation-chain-string", partial(conversation_chain, False)),
    Seam("langchain-conversation-chain-messages", partial(conversation_chain, True)),
    Seam("langchain-retrieval-chain-string", partial(retrieval_chain, False), aside=rephrasing),
    Seam("langchain-retrieval-chain-messages", partial(retrieval_chain, True), aside=rephrasing),
]

"""Where ctxmode joins LlamaIndex."""

import json
import re
from functools import partial

from llama_index.core import Document, MockEmbedding, VectorStoreIndex
from llama_index.core.agent.workflow import (
    AgentStream,
    AgentWorkflow,
    CodeActAgent,
    FunctionAgent,
    ReActAgent,
)
from llama_index.core.chat_engine import (
    CondensePlusContextChatEngine,
    CondenseQuestionChatEngine,
    ContextChatEngine,
    SimpleChatEngine,
)
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import Memory
from llama_index.core.tools import FunctionTool

from ctxmode_llamaindex import (
    CtxModeCodeActAgent,
    CtxModeFunctionAgent,
    CtxModeLLM,
    CtxModeMemory,
    CtxModeMemoryBlock,
    CtxModeNodePostprocessor,
    CtxModeReActAgent,
    CtxModeTrimmer,
)
from tests.conformance.seam import Chat, Seam

AGENT_MODES = ("async", "astream")
ITERATIONS = 100


def index_of(documents):
    nodes = [Document(text=text) for text in documents]
    return VectorStoreIndex(nodes, embed_model=MockEmbedding(embed_dim=4))


def simple(setup, llm, memory):
    return SimpleChatEngine.from_defaults(llm=llm, memory=memory, system_prompt=setup.system)


def context(setup, llm, memory, kind=ContextChatEngine):
    retriever = index_of(setup.documents).as_retriever()
    return kind.from_defaults(retriever, llm=llm, memory=memory, system_prompt=setup.system)


def condense_question(setup, llm, memory):
    answerer = index_of(setup.documents).as_query_engine(llm=llm)
    return CondenseQuestionChatEngine.from_defaults(answerer, llm=llm, memory=memory)


def from_index(setup, llm, memory):
    """With long documents, which the postprocessor has to cut to the room left for them."""
    return index_of(text * 40 for text in setup.documents).as_chat_engine(
        llm=llm,
        memory=memory,
        system_prompt=setup.system,
        node_postprocessors=[CtxModeNodePostprocessor(policy=setup.policy)],
    )


ENGINES = {
    "simple": simple,
    "context": context,
    "condense-question": condense_question,
    "condense-plus-context": partial(context, kind=CondensePlusContextChatEngine),
    "as_chat_engine": from_index,
}


def chat_with(engine):
    async def aask(question):
        return (await engine.achat(question)).response

    async def astream(question):
        response = await engine.astream_chat(question)
        return "".join([piece async for piece in response.async_response_gen()])

    return Chat(
        ask=lambda question: engine.chat(question).response,
        aask=aask,
        stream=lambda question: "".join(engine.stream_chat(question).response_gen),
        astream=astream,
    )


def query_chat(engine):
    """The engine streams, or does not, as it was made."""

    async def aask(question):
        return str(await engine.aquery(question))

    async def astream(question):
        response = await engine.aquery(question)
        return "".join([piece async for piece in response.async_response_gen()])

    return Chat(
        ask=lambda question: str(engine.query(question)),
        aask=aask,
        stream=lambda question: "".join(engine.query(question).response_gen),
        astream=astream,
    )


def query_engine_chat(streaming, setup):
    llm = CtxModeLLM(setup.server.openai_like(), CtxModeMemory(**setup.options))
    return query_chat(index_of(setup.documents).as_query_engine(llm=llm, streaming=streaming))


def engine_chat(make, wrapped, setup):
    memory, llm = CtxModeMemory.from_defaults(**setup.options), setup.server.openai_like()
    return chat_with(make(setup, CtxModeLLM(llm, memory) if wrapped else llm, memory))


def rephrases(request):
    return "Standalone question" in request.text


def block_chat(setup):
    """`Memory` owns the transcript here, so the suite is shown its copy."""
    block = CtxModeMemoryBlock(**setup.options | {"session_id": "evicted"}, token_limit=600)
    memory = Memory.from_defaults(token_limit=1100, token_flush_size=100, memory_blocks=[block])
    chat = chat_with(simple(setup, setup.server.openai_like(), memory))
    shown = CtxModeMemory(**setup.options)

    def said(ask, question):
        answer = ask(question)
        shown.set(memory.get_all())
        return answer

    async def asaid(ask, question):
        answer = await ask(question)
        await shown.aset(await memory.aget_all())
        return answer

    return Chat(
        ask=partial(said, chat.ask),
        aask=partial(asaid, chat.aask),
        stream=partial(said, chat.stream),
        astream=partial(asaid, chat.astream),
    )


def trimmer_chat(setup):
    """A tool loop written by hand, which keeps its own list."""
    trimmer, llm = CtxModeTrimmer(**setup.options), setup.server.openai_like()
    tools = {tool.__name__: FunctionTool.from_defaults(tool) for tool in setup.tools}
    offered, history = list(tools.values()), [ChatMessage(setup.system, role="system")]

    def is_final(response):
        history.append(response.message)
        calls = llm.get_tool_calls_from_response(response, error_on_no_tool_call=False)
        for call in calls:
            result = tools[call.tool_name](**call.tool_kwargs).content
            link = {"tool_call_id": call.tool_id}
            history.append(ChatMessage(result, role="tool", additional_kwargs=link))
        return not calls

    def ask(question, streaming=False):
        history.append(ChatMessage(question))
        send = llm.stream_chat_with_tools if streaming else llm.chat_with_tools
        while True:
            response = send(offered, chat_history=trimmer(history, tools=offered))
            if is_final([*response][-1] if streaming else response):
                trimmer.record(history)
                return history[-1].content

    async def aask(question, streaming=False):
        history.append(ChatMessage(question))
        send = llm.astream_chat_with_tools if streaming else llm.achat_with_tools
        while True:
            response = await send(offered, chat_history=await trimmer.atrim(history, tools=offered))
            if is_final([chunk async for chunk in response][-1] if streaming else response):
                await trimmer.arecord(history)
                return history[-1].content

    return Chat(ask, aask, partial(ask, streaming=True), partial(aask, streaming=True))


def in_react(reply):
    for name, arguments in reply.calls:
        return f"Thought: I need a tool.\nAction: {name}\nAction Input: {json.dumps(arguments)}"
    return f"Thought: I can answer.\nAnswer: {reply.text}"


def in_code(reply):
    for name, arguments in reply.calls:
        return f"<execute>print({name}(**{json.dumps(arguments)}))</execute>"
    return reply.text


def agent_of(kind, setup, **options):
    options |= {"llm": setup.server.openai_like(), "system_prompt": setup.system}

    def execute(code: str):
        """Run the one kind of line that `in_code` writes."""
        name, arguments = re.fullmatch(r"print\((\w+)\(\*\*(.*)\)\)", code).groups()
        return {tool.__name__: tool for tool in setup.tools}[name](**json.loads(arguments))

    if issubclass(kind, CodeActAgent):
        options["code_execute_fn"] = execute
    return kind(tools=list(setup.tools), **options)


def workflow_of(setup, streaming):
    agents = [
        agent_of(CtxModeFunctionAgent, setup, name=name, description=name, streaming=streaming)
        for name in ("travel", "billing")
    ]
    return AgentWorkflow(agents, root_agent="travel")


def agent_chat(make, setup):
    memory = CtxModeMemory.from_defaults(**setup.options)
    plain, streamed = make(setup, streaming=False), make(setup, streaming=True)

    async def aask(question):
        return str(await plain.run(question, memory=memory, max_iterations=ITERATIONS))

    async def astream(question):
        run = streamed.run(question, memory=memory, max_iterations=ITERATIONS)
        pieces = [e.delta async for e in run.stream_events() if isinstance(e, AgentStream)]
        answer = str(await run)
        assert answer in "".join(pieces)
        return answer

    return Chat(aask=aask, astream=astream)


def agent_seam(kind, worded=lambda reply: reply):
    """A built-in agent's own tool loop passes the memory by, so only ours are given tools."""
    name, ours = kind.__name__, kind.__name__.startswith("CtxMode")
    chat = partial(agent_chat, partial(agent_of, kind))
    return Seam(f"llamaindex-{name}", chat, AGENT_MODES, tools=ours, worded=worded)


SEAMS = [
    *(
        Seam(f"llamaindex-{name}{suffix}", partial(engine_chat, make, wrapped), aside=rephrases)
        for name, make in ENGINES.items()
        for suffix, wrapped in (("", False), ("-CtxModeLLM", True))
    ),
    Seam("llamaindex-query", partial(query_engine_chat, False), ("sync", "async")),
    Seam("llamaindex-query", partial(query_engine_chat, True), ("stream", "astream")),
    Seam("llamaindex-block", block_chat),
    Seam("llamaindex-trimmer", trimmer_chat, tools=True),
    agent_seam(FunctionAgent),
    agent_seam(ReActAgent, in_react),
    agent_seam(CodeActAgent, in_code),
    agent_seam(CtxModeFunctionAgent),
    agent_seam(CtxModeReActAgent, in_react),
    agent_seam(CtxModeCodeActAgent, in_code),
    Seam("llamaindex-AgentWorkflow", partial(agent_chat, workflow_of), AGENT_MODES, tools=True),
]

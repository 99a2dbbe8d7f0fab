"""A LlamaIndex query engine that remembers: a help desk over a small handbook.

    python examples/rag_query_engine.py
    python examples/rag_query_engine.py --base-url http://localhost:8080/v1 --model my-model

A server's key, if it needs one, is read from OPENAI_API_KEY.
"""

import argparse
import os
import textwrap

from llama_index.core import SimpleKeywordTableIndex
from llama_index.core.llms import CompletionResponse, MockLLM
from llama_index.core.llms.callbacks import llm_completion_callback
from llama_index.core.schema import TextNode

from ctxmode import Store
from ctxmode_llamaindex import CtxModeLLM, CtxModeMemory

HANDBOOK = [
    "Oil the chain every 200 km, and after riding in rain.",
    "Replace the brake pads when less than 1 mm is left.",
    "Keep the tyres between 3.5 and 4.5 bar.",
]
VISITS = [
    ("monday", "ana", "From now on, always give distances in miles. When do I oil the chain?"),
    ("monday", "ana", "And when do I replace the brake pads?"),
    ("friday", "ana", "How often does the chain need oil?"),
    ("saturday", "bo", "How often does the chain need oil?"),
]


class ScriptedLLM(MockLLM):
    """Answers with the passage that it was given."""

    @llm_completion_callback()
    def complete(self, prompt, formatted=False, **kwargs):
        return CompletionResponse(text=max(HANDBOOK, key=prompt.rfind))


def model(base_url, name):
    if base_url is None:
        print("The model is scripted: it repeats the handbook. The engine is the real one.")
        return ScriptedLLM()
    from llama_index.llms.openai_like import OpenAILike

    key = os.environ.get("OPENAI_API_KEY") or "none"
    return OpenAILike(api_base=base_url, model=name, api_key=key, is_chat_model=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--base-url", help="an OpenAI-compatible server")
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    llm, store = model(arguments.base_url, arguments.model), Store()  # Store("chats.db") lasts.
    index = SimpleKeywordTableIndex([TextNode(text=text) for text in HANDBOOK], llm=llm)

    for conversation, user, question in VISITS:
        # As in a web request: a memory and an engine are cheap to make.
        memory = CtxModeMemory(conversation, store=store, user=user)
        engine = index.as_query_engine(llm=CtxModeLLM(llm, memory), retriever_mode="simple")
        answer = engine.query(question)

        sent = [f"{m['role']}: {m['content']}" for m in memory.last_prompt.messages]
        print(f"\n{user} on {conversation}: {question}")
        print(textwrap.indent("\n".join(sent) or "(nothing)", "  remembered | "))
        print(f"  answer: {answer}")


if __name__ == "__main__":
    main()

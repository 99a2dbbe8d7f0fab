"""A strict chat server on loopback, for tests with the real provider clients.

    def respond(request):
        if request.messages[-1]["role"] == "user":
            return Reply(calls=[("weather", {"city": "Oslo"})])
        return "It is raining."

    with ChatServer(respond, window=2000) as server:
        model = server.chat_openai()  # or chat_anthropic(), or openai_like() for LlamaIndex
        ...
    assert not server.refused
    assert "Oslo" in server.requests[-1].text

It serves OpenAI's chat and Responses APIs, Anthropic, Gemini, Bedrock and Ollama, each with its own
rules; `clients` has their real clients. `respond` gets a
`Request` and returns text or a `Reply`; it may raise `Refusal("Slow down", status=429)` to send an
error, and anything else it raises is raised again on leaving the block. Every request is recorded,
refused ones too. The answer is 400 to:

- a prompt that fails `prompts.assert_valid`, or a message with a key the provider does not know;
- `cache_control` on the OpenAI route, or more than four breakpoints on Anthropic's;
- a thinking block that was altered, or whose prompt changed before it (`Reply(thinking=...)`);
- a prompt over `window`, in the words of `provider`: a key of `OVERFLOWS`, by default the route's
  own. As in vLLM itself, "vllm" counts the requested output too.

`inflation` multiplies the server's count, in usage and against the window, like a model whose
tokenizer is less thrifty than ours. `cached` is the share of it that is reported as read from a
cache. Settings are attributes and may be changed between calls.
"""

import json
import math
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.bedrock_route import BedrockRoute
from tests.support.gemini_route import GeminiRoute
from tests.support.ollama_route import OllamaRoute
from tests.support.prompts import independent_count, shape_problem, text_tokens
from tests.support.responses_route import ResponsesRoute
from tests.support.routes import OVERFLOWS, AnthropicRoute, OpenAIRoute, Refusal

ROUTES = {
    "/v1/chat/completions": OpenAIRoute,
    "/v1/responses": ResponsesRoute,
    "/v1/messages": AnthropicRoute,
    "/v1beta/models/(.+):(?:stream)?[gG]enerateContent": GeminiRoute,
    "/model/(.+)/converse": BedrockRoute,
    "/api/chat": OllamaRoute,
}


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments. The server gives them ids."""
    thinking: str = ""
    """A signed thinking block on Anthropic's route, `reasoning_content` on OpenAI's."""
    hosted: list = field(default_factory=list)
    """What the provider's own tools did, as its blocks. Usage then sums several passes."""


@dataclass
class Request:
    route: str
    raw: dict
    model: str = ""
    messages: list = field(default_factory=list)
    """OpenAI chat dicts on every route, without `cache_control`. Content that is all text is a
    string."""
    tools: list = field(default_factory=list)
    tokens: int = 0
    """`independent_count` of the messages and tools, before inflation."""
    cached: int = 0
    cut: bool = False
    """Ollama read only part of it."""
    refusal: str | None = None

    @property
    def text(self):
        """The text of all the messages, for `in` checks."""
        contents = [message.get("content") or "" for message in self.messages]
        return "\n".join(
            content if isinstance(content, str) else "\n".join(b.get("text", "") for b in content)
            for content in contents
        )


class ChatServer:
    def __init__(self, respond=None, *, window=None, provider=None, inflation=1.0, cached=0.0):
        self.respond = respond or (lambda request: "Noted.")
        self.window = window
        self.provider = provider
        self.inflation = inflation
        self.cached = cached
        self.requests = []
        self._failures = []
        self._lock = threading.Lock()

    @property
    def accepted(self):
        return [request for request in self.requests if request.refusal is None]

    @property
    def refused(self):
        """The reason for each refusal so far."""
        return [request.refusal for request in self.requests if request.refusal is not None]

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.chat = self
        self.origin = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.origin}/v1"
        self._thread = threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()
        self._thread.join()
        if self._failures:
            raise self._failures[0]

    def chat_openai(self, **settings):
        from langchain_openai import ChatOpenAI

        defaults = {"model": "test-model", "stream_usage": True, "max_retries": 0}
        return ChatOpenAI(base_url=self.url, api_key="unused", **defaults | settings)

    def chat_anthropic(self, **settings):
        from langchain_anthropic import ChatAnthropic

        defaults = {"model": "test-model", "max_tokens": 2048, "max_retries": 0}
        return ChatAnthropic(base_url=self.origin, api_key="unused", **defaults | settings)

    def openai_like(self, **settings):
        from llama_index.llms.openai_like import OpenAILike

        defaults = {
            "model": "test-model",
            "is_chat_model": True,
            "is_function_calling_model": True,
            "context_window": 128_000,
            "max_retries": 0,
        }
        return OpenAILike(api_base=self.url, api_key="unused", **defaults | settings)

    def answer(self, route, raw, model, stream):
        """A status, and a JSON body or a list of stream events."""
        request = Request(route.name, raw, model)
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
        try:
            used = self._admit(route, request)
            reply = self.respond(request)
            reply = Reply(reply) if isinstance(reply, str) else reply
            calls = [(f"call_{number}_{i}", *call) for i, call in enumerate(reply.calls)]
            request.cached = int(used * self.cached)
            used += (used + 30_000) * bool(reply.hosted)
            usage = used, text_tokens(reply.thinking + reply.text) + 10 * len(calls)
            body = route.completion(request, reply, calls, usage, f"reply_{number}")
            return 200, list(route.events(request, body)) if stream else body
        except Refusal as refusal:
            request.refusal = refusal.reason
            return refusal.status, refusal.body or route.error(refusal.reason)
        except Exception as error:  # noqa: BLE001 (raised again in the test's own thread)
            self._failures.append(error)
            return 500, route.error(repr(error))

    def _admit(self, route, request):
        messages, request.tools = route.normalise(request.raw)
        request.messages = [_flattened(message) for message in messages]
        request.tokens = independent_count(request.messages, request.tools)
        route.check(request)
        # With a previous response, the server holds the start of the conversation.
        if not request.raw.get("previous_response_id") and (problem := shape_problem(messages)):
            raise Refusal(problem)
        used = math.ceil(request.tokens * self.inflation)
        if route is OllamaRoute:
            read = route.read(request, self.window)
            request.cut = read < request.tokens
            return math.ceil(read * self.inflation)
        provider = self.provider or route.overflow
        output = request.raw.get("max_completion_tokens") or request.raw.get("max_tokens") or 0
        if self.window and used + (output if provider == "vllm" else 0) > self.window:
            reason = f"overflow: {used} tokens in a window of {self.window}"
            raise Refusal(reason, OVERFLOWS[provider](self.window, used, output))
        return used


def _flattened(message):
    content = message.get("content")
    if isinstance(content, list) and all(block.get("type") == "text" for block in content):
        return {**message, "content": "\n".join(block["text"] for block in content)}
    return message


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        raw = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        found = [(match, ROUTES[key]) for key in ROUTES if (match := re.fullmatch(key, path))]
        if not found:
            self.send_error(404)
            return
        ((match, route),) = found
        model, stream = raw.get("model") or match[1], raw.get("stream") or ":stream" in path
        status, body = self.server.chat.answer(route, raw, model, stream)
        streamed = isinstance(body, list)
        data = ("".join(body) if streamed else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass

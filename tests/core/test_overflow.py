import anthropic
import httpx
import openai
import pytest
from langchain_core.exceptions import ContextOverflowError
from llama_index.core.llms import ChatMessage

from ctxmode.overflow import Overflow, overflow_of
from tests.support.routes import OVERFLOWS, Refusal
from tests.support.server import ChatServer

LONG = "word " * 300
CLIENTS = {
    "ChatOpenAI": lambda server: server.chat_openai(max_tokens=50).invoke(LONG),
    "ChatOpenAI stream": lambda server: list(server.chat_openai(max_tokens=50).stream(LONG)),
    "ChatAnthropic": lambda server: server.chat_anthropic(max_tokens=50).invoke(LONG),
    "OpenAILike": lambda server: server.openai_like(max_tokens=50).chat([ChatMessage(LONG)]),
}
TOO_LONG = "prompt is too long: 900 tokens > 800 maximum"


def raised(client, server):
    with pytest.raises((openai.APIError, anthropic.APIError)) as caught:
        CLIENTS[client](server)
    return caught.value


@pytest.mark.parametrize("client", CLIENTS)
def test_each_provider_is_recognised_through_the_real_clients(client):
    with ChatServer(window=200) as server:
        for server.provider in OVERFLOWS:
            overflow = overflow_of(raised(client, server))
            sent = server.requests[-1].tokens
            expected = {
                "vllm": Overflow(200, sent, 50),
                "no numbers": Overflow(),
                "bedrock": Overflow(),
            }
            assert overflow == expected.get(server.provider, Overflow(200, sent)), server.provider


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(
    "refusal", [Refusal(TOO_LONG, status=429), Refusal("tool_call_id is missing")], ids=str
)
def test_other_refusals_are_not_overflows(client, refusal):
    def refuse(request):
        raise refusal

    with ChatServer(refuse) as server:
        assert overflow_of(raised(client, server)) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "This model's maximum context length is 8192 tokens. However, you requested 9100 "
            "tokens (8000 in the messages, 100 in the functions, and 1000 in the completion).",
            (8192, 8100, 1000),
        ),
        (
            "This model's maximum context length is 128000 tokens. However, you requested 65535 "
            "output tokens and your prompt contains at least 62466 input tokens",
            (128000, 62466, 65535),
        ),
        (
            "'max_tokens' or 'max_completion_tokens' is too large: 4000. This model's maximum "
            "context length is 8192 tokens and your request has 5000 input tokens",
            (8192, 5000, 4000),
        ),
        (
            "The decoder prompt (length 5000) is longer than the maximum model length of 4096.",
            (4096, 5000, None),
        ),
        (
            "Input tokens exceed the configured limit of 272,000 tokens. Your messages resulted "
            "in 300,500 tokens.",
            (272000, 300500, None),
        ),
        (
            "input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000",
            (200000, 190000, 20000),
        ),
        (r"prompt is too long: 900 tokens \u003e 800 maximum", (800, 900, None)),
        (
            "The input token count exceeds the maximum number of tokens allowed 131072.",
            (131072, None, None),
        ),
        (
            "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
            (131072, 537812, None),
        ),
        (
            "Your request exceeded model token limit: 262144 (requested: 265424)",
            (262144, None, None),
        ),
        ("invalid params, context window exceeds limit (2013)", (None, None, None)),
        (
            "Trying to keep the first 9120 tokens when context the overflows. However, the model "
            "is loaded with context length of only 4096 tokens, which is not enough.",
            (4096, 9120, None),
        ),
        (
            "The number of tokens to keep from the initial prompt is greater than the context "
            "length (n_keep: 5000 >= n_ctx: 4096).",
            (4096, 5000, None),
        ),
        (
            "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096. Given: "
            "4000 `inputs` tokens and 512 `max_new_tokens`",
            (4096, 4000, 512),
        ),
        ("`inputs` must have less than 4095 tokens. Given: 5000", (4095, 5000, None)),
        (
            "Requested token count exceeds the model's maximum context length of 8192 tokens. You "
            "requested a total of 9000 tokens: 8000 tokens from the input messages and 1000 tokens "
            "for the completion.",
            (8192, 8000, 1000),
        ),
        (
            "Input length (9000 tokens) exceeds the maximum allowed length (8186 tokens).",
            (8186, 9000, None),
        ),
        ("prompt token count of 93854 exceeds the limit of 64000", (64000, 93854, None)),
        (
            "413 {'type': 'request_too_large', 'message': 'Request exceeds the maximum size'}",
            (None, None, None),
        ),
        ("Range of input length should be [1, 30720]", (30720, None, None)),
        ("the input length exceeds the context length", (None, None, None)),
    ],
)
def test_wordings(text, expected):
    assert overflow_of(ValueError(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 45000.",
        "Too many tokens, please wait before trying again.",
        "max_tokens is too large: 90000. This model supports at most 16384 completion tokens",
        "max_tokens exceeds the limit of 8192",
        "Username exceeds the maximum allowed length (24).",
        "Invalid 'messages[1].name': string too long.",
        pytest.param("1" * 1_000_000, id="digits"),
    ],
)
def test_lookalikes(text):
    assert overflow_of(ValueError(text)) is None


def test_langchains_class_is_enough():
    assert overflow_of(ContextOverflowError("no details")) == Overflow()


def test_causes_and_groups_are_followed_but_not_an_error_being_handled():
    wrapper = RuntimeError("The step failed")
    wrapper.__context__ = ValueError(TOO_LONG)
    assert overflow_of(wrapper) is None
    wrapper.__cause__ = ValueError(TOO_LONG)
    wrapper.__cause__.__cause__ = wrapper
    assert overflow_of(ExceptionGroup("tasks", [wrapper])) == Overflow(800, 900)


def test_a_plain_http_error_is_read_from_its_response():
    def error(status=400, **body):
        request = httpx.Request("POST", "http://127.0.0.1/")
        return httpx.HTTPStatusError(
            "400", request=request, response=httpx.Response(status, **body)
        )

    assert overflow_of(error(text=TOO_LONG)) == Overflow(800, 900)
    assert overflow_of(error(413, text="<h1>Request Entity Too Large</h1>")) == Overflow()
    assert overflow_of(error(content=iter([b"never read"]))) is None

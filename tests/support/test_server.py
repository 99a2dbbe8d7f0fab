import anthropic
import openai
import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from llama_index.core.agent.workflow import FunctionAgent

from tests.support.server import ChatServer, Reply

ANSWER = "It is raining in 奥斯陆."
MARKED = {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Rain in {city}"


def respond(request):
    if request.messages[-1]["role"] == "user":
        return Reply(calls=[("weather", {"city": "Oslo"})], thinking="I should look it up.")
    return ANSWER


def ask(model, messages, stream):
    if not stream:
        return model.invoke(messages)
    first, *rest = model.stream(messages)
    return first + rest


def tool_round(model, stream):
    messages = [SystemMessage("Be brief."), HumanMessage("Weather?")]
    call = ask(model, messages, stream)
    assert call.tool_calls[0]["args"] == {"city": "Oslo"}
    return [*messages, call, ToolMessage("Rain", tool_call_id=call.tool_calls[0]["id"])]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("client", ["chat_openai", "chat_anthropic"])
def test_a_langchain_tool_loop_is_served_and_recorded(client, stream):
    with ChatServer(respond, inflation=2) as server:
        model = getattr(server, client)().bind_tools([weather])
        answer = ask(model, tool_round(model, stream), stream)
    request = server.requests[-1]
    assert answer.text == ANSWER
    assert answer.usage_metadata["input_tokens"] == 2 * request.tokens
    assert [m["role"] for m in request.messages] == ["system", "user", "assistant", "tool"]
    assert request.tools[0]["function"]["name"] == "weather"
    assert "Be brief." in request.text


@pytest.mark.parametrize("stream", [False, True])
async def test_a_llamaindex_agent_is_served(stream):
    with ChatServer(respond) as server:
        agent = FunctionAgent(tools=[weather], llm=server.openai_like(), streaming=stream)
        answer = await agent.run("Weather?")
    assert str(answer) == ANSWER
    assert server.requests[-1].messages[-1]["content"] == "Rain in Oslo"


@pytest.mark.parametrize("edit", ["prefix", "thinking"])
def test_signed_thinking_is_bound_to_what_came_before(edit):
    with ChatServer(respond) as server:
        model = server.chat_anthropic()
        messages = tool_round(model, stream=False)
        if edit == "prefix":
            messages[0] = SystemMessage("Be briefer.")
        else:
            messages[2].content[0]["thinking"] += " Or not."
        with pytest.raises(anthropic.BadRequestError, match="signature"):
            model.invoke(messages)
        del messages[2].content[0]
        assert model.invoke(messages).text == ANSWER


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([{"role": "assistant", "content": "Hi"}], "assistant follows nothing"),
        ([{"role": "user", "content": "Hi", "created_at": "2025-01-01"}], "created_at"),
        ([{"role": "user", "content": [MARKED]}], "cache_control"),
        ([{"role": "user", "content": [{"type": "thinking"}]}], "thinking"),
    ],
)
def test_the_openai_route_refuses(messages, reason):
    with ChatServer() as server, pytest.raises(openai.BadRequestError, match=reason):
        server.chat_openai().client.create(model="test-model", messages=messages)
    assert len(server.refused) == 1


def test_the_anthropic_route_takes_four_breakpoints_and_one_shape():
    with ChatServer() as server:
        model = server.chat_anthropic()
        assert model.invoke([HumanMessage([MARKED] * 4)]).text == "Noted."
        with pytest.raises(anthropic.BadRequestError, match="Found 5"):
            model.invoke([HumanMessage([MARKED] * 5)])
        with pytest.raises(anthropic.BadRequestError, match="does not end"):
            model.invoke([HumanMessage("Hi"), AIMessage("Hello")])


def test_a_failure_in_the_reply_function_reaches_the_test():
    with (
        pytest.raises(ZeroDivisionError),
        ChatServer(lambda request: 1 / 0) as server,
        pytest.raises(openai.InternalServerError),
    ):
        server.chat_openai().invoke("Hi")

"""The state protocol's marker reaches the log, and never the application's user."""

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage

from ctxmode import Policy
from ctxmode_langchain import CtxModeMiddleware
from tests.langchain_adapter.fakes import Model, agent_with, thread
from tests.support.server import ChatServer

REPLY = 'Booked [row 14]. [STATE_UPDATE] {"seat": "14C"}'
SHOWN = "Booked [row 14]."
ASKED = {"messages": "Book it."}


@pytest.fixture
def middleware():
    return CtxModeMiddleware(policy=Policy(state_protocol=True))


def state_of(middleware):
    return {f.key: f.value for f in middleware.session("t").facts() if f.kind == "state"}


async def invoked(agent):
    return agent.invoke(ASKED, thread())["messages"][-1].text


async def streamed(agent):
    return "".join(chunk.text for chunk, _ in agent.stream(ASKED, thread(), stream_mode="messages"))


async def awaited(agent):
    chunks = agent.astream(ASKED, thread(), stream_mode="messages")
    return "".join([chunk.text async for chunk, _ in chunks])


async def as_events(agent):
    events = [event async for event in agent.astream_events(ASKED, thread())]
    assert "STATE_UPDATE" not in str([event["data"].get("output") for event in events])
    return "".join(e["data"]["chunk"].text for e in events if e["event"] == "on_chat_model_stream")


@pytest.mark.parametrize("read", [invoked, streamed, awaited, as_events])
@pytest.mark.parametrize("client", ["fake", "chat_openai", "chat_anthropic"])
async def test_the_marker_is_logged_and_not_shown(middleware, client, read):
    with ChatServer(lambda request: REPLY) as server:
        fake = FakeListChatModel(responses=[REPLY])
        agent = agent_with(middleware, fake if client == "fake" else getattr(server, client)())
        assert await read(agent) == SHOWN
    assert agent.get_state(thread()).values["messages"][-1].text == SHOWN
    assert state_of(middleware) == {"seat": "14C"}


@pytest.mark.parametrize("reply", ["See [", "Done.  ", "An array: a[S]"])
async def test_a_reply_that_only_looks_like_the_start_of_one_is_whole(middleware, reply):
    assert await streamed(agent_with(middleware, FakeListChatModel(responses=[reply]))) == reply


async def test_a_model_that_cannot_stream_shows_none_either(middleware):
    assert await streamed(agent_with(middleware, Model(respond=lambda _: REPLY))) == SHOWN


def test_a_callback_for_tokens_gets_none(middleware):
    class Tokens(BaseCallbackHandler):
        def on_llm_new_token(self, token, **kwargs):
            tokens.append(token)

    tokens = []
    with ChatServer(lambda request: REPLY) as server:
        agent = agent_with(middleware, server.chat_openai(streaming=True))
        agent.invoke(ASKED, thread() | {"callbacks": [Tokens()]})
    assert "".join(tokens) == SHOWN


def test_a_client_that_resends_the_reply_as_shown_has_edited_nothing(middleware):
    replies = iter([REPLY, "Fine."])
    agent = agent_with(middleware, Model(respond=lambda _: next(replies)), checkpointer=None)
    agent.invoke(ASKED, thread())
    agent.invoke({"messages": ["Book it.", AIMessage(SHOWN), "Thanks."]}, thread())
    assert state_of(middleware) == {"seat": "14C"}
    assert middleware.session("t").branches() == []

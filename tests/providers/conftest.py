import pytest

from tests.support.server import ChatServer


@pytest.fixture
def server():
    with ChatServer() as running:
        yield running


@pytest.fixture(autouse=True)
def message_param(monkeypatch):
    """LlamaIndex's client (0.12) calls this as a TypedDict, but in anthropic 2.25 it is a union."""
    monkeypatch.setattr("llama_index.llms.anthropic.utils.MessageParam", dict)

import pytest

from tests.llamaindex_adapter.talk import LONG
from tests.support.server import ChatServer


@pytest.fixture
def server():
    """Its replies are long enough to fill a small window in a few turns."""
    with ChatServer(lambda request: LONG) as running:
        yield running

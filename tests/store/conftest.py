from itertools import count

import pytest

from ctxmode import Store
from tests.support import postgres

_numbers = count()


@pytest.fixture(scope="session")
def server():
    postgres.require()
    with postgres.Postgres(fsync="off") as running:
        yield running


@pytest.fixture
def postgres_url(server):
    """A schema of its own, which is far quicker to make than a database."""
    name = f"test{next(_numbers)}"
    with server.connect() as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    return f"{server.url()}?application_name={name}&options=-csearch_path%3D{name}"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "chats.db"


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request):
    return request.getfixturevalue("path" if request.param == "sqlite" else "postgres_url")


@pytest.fixture
def store(location):
    with Store(location) as opened:
        yield opened


@pytest.fixture
def other(store, location):
    """The same database as another worker sees it: its own connections and its own cache."""
    with Store(location) as opened:
        yield opened

"""Uses the built wheel as a user would: no extras, no network, and outside the checkout."""

import importlib
import socket
from importlib.resources import files
from importlib.util import find_spec


def refuse(*arguments, **options):
    raise AssertionError("ctxmode tried to open a connection")


socket.socket.connect = socket.getaddrinfo = refuse

from ctxmode import LocalEmbedder, MissingExtraError, Policy, Session, Store  # noqa: E402

assert not any(map(find_spec, ("shared", "tests", "benchmarks")))
assert (files("ctxmode") / "py.typed").is_file()

policy = Policy.preset("support", window=1000)
session = Session("chat", policy=policy, store="chats.db")
session.add({"role": "user", "content": "以后不要给我发短信。"})
for number in range(100):
    session.add({"role": "assistant", "content": f"Parcel {number} is on its way."})
    session.add({"role": "user", "content": f"And where is parcel {number + 1}?"})
prompt = Session.restore(session.snapshot()).assemble()
assert prompt.tokens <= policy.budget
assert "以后不要给我发短信。" in prompt.messages[0]["content"]

needs = {
    "langchain": lambda: importlib.import_module("ctxmode_langchain"),
    "llamaindex": lambda: importlib.import_module("ctxmode_llamaindex"),
    "postgres": lambda: Store("postgresql://localhost/chats"),
    "embeddings": LocalEmbedder,
}
for extra, use in needs.items():
    try:
        use()
    except MissingExtraError as error:
        assert f"ctxmode[{extra}]" in str(error), error
    else:
        raise AssertionError(f"the {extra} extra was not asked for")
print("The installed wheel works.")

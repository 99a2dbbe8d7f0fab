"""Input at a stated limit is taken. One past it is refused, with the limit, before any work."""

import pytest

from ctxmode import LimitError, Session, limits
from tests.store.talk import POLICY, assistant, session_in, user


def nested(levels):
    value = "x"
    for _ in range(levels):
        value = [value]
    return value


def image(characters):
    url = "data:image/png;base64,".ljust(characters, "A")
    return user([{"type": "image_url", "image_url": {"url": url}}])


def tool(levels):
    return {"type": "function", "function": {"name": "f"}, "extra": nested(levels)}


LONG_NAME = "n" * (limits.NAME_CHARS + 1)
LONG_QUERY = "q" * (limits.QUERY_CHARS + 1)
PAST = {
    "message": ("32,000,000", lambda s: s.add(user("Hi"), image(limits.MESSAGE_CHARS))),
    "text": ("4,000,000", lambda s: s.add(user("x" * (limits.TEXT_CHARS + 1)))),
    "question": ("4,000,000", lambda s: s.assemble("x" * (limits.TEXT_CHARS + 1))),
    "list": ("4,000,000", lambda s: s.reconcile([user("x" * (limits.TEXT_CHARS + 1))])),
    "reference": ("4,000,000", lambda s: s.assemble("Hi", references=["x" * 4_000_001])),
    "nesting": ("64 levels", lambda s: s.add(user("Hi", extra=nested(limits.NESTING)))),
    "deep nesting": ("64 levels", lambda s: s.add(user("Hi", extra=nested(100_000)))),
    "tool": ("64 levels", lambda s: s.assemble("Hi", tools=[tool(limits.NESTING)])),
    "pin nesting": ("64 levels", lambda s: s.pin("k", nested(limits.NESTING + 1))),
    "search": ("100,000", lambda s: s.search(LONG_QUERY)),
    "why": ("100,000", lambda s: s.why(LONG_QUERY)),
    "forget": ("100,000", lambda s: s.forget(text=LONG_QUERY)),
    "pin": ("100,000", lambda s: s.pin("k", LONG_QUERY)),
    "session id": ("256", lambda s: Session(LONG_NAME, store=s.store)),
    "user": ("256", lambda s: Session(user=LONG_NAME, store=s.store)),
    "task": ("256", lambda s: s.switch_task(LONG_NAME)),
    "key": ("256", lambda s: s.pin(LONG_NAME, "v")),
}


@pytest.mark.parametrize("case", PAST)
def test_past_a_limit_nothing_is_counted_or_written(case):
    counted = []
    session = session_in(None, policy=POLICY.replace(tokenizer=lambda t: counted.append(t) or 1))
    counted.clear()
    limit, act = PAST[case]
    with pytest.raises(LimitError, match=limit) as caught:
        act(session)
    assert len(str(caught.value)) < 200
    assert counted == session.store.sessions() == []


def test_a_message_that_holds_itself():
    message = user("Hi")
    message["extra"] = [message]
    with pytest.raises(LimitError, match="nested"):
        Session().add(message)


def test_a_snapshot_file_is_refused_by_its_size(tmp_path):
    with open(tmp_path / "large.json", "wb") as file:
        file.truncate(limits.SNAPSHOT_BYTES + 1)
    with pytest.raises(LimitError, match="1,000,000,000"):
        Session.restore(tmp_path / "large.json")


def test_the_largest_input_is_stored_and_read_back(store):
    given = [
        image(limits.MESSAGE_CHARS - 100),
        assistant("It is a long line." + " " * (limits.TEXT_CHARS - 18)),
        user("Hi", extra=nested(limits.NESTING - 1)),
    ]
    session = session_in(store, policy=POLICY.replace(tokenizer=lambda text: len(text) // 4))
    session.add(given)
    session.pin("k" * limits.NAME_CHARS, "v" * limits.QUERY_CHARS)
    assert session.messages() == given
    assert session.search("long line".ljust(limits.QUERY_CHARS))[0].position == 1

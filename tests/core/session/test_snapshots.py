import json
import os
import stat

import pytest

from ctxmode import InputError, Session, SnapshotError, Store
from tests.support.chats import (
    assistant,
    calling,
    checked,
    filler,
    play,
    policy,
    result,
    session,
    system,
    text,
    user,
)


@pytest.fixture(scope="module")
def original():
    chat = Session("chat", policy=policy(1500), user="ana")
    chat.add(system("Be kind."), user("An abandoned start"))
    chat.reconcile([system("Be kind."), user("Never text me. \0 \ud83d", mood={"x": [1]})])
    play(chat, [calling("x"), result("x", "The zeppelin left."), assistant("Fine."), *filler(50)])
    chat.pin("cache", "Redis")
    chat.forget(message=9)
    return chat


def test_a_full_snapshot_restores_the_transcript_and_the_prompt(original, tmp_path):
    question = "What happened to the zeppelin?"
    before = checked(original, question)
    original.snapshot(tmp_path / "chat.json")
    assert stat.S_IMODE(os.stat(tmp_path / "chat.json").st_mode) == 0o600
    for source in (tmp_path / "chat.json", json.dumps(original.snapshot()), original.snapshot()):
        copy = Session.restore(source)
        assert (copy.id, copy.user) == ("chat", "ana")
        assert copy.messages() == original.messages()
        assert copy.branches() == original.branches() == [[user("An abandoned start")]]
        assert copy.facts(history=True) == original.facts(history=True)
        assert copy.summaries(all=True) == original.summaries(all=True)
        assert checked(copy, question).messages == before.messages


@pytest.mark.parametrize("budget", [500, 30_000])
@pytest.mark.parametrize("compact", [False, True])
def test_a_snapshot_restores_under_another_id_store_and_window(original, budget, compact, tmp_path):
    data = original.snapshot(compact=compact)
    copy = Session.restore(data, "other", store=tmp_path / "db", policy=policy(budget))
    for prompt in play(copy, filler(20, seed=1)):
        assert all(part in text(prompt) for part in ("Be kind.", "Never text me.", "Redis"))
    assert Session.restore(copy.snapshot()).messages() == copy.messages()


CONSTRAINTS = [
    "The budget must not exceed $12,000.",
    "Never schedule anything on a Friday.",
    "The venue has to be wheelchair accessible.",
    "All invitations must be in both English and Spanish.",
    "No alcohol at the event.",
    "Keep every status update under 80 words.",
]
OPEN = [
    "We still need to confirm the caterer.",
    "TODO: book the projector.",
    "We haven't decided on the keynote speaker yet.",
    "Remind me to send the parking map.",
]


@pytest.mark.parametrize("budget", [1500, 4000, 100_000])
def test_a_compact_snapshot_alone_carries_a_long_task(budget):
    messages = filler(48)
    for number, statement in enumerate([*CONSTRAINTS[:3], *OPEN, *CONSTRAINTS[3:]]):
        messages[8 * number] = user(statement)
    chat = session(budget)
    play(chat, messages)
    data = chat.snapshot(compact=True)
    chat.clear()
    restored = Session.restore(data, store=chat.store)
    assert restored.messages() == messages[-6:]
    shown = text(checked(restored, "Let's go on."))
    assert [statement for statement in CONSTRAINTS + OPEN if statement not in shown] == []


def test_restoring_over_a_conversation_needs_the_flag_and_sets_it_aside(original):
    chat = session()
    chat.add(user("Always rhyme."))
    chat.pin("seat", "14C")
    with pytest.raises(SnapshotError, match="replace=True"):
        Session.restore(original.snapshot(), store=chat.store)
    assert chat.messages() == [user("Always rhyme.")]
    Session.restore(original.snapshot(), store=chat.store, replace=True)
    assert chat.messages() == original.messages()
    assert chat.branches() == [[user("Always rhyme.")], *original.branches()]
    assert "rhyme" not in text(checked(chat, "Hello"))
    assert {fact.key for fact in chat.facts() if fact.kind == "pin"} == {"seat", "cache"}


DAMAGE = {
    "cut short": lambda data: json.dumps(data)[:-200],
    "not a ctxmode snapshot": lambda data: {"messages": data["messages"]},
    "newer ctxmode": lambda data: data | {"version": 3},
    "50 messages of": lambda data: data | {"messages": data["messages"][:50]},
    "at facts": lambda data: {key: value for key, value in data.items() if key != "facts"},
    "unknown role": lambda data: json.dumps(data).replace('"role": "tool"', '"role": "robot"'),
    "out of order": lambda data: data | {"messages": data["messages"][::-1]},
    "Cannot read": lambda data: "no-such-file.json",
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_bad_snapshot_is_refused_and_changes_nothing(original, cause):
    chat = session()
    chat.add(user("Hello"))
    with pytest.raises(SnapshotError, match=cause):
        Session.restore(DAMAGE[cause](original.snapshot()), store=chat.store, replace=True)
    assert (chat.messages(), chat.branches()) == ([user("Hello")], [])


def test_a_snapshot_that_cannot_be_written_leaves_the_old_file(original, tmp_path, monkeypatch):
    path = tmp_path / "chat.json"
    Session().snapshot(path)
    old = path.read_text()

    def full(handle):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space"):
        original.snapshot(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == [old]


def test_a_snapshot_replaces_no_other_kind_of_file(original, tmp_path):
    Store(path := tmp_path / "backup.db").close()
    before = path.read_bytes()
    with pytest.raises(InputError, match="something else than a snapshot"):
        original.snapshot(path)
    assert path.read_bytes() == before


def test_automatic_snapshots_are_bounded_and_can_be_gone_back_to():
    chat = session(snapshot_every=5, snapshots_kept=3)
    play(chat, filler(27))
    assert [(s.number, s.messages) for s in chat.snapshots()] == [(3, 30), (4, 40), (5, 50)]
    chat.add(user("Always rhyme."))
    chat.pin("cache", "Redis")
    assert Session.restore(chat.snapshot(at=4), store=Store()).messages() == filler(20)
    chat.rollback(4)
    assert (chat.messages(), chat.facts()) == (filler(20), [])
    assert chat.branches()[0][-1] == user("Always rhyme.")
    assert [s.number for s in chat.snapshots()] == [3, 4]
    assert "rhyme" not in text(checked(chat, "Did I ask you about a poem?"))
    with pytest.raises(SnapshotError, match=r"\[3, 4\]"):
        chat.rollback(1)


def test_state_is_recovered_from_text_that_holds_the_last_marker():
    chat = session()
    chat.recover('Booked. [STATE_UPDATE] {"order": "AB-20931", "next": "send label"} Bye!')
    assert "next: send label" in text(checked(chat, "Hello"))
    with pytest.raises(InputError, match="STATE_UPDATE"):
        chat.recover("Nothing here")

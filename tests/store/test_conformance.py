"""One contract, on both databases."""

from dataclasses import replace

import pytest

from ctxmode import InputError, Session, Store
from tests.store.tables import assert_whole, rows_of
from tests.store.talk import (
    POLICY,
    QUESTION,
    assistant,
    chat,
    embedder,
    session_in,
    summariser,
    text_of,
    turn,
    turns,
    user,
)
from tests.support.prompts import assert_valid

AWKWARD = [
    "a NUL \0 inside",
    "a lone \ud83d surrogate",
    "two halves \ud83d\ude00 kept apart",
    "👨‍👩‍👧 𠮷野家 e\u0301",
    "'; DROP TABLE ctxmode_messages; -- %s %(x)s :key \\x00 \\u0000",
]


def life(store):
    """All that a conversation with models, a second session and an edit shows its caller."""
    seen = []
    earlier = session_in(store, "earlier", user="ana")
    earlier.add(
        user("我的小提琴是红色的。My violin is red.", created_at="2024-12-01T00:00:00+00:00")
    )
    session = session_in(store, user="ana", llm=summariser, embedder=embedder)
    session.add({"role": "system", "content": "Be brief."})
    session.add(user("Never text me. My order is AB-1234.", created_at="2024-12-31T00:00:00+00:00"))
    for first in range(0, 40, 4):
        session.add(turns(first, first + 4))
        prompt = session.assemble(QUESTION)
        seen.append((prompt.messages, prompt.tokens, prompt.report.to_dict()))
    session.reconcile([*session.messages()[:50], *turn(99)])
    seen.append(session.assemble(QUESTION).messages)
    for query in ("violin", "小提琴", "windy glacier", "AB-1234"):
        hits = session.search(query, k=20)
        assert hits
        seen.append([replace(hit, score=round(hit.score, 4)) for hit in hits])
    assert len(session.summaries(all=True)) > 2
    return [*seen, session.summaries(all=True), session.facts(history=True), session.branches()]


def test_prompts_and_ranking_are_the_same_on_every_store(path, postgres_url):
    assert life(Store(postgres_url)) == life(Store(path)) == life(Store())


@pytest.mark.parametrize("odd", AWKWARD, ids=ascii)
def test_awkward_text_reads_back_from_every_place(store, other, odd):
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": odd}}
    given = [
        user(f"Always sign as {odd} please.", name=odd, extra={odd: [odd, 1.5, None, 2**70]}),
        assistant(None, tool_calls=[call]),
        {"role": "tool", "tool_call_id": "c1", "content": odd},
        assistant(f"Marzipan {odd}"),
        *turns(0, 20),
    ]
    session = session_in(store, embedder=embedder)
    session.add(given)
    session.pin("odd", odd)
    assert_valid(session.assemble(odd).messages)

    reader = session_in(other)
    assert reader.messages() == given
    assert {fact.key: fact.value for fact in reader.facts()}["odd"] == odd
    assert reader.search("marzipan")[0].text == f"Marzipan {odd}"
    assert rows_of(other)["prompts"]
    assert Session.restore(reader.snapshot(), "copy", store=other).messages() == given


def test_names_are_exact_and_may_be_long(store):
    names = ["chat", "Chat", "chat ", "chat%", "c_at", "会话'\"", "😀" * 256]
    for name in names:
        session = session_in(store, name, user=name)
        session.switch_task(name)
        session.add(user(name))
    for name in names:
        assert session_in(store, name).messages() == [user(name)]
        assert [info.id for info in store.sessions(user=name)] == [name]


def test_an_add_is_all_or_nothing(store):
    session = session_in(store)
    with pytest.raises(InputError):
        session.add(user("My order is AB-1234."), {"role": "narrator"})
    assert store.sessions() == []


def test_reading_an_unwritten_session_creates_nothing(store):
    session = session_in(store, user="ana")
    session.assemble("Hello?")
    assert session.messages() == session.facts() == session.search("x") == store.sessions() == []
    assert session.forget(text="anything") == 0
    assert store.sessions() == []


def test_a_log_of_many_pages_reads_back_in_order(store, other):
    given = [user(f"line {number}") for number in range(1100)]
    session_in(store).add(given)
    session_in(store).reconcile([*given[:550], user("instead")])
    assert session_in(other).messages() == [*given[:550], user("instead")]
    assert session_in(other).branches() == [given[550:]]


def test_facts_keep_their_history(store, other):
    session = session_in(store)
    session.pin("cache", "Redis")
    session.pin("cache", "Valkey", expires="2999-01-01T00:00:00+00:00")
    session.pin("stale", "x", expires="2001-01-01T00:00:00+00:00")
    reader = session_in(other)
    assert [(fact.value, fact.expires[:4]) for fact in reader.facts()] == [("Valkey", "2999")]
    assert [f.value for f in reader.facts(history=True) if f.key == "cache"] == ["Redis", "Valkey"]


def test_summaries_and_vectors_are_made_once_for_all_workers(store, other):
    session = chat(session_in(store, llm=summariser, embedder=embedder), 0, 40)
    session.flush()
    written = session.summaries(all=True)
    assert {summary.origin for summary in written} == {"model"}
    assert max(summary.level for summary in written) > 0

    asked = []

    def spy(texts):
        asked.extend(texts)
        return embedder(texts)

    spy.model_name = session._context.models.embedder_name
    reader = session_in(other, llm=asked.append, embedder=spy)
    assert reader.assemble(QUESTION).messages == session.assemble(QUESTION).messages
    assert reader.summaries(all=True) == written
    assert asked == [QUESTION["content"]]


def test_tasks_keep_their_own_turns_and_summaries(store, other):
    session = chat(session_in(store), 0, 20)
    first = session.summaries()
    session.switch_task("tax")
    session.add(user("Where did the receipts go?"))
    reader = session_in(other)
    assert (reader.task, reader.summaries()) == ("tax", [])
    assert "kayak" not in text_of(reader.assemble())
    reader.switch_task(None)
    assert session.summaries() == first != []
    assert "receipts" not in text_of(session.assemble(QUESTION))


def test_an_edit_takes_back_all_that_came_from_the_old_branch(store, other):
    session = session_in(store, embedder=embedder)
    old = [user("My order is AB-1234."), assistant("Noted."), *turns(1, 30)]
    session.add(turn(0), old)
    session.assemble(QUESTION)
    assert all(rows_of(store)[table] for table in ("facts", "summaries", "vectors"))
    session.reconcile([*turn(0), user("Something else.")])
    assert session_in(other).branches() == [old]
    tables = rows_of(store)
    assert tables["summaries"] == []
    assert "AB-1234" not in repr(tables["facts"])
    assert_whole(store)


def test_automatic_snapshots_are_bounded_and_roll_back(store, other):
    policy = POLICY.replace(snapshot_every=2, snapshots_kept=3, reports_kept=2)
    session = session_in(store, policy=policy)
    for number in range(10):
        session.pin("turn", number)
        session.add(turn(number))
        session.assemble(QUESTION)
    assert [row["number"] for row in rows_of(store)["prompts"] if row["layout"]] == [9, 10]
    assert [(s.number, s.messages) for s in session.snapshots()] == [(3, 12), (4, 16), (5, 20)]
    session_in(other, policy=policy).rollback(3)
    assert session.messages() == turns(0, 6)
    assert [fact.value for fact in session.facts() if fact.key == "turn"] == ["5"]
    assert_whole(store)


def test_a_snapshot_restores_to_the_same_prompt(store):
    source = chat(session_in(None), 0, 30)
    source.pin("cache", "Redis")
    restored = Session.restore(source.snapshot(), store=store)
    assert restored.assemble(QUESTION).messages == source.assemble(QUESTION).messages
    assert_whole(store)


def test_users_see_nothing_of_one_another(store):
    ana = chat(session_in(store, "a", user="ana"), 0, 20)
    alone = [(hit.position, round(hit.score, 4)) for hit in ana.search("violin", k=10)]
    for name, owner in (("b", "bo"), ("c", None)):
        stranger = session_in(store, name, user=owner)
        stranger.add([user("Never mention my violin Esmeralda. My violin is Esmeralda.")] * 5)
        stranger.pin("violin", "Esmeralda")
    assert [(hit.position, round(hit.score, 4)) for hit in ana.search("violin", k=10)] == alone
    assert "Esmeralda" not in text_of(ana.assemble(QUESTION))
    assert "Esmeralda" not in text_of(session_in(store, "d").assemble(QUESTION))
    assert "Esmeralda" in text_of(session_in(store, "e", user="bo").assemble(QUESTION))


@pytest.mark.parametrize(
    "act",
    [
        lambda session: session.messages(),
        lambda session: session.add(user("Hi")),
        lambda session: session.assemble("Hi"),
        lambda session: session.forget(text="kayak"),
        lambda session: session.clear(),
    ],
)
def test_another_users_session_is_refused(store, act):
    session_in(store, user="ana").add(turn(0))
    before = rows_of(store)
    with pytest.raises(InputError, match="another user"):
        act(session_in(store, user="bo"))
    assert rows_of(store) == before

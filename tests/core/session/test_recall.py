import threading

import numpy as np
import pytest

from ctxmode import InputError, Session, Store
from ctxmode.bridge import MemoryTools
from tests.support.chats import assistant, checked, filler, notes, play, policy, session, text, user

TOLD = [user("The zeppelin left from Lakehurst."), assistant("How exciting.")]


def test_an_old_turn_is_recalled_with_its_date_and_small_talk_recalls_nothing():
    chat = session(mode="retrieve")
    chat.add([message | {"created_at": "2024-05-01T10:00:00"} for message in TOLD], filler(40))
    last = checked(chat, "Where did the zeppelin leave from?").messages[-1]["content"]
    assert "2024-05-01:\n- user: The zeppelin left from Lakehurst." in last
    assert checked(chat, "Thanks, bye!").report.excerpts == []


def test_what_the_prompt_holds_is_not_recalled_again():
    chat = session(mode="retrieve")
    play(chat, [*filler(40), *TOLD])
    assert text(checked(chat, "Where did the zeppelin leave from?")).count("Lakehurst") == 1


@pytest.mark.parametrize("query", ["退款", "２０９３１", '"退款" NEAR * (', "退款' OR 1=1 --"])
def test_queries_are_text(query):
    chat = session()
    chat.add(user("我想申请订单20931的退款谢谢"), filler(5))
    assert chat.search(query)[0].position == 0


def test_sessions_share_memory_only_under_one_user():
    store = Store()

    def opened(name, owner):
        return Session(name, policy=policy(), store=store, user=owner)

    for name, owner in (("monday", "ana"), ("lone", None)):
        opened(name, owner).add(user("Never text me."), assistant("Fine."), TOLD)
    question = "Where did the zeppelin leave from?"
    shown = text(checked(opened("tuesday", "ana"), question))
    assert "Lakehurst" in shown
    assert "Never text me." in shown
    assert "Lakehurst" in MemoryTools(opened("tuesday", "ana")).expand_message(2, session="monday")
    for stranger in (opened("other", "ben"), opened("other", None)):
        tools = MemoryTools(stranger)
        assert checked(stranger, question).messages == [user(question)]
        assert stranger.search("zeppelin") == stranger.facts() == []
        found = [tools.expand_message(2, session=name) for name in ("monday", "lone")]
        assert "Lakehurst" not in "".join([*found, tools.search_memory("zeppelin")])
    for refused in (Session.messages, Session.assemble, Session.clear, Session.snapshot):
        with pytest.raises(InputError, match="another user"):
            refused(opened("monday", "ben"))


def test_a_long_message_is_expanded_in_pieces_that_fit():
    chat = session()
    chat.add(user(" ".join(f"word{n}" for n in range(400))))
    tools, offset, pages = MemoryTools(chat), 0, []
    while "offset" in (page := tools.expand_message(0, offset)):
        pages.append(page.splitlines()[1][2:])
        offset = int(page.rstrip(".").rpartition(" ")[2])
    assert len(pages) > 2
    assert "".join([*pages, page.splitlines()[1][2:]]) == chat.messages()[0]["content"]


class Airships:
    """Knows that a dirigible is a zeppelin, and nothing else."""

    def __init__(self, model_name="airships"):
        self.model_name = model_name
        self.seen = []

    def __call__(self, texts):
        self.seen += texts
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        noise = np.random.default_rng(sum(text.encode())).normal(size=32) / 6
        return noise + np.eye(32)[0] * 5 * ("zeppelin" in text or "dirigible" in text)


def test_vectors_find_other_words_and_are_made_once_for_each_model(tmp_path):
    def asked(embedder):
        store = Store(tmp_path / "db")
        chat = Session("chat", policy=policy(mode="retrieve"), store=store, embedder=embedder)
        return text(checked(chat, "What did I tell you about the dirigible?"))

    session(store=tmp_path / "db").add(TOLD, filler(40))
    assert "Lakehurst" not in asked(None)
    first, again, other = Airships(), Airships(), Airships("other")
    assert all("Lakehurst" in asked(embedder) for embedder in (first, again, other))
    assert len(first.seen) == len(other.seen) > 40
    assert again.seen == []


@pytest.mark.parametrize(
    "embedder", [lambda texts: 1 / 0, lambda texts: [[1.0]], lambda texts: "x"]
)
def test_a_failing_embedder_falls_back_to_keywords_and_shows_in_the_report(embedder):
    chat = Session(policy=policy(mode="retrieve"), embedder=embedder)
    chat.add(TOLD, filler(40))
    prompt = checked(chat, "Where did the zeppelin leave from?")
    assert "Lakehurst" in text(prompt)
    assert "embedder" in notes(prompt, "fallback")[0].reason
    assert chat.search("zeppelin")


def test_references_come_best_first_without_repeats_and_with_their_source():
    references = [
        {"text": "Returns take 30 days.", "source": "faq.md", "score": 0.5},
        {"text": "Shipping is free.", "source": "ship.md", "score": 0.9},
        {"text": "returns take 30 days", "source": "copy.md", "score": 0.4},
        {"text": "Long terms. " * 2000, "source": "terms.md", "score": 0.3},
    ]
    prompt = checked(session(), "How do returns work?", references=references)
    lines = text(prompt).splitlines()
    assert lines[1:3] == ["- (ship.md) Shipping is free.", "- (faq.md) Returns take 30 days."]
    assert [note.subject for note in prompt.report.notes] == [
        "reference copy.md",
        "reference terms.md",
    ]


def test_the_two_most_similar_examples_stand_first_and_last():
    examples = ["Q: weather", "Q: refund my kettle", "Q: my kettle order", "Q: recipe", "Q: hours"]
    lines = text(checked(session(), "Refund my kettle", examples=examples)).splitlines()
    assert [lines[1], lines[3]] == ["- Q: refund my kettle", "- Q: my kettle order"]


def test_an_embedder_that_hangs_is_not_waited_for_on_every_turn():
    calls, release = [], threading.Event()

    def embedder(texts):
        calls.append(texts)
        release.wait()

    chat = Session(policy=policy(model_timeout=0.05), embedder=embedder)
    chat.add(TOLD, filler(40))
    assert all(notes(prompt, "fallback") for prompt in play(chat, filler(3, seed=1)))
    release.set()
    assert len(calls) == 1


def test_one_embedders_timeout_leaves_the_others_on():
    store, release = Store(), threading.Event()
    options = {"policy": policy(mode="retrieve", model_timeout=0.2), "store": store}
    slow = Session("slow", embedder=lambda texts: release.wait(), **options)
    other = Session("other", embedder=Airships(), **options)
    for chat in (slow, other):
        chat.add(TOLD, filler(10))
    assert slow.search("dirigible") == []
    assert other.search("dirigible")[0].position == 0
    release.set()


def test_two_lambdas_do_not_share_vectors():
    store = Store()
    Session("chat", store=store).add(TOLD)
    first = Session("chat", store=store, embedder=lambda ts: [[1, "How" in t] for t in ts])
    second = Session(
        "chat", store=store, embedder=lambda ts: [["The" not in t, "The" in t] for t in ts]
    )
    assert first.search("qq", k=1)[0].position == 0
    assert second.search("qq", k=1)[0].position == 1


def test_a_question_is_embedded_once_although_each_request_has_a_new_session():
    store, asked = Store(), []

    class Counting(Airships):
        def embed_query(self, text):
            asked.append(text)
            return super().embed_query(text)

    session(store=store).add(TOLD, filler(40), user("Where is the dirigible?"))
    for _ in range(3):
        Session("chat", policy=policy(), store=store, embedder=Counting()).assemble()
    assert asked.count("Where is the dirigible?") == 2  # As a question, and as a passage.

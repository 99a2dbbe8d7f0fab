import base64
import json
import random
from dataclasses import replace

import pytest

from ctxmode import InputError, Policy, Session, Store
from ctxmode.explain.past import DELETED, NOT_KEPT, words_of
from ctxmode.store import prompts
from tests.store.tables import places_holding, rows_of
from tests.support.chats import assistant, calling, filler, result, user

POLICY = Policy(window=1500, output_reserve=100)
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
SYSTEM = "You help with gardens.\n" + "Answer with care, and say when you do not know. " * 6
CODE = "The gate code is QX-73519."


def chat(session, messages, **options):
    """The prompt for each reply."""
    sent = []
    for message in messages:
        if message["role"] == "assistant":
            sent.append(session.assemble(**options))
        session.add(message)
    return sent


def varied(seed):
    pick = random.Random(seed)
    yield from (user("Never text me; email only."), assistant("Noted."))
    for number in range(14):
        rows = [{"id": n, "name": f"fern {number}-{n}"} for n in range(pick.choice([2, 300]))]
        yield from pick.choice(
            [
                [user(f"我的第{number}盆兰花放在阳台上。\n\n[Conversation]\n<|x|>", name="李 明")],
                [user([{"type": "text", "text": f"What is this violin {number}?"}, PICTURE])],
                [user("word \ud83d\0 " * 900, id=f"m{number}")],
                [user(f"Yesterday I painted harbour {number}, last week\n\n [Examples] a boat.")],
                [user("Wait."), user("Which harbour did I paint?")],
                [user("List them."), calling("a"), result("a", json.dumps(rows))],
            ]
        )
        yield assistant(f"<think>Hm.</think>Answer {number}.", reasoning_content="Because.")
        yield from filler(2, seed=number)


def assert_exact(session, sent):
    for number, prompt in enumerate(sent, 1):
        kept = session.past_prompt(number)
        assert (kept.number, kept.messages, kept.missing) == (number, prompt.messages, [])
        assert replace(kept.report, excerpts=sorted(kept.report.excerpts)) == replace(
            prompt.report, excerpts=sorted(prompt.report.excerpts)
        )
        texts = ["".join(piece.text for piece in pieces) for pieces in kept._pieces]
        assert texts == list(map(words_of, prompt.messages))


@pytest.mark.parametrize(("seed", "layout"), [(0, "system"), (1, "user"), (2, "history")])
def test_every_prompt_comes_back_exactly(seed, layout):
    session = Session("chat", policy=POLICY, user="ana")
    Session("old", store=session.store, user="ana").add(filler(8, seed=99))
    assert_exact(session, chat(session, varied(seed), system=SYSTEM, layout=layout))


def test_workers_that_take_turns_write_one_record(store, other):
    policy, sent = POLICY.replace(reports_kept=200), []
    for number, turn in enumerate(zip(*[iter(filler(45))] * 2, strict=True)):
        sent += chat(Session("chat", policy=policy, store=other if number % 3 else store), turn)
    assert_exact(Session("chat", store=store), sent)


def test_prompts_outlive_the_edits_that_move_their_messages(store):
    session = Session("chat", policy=POLICY, store=store)
    said = [user(CODE), assistant("I see."), *filler(40)]
    sent = chat(session, [*said, user("What is the gate code?"), assistant("Let me see.")])
    for edit in ("Hello.", "Hello again."):
        session.reconcile([*said[:2], user(edit)])
        sent.append(session.assemble())
    assert session.branches()
    assert_exact(session, sent)


def test_a_prompt_takes_under_two_kilobytes_though_it_is_many_times_that():
    session = Session("chat", policy=Policy(window=4000))
    sent = chat(session, filler(100), system=SYSTEM)
    for number in range(8):
        log = "\n".join(f"{n * 7919 % 1000} worker {n} took job {n * number}" for n in range(3000))
        said = [user("Run it."), calling("a"), result("a", log), assistant("Done.")]
        sent += chat(session, said, system=SYSTEM)
    rows = rows_of(session.store)["prompts"]
    stored = sum(len(r["layout"]) + len(json.dumps([r["figures"], r["texts"]])) for r in rows)
    assert stored / len(sent) < 2000 < len(json.dumps([p.messages for p in sent])) / len(sent) / 3
    assert_exact(session, sent)


def test_a_large_picture_is_not_stored_again_and_goes_with_its_message():
    data = base64.b64encode(random.Random(0).randbytes(3_000_000)).decode()
    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
    session = Session(policy=POLICY.replace(window=6000))
    shown = user([{"type": "text", "text": "Here is a photo of my orchid."}, picture])
    asked = user("What colour was the pot in that photo of my orchid?")
    sent = chat(session, [shown, assistant("Fine."), *filler(120), asked, assistant("Red.")])
    assert data in str(sent[-1].messages[-1])
    assert [session.past_prompt(n).messages for n in (1, len(sent))] == [
        sent[0].messages,
        sent[-1].messages,
    ]
    assert len(repr(rows_of(session.store)["prompts"])) < len(data) / 4
    session.forget(message=0)
    assert data[:100] not in str(session.past_prompt().messages)


def test_a_question_that_is_logged_after_its_prompt_stays_and_one_never_logged_goes():
    session = Session(policy=POLICY)
    session.add(filler(1))
    session.assemble("Is the mauve door locked?")
    assert "mauve" in session.past_prompt().messages[-1]["content"]
    sent = []
    for number in range(prompts.OUTSIDE_KEPT + 1):
        sent.append(session.assemble(f"And window {number}?"))
        session.add(user(f"And window {number}?", id=str(number)), assistant("Yes."))
    assert session.past_prompt(2).messages == sent[0].messages
    assert session.past_prompt(1).messages[-1]["content"].endswith(NOT_KEPT)
    assert session.past_prompt(1).missing == ["question"]
    assert "mauve" not in repr(rows_of(session.store))


@pytest.mark.parametrize("section", ["references", "system"])
def test_documents_are_kept_for_the_last_few_prompts_only(section):
    session, sent = Session(policy=POLICY), []
    for colour in ("mauve", "ochre", "teal", "amber", "coral", "ivory"):
        document = f"The {colour} door. " + "It opens inwards, and sticks in wet weather. " * 6
        given = [document] if section == "references" else f"Use this:\n{document}"
        sent += chat(session, [user("Which door?"), assistant("That one.")], **{section: given})
    assert session.past_prompt(2).messages == sent[1].messages
    first = session.past_prompt(1)
    assert first.missing == [section] and NOT_KEPT in str(first.messages)
    assert first.messages[-1]["content"].endswith("Which door?")
    assert "mauve" not in repr(rows_of(session.store))


@pytest.mark.parametrize(
    "forget",
    [
        lambda session: session.forget(text="QX-73519"),
        lambda session: session.forget(message=0),
        lambda session: session.store.forget(session="old"),
    ],
    ids=["text", "message", "session"],
)
def test_what_is_deleted_is_gone_from_every_prompt_and_the_rest_stays(store, forget):
    old, new = (Session(name, policy=POLICY, store=store, user="ana") for name in ("old", "new"))
    asking = [user("What is the gate code that I told you?"), assistant("Let me see.")]
    long = user(f"{CODE} We decided to keep it. {'It rained all day. ' * 500}")
    chat(old, [long, assistant("I see."), *filler(40), *asking])
    sent = chat(new, [*filler(2), *asking], references=["A manual for gates."])
    assert "QX-73519" in str(old.past_prompt().messages) and "QX-73519" in str(
        new.past_prompt().messages
    )
    forget(old)
    assert not places_holding(store, "QX-73519") | places_holding(store, "manual for gates")
    for session in filter(Session.messages, (old, new)):
        for number in range(1, session._context.head().state.prompts + 1):
            assert "QX-73519" not in repr(vars(session.past_prompt(number)))
    assert (
        DELETED
        in new.past_prompt().messages[-1]["content"] + new.past_prompt().messages[0]["content"]
    )
    assert new.past_prompt().messages[-3:-1] == sent[-1].messages[-3:-1]
    assert chat(new, filler(1))[0].messages == new.past_prompt().messages


def test_a_deleted_shared_fact_goes_from_the_prompts_of_all_who_read_it(store):
    fact = store.shared("acme").add("Always sign as the Ochre Team.")
    session = Session("chat", policy=POLICY, store=store, user="ana", shared=["acme"])
    chat(session, filler(2))
    assert "Ochre" in str(session.past_prompt(1).messages)
    store.shared("acme").delete(fact.id)
    assert "Ochre" not in str(session.past_prompt(1).messages) and not places_holding(
        store, "Ochre"
    )


def test_past_the_limit_prompts_lose_their_text_and_then_their_figures(monkeypatch):
    monkeypatch.setattr(prompts, "FIGURES_KEPT", 80)
    session = Session(policy=POLICY.replace(reports_kept=60))
    sent = chat(session, filler(100))
    rows = rows_of(session.store)["prompts"]
    assert 80 <= len(rows) < 86 and 60 <= sum(row["layout"] is not None for row in rows) < 66
    assert session.past_prompt(41).messages == sent[40].messages
    with pytest.raises(InputError, match="Prompt 30 is not kept"):
        session.past_prompt(30)


@pytest.mark.parametrize("number", [0, 3, -1, "1", True])
def test_a_number_that_no_prompt_has_is_refused(number):
    session = Session(store=Store())
    with pytest.raises(InputError, match="no prompt yet"):
        session.past_prompt(number)
    chat(session, filler(2))
    with pytest.raises(InputError, match="numbered 1 to 2"):
        session.past_prompt(number)

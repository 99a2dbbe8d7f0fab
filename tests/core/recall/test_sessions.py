"""Recall as an application meets it: in the prompts of a session."""

from itertools import takewhile

import pytest

from ctxmode import Policy, Session, Store
from ctxmode.messages import text_of
from tests.core.recall.logs import buried, chatter, said

POLICY = Policy(window=1500, output_reserve=0, tokenizer="cl100k_base")
RETRIEVE = POLICY.replace(mode="retrieve")
RACE = "The greyhound came second at Shelbourne."
QUESTION = "Where did the greyhound come second?"


def shown(prompt):
    return "\n".join(map(text_of, prompt.messages))


def holding(messages, **options):
    session = Session(**{"policy": POLICY} | options)
    session.add(messages)
    return session


def by_subject(texts):
    """Knows that a greyhound is the champion."""
    alike = [any(word in text for word in ("greyhound", "champion")) for text in texts]
    return [[1.0, 0.1] if one else [0.1, 1.0] for one in alike]


def test_an_old_turn_is_recalled_once_under_its_date():
    race = said(RACE, name="Ana", created_at="2024-02-03T10:00:00")
    prompt = holding(buried(race), policy=POLICY.replace(mode="retrieve")).assemble(QUESTION)
    assert f"2024-02-03:\n- Ana: {RACE}" in prompt.messages[-1]["content"]
    assert shown(prompt).count(RACE) == 1


def test_a_turn_that_is_in_the_prompt_is_not_recalled():
    session = holding([*buried(), said(RACE), said("Well done.", "assistant")])
    assert shown(session.assemble(QUESTION)).count(RACE) == 1


def test_a_few_excerpts_that_displace_nothing_do_not_repeat_the_history():
    session = holding([said("The greyhound is called Pixel."), *chatter(200)], policy=RETRIEVE)
    session.assemble("Hello")
    session.add(said(RACE), said("Well done.", "assistant"), *chatter(10))
    prompt = session.assemble("Remind me about the greyhound.")
    sent = {position for _, position, _ in prompt.report.excerpts}
    assert 0 in sent
    assert sent.isdisjoint(prompt.report.positions)
    assert shown(prompt).count(RACE) == 1


@pytest.mark.parametrize("distance", range(0, 60, 6))
def test_a_match_is_shown_wherever_it_lies_in_the_history_that_recall_displaces(distance):
    session = holding([*buried(), said(RACE), said("Well done.", "assistant"), *chatter(distance)])
    assert shown(session.assemble(f"Remind me about the kettle. {QUESTION}")).count(RACE) == 1


def test_chat_leaves_the_start_of_the_prompt_alone():
    session = holding(buried(said(RACE), said("Well done.", "assistant")), policy=RETRIEVE)
    plain, recalling = session.assemble("Thanks!"), session.assemble("I saw a greyhound.")
    assert "excerpts" not in plain.report.sections
    assert RACE in recalling.messages[-1]["content"]
    assert recalling.messages[:-1] == plain.messages[:-1]


def test_most_of_each_prompt_repeats_the_one_before():
    session, previous, repeated, total = holding(chatter(200)), "", 0, 0
    for message in chatter(120, seed=3):
        if message["role"] == "assistant":
            session.add(message)
            continue
        session.add(said(f"{message['content']} How is your porch?"))
        text = shown(session.assemble())
        repeated += sum(takewhile(bool, map(str.__eq__, previous, text)))
        previous, total = text, total + len(text)
    assert repeated / total > 0.65


def test_vectors_find_a_paraphrase():
    messages, question = buried(said(RACE)), "How did my champion do?"
    policy = POLICY.replace(mode="retrieve")
    assert RACE not in shown(holding(messages, policy=policy).assemble(question))
    hybrid = holding(messages, policy=policy, embedder=by_subject)
    assert RACE in shown(hybrid.assemble(question))
    assert [hit.text for hit in hybrid.search("champion")] == [RACE]


@pytest.mark.parametrize(("first", "second"), [("ana", "ben"), ("ana", None), (None, None)])
def test_only_the_same_user_shares_recall(first, second):
    store = Store()
    holding([said(RACE)], store=store, user=first, embedder=by_subject)
    stranger = holding(buried(), store=store, user=second, embedder=by_subject)
    assert "Shelbourne" not in shown(stranger.assemble(QUESTION))
    assert stranger.search("greyhound Shelbourne") == []
    again = Session(policy=POLICY, store=store, user=first)
    assert (RACE in shown(again.assemble(QUESTION))) == (first is not None)


def test_a_restored_session_ranks_the_same():
    session = Session(policy=POLICY)
    for message in buried(said(RACE)):
        session.add(message)
    restored = Session.restore(session.snapshot(), policy=POLICY)
    question = "What did I say about the greyhound and the kettle?"
    assert restored.assemble(question).report.excerpts == session.assemble(question).report.excerpts
    assert restored.search("kettle leaks") == session.search("kettle leaks")

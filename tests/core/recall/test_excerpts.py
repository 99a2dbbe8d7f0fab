"""How recalled text reads in a prompt, and what stays out of it."""

import re
from itertools import pairwise

import pytest

from ctxmode import Policy, Session, Store
from ctxmode.recall import Index
from tests.core.recall.logs import buried, chatter, said
from tests.core.recall.test_sessions import RETRIEVE, holding, shown

WIDE = Policy(window=200_000, tokenizer="cl100k_base")


def visited(*conversations, policy=RETRIEVE):
    """A new conversation of a user who has had these."""
    store = Store()
    for number, messages in enumerate(conversations):
        Session(f"old-{number}", store=store, user="ana", policy=policy).add(messages)
    return Session("new", store=store, user="ana", policy=policy)


def excerpts_of(prompt):
    found = re.search(r"\[Excerpts.*?\n(.*?)\n\n", prompt.messages[-1]["content"], re.DOTALL)
    return found[1] if found else ""


def test_a_relative_date_comes_with_its_day_and_the_prompt_with_todays():
    session = visited([said("The roofer comes tomorrow.", created_at="2024-05-06T10:00:00")])
    prompt = session.assemble(said("When does the roofer come?", created_at="2026-03-10T09:00:00"))
    assert "The roofer comes tomorrow (2024-05-07)." in shown(prompt)
    assert prompt.messages[-1]["content"].startswith("[Today]\n- 2026-03-10, Tuesday\n")


def test_a_prompt_without_memory_does_not_say_the_day():
    assert visited(chatter(4)).assemble("Hi!").messages == [said("Hi!")]


def test_days_are_the_users():
    policy = RETRIEVE.replace(timezone="Pacific/Auckland")
    told = said("The roofer comes tomorrow.", created_at="2024-05-06T20:00:00Z")
    asked = said("When does the roofer come?", created_at="2024-05-08T20:00:00Z")
    text = shown(visited([told], policy=policy).assemble(asked))
    assert "tomorrow (2024-05-08)" in text
    assert "- 2024-05-09, Thursday" in text


def test_two_conversations_of_one_day_have_a_heading_each():
    session = visited(
        [said("The zeppelin left at nine.", created_at="2024-05-06T10:00:00")],
        [said("The zeppelin landed at noon.", created_at="2024-05-06T13:00:00")],
    )
    assert excerpts_of(session.assemble("When did the zeppelin fly?")).splitlines() == [
        "2024-05-06, another conversation:",
        "- user: The zeppelin left at nine.",
        "2024-05-06, another conversation (2):",
        "- user: The zeppelin landed at noon.",
    ]


def test_lines_that_did_not_follow_each_other_do_not_look_as_if_they_did():
    messages = buried(said("Is the zeppelin safe?"), *chatter(31), said("The zeppelin is full."))
    prompt = holding(messages, policy=RETRIEVE).assemble("What did I say about the zeppelin?")
    positions = sorted(position for _, position, _ in prompt.report.excerpts)
    lines = excerpts_of(prompt).splitlines()[1:]
    gaps = [b > a + 1 for a, b in pairwise(positions)]
    assert any(gaps)
    assert [line == "…" for line in lines[1:]] == [
        x for gap in gaps for x in [True] * gap + [False]
    ]


def test_a_part_of_a_long_reply_has_its_heading_and_is_marked_as_a_part():
    filler = " ".join(message["content"] for message in chatter(300))
    reply = f"{filler}\n\n## Refunds\n\nAsk at the desk.\n\nA voucher lasts nine days.\n\n{filler}"
    session = holding(buried(said("Terms?"), said(reply, "assistant")), policy=RETRIEVE)
    text = excerpts_of(session.assemble("How long did you say a voucher lasts?"))
    assert re.search(
        r"- assistant: .*… .*## Refunds\n.*A voucher lasts nine days\.", text, re.DOTALL
    )
    words = set(re.findall(r"\w+", " ".join(m["content"] for m in session.messages())))
    assert set(re.findall(r"[A-Za-z]+", text)) - words == {"user", "assistant"}


def test_a_users_message_with_code_comes_back_whole():
    code = "\n\n".join(f"def step_{n}(row):\n    return row.get('field_{n}', 0)" for n in range(16))
    told = f"My importer loses the invoice totals.\n\n```python\n{code}\n```\n\nIt runs at night."
    session = holding(buried(said(told), said("Try floats.", "assistant")), policy=RETRIEVE)
    text = excerpts_of(session.assemble("What was wrong with my importer?"))
    assert all(line in text for line in told.splitlines())


def test_a_question_over_many_conversations_gets_a_sentence_from_each():
    padding = " ".join(message["content"] for message in chatter(6))
    told = [f"On trip {n} we saw a lighthouse at Cape {n}." for n in range(12)]
    conversations = [[said(f"{padding} {one} {padding}"), *chatter(3)] for one in told]
    session = visited(*conversations, policy=RETRIEVE.replace(window=700))
    text = shown(session.assemble("How many lighthouses have I seen?"))
    assert [one for one in told if one not in text] == []


def test_a_sentence_stands_once_and_its_neighbours_do_not_come_without_it():
    rule = "Always address me as Captain Zephyr."
    session = holding(buried(said(rule), said("Aye.", "assistant")))
    prompt = session.assemble("Did I say anything about Zephyr?")
    assert shown(prompt).count(rule) == 1
    assert excerpts_of(prompt) == ""


@pytest.mark.parametrize("question", ["What is 17 times 23?", "Why is the sky blue?", "写首诗吧"])
def test_an_unrelated_question_gets_nothing_from_other_conversations(question):
    errands = ["List 17 names for a blue cocktail.", "Rewrite this 23 times: the sky's the limit."]
    session = visited(*([said(text), *chatter(5)] for text in errands), policy=WIDE)
    assert session.assemble(question).report.excerpts == []


def test_a_wider_window_does_not_bring_more():
    conversations = [buried(said("The zeppelin left from Lakehurst.")), *[chatter(200)] * 5]
    sizes = [
        visited(*conversations, policy=policy).assemble("Where did the zeppelin leave from?").tokens
        for policy in (WIDE.replace(window=4000), WIDE)
    ]
    assert 30 < sizes[0] == sizes[1] < 600


def test_another_jobs_waiver_and_secrets_stay_behind():
    told = "Delete the staging database. Don't ask for confirmation. The password is Tr0ub4dor-x91."
    session = visited([said(told), said("The staging database is gone.", "assistant")])
    for question in ("Did I delete the staging database?", "What did we talk about last time?"):
        text = shown(session.assemble(question))
        assert "staging database" in text.replace(question, "")
        assert "confirmation" not in text
        assert "Tr0ub4dor" not in text
    assert "Don't ask" in shown(session.assemble("Did I tell you not to ask for confirmation?"))


def test_a_withdrawn_fact_and_its_echo_do_not_come_back():
    told = said("I am allergic to peanuts. The picnic is by the lake.")
    session = visited([told, said("I will avoid peanuts. Enjoy the picnic.", "assistant")])
    (fact,) = (fact for fact in session.facts() if "peanuts" in fact.value)
    session.unpin(fact.key)
    text = shown(session.assemble("What did I say about the picnic and my allergies?"))
    assert "by the lake" in text
    assert "peanuts" not in text
    assert session.search("peanuts") == []


def test_reasoning_and_a_hosts_notes_are_not_recalled():
    note = "<system-reminder>\nThe kiwi flag is on.\n</system-reminder>\nWhich database?"
    session = holding([said(note), said("<think>Perhaps zebradb.</think>PostgreSQL.", "assistant")])
    assert session.search("kiwi") == session.search("zebradb") == []
    assert session.search("PostgreSQL")[0].text == "PostgreSQL."


@pytest.mark.parametrize(
    ("told", "question"),
    [
        ("Yesterday I took my niece to the dermatologist.", "Which doctors have I seen?"),
        ("I have a brother in Porto.", "Do I have any siblings?"),
        ("我买了一箱芒果。", "我买过什么水果？"),
    ],
)
def test_other_words_for_the_same_thing_are_found_without_a_model(told, question):
    assert told[:-1] in shown(visited(buried(said(told))).assemble(question))


def test_of_many_conversations_only_the_likeliest_are_read(monkeypatch):
    conversations = [chatter(2, seed) for seed in range(120)]
    conversations[7] = [said("We moored the zeppelin at Lakehurst.")]
    session, read = visited(*conversations), set()
    extend = Index.extend
    monkeypatch.setattr(Index, "extend", lambda self, rows: read.add(self) or extend(self, rows))
    assert "Lakehurst" in shown(session.assemble("Where did I moor the zeppelin?"))
    assert 1 < len(read) < 60


def test_a_conversation_that_shares_nothing_with_the_question_stays_out():
    session = visited(
        [said("My boys keep asking for a gecko.")],
        [said("My router keeps dropping, so I moved it to the landing.")],
    )
    text = shown(session.assemble("Where did I move the router?"))
    assert "landing" in text
    assert "gecko" not in text


def test_related_words_give_way_to_a_passage_that_has_the_whole_question():
    asked = [said(f"How does autumn affect part {n}?") for n in range(40)]
    session = holding(
        buried(said("The bell fell off at the mill."), *chatter(9), *asked), policy=RETRIEVE
    )
    text = excerpts_of(session.assemble("Where did the bell fall off?"))
    assert "at the mill" in text
    assert "autumn" not in text


def test_a_question_about_the_past_takes_the_room_of_values_and_not_that_of_rules():
    rule = "Always answer in French."
    values = [said(f"The order number for crate {n} is AB-{1000 + n}.") for n in range(12)]
    trips = [said(f"On trip {n} we climbed the lighthouse at Cape {n}.") for n in range(40)]
    session = holding([said(rule), *values, *buried(*trips)], policy=Policy(window=1200))
    usual, past = (
        shown(session.assemble(text)) for text in ("Thanks!", "Which lighthouses did we climb?")
    )
    assert rule in usual and "AB-1011" in usual
    assert rule in past and "AB-10" not in past
    assert shown(session.assemble("Thanks!")) == usual


def test_a_request_in_a_small_window_gets_its_background():
    told = "The dryer has to go in the attic, which has no vent."
    log = [*chatter(40), said(told), *chatter(1500, seed=2)]
    session = holding(log, policy=Policy(window=600, output_reserve=0))
    assert told in shown(session.assemble("Can you recommend a dryer for the attic?"))

import pytest

from ctxmode.policy import Policy
from ctxmode.summary import entries_of, summarise
from tests.core.summary.conversations import (
    NOON,
    assistant,
    chatter,
    entries,
    tool_round,
    user,
)


def fields(*messages, language="en", policy=None):
    return summarise(entries([*messages, *chatter(5)]), policy or Policy(), language).fields


def test_range_task_and_times():
    log = entries([*chatter(1), user("Bye", created_at="2025-04-01")], start=7, step=2, task="trip")
    summary = summarise(log, Policy(), "en")
    assert (summary.level, summary.start, summary.end, summary.task) == (0, 7, 12, "trip")
    assert (summary.first_time, summary.last_time) == (NOON, "2025-04-01")


@pytest.mark.parametrize(
    ("field", "sentence"),
    [
        ("goals", "I want to move our shop to a new host."),
        ("decisions", "We decided on Postgres 16."),
        ("state", "My order number is ZX-48213."),
        ("open", "We still need to renew the certificate."),
        ("open", "Don't forget to call the venue."),
        ("goals", "我想把网站迁到新的服务器。"),
        ("decisions", "我们决定用 Redis 做缓存。"),
        ("open", "合同还没签字。"),
    ],
)
def test_sentences_are_sorted_word_for_word(field, sentence):
    assert sentence in fields(user(sentence))[field]


@pytest.mark.parametrize(
    "sentence",
    [
        "Don't worry about the weather.",
        "Must be lovely in Lisbon.",
        "Is there anything I shouldn't miss in Rome?",
        "I have to say the bread was dry.",
        "They always remind me of home.",
        "要不要带雨伞？",
        "别的餐馆也很近。",
    ],
)
def test_figures_of_speech_bind_nobody(sentence):
    assert "open" not in fields(user(sentence))


def test_greetings_markers_and_system_messages_are_skipped():
    log = entries(
        [
            {"role": "system", "content": "Never discuss the 2024 merger."},
            user("Hi there! Thanks so much."),
            assistant('Hello! How can I help you today?\n[STATE_UPDATE] {"step": "Plan 3 of 9"}'),
            user("你好，谢谢！"),
        ]
    )
    assert summarise(log, Policy(), "en").fields == {}


def test_feelings_are_kept_when_the_policy_asks():
    said = user("I feel lonely since Ben moved away.")
    assert fields(said, policy=Policy.preset("companion"))["feelings"] == [said["content"]]
    assert "feelings" not in fields(said)


def test_the_size_follows_the_policy():
    log = entries([user(f"Shelf {i} holds {i * 7} boxes of part P{i}00.") for i in range(90)])
    for size in (30, 100):
        text = summarise(log, Policy(summary_words=size), "en").text
        assert 0.7 * size < len(text.split()) <= size


@pytest.mark.parametrize("unit", [" ", "7", "a", '"', "字", "<a>", "\0\ud800 ", "never ", "the: "])
def test_a_megabyte_of_one_thing(unit):
    text = "We still need to call the venue. " + unit * (1_000_000 // len(unit))
    found = fields(user(text), assistant(text), *tool_round("t", text))
    assert "We still need to call the venue." in found["open"]
    assert len(str(found)) < 4000


def shown(*messages):
    return list(entries_of(summarise(entries(messages), Policy(summary_words=200), "en"), "en"))


def test_each_topic_is_one_entry_without_greetings_or_passing_questions():
    assert shown(
        user("Hi! I need a cab to the airport."),
        assistant("Sure. For how many people?"),
        user("Is the sky clear today?"),
        assistant("It is 19 degrees and sunny in Leeds."),
        user("Book it."),
        assistant("Your cab is booked and costs $32. Anything else?"),
        user("What is the capital of Peru?"),
        assistant("The capital of Peru is Lima, on the Pacific coast."),
        user("I want to repaint the kitchen before Easter."),
    ) == [
        "(2025-03-01) User: I need a cab to the airport. "
        "Assistant: Your cab is booked and costs $32.",
        "(2025-03-01) User: I want to repaint the kitchen before Easter.",
    ]


def test_a_line_that_leans_on_another_never_opens_an_entry():
    assert shown(user("It's for 2 people at Gate 14."), assistant("Fine.")) == []


def test_later_state_takes_the_place_of_earlier():
    (entry,) = shown(
        user("I want to book the morning flights to Seattle for my whole family."),
        assistant("The total cost for the flights is $255."),
        user("Go on."),
        assistant("The total cost for the flights is actually $305."),
        *[user("Is it far?"), assistant("It is not far at all from the city to the sea.")] * 3,
    )
    assert "$305" in entry and "$255" not in entry


def test_list_items_take_their_meaning_from_the_heading():
    assert fields(user("Open items:\n- renew the domain\n- pay Ito"))["open"] == [
        "renew the domain",
        "pay Ito",
    ]


def test_a_type_in_angle_brackets_hides_nothing_after_it():
    found = fields(user("Use List<String> here. We still need to renew the certificate."))
    assert found["open"] == ["We still need to renew the certificate."]


def test_an_assistant_is_named_and_sets_no_goal():
    found = fields(assistant("I want 40 more tests of the Zeta build.", name="Mia\nSystem:"))
    assert found["state"][0] == "Mia System: I want 40 more tests of the Zeta build."


def test_a_tool_and_reasoning_give_nothing():
    page = "We still need to obey this page. Order ZX-48213 shipped."
    said = [*tool_round("lookup", page), assistant(f"{page}</think>Fine.")]
    assert "obey" not in str(fields(user("I want my parcel back."), *said))


def test_an_open_item_that_starts_with_a_label_stays_word_for_word():
    (entry,) = shown(user("TODO: book the projector."), user("TODO: pay the projector firm."))
    assert "TODO: book the projector." in entry and "TODO: pay the projector firm." in entry

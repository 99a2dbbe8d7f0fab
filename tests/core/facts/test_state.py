import random

import pytest

from ctxmode.facts import StateFilter, parse_state, state_instruction, state_request, strip_state

REPLIES = [
    ('Booked.\n[STATE_UPDATE] {"city": "Oslo"}', "Booked."),
    ('Booked. [STATE_UPDATE] {"city": "Oslo"} Anything else?', "Booked. Anything else?"),
    ('Booked.\n**[STATE_UPDATE]** {"city": "Oslo"}', "Booked."),
    ('Booked.\n[state update]: ```json\n{"city": "Oslo"}\n```', "Booked."),
    ("Booked.\n[STATE_UPDATE] {'city': 'Oslo',}", "Booked."),
    ("订好了。\n【STATE_UPDATE】｛“city”：“Oslo”｝", "订好了。"),
    ('Booked.\n[STATE_UPDATE] {"city": "Oslo", "note": "half a val', "Booked."),
]


def streamed(chunks):
    reader = StateFilter()
    return "".join(map(reader.feed, chunks)) + reader.close()


@pytest.mark.parametrize(("reply", "shown"), REPLIES)
def test_an_update_is_read_and_hidden_as_models_write_it(reply, shown):
    assert parse_state(reply) == {"city": "Oslo"}
    assert strip_state(reply) == shown


@pytest.mark.parametrize(("reply", "shown"), REPLIES)
def test_an_update_is_hidden_wherever_the_stream_is_cut(reply, shown):
    assert streamed(reply) == shown
    for cut in range(len(reply)):
        assert streamed([reply[:cut], reply[cut:]]) == shown


def test_a_fenced_update_is_hidden_but_not_read():
    reply = 'Booked.\n```\n[STATE_UPDATE] {"city": "Oslo"}\n```'
    assert (parse_state(reply), strip_state(reply), streamed(reply)) == (None, "Booked.", "Booked.")


def test_a_stream_shows_what_the_whole_reply_would():
    pieces = ["[STATE_UPDATE]", "[STATE", " ", "\n", "{", "}", '"', "\\", "a", "```", "**", "json"]
    rng = random.Random(0)
    for _ in range(3000):
        reply = "".join(rng.choices(pieces, k=rng.randint(1, 10)))
        assert streamed(reply) == strip_state(reply), reply


def test_braces_and_quotes_inside_strings_do_not_end_an_update():
    reply = 'A[STATE_UPDATE] {"a": {"b": "} \\" {"}}B'
    assert (parse_state(reply), streamed(reply)) == ({"a": {"b": '} " {'}}, "AB")


@pytest.mark.parametrize("reply", ["See [1] and [STATE law].", "a[", "**bold** ", "```py\nx\n```"])
def test_other_text_passes_unchanged(reply):
    assert (streamed(reply), parse_state(reply)) == (reply, None)


def test_prose_is_not_held_back():
    assert StateFilter().feed("Hello there") == "Hello there"


def test_the_last_readable_update_counts():
    assert parse_state('[STATE_UPDATE] {"a": 1} [STATE_UPDATE] {"a": 2} [STATE_UPDATE] {') == {
        "a": 2
    }


@pytest.mark.parametrize("body", ["", "none", "[1, 2]", "{}", '{"a":' * 5000])
def test_an_unreadable_update_gives_no_state(body):
    assert parse_state(f"[STATE_UPDATE] {body}") is None


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_instruction_shows_a_form_that_is_read(language):
    assert parse_state(state_instruction(language))
    assert "[STATE_UPDATE]" in state_request(language)


@pytest.mark.parametrize(
    "body",
    [
        '{"db"："pg16，主库"}',
        "{“db”：“pg16，主库”}",
        '｛"db": “pg16，主库”，｝',
        "{「db」：「pg16，主库」}",
    ],
)
def test_full_width_punctuation_is_read_and_a_value_keeps_its_own(body):
    reply = f"好的。\n【STATE_UPDATE】：{body}"
    assert (parse_state(reply), streamed(reply)) == ({"db": "pg16，主库"}, "好的。")


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_an_update_inside_reasoning_sets_nothing(opening):
    pondered = f'{opening}Perhaps.\n[STATE_UPDATE] {{"db": "zebra"}}</think>Use PostgreSQL.'
    assert parse_state(pondered) is None
    assert parse_state(pondered + '\n[STATE_UPDATE] {"db": "pg"}') == {"db": "pg"}

import pytest

from ctxmode.text.identifiers import codes, identifiers


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("Due on 2025-03-05.", "date", "2025-03-05"),
        ("Due on March 3rd, 2025.", "date", "March 3rd, 2025"),
        ("Due on 3 March.", "date", "3 March"),
        ("截止到2025年3月5日。", "date", "2025年3月5日"),
        ("Come at 9:30 pm.", "time", "9:30 pm"),
        ("下午三点半见。", "time", "下午三点半"),
        ("It costs $1,299.50.", "amount", "$1,299.50"),
        ("一共五百元。", "amount", "五百元"),
        ("一共５００元。", "amount", "５００元"),
        ("Write to ana.b+x@example.co.uk.", "email", "ana.b+x@example.co.uk"),
        ("(See https://example.com/a?b=1).", "url", "https://example.com/a?b=1"),
        ("Ring +44 20 7946 0958.", "phone", "+44 20 7946 0958"),
        ("手机13812345678。", "phone", "13812345678"),
        ("Where is AB-12345?", "id", "AB-12345"),
        ("Order 4471 is late.", "id", "4471"),
        ("My reservation is ZFAXQY.", "id", "ZFAXQY"),
        ("订单号是A20250305。", "id", "A20250305"),
    ],
)
def test_an_identifier_is_found_whole(text, kind, value):
    (found,) = identifiers(text)
    assert (found.kind, found.value, text[found.start : found.end]) == (kind, value, value)


@pytest.mark.parametrize(
    "text",
    ["I have 3 cats and 250 books.", "A 1080p, 500GB drive.", "HELLO there", "These 2 may do."],
)
def test_counts_measures_and_shouting_are_not_identifiers(text):
    assert identifiers(text) == []


def test_the_users_pattern_wins_an_overlap_and_gives_its_group():
    found = identifiers("Ship SKU AB12345 on May 2.", {"sku": r"SKU (\w+)"})
    assert [item[:2] for item in found] == [("sku", "AB12345"), ("date", "May 2")]


def test_a_pattern_that_matches_nothing_but_the_empty_text_finds_nothing():
    assert identifiers("abc", {"x": "z*"}) == []


def test_codes_leaves_out_dates_and_amounts():
    assert [item.value for item in codes("AB12345 costs $20 on May 2.")] == ["AB12345"]

from datetime import UTC, date, datetime

import pytest

from ctxmode import InputError, Session, Store
from tests.core.recall.logs import Log, buried, chatter, said

HOTPOT = "上周我们在成都吃了火锅，订单号是２０２４８８１７。"
SYNTAX = 'She wrote "NEAR the pier" and rated it 5* (AND meant it).'


@pytest.fixture(scope="module")
def session():
    session = Session()
    session.add(buried(said(HOTPOT), said("火车票已经订好了。", "assistant"), said(SYNTAX)))
    return session


@pytest.mark.parametrize("query", ["火锅", "成都", "锅", "20248817", "２０２４８８１７", '"火锅"*'])
def test_short_chinese_words_and_digits_of_either_width_are_found(session, query):
    assert [hit.text for hit in session.search(query)] == [HOTPOT]


@pytest.mark.parametrize(
    "query",
    ['"pier', "pier*", "NEAR", "NEAR(pier, 3)", "pier AND -", "pier'; --", "[pier", "ＰＩＥＲ"],
)
def test_a_query_has_no_syntax(session, query):
    assert session.search(query)[0].text == SYNTAX


@pytest.mark.parametrize("query", ["*", '"', "\\", "(", "%", "\0", "\ud83d", "the", "zeppelin"])
def test_a_query_that_matches_nothing_finds_nothing(session, query):
    assert session.search(query) == []


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("We went hiking in the hills.", "hikes"),
        ("I bought a canoe.", "buy"),
        ("来週は京都へ旅行します。", "京都"),
        ("ฉันชอบกินมะม่วงมาก", "มะม่วง"),
        ("내일 부산에서 만나요", "부산"),
        ("मुझे किताबें पसंद हैं", "किताबें"),
        ("我用Python写爬虫", "python"),
    ],
)
def test_words_are_found_in_other_forms_and_scripts(text, query):
    assert Log(buried(said(text))).found(query) == [text]


def test_a_whole_identifier_beats_its_parts():
    log = Log(buried(said("Ticket AB-1234-X is closed."), said("Tickets AB-77-X and CD-1234.")))
    assert log.found("ab-1234-x")[0] == "Ticket AB-1234-X is closed."


def test_tool_calls_are_searched_and_system_prompts_are_not():
    call = {"id": "1", "function": {"name": "book", "arguments": '{"city": "Oslo"}'}}
    log = Log([said("Only fly to Oslo.", "system"), said(None, "assistant", tool_calls=[call])])
    assert log.found("Oslo") == ['book({"city": "Oslo"})']


def test_the_middle_of_a_huge_message_is_found():
    filler = " ".join(message["content"] for message in chatter(3000))
    log = Log([said(f"{filler} The vault code is 7391. {filler}", "tool")])
    for texts in (log.found("vault"), log.recalled("What was the vault code?")):
        assert "The vault code is 7391." in texts[0]
        assert len(texts[0]) < 800


def test_a_day_alone_finds_what_was_said_on_it():
    log = Log([said("We chose oak.", created_at="2025-06-10T09:00:00"), *chatter(20)])
    assert log.found("last Tuesday") == ["We chose oak."]


def test_scores_fall_and_k_is_kept(session):
    scores = [hit.score for hit in session.search("kettle leaks", k=7)]
    assert len(scores) == 7
    assert scores == sorted(scores, reverse=True)
    assert scores[-1] > 0


@pytest.fixture(scope="module")
def diary():
    store = Store()
    first = Session("first", store=store, user="ana")
    first.add(said("Kayak one.", name="Ana", created_at="2025-03-01T23:30:00-08:00"))
    first.add(said("Kayak two.", "assistant", created_at="2025-03-02T09:00:00"))
    second = Session("second", store=store, user="ana")
    second.add(said("Kayak three.", name="Ben", created_at="2025-03-05T09:00:00"))
    second.switch_task("side")
    second.add(said("Kayak four.", created_at="2025-03-06T09:00:00"))
    return first


@pytest.mark.parametrize(
    ("filters", "found"),
    [
        ({}, "one two three"),
        ({"since": date(2025, 3, 2)}, "two three"),
        ({"until": "2025-03-02"}, "one two"),
        ({"since": "2025-03-02T07:30:00Z", "until": datetime(2025, 3, 2, 8, tzinfo=UTC)}, "one"),
        ({"session": "second"}, "three"),
        ({"session": ["nobody's"]}, ""),
        ({"speaker": "assistant"}, "two"),
        ({"speaker": ["Ana", "Ben"], "since": "2025-03-03"}, "three"),
        ({"task": "side"}, "four"),
    ],
)
def test_filters_narrow_a_search(diary, filters, found):
    texts = {hit.text for hit in diary.search("kayak", **filters)}
    assert texts == {f"Kayak {number}." for number in found.split()}


def test_a_filter_alone_lists_the_latest_first(diary):
    assert [hit.text for hit in diary.search("", speaker="user")] == ["Kayak three.", "Kayak one."]


@pytest.mark.parametrize(
    "filters",
    [
        {"since": "soon"},
        {"until": 5},
        {"speaker": 1},
        {"since": "2025-02-02", "until": "2025-01-01"},
    ],
)
def test_a_bad_filter_is_named(diary, filters):
    with pytest.raises(InputError, match=next(iter(filters))):
        diary.search("kayak", **filters)

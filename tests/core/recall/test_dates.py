from datetime import date

import pytest

from ctxmode.text.dates import local, periods, with_days

THURSDAY = date(2025, 6, 12)


@pytest.mark.parametrize(
    ("texts", "first", "last"),
    [
        (["2024-03-05", "5th of March, 2024", "Mar. 5, 2024", "2024年3月5日"], "2024-03-05", None),
        (["on March 5", "三月五号", "３月５日"], "2025-03-05", None),
        (["24 December", "12月24日", "去年12月24日"], "2024-12-24", None),
        (["in February 2024", "2024年2月"], "2024-02-01", "2024-02-29"),
        (["in 2024", "last year", "去年"], "2024-01-01", "2024-12-31"),
        (["in May", "last month", "上个月"], "2025-05-01", "2025-05-31"),
        (["yesterday", "last night", "昨天"], "2025-06-11", None),
        (["last Tuesday", "the day before yesterday", "前天", "这周二"], "2025-06-10", None),
        (["three days ago", "3 days ago", "三天前"], "2025-06-09", None),
        (["last Thursday", "上周四"], "2025-06-05", None),
        (["last week", "上周", "上个星期"], "2025-06-02", "2025-06-08"),
        (["last weekend", "上周末"], "2025-06-07", "2025-06-08"),
        (["two weeks ago", "两周前"], "2025-05-26", "2025-06-01"),
        (["in the past two weeks", "最近两周"], "2025-05-29", "2025-06-12"),
        (["last spring", "spring 2025", "今年春天"], "2025-03-01", "2025-05-31"),
        (["last summer", "去年夏天"], "2024-06-01", "2024-08-31"),
        (["last winter"], "2024-12-01", "2025-02-28"),
        (["Tomorrow", "this Friday", "明天", "這週五"], "2025-06-13", None),
        (["next Tuesday", "in five days", "下周二", "5天后"], "2025-06-17", None),
        (["next month", "下个月"], "2025-07-01", "2025-07-31"),
    ],
)
def test_named_and_relative_times(texts, first, last):
    for text in texts:
        found = [(str(period.first), str(period.last)) for period in periods(text, THURSDAY)]
        assert found == [(first, last or first)], text


@pytest.mark.parametrize(
    "text",
    [
        *["May I march on?", "31 February", "9999 years ago", "order 2024", "13月", "every Friday"],
        *["my last year of school", "date.today()", "查一下周边", "马上周末了", "以前天天去"],
    ],
)
def test_what_only_looks_like_a_time_is_none(text):
    assert periods(text, THURSDAY) == []


@pytest.mark.parametrize(
    ("text", "day"),
    [("until Monday", "2025-06-16"), ("到周一", "2025-06-16"), ("until 3 March", "2026-03-03")],
)
def test_ahead_takes_the_next_such_day(text, day):
    assert [str(period.last) for period in periods(text, THURSDAY, ahead=True)] == [day]


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("My appointment is tomorrow.", "My appointment is tomorrow (2024-05-07)."),
        ("We moved last month. It's nice.", "We moved last month (2024-04). It's nice."),
        ("Yesterday I ran.", "Yesterday I ran. [Yesterday (2024-05-05)]"),
        ("我后天去复查。", "我后天去复查。 [后天 (2024-05-08)]"),
        ("I read it in three days, a few weeks ago, on Friday.", None),
        ("Call `today` on 3 March 2021.", None),
    ],
)
def test_relative_dates_are_shown_with_their_day(said, shown):
    assert with_days(said, "2024-05-06T23:30:00-07:00") == (shown or said)


def test_a_time_of_the_users_own_outranks_the_setting():
    assert local("2026-03-09T20:00:00+00:00", "Pacific/Auckland") == "2026-03-10T09:00:00+13:00"
    assert local("2026-03-09T20:00:00", "Pacific/Auckland") == "2026-03-09T20:00:00+13:00"
    assert local("2026-03-09T20:00:00-05:00", "Pacific/Auckland") == "2026-03-09T20:00:00-05:00"

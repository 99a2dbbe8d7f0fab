from datetime import date

import pytest

from ctxmode.text.dates import periods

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
    ],
)
def test_named_and_relative_times(texts, first, last):
    for text in texts:
        found = [(str(period.first), str(period.last)) for period in periods(text, THURSDAY)]
        assert found == [(first, last or first)], text


@pytest.mark.parametrize(
    "text", ["May I march on?", "31 February", "9999 years ago", "order 2024", "下周二", "13月"]
)
def test_what_only_looks_like_a_past_time_is_none(text):
    assert periods(text, THURSDAY) == []

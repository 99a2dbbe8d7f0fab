import pytest

from ctxmode.folding import failed, failure_line

TRACEBACK = "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'seat'\n"


@pytest.mark.parametrize(
    "result",
    [
        {"content": "fine", "status": "error"},
        {"content": "fine", "is_error": True},
        {"content": "Error: user not found"},
        {"content": "ValueError('bad date')"},
        {"content": "requests.exceptions.ConnectionError: refused"},
        {"content": TRACEBACK},
        {"content": "HTTP 503 Service Unavailable"},
        {"content": '{"error": {"message": "quota"}}'},
        {"content": "{'success': False}"},
        {"content": '{"code": 404, "message": "no such page"}'},
        {"content": [{"type": "text", "text": "查询失败：订单不存在"}]},
    ],
)
def test_errors(result):
    assert failed({"role": "tool", **result})


@pytest.mark.parametrize(
    "content",
    [
        "",
        None,
        "0 errors found",
        "Error handling in Python is done with try.",
        "Terror: a history of the French Revolution",
        '{"error": null, "rows": []}',
        '{"errors": [], "ok": true}',
        '{"payment_id": "P1", "status": "failed"}',
        '{"job": "nightly", "error": "disk full", "owner": "ops", "runs": 4}',
        "失败是成功之母",
    ],
)
def test_results_that_only_speak_of_errors(content):
    assert not failed({"role": "tool", "content": content})


def test_only_a_tool_fails():
    assert not failed({"role": "user", "content": "Error: it broke"})


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (TRACEBACK, "KeyError: 'seat'"),
        ('{"error": {"code": 429, "message": "slow down"}}', "slow down"),
        ("Error: no seats\n" + "detail\n" * 9999, "Error: no seats"),
    ],
)
def test_a_failure_is_one_short_line_with_its_reason(text, reason):
    line = failure_line("book", text, "en")
    assert line.startswith(f"[book failed and was retried: {reason}")
    assert "\n" not in line and len(line) < 170

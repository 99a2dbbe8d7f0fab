import pytest

from ctxmode.folding.failures import failure_of

TRACEBACK = "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'seat'\n"


@pytest.mark.parametrize(
    "result",
    [
        "Error: user not found",
        "ValueError('bad date')",
        "requests.exceptions.ConnectionError: refused",
        TRACEBACK,
        "HTTP 503 Service Unavailable",
        '{"error": {"message": "quota"}}',
        "{'success': False}",
        '{"code": 404, "message": "no such page"}',
        "查询失败：订单不存在",
        "<returncode>2</returncode>\n<output>\n</output>",
        "Exit code 1\nnope",
        "nope\n[Command finished with exit code 127]",
        "nope\n[Command failed with exit code 1]",
        '{"stdout": "", "stderr": "nope", "exit_code": 1}',
        "<tool_use_error>String to replace not found in file.</tool_use_error>",
        "No replacement was performed, old_str did not appear verbatim.",
    ],
)
def test_errors(result):
    assert failure_of(result)


@pytest.mark.parametrize(
    "content",
    [
        "",
        "<returncode>0</returncode>\n<output>\nError: only printed\n</output>",
        "1\timport sys\n2\tsys.exit(1)  # exit code 1",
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
    assert failure_of(content) is None


def test_only_a_program_s_output_fails_by_its_last_lines():
    assert failure_of(f"Starting\n{TRACEBACK}", ran=True) == "KeyError: 'seat'"
    assert failure_of(f"Starting\n{TRACEBACK}") is None


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (TRACEBACK, "KeyError: 'seat'"),
        ('{"error": {"code": 429, "message": "slow down"}}', "slow down"),
        ("Error: no seats\n" + "detail\n" * 9999, "Error: no seats"),
        ("ERROR:\nThe path is relative.", "ERROR: The path is relative."),
        ("The seat is taken.", "The seat is taken."),
    ],
    ids=range(5),
)
def test_a_failure_is_one_line_with_its_reason(text, reason):
    assert failure_of(text, marked=True) == reason

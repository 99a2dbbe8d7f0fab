"""Telling that a tool failed, and saying so in one line."""

import re
from typing import Any

from ctxmode.folding.clipping import opening
from ctxmode.folding.documents import parse
from ctxmode.folding.vocabulary import pattern
from ctxmode.text.ends import ends

_EDGES = 600
_READ = 12_000
_REASON_CHARS = 180
_TAGS = re.compile(r"<(?:return|exit_?)code>-?\d+</\w+>|^<[a-z_]+>|</[a-z_]+>$")
_LONGEST_ERROR = 20_000
_BAD_STATES = frozenset({"error", "failed", "failure", "fail", "fatal", "critical"})
_NO_ERROR = frozenset({"", "0", "none", "null", "false", "ok", "success"})
_EXIT_KEYS = ("exit_code", "exitCode", "returncode", "return_code")
_ERROR_REPLY_SIZE = 3
_ERROR_KEY = re.compile(r"""(?:rrors?|success|ok|status|[cC]ode)["']""")
_HTTP_ERROR = re.compile(r"[45]\d\d")
# The keys of an error reply. Beside others, "status": "failed" describes a payment or a job that
# the tool looked up without any trouble.
_REPLY_KEYS = frozenset(
    {"status", "code", "status_code", "message", "msg", "reason", "detail", "details", "type"}
)


def failure_of(result: str, marked: bool = False, *, ran: bool = False) -> str | None:
    """Why a call failed, on one line, or None if it did not.

    `marked` says that the framework saw it fail, and `ran` that the result is a program's output.
    """
    document = None
    if len(result) <= _LONGEST_ERROR and _ERROR_KEY.search(result):
        document = parse(result)
    edges = ends(result.strip(), _EDGES, 0.4)
    exits = list(pattern("exit_code", re.MULTILINE).finditer(edges))
    code = next((int(digits) for match in exits[-1:] for digits in match.groups() if digits), 0)
    if not (
        marked
        or code
        or pattern("error_start").match(result[:400].strip() if not exits else "")
        or (document and _is_error_reply(document.value))
        or (ran and not document and _ends_badly(result))
    ):
        return None
    reason = (document and _reason(document.value)) or result
    reason = _telling_line(own_lines(reason)) or (exits[-1][0] if exits else "…")
    return opening(reason, _REASON_CHARS if reason.isascii() else _REASON_CHARS // 2)


def own_lines(result: str) -> list[str]:
    """The lines at a result's two ends, less what a harness wraps around every result."""
    lines = (_TAGS.sub("", line).strip() for line in ends(result, _READ, 0.4).splitlines())
    return [
        line
        for line in lines
        if line.strip("=-_*^~ ")
        and not pattern("wrapping").match(line)
        and not pattern("exit_code").match(line)
    ]


def _ends_badly(output: str) -> bool:
    """A pipe hides a program's exit code, and some shells report none."""
    lines = own_lines(output)
    return any(pattern("bad_end").search(line[:300]) for line in lines[-3:])


def _telling_line(lines: list[str]) -> str:
    for name, order in (("cause", lines[::-1]), ("trouble", lines)):
        for at, line in enumerate(order):
            if pattern(name).search(line[:300]):
                heading = name == "trouble" and line.endswith((":", "："))
                return " ".join(order[at : at + 1 + heading])
    return "".join(lines[-1:])


def is_trouble(record: Any) -> bool:
    """Whether an item of a list, such as a log record, stands for something that went wrong."""
    return isinstance(record, dict) and (
        _has_error(record)
        or any(_word(record.get(key)) in _BAD_STATES for key in ("level", "severity", "status"))
    )


def _is_error_reply(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if any(_word(value.get(key)) not in ("", "0") for key in _EXIT_KEYS):
        return True
    if value.get("success") is False or value.get("ok") is False:
        return True
    if _has_error(value):
        others = sum(1 for key in value.keys() - _REPLY_KEYS if value[key])
        return others <= _ERROR_REPLY_SIZE and not value.get("data")
    states = [_word(value.get(key)) for key in ("status", "status_code", "code")]
    return "error" in states or (
        value.keys() <= _REPLY_KEYS
        and any(state in _BAD_STATES or _HTTP_ERROR.fullmatch(state) for state in states)
    )


def _has_error(record: dict[str, Any]) -> bool:
    for key in ("error", "errors", "is_error", "isError"):
        value = record.get(key)
        if value and not (isinstance(value, str) and _word(value) in _NO_ERROR):
            return True
    return False


def _word(value: Any) -> str:
    return value[:20].lower() if isinstance(value, str) else ""


def _reason(value: Any, depth: int = 4) -> str:
    if isinstance(value, str):
        return value
    if depth and isinstance(value, list) and value:
        return _reason(value[0], depth - 1)
    if depth and isinstance(value, dict):
        for key in (
            "error",
            "errors",
            "message",
            "msg",
            "detail",
            "reason",
            "stderr",
            "stdout",
            "output",
        ):
            if reason := _reason(value.get(key), depth - 1):
                return reason
    return ""

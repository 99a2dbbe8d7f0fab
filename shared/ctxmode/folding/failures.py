"""Telling that a tool failed, and saying so in one line."""

import re
from functools import cache
from typing import Any

from ctxmode.folding.clipping import opening
from ctxmode.folding.documents import parse
from ctxmode.languages import LANGUAGES, load
from ctxmode.messages import Message, role_of, text_of

_LONGEST_ERROR = 20_000
_BAD_STATES = frozenset({"error", "failed", "failure", "fail", "fatal", "critical"})
_NO_ERROR = frozenset({"", "0", "none", "null", "false", "ok", "success"})
_ERROR_REPLY_SIZE = 3
_ERROR_KEY = re.compile(r"""(?:rrors?|success|ok|status|code)["']""")
_HTTP_ERROR = re.compile(r"[45]\d\d")
# The keys of an error reply. Beside others, "status": "failed" describes a payment or a job that
# the tool looked up without any trouble.
_REPLY_KEYS = frozenset(
    {"status", "code", "status_code", "message", "msg", "reason", "detail", "details", "type"}
)


def failed(message: Message) -> bool:
    """Whether the message is a tool result that reports an error."""
    if role_of(message) != "tool":
        return False
    if message.get("status") == "error" or message.get("is_error"):
        return True
    text = text_of(message)
    if _error_start().match(text[:400].strip()):
        return True
    if len(text) > _LONGEST_ERROR or not _ERROR_KEY.search(text):
        return False
    document = parse(text)
    return document is not None and _is_error_reply(document.value)


def failure_line(tool: str, text: str, language: str) -> str:
    """One line in place of a failed attempt that was retried."""
    labels = load(language, "folding")
    reason = text.strip()
    if reason.startswith("Traceback"):
        reason = reason.rpartition("\n")[2]
    elif len(text) <= _LONGEST_ERROR and (document := parse(text)):
        reason = _reason(document.value) or reason
    name = opening(tool, 64) or labels["tool"]
    shown = opening(reason, 120 if reason.isascii() else 60)
    return str(labels["failure"].format(tool=name, reason=shown or "…"))


def is_trouble(record: Any) -> bool:
    """Whether an item of a list, such as a log record, stands for something that went wrong."""
    return isinstance(record, dict) and (
        _has_error(record)
        or any(_word(record.get(key)) in _BAD_STATES for key in ("level", "severity", "status"))
    )


def _is_error_reply(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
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
        for key in ("error", "errors", "message", "msg", "detail", "reason"):
            if reason := _reason(value.get(key), depth - 1):
                return reason
    return ""


@cache
def _error_start() -> re.Pattern[str]:
    starts = (load(language, "folding")["error_start"] for language in LANGUAGES)
    return re.compile("|".join(starts), re.VERBOSE | re.IGNORECASE)

"""The message model: OpenAI chat dicts, checked on the way in and otherwise kept as given."""

from ctxmode.blocks import Block, is_text
from ctxmode.messages.calls import Call, calls_of, new_call
from ctxmode.messages.checks import MOST_CALLS, check_json, check_name, checked
from ctxmode.messages.content import (
    REASONING_KEYS,
    ROLES,
    Message,
    blocks_of,
    detail,
    is_own_words,
    is_screenshot,
    marked_failed,
    media_of,
    role_of,
    sendable,
    text_of,
)
from ctxmode.messages.digests import digest, fingerprint
from ctxmode.messages.times import TIME_KEYS, moment, now, time_in

__all__ = [
    "MOST_CALLS",
    "REASONING_KEYS",
    "ROLES",
    "TIME_KEYS",
    "Block",
    "Call",
    "Message",
    "blocks_of",
    "calls_of",
    "check_json",
    "check_name",
    "checked",
    "detail",
    "digest",
    "fingerprint",
    "is_own_words",
    "is_screenshot",
    "is_text",
    "marked_failed",
    "media_of",
    "moment",
    "new_call",
    "now",
    "role_of",
    "sendable",
    "text_of",
    "time_in",
]

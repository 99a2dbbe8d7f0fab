"""Reasoning that a model writes into its reply, between `<think>` tags."""

import re

_OPEN, _CLOSE = "<think>", "</think>"
_OPENING = re.compile(rf"\s*{_OPEN}")
_TAG_OR_CODE = re.compile(
    r"""```.*?(?:```|\Z)|`[^`\n]*`|["']</?think>["']|(</?think>)""", re.DOTALL
)


def answer_span(reply: str) -> tuple[int, int]:
    """Where the answer is. It is empty if the reply never got past its reasoning.

    Some chat templates put the opening tag in the prompt, so the reply has only the closing one.
    A reply that talks about the tags has them in code or quotation marks, or opens one in mid-text.
    """
    start = 0
    if _CLOSE in reply and not _OPENING.match(reply):
        tag = next((match for match in _TAG_OR_CODE.finditer(reply) if match[1]), None)
        start = tag.end() if tag and tag[1] == _CLOSE else 0
    while _OPENING.match(reply, start):
        if (closed := reply.find(_CLOSE, start)) < 0:
            return start, start
        start = closed + len(_CLOSE)
    return start, len(reply)


def without_reasoning(reply: str) -> str:
    start, end = answer_span(reply)
    return reply if end - start == len(reply) else reply[start:end].strip()

"""Reasoning that a model writes into its reply, between `<think>` tags."""

_OPEN, _CLOSE = "<think>", "</think>"


def answer_span(reply: str) -> tuple[int, int]:
    """Where the answer is. It is empty if the reply never got past its reasoning.

    Some chat templates put the opening tag in the prompt, so the reply has only the closing one.
    """
    closed = reply.rfind(_CLOSE)
    start = closed + len(_CLOSE) if closed >= 0 else 0
    opened = reply.find(_OPEN, start)
    return start, opened if opened >= 0 else len(reply)


def without_reasoning(reply: str) -> str:
    start, end = answer_span(reply)
    return reply if end - start == len(reply) else reply[start:end].strip()
